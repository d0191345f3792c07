#include "lib/proto/streams.h"

#include <sys/ttydefaults.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/pty.h"

static bool open_terminal(const StreamLayout *layout, int *terminal, int *master) {
    if (!pty_open(master, terminal))
        return false;
    // A pseudo-terminal ignores some of a serial line's settings, which the C library reports as a failure.
    tcsetattr(*terminal, TCSANOW, &layout->modes);
    return ioctl(*terminal, TIOCSWINSZ, &layout->size) == 0;
}

// A stream that shares the terminal, or the output's pipe, has no outer end of its own.
static bool open_stream(const StreamLayout *layout, int stream, Streams *inner, Streams *outer) {
    outer->fds[stream] = -1;
    if (layout->is_terminal[stream]) {
        inner->fds[stream] = dup(inner->fds[STREAM_TERMINAL]);
        return inner->fds[stream] >= 0;
    }
    if (stream == STREAM_ERRORS && layout->merged) {
        inner->fds[stream] = dup(inner->fds[STREAM_OUTPUT]);
        return inner->fds[stream] >= 0;
    }
    int ends[2];
    if (!descriptor_pipe(ends))
        return false;
    bool child_reads = stream == STREAM_INPUT;
    inner->fds[stream] = child_reads ? ends[0] : ends[1];
    outer->fds[stream] = child_reads ? ends[1] : ends[0];
    return true;
}

bool streams_open(const StreamLayout *layout, Streams *inner, Streams *outer) {
    if (stream_layout_has_terminal(layout)) {
        if (!open_terminal(layout, &inner->fds[STREAM_TERMINAL], &outer->fds[STREAM_TERMINAL]))
            return false;
    }
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        if (!open_stream(layout, stream, inner, outer))
            return false;
    return true;
}

void streams_give(const Streams *inner, Spawn *spawn) {
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        spawn->fds[stream] = inner->fds[stream];
    spawn->new_session = true;
    spawn->terminal = inner->fds[STREAM_TERMINAL];
}

struct termios streams_usual_modes(void) {
    static const unsigned char keys[][2] = {
        {VINTR, CINTR},   {VQUIT, CQUIT},   {VERASE, CERASE}, {VKILL, CKILL},     {VEOF, CEOF},
        {VSUSP, CSUSP},   {VSTART, CSTART}, {VSTOP, CSTOP},   {VWERASE, CWERASE}, {VREPRINT, CREPRINT},
        {VLNEXT, CLNEXT}, {VMIN, 1},        {VTIME, 0},
    };
    struct termios modes = {.c_iflag = ICRNL | IXON | IUTF8,
                            .c_oflag = OPOST | ONLCR,
                            .c_cflag = CREAD | CS8,
                            .c_lflag = ISIG | ICANON | IEXTEN | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE};
    for (size_t i = 0; i < NCCS; i++)
        modes.c_cc[i] = _POSIX_VDISABLE;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        modes.c_cc[keys[i][0]] = keys[i][1];
    cfsetspeed(&modes, B38400);
    return modes;
}
