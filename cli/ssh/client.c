#include "cli/ssh/client.h"

#include <signal.h>
#include <unistd.h>

#include "cli/ssh/channel_io.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/units.h"
#include "lib/proto/remote_protocol.h"
#include "lib/proto/wire_stream.h"

enum { BEATS_PER_PATIENCE = 4, ERRORS_MAX_BYTES = 8192 };

typedef struct {
    const Client *client;
    ssh_session session;
    Flow input, output;
    Buffer errors; // the end of what the command said there
    int64_t started, next_beat;
    pid_t parent;
    int status;
    bool sent_end, closed;
    Error *error;
} Call;

static void note_status(ssh_session session, ssh_channel channel, int status, void *context) {
    ((Call *)context)->status = status & 0xff;
}

static void note_close(ssh_session session, ssh_channel channel, void *context) {
    ((Call *)context)->closed = true;
}

static void keep_errors(Call *call) {
    int ready = ssh_channel_poll(call->output.channel, true);
    if (ready <= 0)
        return;
    char *room = buffer_reserve(&call->errors, (size_t)ready);
    int count = ssh_channel_read_nonblocking(call->output.channel, room, (uint32_t)ready, true);
    buffer_commit(&call->errors, count > 0 ? (size_t)count : 0);
    if (call->errors.length > ERRORS_MAX_BYTES)
        buffer_consume(&call->errors, call->errors.length - ERRORS_MAX_BYTES);
}

// This is done here, and not by the CLI, because a pager or Ctrl-Z can hold that up for as long as it likes.
static void beat(Call *call) {
    call->next_beat = clock_now_ms() + call->client->patience_ms / BEATS_PER_PATIENCE;
    if (call->client->is_link && !call->input.pending.length)
        wire_append_frame(&call->input.pending, &(Message){.type = REMOTE_HEARTBEAT});
    // While the last answer is uncollected, a call collects it and sends nothing.
    ssh_send_keepalive(call->session);
    ssh_send_keepalive(call->session);
}

static bool check_silence(const Call *call, const Turn *turn) {
    bool awaits_greeting = call->client->is_link && !call->output.has_data;
    if (clock_now_ms() - (awaits_greeting ? call->started : turn->heard) < call->client->patience_ms)
        return true;
    AUTO_FREE char *patience = units_format_duration((uint64_t)call->client->patience_ms);
    return error_set(call->error, "it has not answered for %s (--link-timeout)", patience);
}

static bool step(Turn *turn, void *context) {
    Call *call = context;
    turn->deadline = call->next_beat;
    if (turn->is_open && clock_now_ms() >= call->next_beat)
        beat(call);
    bool was_over = call->closed || !turn->is_open;
    if (!was_over)
        flow_outward(&call->input, turn);
    if (call->input.ended && !call->sent_end && !was_over)
        call->sent_end = ssh_channel_send_eof(call->input.channel) != SSH_ERROR;
    keep_errors(call);
    flow_inward(&call->output, turn);
    if (was_over)
        return !call->output.ended;
    // Each means that the CLI has gone.
    if (getppid() != call->parent || (call->client->is_link && call->input.ended && !call->closed) ||
        (call->output.ended && call->output.pending.length))
        return false;
    return check_silence(call, turn);
}

static bool start_command(Call *call, struct ssh_channel_callbacks_struct *callbacks) {
    ssh_channel channel = ssh_channel_new(call->session);
    call->input = (Flow){channel, STDIN_FILENO, .whole_frames = call->client->is_link};
    call->output = (Flow){channel, STDOUT_FILENO};
    ssh_callbacks_init(callbacks);
    return (channel && ssh_set_channel_callbacks(channel, callbacks) == SSH_OK &&
            ssh_channel_open_session(channel) == SSH_OK &&
            ssh_channel_request_exec(channel, call->client->command) == SSH_OK) ||
           error_set(call->error, "it would not run a command: %s", ssh_get_error(call->session));
}

int client_run(const Client *client, Error *error) {
    Call call = {client, ssh_new(), .parent = getppid(), .status = -1, .error = error};
    struct ssh_channel_callbacks_struct callbacks = {
        .userdata = &call, .channel_exit_status_function = note_status, .channel_close_function = note_close};
    if (!client_log_in(call.session, client, error) || !start_command(&call, &callbacks))
        return -1;
    // Not before: libssh stops a ProxyCommand with this signal, which would inherit the deafness.
    signal(SIGTERM, SIG_IGN);
    descriptor_set_nonblocking(STDIN_FILENO);
    descriptor_set_nonblocking(STDOUT_FILENO);
    call.started = clock_now_ms();
    call.next_beat = call.started + client->patience_ms / BEATS_PER_PATIENCE;
    error_set(error, "the connection was lost");
    flows_run(call.session, step, &call);
    descriptor_write_all(STDERR_FILENO, call.errors.data, call.errors.length);
    flow_free(&call.input);
    flow_free(&call.output);
    buffer_free(&call.errors);
    return call.status;
}
