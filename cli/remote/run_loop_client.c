// While a command runs on the far host. To cli/tty/relay.h the link looks like a session's own pipes.
#include <errno.h>
#include <signal.h>

#include "cli/remote/launch_wire.h"
#include "cli/remote/mux.h"
#include "cli/remote/run_loop.h"
#include "cli/tty/relay.h"
#include "cli/tty/terminal.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

static int status;
static Relay relay;

static void hear(Message *message) {
    struct termios modes;
    if (message->type == REMOTE_EXITED) {
        int said = (int)wire_get_number(message, 255);
        status = message->malformed ? status : said;
    } else if (message->type == REMOTE_MODES) {
        launch_wire_get_modes(message, &modes);
        terminal_tell_modes(&relay.terminal, modes.c_lflag);
    } else {
        message->malformed = true;
    }
}

static void review(void) {
    if (status >= 0 && mux_have_delivered_all())
        loop_stop();
}

static void forward_signal(int signal, void *context) {
    AUTO_MESSAGE Message message = {.type = REMOTE_SIGNAL};
    for (size_t i = 0; i < RELAY_SIGNAL_COUNT; i++)
        if (relay_signals[i] == signal)
            wire_put_number(&message, i);
    mux_send(&message);
}

static void pass_size(int signal, void *layout) {
    StreamLayout now = *(const StreamLayout *)layout;
    terminal_describe(&now);
    AUTO_MESSAGE Message message = {.type = REMOTE_RESIZE};
    launch_wire_put_size(&message, &now.size);
    mux_send(&message);
}

static bool open_ends(const StreamLayout *layout, Streams *for_relay, Streams *for_link) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        bool is_terminal = stream == STREAM_TERMINAL;
        if (is_terminal ? !stream_layout_has_terminal(layout)
                        : layout->is_terminal[stream] || (stream == STREAM_ERRORS && layout->merged))
            continue;
        int ends[2];
        if (!(is_terminal ? descriptor_socket_pair : descriptor_pipe)(ends))
            return false;
        for_relay->fds[stream] = ends[stream == STREAM_INPUT];
        for_link->fds[stream] = ends[stream != STREAM_INPUT];
    }
    return true;
}

int remote_client_loop(Connection *link, const Launch *order, Error *error) {
    static const MuxEnd end = {false, hear, review};
    AUTO(streams_close) Streams for_relay = NO_STREAMS, for_link = NO_STREAMS;
    AUTO_MESSAGE Message request = {.type = REMOTE_RUN};
    launch_wire_put(&request, order);
    if (!(open_ends(&order->layout, &for_relay, &for_link) || error_errno(error, "cannot make a pipe")) ||
        !connection_call(link, &request, NULL, error))
        return -1;
    status = -1;
    relay = relay_new();
    relay_catch_signals(forward_signal, NULL);
    mux_begin(link, &for_link, &end);
    relay_begin(&relay, &order->layout, &for_relay);
    if (stream_layout_has_terminal(&order->layout))
        loop_on_signal(SIGWINCH, pass_size, (void *)&order->layout);
    loop_run();
    bool is_whole = status >= 0 && mux_have_delivered_all();
    loop_reset();
    bool delivered = relay_end(&relay, error);
    mux_end();
    if (is_whole)
        return delivered ? status : -1;
    error_set(error, "the link was lost");
    error->code = EPIPE;
    return -1;
}
