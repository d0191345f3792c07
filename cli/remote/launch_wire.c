#include "cli/remote/launch_wire.h"

#include <stddef.h>
#include <unistd.h>

#include "lib/proto/streams.h"

// Stands for a key that is turned off, which each platform writes differently.
enum { NO_KEY = 256 };

// The values of these constants differ between platforms too. So each is sent as a field of its own, in this order.
static const int keys[] = {VINTR, VQUIT, VERASE, VKILL, VEOF, VSUSP, VWERASE};
static const struct {
    size_t field;
    tcflag_t bit;
} flags[] = {
    {offsetof(struct termios, c_lflag), ICANON}, {offsetof(struct termios, c_lflag), ECHO},
    {offsetof(struct termios, c_lflag), ISIG},   {offsetof(struct termios, c_iflag), ICRNL},
    {offsetof(struct termios, c_iflag), IXON},   {offsetof(struct termios, c_iflag), IUTF8},
    {offsetof(struct termios, c_oflag), OPOST},
};

static tcflag_t *field_of(const struct termios *modes, size_t flag) {
    return (tcflag_t *)((char *)modes + flags[flag].field);
}

void launch_wire_put_modes(Message *message, const struct termios *modes) {
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        wire_put_number(message, (*field_of(modes, i) & flags[i].bit) != 0);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        cc_t key = modes->c_cc[keys[i]];
        wire_put_number(message, key == _POSIX_VDISABLE ? NO_KEY : key);
    }
}

void launch_wire_get_modes(Message *message, struct termios *modes) {
    *modes = streams_usual_modes();
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        bool is_set = wire_get_number(message, 1);
        if (is_set)
            *field_of(modes, i) |= flags[i].bit;
        else
            *field_of(modes, i) &= ~flags[i].bit;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint64_t key = wire_get_number(message, NO_KEY);
        modes->c_cc[keys[i]] = key == NO_KEY ? _POSIX_VDISABLE : (cc_t)key;
    }
}

void launch_wire_put_size(Message *message, const struct winsize *size) {
    const unsigned short parts[] = {size->ws_row, size->ws_col, size->ws_xpixel, size->ws_ypixel};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        wire_put_number(message, parts[i]);
}

void launch_wire_get_size(Message *message, struct winsize *size) {
    unsigned short *parts[] = {&size->ws_row, &size->ws_col, &size->ws_xpixel, &size->ws_ypixel};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = (unsigned short)wire_get_number(message, UINT16_MAX);
}

void launch_wire_put(Message *message, const Launch *launch) {
    wire_put_list(message, &launch->command);
    wire_put_list(message, &launch->environment);
    wire_put_text(message, launch->directory);
    wire_put_number(message, launch->umask);
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        wire_put_number(message, launch->layout.is_terminal[stream]);
    wire_put_number(message, launch->layout.merged);
    launch_wire_put_modes(message, &launch->layout.modes);
    launch_wire_put_size(message, &launch->layout.size);
}

void launch_wire_get(Message *message, Launch *launch) {
    wire_get_list(message, &launch->command);
    wire_get_list(message, &launch->environment);
    launch->directory = string_copy(wire_get_text(message));
    launch->umask = wire_get_number(message, 0777);
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        launch->layout.is_terminal[stream] = wire_get_number(message, 1);
    launch->layout.merged = wire_get_number(message, 1);
    launch_wire_get_modes(message, &launch->layout.modes);
    launch_wire_get_size(message, &launch->layout.size);
}
