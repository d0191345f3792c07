// --detach. The session starts in the foreground, so that a refusal is seen. Then the CLI moves to a terminal of its
// own, whose other end a holder keeps, and goes on as if a person sat there. That takes three processes:
//
//     the one that the caller started    prints the session's ID and exits
//       its child                        becomes the holder (cli/detach/holder.h)
//         and that one's child           goes on with the session's steps
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/detach/holder.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/pty.h"
#include "lib/base/status.h"

#define CANNOT_MOVE "cannot move the session to the background"

enum { HOLDER_FIRST_FD = 3, OUT_OF_THE_WAY_FD = 16 };

// Input is a terminal, so that nothing waits for its end. A script's output is not, so it has no colour or pager.
static StreamLayout detached_layout(bool for_person) {
    StreamLayout layout = {
        .is_terminal = {[STREAM_INPUT] = true, [STREAM_OUTPUT] = for_person, [STREAM_ERRORS] = for_person},
        .merged = !for_person,
        .size = {.ws_row = 24, .ws_col = 80},
    };
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if (size.ws_row && size.ws_col)
        layout.size = size;
    return layout;
}

static bool open_detached_terminal(Session *session, Error *error) {
    StreamLayout *layout = &session->launch.layout;
    DetachedTerminal *terminal = &session->detached;
    *layout = detached_layout(session->for_person);
    if (!pty_open(&terminal->master, &terminal->slave))
        return error_errno(error, "cannot make a terminal for the detached session");
    if (tcgetattr(terminal->slave, &layout->modes) != 0)
        return error_errno(error, "cannot read the modes of the detached session's terminal");
    // No shell is there to bring a suspended CLI back.
    struct termios outer = layout->modes;
    outer.c_cc[VSUSP] = _POSIX_VDISABLE;
    if (!session->for_person)
        layout->modes.c_oflag &= ~(tcflag_t)OPOST;
    if (tcsetattr(terminal->slave, TCSANOW, &outer) != 0)
        return error_errno(error, "cannot set up the detached session's terminal");
    if (ioctl(terminal->slave, TIOCSWINSZ, &layout->size) != 0)
        return error_errno(error, "cannot set the size of the detached session's terminal");
    return true;
}

bool session_lay_out_streams(Session *session, Error *error) {
    if (session->options.detach)
        return open_detached_terminal(session, error);
    // Collected output comes through plain pipes, which is what an empty layout says.
    if (!session->collector)
        relay_describe(session->options.no_terminal, &session->launch.layout);
    return true;
}

static void replace_standard_streams(int fd) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (dup2(fd, stream) != stream)
            _exit(STATUS_REFUSED);
}

// It must keep none of the session's descriptors open, or the session would outlive its CLI.
static _Noreturn void become_holder(Detached *detached, int listener, const DetachedTerminal *terminal, pid_t cli) {
    enum { FOLDER, LISTENER, MASTER, SLAVE, KEPT_COUNT };
    int kept[KEPT_COUNT] = {
        [FOLDER] = detached->folder,
        [LISTENER] = listener,
        [MASTER] = terminal->master,
        [SLAVE] = terminal->slave, // so that the master loses no output when the CLI exits
    };
    replace_standard_streams(open("/dev/null", O_RDWR));
    // Each is duplicated before any is placed, since one's new number may be another's old one.
    for (int i = 0; i < KEPT_COUNT; i++)
        kept[i] = fcntl(kept[i], F_DUPFD, OUT_OF_THE_WAY_FD);
    for (int i = 0; i < KEPT_COUNT; i++)
        kept[i] = dup2(kept[i], HOLDER_FIRST_FD + i);
    platform_close_from(HOLDER_FIRST_FD + KEPT_COUNT);
    detached->folder = kept[FOLDER];
    loop_reset();
    holder_serve(detached, kept[LISTENER], kept[MASTER], cli);
    _exit(0);
}

// Whoever reads a pipe that the caller left open to us would wait for as long as the session runs. Our own descriptors
// are told apart by being closed on exec.
static void close_inherited(void) {
    AUTO_FOLDER DIR *open_files = opendir("/dev/fd");
    for (const char *name = folder_next(open_files); name; name = folder_next(open_files)) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}

static bool print_id(const Session *session) {
    if (puts(session->service.id) < 0)
        return false;
    return fflush(stdout) == 0;
}

// Nothing is printed until the other two have left the caller's terminal, whose closing would end them. A byte on
// `moved` says that they have.
static _Noreturn void announce_and_exit(const Session *session, int moved) {
    char byte = 0;
    if (read(moved, &byte, 1) != 1) {
        output_notice("the session could not be moved to the background, so it was ended");
        _exit(STATUS_REFUSED);
    }
    if (!session_is_quiet(session))
        output_notice("to join it, run: sandvault attach %s (Ctrl-\\ leaves it again)", session->service.id);
    if (!print_id(session)) {
        output_notice("session %s is running, but its ID cannot be written: %s", session->service.id, strerror(errno));
        _exit(STATUS_REFUSED);
    }
    _exit(0);
}

// Returns in the holder's child. Here and below, a failure is reported by the first process, which gets no byte.
static void fork_holder(Detached *detached, int listener, const DetachedTerminal *terminal) {
    process_reset_signals();
    if (setsid() < 0)
        _exit(STATUS_REFUSED);
    pid_t cli = fork();
    if (cli < 0)
        _exit(STATUS_REFUSED);
    if (cli > 0)
        become_holder(detached, listener, terminal, cli);
}

static void move_to_terminal(DetachedTerminal *terminal) {
    descriptor_close(&terminal->master);
    if (setsid() < 0)
        _exit(STATUS_REFUSED);
    if (ioctl(terminal->slave, TIOCSCTTY, 0) != 0)
        _exit(STATUS_REFUSED);
    replace_standard_streams(terminal->slave);
    descriptor_close(&terminal->slave);
    close_inherited();
}

static void return_to_folder(int folder) {
    if (fchdir(folder) == 0)
        return;
    if (chdir("/") != 0)
        _exit(STATUS_REFUSED);
}

bool session_detach(Session *session, Error *error) {
    if (!session->options.detach)
        return true;
    // detached_listen changes it.
    AUTO_CLOSE int working_directory = open(".", O_RDONLY | O_CLOEXEC);
    AUTO_DETACHED Detached detached = {.folder = -1};
    if (!detached_create(&session->project, session->service.id, &detached, error))
        return false;
    AUTO_CLOSE int listener = detached_listen(&detached);
    if (listener < 0)
        return error_errno(error, CANNOT_MOVE);
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, CANNOT_MOVE);
    AUTO_CLOSE int moved_reader = ends[0];
    AUTO_CLOSE int moved_writer = ends[1];
    // Or each process would write what is buffered.
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return error_errno(error, CANNOT_MOVE);
    if (child > 0) {
        descriptor_close(&moved_writer);
        announce_and_exit(session, moved_reader);
    }
    descriptor_close(&moved_reader);
    fork_holder(&detached, listener, &session->detached);
    return_to_folder(working_directory);
    move_to_terminal(&session->detached);
    // A script's log is read as a file, though the notices go to it through a terminal.
    if (!session->for_person)
        setenv("NO_COLOR", "1", true);
    signal(SIGPIPE, SIG_IGN);
    descriptor_write_all(moved_writer, "", 1);
    return true;
}
