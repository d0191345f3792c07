// sandvault-helper starts here, as the listener. The listener reads no request. It hands each connection to a monitor
// (monitor.c), and cleans up after a monitor that crashes. It keeps nothing that a session needs, so sessions outlive
// a restart.
//
// Monitors are forked ahead of time, so that no caller waits while a sandbox is built. One that has no caller yet is
// a spare monitor. A monitor serves one connection and then exits.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/root/endpoint.h"
#include "helper/root/monitor.h"
#include "helper/root/session_locks.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

enum {
    // A caller may have this many connections beyond max_sessions, for commands such as `ps` and `stop`.
    EXTRA_CONNECTIONS = 64,
    SPARES = 2,
    // Building a spare would slow the session that is just starting. So while another spare is left, the next is built
    // when a monitor exits, or after this long.
    REFILL_DELAY_NS = 20 * 1000 * 1000,
    // The descriptors that a monitor starts with.
    MONITOR_CHANNEL_FD = 3,
    MONITOR_LOCK_FD = 4,
};

typedef struct {
    pid_t pid;
    int channel; // the socket on which it waits for a connection
} Spare;

typedef struct {
    pid_t pid;
    uid_t caller;
} BusyMonitor;

static int listener = -1;
static sigset_t usual_signal_mask; // SIGCHLD is blocked except where this is put in force
static Spare spares[SPARES];       // the oldest first
static size_t spare_count;
static BusyMonitor *busy_monitors;
static size_t busy_count;

static _Noreturn void become_monitor(const char *id, int channel, int lock) {
    sigprocmask(SIG_SETMASK, &usual_signal_mask, NULL);
    signal(SIGCHLD, SIG_DFL);
    // The listener's descriptors must all be closed, above all another caller's connection. The two to keep are first
    // copied out of the way, since either may have the number that the other is to get.
    int channel_copy = fcntl(channel, F_DUPFD, MONITOR_LOCK_FD + 1);
    int lock_copy = fcntl(lock, F_DUPFD, MONITOR_LOCK_FD + 1);
    if (dup2(channel_copy, MONITOR_CHANNEL_FD) < 0)
        _exit(STATUS_REFUSED);
    if (!process_keep_only(lock_copy, MONITOR_LOCK_FD))
        _exit(STATUS_REFUSED);
    _exit(monitor_run(id, MONITOR_LOCK_FD, MONITOR_CHANNEL_FD));
}

static bool fork_spare(Error *error) {
    // The lock is taken before the fork, so that no sweep can find this ID unlocked. The monitor inherits it.
    char id[SESSION_ID_LENGTH + 1];
    AUTO_CLOSE int lock = session_lock_create(id, error);
    if (lock < 0)
        return false;
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int our_end = ends[0];
    AUTO_CLOSE int its_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "the helper cannot fork");
    if (pid == 0)
        become_monitor(id, its_end, lock);
    spares[spare_count++] = (Spare){.pid = pid, .channel = descriptor_take(&our_end)};
    return true;
}

static void refill_spares(void) {
    while (spare_count < SPARES) {
        // A lasting failure must not make this spin. A caller who finds no spare is told the cause by hand_over.
        if (!fork_spare(&(Error){0})) {
            clock_sleep_ms(100);
            return;
        }
    }
}

static Spare take_oldest_spare(void) {
    Spare oldest = spares[0];
    spare_count--;
    memmove(spares, spares + 1, spare_count * sizeof *spares);
    return oldest;
}

// A spare exits when its channel closes.
static void dismiss_spares(void) {
    while (spare_count > 0)
        close(take_oldest_spare().channel);
}

// Anyone can connect, and each connection costs a monitor. So each uid has a limit, enrolled or not.
static bool check_connection_limit(uid_t caller, Error *error) {
    size_t held = 0;
    for (size_t i = 0; i < busy_count; i++)
        held += busy_monitors[i].caller == caller;
    if (held < EXTRA_CONNECTIONS)
        return true;
    Settings settings;
    if (!settings_read(&settings, error))
        return false;
    if (held >= settings.max_sessions + EXTRA_CONNECTIONS)
        return error_set(error, "you have %zu connections to the helper, which is the limit; end some", held);
    return true;
}

static bool hand_over(int connection, Error *error) {
    uid_t caller = 0;
    if (!platform_peer_uid(connection, &caller))
        return error_errno(error, "cannot tell who is calling");
    if (!check_connection_limit(caller, error))
        return false;
    // A spare's sandbox shows the host's mounts as they were when it was built.
    if (endpoint_mounts_changed())
        dismiss_spares();
    AUTO_MESSAGE Message handover = {.type = WIRE_OK};
    wire_put_descriptor(&handover, connection);
    // Sending fails if the spare was killed while it waited. The last try is always with a new one.
    for (int tries = 0; tries <= SPARES; tries++) {
        if (spare_count == 0 && !fork_spare(error))
            return false;
        Spare spare = take_oldest_spare();
        AUTO_CLOSE int channel = spare.channel;
        if (wire_send(channel, &handover, error)) {
            busy_monitors = memory_resize(busy_monitors, busy_count + 1, sizeof *busy_monitors);
            busy_monitors[busy_count++] = (BusyMonitor){.pid = spare.pid, .caller = caller};
            return true;
        }
    }
    return false;
}

static void accept_caller(void) {
    AUTO_CLOSE int connection = socket_accept(listener);
    if (connection < 0) {
        // Out of descriptors or memory. The caller is still waiting, so trying again at once would spin.
        if (errno != EAGAIN)
            clock_sleep_ms(10);
        return;
    }
    Error error = {0};
    AUTO_MESSAGE Message refusal = {0};
    if (!hand_over(connection, &error))
        wire_reply(connection, &refusal, &error);
}

static void reap_children(void) {
    bool has_crashed = false;
    for (;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid <= 0)
            break;
        has_crashed |= status != 0;
        for (size_t i = 0; i < busy_count; i++)
            if (busy_monitors[i].pid == pid)
                busy_monitors[i] = busy_monitors[--busy_count];
    }
    if (has_crashed)
        session_locks_sweep();
}

// This lock is never released. It is a record lock because that tells `setup` which process holds it.
static bool lock_out_other_helpers(Error *error) {
    int lock = open(LAYOUT_HELPER_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return error_errno(error, "cannot open %s", LAYOUT_HELPER_LOCK);
    if (fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return error_errno(error, "cannot lock %s; is another helper running?", LAYOUT_HELPER_LOCK);
    if (ftruncate(lock, 0) != 0)
        return error_errno(error, "cannot empty %s", LAYOUT_HELPER_LOCK);
    if (dprintf(lock, "%d\n", getpid()) < 0)
        return error_errno(error, "cannot write %s", LAYOUT_HELPER_LOCK);
    return true;
}

// Drops the descriptors, signal settings, umask and folder of whoever started the helper. Its environment stays, but
// every program that root starts is given another.
static bool reset_process(Error *error) {
    // A closed standard stream's number would go to one of root's files, which every program would then inherit.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        bool is_closed = fcntl(fd, F_GETFD) < 0;
        if (is_closed && open("/dev/null", O_RDWR) != fd)
            return error_errno(error, "cannot open /dev/null");
    }
    platform_close_from(STDERR_FILENO + 1);
    process_reset_signals();
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max});
    if (chdir("/") != 0)
        return error_errno(error, "cannot change to /");
    return true;
}

// Having a handler is what makes SIGCHLD interrupt pselect.
static void on_child_exit(int signal) {
}

static bool start(Error *error) {
    if (geteuid() != 0)
        return error_set(error, "this is sandvault's service; start it with: sudo sandvault setup");
    if (!reset_process(error))
        return false;
    // They usually exist. If one cannot be made, the first use of it says so.
    mkdir(LAYOUT_RUN, 0755);
    mkdir(LAYOUT_SESSIONS, 0700);
    if (!lock_out_other_helpers(error))
        return false;
    listener = endpoint_open(error);
    if (listener < 0)
        return false;
    session_locks_sweep();
    // SIGCHLD is let through only during pselect, so one that comes between two calls is not missed.
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &usual_signal_mask);
    signal(SIGCHLD, on_child_exit);
    return fork_spare(error);
}

// False if a child has exited instead, or it is time to build a spare.
static bool await_caller(void) {
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(listener, &readable);
    struct timespec refill_delay = {.tv_nsec = spare_count > 0 ? REFILL_DELAY_NS : 0};
    struct timespec *timeout = spare_count < SPARES ? &refill_delay : NULL;
    return pselect(listener + 1, &readable, NULL, NULL, timeout, &usual_signal_mask) > 0;
}

int main(void) {
    Error error = {0};
    if (!start(&error)) {
        fprintf(stderr, "sandvault-helper: %s\n", error.message);
        return STATUS_REFUSED;
    }
    for (;;) {
        if (await_caller())
            accept_caller();
        else
            refill_spares();
        reap_children();
    }
}
