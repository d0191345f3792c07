// The client, while its command runs on the host. cli/tty/relay.h is given pipes like a local session's, and the mux
// carries their other ends over the connection.
#include <signal.h>

#include "cli/remote/launch_wire.h"
#include "cli/remote/mux.h"
#include "cli/remote/run_loop.h"
#include "cli/tty/relay.h"
#include "cli/tty/terminal.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

// -1 until the server has sent it.
static int exit_status;
static Relay relay;

static void on_message(Message *message) {
    if (message->type == REMOTE_EXITED) {
        int status = (int)wire_get_number(message, 255);
        if (!message->malformed)
            exit_status = status;
    } else if (message->type == REMOTE_MODES) {
        struct termios modes;
        launch_wire_get_modes(message, &modes);
        terminal_tell_modes(&relay.terminal, modes.c_lflag);
    } else {
        message->malformed = true;
    }
}

static bool is_finished(void) {
    return exit_status >= 0 && mux_has_delivered_all();
}

static void stop_if_finished(void) {
    if (is_finished())
        loop_stop();
}

// It is sent by its index, since signals have other numbers on other platforms.
static void forward_signal(int signal, void *context) {
    AUTO_MESSAGE Message message = {.type = REMOTE_SIGNAL};
    for (size_t i = 0; i < RELAY_SIGNAL_COUNT; i++)
        if (relay_signals[i] == signal)
            wire_put_number(&message, i);
    mux_send(&message);
}

static void forward_size(int signal, void *layout) {
    StreamLayout now = *(const StreamLayout *)layout;
    terminal_describe(&now);
    AUTO_MESSAGE Message message = {.type = REMOTE_RESIZE};
    launch_wire_put_size(&message, &now.size);
    mux_send(&message);
}

static bool has_own_pipe(const StreamLayout *layout, int stream) {
    bool is_merged = stream == STREAM_ERRORS && layout->merged;
    return !layout->is_terminal[stream] && !is_merged;
}

static bool open_streams(const StreamLayout *layout, Streams *for_relay, Streams *for_mux, Error *error) {
    int ends[2];
    for (int stream = 0; stream < STREAM_TERMINAL; stream++) {
        if (!has_own_pipe(layout, stream))
            continue;
        if (!descriptor_pipe(ends))
            return error_errno(error, "cannot make a pipe");
        bool relay_writes = stream == STREAM_INPUT;
        for_relay->fds[stream] = relay_writes ? ends[1] : ends[0];
        for_mux->fds[stream] = relay_writes ? ends[0] : ends[1];
    }
    if (!stream_layout_has_terminal(layout))
        return true;
    // A socket stands in for the terminal's master, since that too goes both ways.
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a pair of sockets");
    for_relay->fds[STREAM_TERMINAL] = ends[0];
    for_mux->fds[STREAM_TERMINAL] = ends[1];
    return true;
}

int remote_client_loop(Connection *connection, const Launch *launch, Error *error) {
    static const MuxRole role = {.is_server = false, .on_message = on_message, .after_event = stop_if_finished};
    AUTO(streams_close) Streams for_relay = NO_STREAMS;
    AUTO(streams_close) Streams for_mux = NO_STREAMS;
    if (!open_streams(&launch->layout, &for_relay, &for_mux, error))
        return -1;
    AUTO_MESSAGE Message request = {.type = REMOTE_RUN};
    launch_wire_put(&request, launch);
    if (!connection_call(connection, &request, NULL, error))
        return -1;

    exit_status = -1;
    relay = relay_new();
    relay_catch_signals(forward_signal, NULL);
    mux_begin(connection, &for_mux, &role);
    relay_begin(&relay, &launch->layout, &for_relay);
    if (stream_layout_has_terminal(&launch->layout))
        loop_on_signal(SIGWINCH, forward_size, (void *)&launch->layout);
    loop_run();

    // Asked now, since mux_end drops what has not been delivered.
    bool finished = is_finished();
    loop_reset();
    bool relayed_all = relay_end(&relay, error);
    mux_end();
    if (!finished) {
        connection_error_lost(error);
        return -1;
    }
    return relayed_all ? exit_status : -1;
}
