#include "cli/ssh/channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/streams.h"

#define FIND_SFTP_SERVER                                                                                               \
    "for folder in /usr/lib/openssh /usr/libexec /usr/libexec/openssh /usr/lib/ssh; do "                               \
    "[ -x $folder/sftp-server ] && exec $folder/sftp-server; done; "                                                   \
    "echo 'sandvault: scp and sftp need sftp-server; install openssh-sftp-server' >&2; exit 127"

// `errors` is -1 where there is no separate standard error.
static void attach_streams(Channel *channel, int input, int output, int errors) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        descriptor_set_nonblocking(channel->streams.fds[stream]);
    channel->input = (ChannelIo){.channel = channel->handle, .fd = input};
    channel->output = (ChannelIo){.channel = channel->handle, .fd = output};
    channel->errors = (ChannelIo){.channel = channel->handle, .fd = errors, .is_errors = true, .ended = errors < 0};
    channel->started = true;
}

// In the child. The client sees what a shell would show for a missing program.
static void report_failed_start(const Error *error, void *context) {
    dprintf(STDERR_FILENO, "%s\n", error->message);
    _exit(STATUS_NOT_FOUND);
}

static int start_program(Channel *channel, const char *program, const char *const *words) {
    if (channel->started)
        return SSH_ERROR;
    AUTO(streams_close) Streams inner = NO_STREAMS;
    if (!streams_open(&channel->layout, &inner, &channel->streams))
        return SSH_ERROR;
    Spawn spawn = spawn_new(words);
    spawn.program = program;
    spawn.variables = &channel->environment;
    spawn.on_failure = report_failed_start;
    streams_give(&inner, &spawn);
    pid_t child = spawn_start(&spawn, &(Error){0});
    if (child < 0)
        return SSH_ERROR;
    channel->child = child;
    const int *fds = channel->streams.fds;
    if (fds[STREAM_TERMINAL] >= 0)
        attach_streams(channel, fds[STREAM_TERMINAL], fds[STREAM_TERMINAL], -1);
    else
        attach_streams(channel, fds[STREAM_INPUT], fds[STREAM_OUTPUT], fds[STREAM_ERRORS]);
    return SSH_OK;
}

static const char *shell(void) {
    const char *chosen = getenv("SHELL");
    return chosen ? chosen : "/bin/sh";
}

static int on_shell(ssh_session session, ssh_channel handle, void *channel) {
    return start_program(channel, shell(), (const char *[]){shell(), NULL});
}

static int on_command(ssh_session session, ssh_channel handle, const char *command, void *channel) {
    return start_program(channel, shell(), (const char *[]){shell(), "-c", command, NULL});
}

static int on_subsystem(ssh_session session, ssh_channel handle, const char *name, void *channel) {
    if (strcmp(name, "sftp") != 0)
        return SSH_ERROR;
    return start_program(channel, "/bin/sh", (const char *[]){"sh", "-c", FIND_SFTP_SERVER, NULL});
}

static int on_resize(ssh_session session, ssh_channel handle, int columns, int rows, int width, int height,
                     void *context) {
    Channel *channel = context;
    channel->layout.size = (struct winsize){.ws_row = rows, .ws_col = columns, .ws_xpixel = width, .ws_ypixel = height};
    // This fails until the program starts. Its terminal then gets the size from the layout.
    ioctl(channel->streams.fds[STREAM_TERMINAL], TIOCSWINSZ, &channel->layout.size);
    return SSH_OK;
}

static int on_terminal(ssh_session session, ssh_channel handle, const char *kind, int columns, int rows, int width,
                       int height, void *context) {
    Channel *channel = context;
    channel->layout = (StreamLayout){.is_terminal = {true, true, true}, .modes = streams_usual_modes()};
    variables_set(&channel->environment, "TERM", kind);
    return on_resize(session, handle, columns, rows, width, height, channel);
}

// Only what sshd usually accepts. A client's SendEnv for all hosts should not carry a token into the sandbox.
static int on_variable(ssh_session session, ssh_channel handle, const char *name, const char *value, void *context) {
    Channel *channel = context;
    bool is_accepted = strcmp(name, "LANG") == 0 || strcmp(name, "COLORTERM") == 0 || text_starts_with(name, "LC_");
    if (!is_accepted)
        return SSH_ERROR;
    variables_set(&channel->environment, name, value);
    return SSH_OK;
}

static void on_close(ssh_session session, ssh_channel handle, void *context) {
    Channel *channel = context;
    channel->closed = true;
}

static Channel *create(ssh_channel handle, const struct ssh_channel_callbacks_struct *callbacks) {
    Channel *channel = memory_allocate(1, sizeof *channel);
    *channel = (Channel){.handle = handle, .callbacks = *callbacks, .streams = NO_STREAMS};
    channel->callbacks.userdata = channel;
    channel->callbacks.channel_close_function = on_close;
    ssh_callbacks_init(&channel->callbacks);
    ssh_set_channel_callbacks(handle, &channel->callbacks);
    return channel;
}

Channel *channel_for_program(ssh_channel handle) {
    struct ssh_channel_callbacks_struct callbacks = {
        .channel_pty_request_function = on_terminal,
        .channel_pty_window_change_function = on_resize,
        .channel_env_request_function = on_variable,
        .channel_shell_request_function = on_shell,
        .channel_exec_request_function = on_command,
        .channel_subsystem_request_function = on_subsystem,
    };
    return create(handle, &callbacks);
}

Channel *channel_for_port(ssh_channel handle, int socket) {
    Channel *channel = create(handle, &(struct ssh_channel_callbacks_struct){0});
    channel->is_port = true;
    channel->streams.fds[STREAM_OUTPUT] = socket;
    attach_streams(channel, socket, socket, -1);
    return channel;
}

static void pass_input(Channel *channel, ChannelLoop *loop) {
    if (channel->input.ended)
        return;
    channel_io_receive(&channel->input, loop);
    if (!channel->input.ended)
        return;
    if (channel->is_port)
        shutdown(channel->input.fd, SHUT_WR);
    else
        descriptor_close(&channel->streams.fds[STREAM_INPUT]);
}

bool channel_step(Channel *channel, ChannelLoop *loop) {
    if (!channel->started)
        return !channel->closed;
    pass_input(channel, loop);
    // What the client sent before it closed the channel is still delivered.
    if (channel->closed)
        return !channel->input.ended;
    // As with sshd, a job in the background keeps a pipe open after the program has ended, but not a terminal.
    channel->output.writer_has_gone = channel->child == 0 && channel->streams.fds[STREAM_TERMINAL] >= 0;
    channel_io_send(&channel->output, loop);
    channel_io_send(&channel->errors, loop);
    if (!channel->output.ended || !channel->errors.ended)
        return true;
    if (!channel->sent_eof)
        ssh_channel_send_eof(channel->handle);
    channel->sent_eof = true;
    if (channel->is_port)
        return !channel->input.ended;
    if (channel->child != 0)
        return true;
    ssh_channel_request_send_exit_status(channel->handle, channel->status);
    return false;
}

void channel_destroy(Channel *channel) {
    ssh_remove_channel_callbacks(channel->handle, &channel->callbacks);
    ssh_channel_close(channel->handle);
    ssh_channel_free(channel->handle);
    streams_close(&channel->streams);
    list_free(&channel->environment);
    channel_io_free(&channel->input);
    channel_io_free(&channel->output);
    channel_io_free(&channel->errors);
    free(channel);
}
