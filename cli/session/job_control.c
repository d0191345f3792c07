// Ctrl-Z and `fg`. The guard and the watch on masked files are part of this process, and do nothing while it is
// stopped. The session is stopped with it, but a process can arrange to be continued, as by a timer. So a child keeps
// watch meanwhile.
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/git/guard_watch.h"
#include "cli/policy/mask_watch.h"
#include "cli/session/steps.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/proto/channel_protocol.h"

enum { FREEZE_PATIENCE_MS = 2000 };

static void on_stop_signal(int signal, void *session);

static void stop_watching(void *context) {
    loop_stop();
}

// In the child, until `parent` is closed. What the loop was doing is the parent's, and so are its watches.
static _Noreturn void keep_watch(Session *session, int parent) {
    guard_watch_stop();
    mask_watch_stop();
    loop_reset();
    signal(SIGTTOU, SIG_IGN);
    session->relay = relay_new();
    session_start_guard(session, &(Error){0});
    session_watch_masks(session, &(Error){0});
    mask_watch_catch_up();
    loop_watch(parent, POLLIN, stop_watching, NULL);
    loop_run();
    _exit(0);
}

// It returns once we are continued, or at once if no shell is there to do that, since the kernel then ignores the
// signal.
static void stop_under_watch(Session *session, pid_t target) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return;
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        keep_watch(session, ends[0]);
    }
    close(ends[0]);
    // In a group of its own, it is not stopped with our job.
    if (child > 0 && setpgid(child, child) == 0) {
        signal(SIGTSTP, SIG_DFL);
        kill(target, SIGTSTP);
        loop_on_signal(SIGTSTP, on_stop_signal, session);
    }
    close(ends[1]);
    if (child > 0)
        process_wait(child);
}

// `target` is this process, or 0 for its whole job.
static void suspend(Session *session, pid_t target) {
    AUTO_MESSAGE Message reply = {0};
    if (session_ask_guest(session, &(Message){.type = CHANNEL_FREEZE}, &reply, FREEZE_PATIENCE_MS, &(Error){0})) {
        session_check_git_now(session);
        terminal_pause(&session->relay.terminal);
        stop_under_watch(session, target);
        terminal_resume(&session->relay.terminal);
        session_check_git_now(session);
        mask_watch_catch_up();
    }
    // By way of the supervisor, so that any new masks are in place first.
    session_send_signal(session, SIGCONT);
}

// The terminal has sent it to the rest of our job too.
static void on_stop_signal(int signal, void *session) {
    suspend(session, getpid());
}

void session_catch_suspension(Session *session) {
    if (!session->options.detach)
        loop_on_signal(SIGTSTP, on_stop_signal, session);
}

// While our terminal is raw, Ctrl-Z reaches the command's terminal alone. So we stop the job as ours would have.
void session_follow_stop(void *context) {
    Session *session = context;
    if (!session->options.detach && terminal_has_keyboard(&session->relay.terminal))
        suspend(session, 0);
    else
        session_send_signal(session, SIGCONT);
}
