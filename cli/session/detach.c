#include "cli/session/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/detach/holder.h"
#include "cli/tty/relay.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/pty.h"
#include "lib/base/status.h"

enum { HOLDER_FIRST_FD = 3, OUT_OF_THE_WAY_FD = 16 };

static int master = -1, terminal = -1;

bool detach_lay_out(Session *session, Error *error) {
    StreamLayout *layout = &session->launch.layout;
    if (!arguments_has(session->arguments, "detach")) {
        if (!session->collector)
            relay_describe(arguments_has(session->arguments, "no-terminal"), layout);
        return true;
    }
    // Input is a terminal, so that nothing waits for its end. A script's output is not, so it has no colour or pager.
    bool person = session->for_person;
    *layout = (StreamLayout){{true, person, person}, .merged = !person, .size = {.ws_row = 24, .ws_col = 80}};
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        layout->size = size;
    if (!pty_open(&master, &terminal) || tcgetattr(terminal, &layout->modes) != 0)
        return error_errno(error, "cannot make a terminal for the detached session");
    // No shell is there to bring a suspended CLI back.
    struct termios outer = layout->modes;
    outer.c_cc[VSUSP] = _POSIX_VDISABLE;
    if (!person)
        layout->modes.c_oflag &= ~(tcflag_t)OPOST;
    return (tcsetattr(terminal, TCSANOW, &outer) == 0 && ioctl(terminal, TIOCSWINSZ, &layout->size) == 0) ||
           error_errno(error, "cannot set up the detached session's terminal");
}

static void replace_standard_streams(int fd) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (dup2(fd, stream) != stream)
            _exit(STATUS_REFUSED);
}

// It must keep none of the session's descriptors open, or the session would outlive its CLI.
static _Noreturn void become_holder(Detached *detached, int listener, pid_t session) {
    int kept[] = {detached->folder, listener, master, terminal};
    replace_standard_streams(open("/dev/null", O_RDWR));
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        kept[i] = fcntl(kept[i], F_DUPFD, OUT_OF_THE_WAY_FD);
    for (int i = 0; i < (int)COUNT_OF(kept); i++)
        kept[i] = dup2(kept[i], HOLDER_FIRST_FD + i);
    platform_close_from(HOLDER_FIRST_FD + (int)COUNT_OF(kept));
    detached->folder = kept[0];
    loop_reset();
    holder_serve(detached, kept[1], kept[2], session);
    _exit(0);
}

// Whoever reads a pipe that the caller left open to us would wait for as long as the session runs.
static void close_inherited(void) {
    AUTO_FOLDER DIR *open_files = opendir("/dev/fd");
    for (const char *name = NULL; (name = folder_next(open_files));) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}

// Nothing is printed until the others have left the caller's terminal, whose closing would end them.
static _Noreturn void announce(const Session *session, int gone) {
    char byte = 0;
    if (read(gone, &byte, 1) != 1) {
        output_notice("the session could not be moved to the background, so it was ended");
        _exit(STATUS_REFUSED);
    }
    if (!session_is_quiet(session))
        output_notice("to join it, run: sandvault attach %s (Ctrl-\\ leaves it again)", session->service.id);
    if (puts(session->service.id) >= 0 && fflush(stdout) == 0)
        _exit(0);
    output_notice("session %s is running, but its ID cannot be written: %s", session->service.id, strerror(errno));
    _exit(STATUS_REFUSED);
}

bool detach_leave(Session *session, Error *error) {
    if (master < 0)
        return true;
    AUTO_DETACHED Detached detached = {.folder = -1};
    AUTO_CLOSE int before = open(".", O_RDONLY | O_CLOEXEC);
    if (!detached_create(&session->project, session->service.id, &detached, error))
        return false;
    AUTO_CLOSE int listener = detached_listen(&detached);
    int gone[2];
    fflush(NULL);
    pid_t pid = listener >= 0 && descriptor_pipe(gone) ? fork() : -1;
    if (pid < 0)
        return error_errno(error, "cannot move the session to the background");
    close(gone[pid > 0]);
    if (pid > 0)
        announce(session, gone[0]);
    process_reset_signals();
    if (setsid() < 0 || (pid = fork()) < 0)
        _exit(STATUS_REFUSED);
    if (pid > 0)
        become_holder(&detached, listener, pid);
    descriptor_close(&master);
    if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) != 0 || (fchdir(before) != 0 && chdir("/") != 0))
        _exit(STATUS_REFUSED);
    replace_standard_streams(terminal);
    descriptor_close(&terminal);
    close_inherited();
    // A script's log is read as a file, though the notices go to it through a terminal.
    if (!session->for_person)
        setenv("NO_COLOR", "1", true);
    signal(SIGPIPE, SIG_IGN);
    descriptor_write_all(gone[1], "", 1);
    close(gone[1]);
    return true;
}
