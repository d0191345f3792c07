#include "cli/ssh/client.h"

#include <signal.h>
#include <unistd.h>

#include "cli/ssh/channel_io.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/units.h"
#include "lib/proto/remote_protocol.h"
#include "lib/proto/wire_stream.h"

enum { BEATS_PER_TIMEOUT = 4, ERRORS_MAX_BYTES = 8192 };

typedef struct {
    const Client *client;
    ssh_session session;
    ChannelIo input, output;
    Buffer errors; // the last of the command's standard error
    int64_t started, next_beat;
    pid_t parent;
    int status;
    bool sent_eof, closed;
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

// The heartbeat is sent here, and not by the CLI, which a pager or Ctrl-Z can hold up for any length of time.
static void beat(Call *call) {
    call->next_beat = clock_now_ms() + call->client->timeout_ms / BEATS_PER_TIMEOUT;
    if (call->client->speaks_frames && !call->input.pending.length)
        wire_append_frame(&call->input.pending, &(Message){.type = REMOTE_HEARTBEAT});
    // Twice: if the answer to the last keepalive is uncollected, the first call collects it and sends nothing.
    ssh_send_keepalive(call->session);
    ssh_send_keepalive(call->session);
}

static bool check_silence(const Call *call, const ChannelLoop *loop) {
    bool awaits_greeting = call->client->speaks_frames && !call->output.has_data;
    if (clock_now_ms() - (awaits_greeting ? call->started : loop->last_heard) < call->client->timeout_ms)
        return true;
    AUTO_FREE char *timeout = units_format_duration((uint64_t)call->client->timeout_ms);
    return error_set(call->error, "it has not answered for %s (--link-timeout)", timeout);
}

static bool step(ChannelLoop *loop, void *context) {
    Call *call = context;
    loop->deadline = call->next_beat;
    if (loop->is_connected && clock_now_ms() >= call->next_beat)
        beat(call);
    bool was_over = call->closed || !loop->is_connected;
    if (!was_over)
        channel_io_send(&call->input, loop);
    if (call->input.ended && !call->sent_eof && !was_over)
        call->sent_eof = ssh_channel_send_eof(call->input.channel) != SSH_ERROR;
    keep_errors(call);
    channel_io_receive(&call->output, loop);
    if (was_over)
        return !call->output.ended;
    bool cli_has_died = getppid() != call->parent;
    bool cli_has_hung_up = call->client->speaks_frames && call->input.ended && !call->closed;
    bool cli_reads_no_more = call->output.ended && call->output.pending.length > 0;
    if (cli_has_died || cli_has_hung_up || cli_reads_no_more)
        return false;
    return check_silence(call, loop);
}

static bool start_command(Call *call, struct ssh_channel_callbacks_struct *callbacks) {
    ssh_channel channel = ssh_channel_new(call->session);
    if (!channel)
        return false;
    call->input = (ChannelIo){.channel = channel, .fd = STDIN_FILENO, .whole_frames = call->client->speaks_frames};
    call->output = (ChannelIo){.channel = channel, .fd = STDOUT_FILENO};
    ssh_callbacks_init(callbacks);
    if (ssh_set_channel_callbacks(channel, callbacks) != SSH_OK)
        return false;
    if (ssh_channel_open_session(channel) != SSH_OK)
        return false;
    return ssh_channel_request_exec(channel, call->client->command) == SSH_OK;
}

int client_run(const Client *client, Error *error) {
    Call call = {.client = client, .session = ssh_new(), .parent = getppid(), .status = -1, .error = error};
    struct ssh_channel_callbacks_struct callbacks = {
        .userdata = &call, .channel_exit_status_function = note_status, .channel_close_function = note_close};
    if (!client_log_in(call.session, client, error))
        return -1;
    if (!start_command(&call, &callbacks)) {
        error_set(error, "it would not run a command: %s", ssh_get_error(call.session));
        return -1;
    }
    // Not before: libssh stops a ProxyCommand with this signal, and that command would inherit the ignoring of it.
    signal(SIGTERM, SIG_IGN);
    descriptor_set_nonblocking(STDIN_FILENO);
    descriptor_set_nonblocking(STDOUT_FILENO);
    call.started = clock_now_ms();
    call.next_beat = call.started + client->timeout_ms / BEATS_PER_TIMEOUT;
    error_set(error, "the connection was lost");
    channel_loop_run(call.session, step, &call);
    descriptor_write_all(STDERR_FILENO, call.errors.data, call.errors.length);
    channel_io_free(&call.input);
    channel_io_free(&call.output);
    buffer_free(&call.errors);
    return call.status;
}
