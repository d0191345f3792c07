#include "cli/ssh/channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/streams.h"

#define FIND_SFTP_SERVER                                                                                               \
    "for folder in /usr/lib/openssh /usr/libexec /usr/libexec/openssh /usr/lib/ssh; do "                               \
    "[ -x $folder/sftp-server ] && exec $folder/sftp-server; done; "                                                   \
    "echo 'sandvault: scp and sftp need sftp-server; install openssh-sftp-server' >&2; exit 127"

static void join(Served *served, int input, int output, int errors) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        descriptor_set_nonblocking(served->streams.fds[stream]);
    served->input = (Flow){served->channel, input};
    served->output = (Flow){served->channel, output};
    served->errors = (Flow){served->channel, errors, .is_errors = true, .ended = errors < 0};
    served->started = true;
}

static int start(Served *served, const char *program, const char *const *words) {
    AUTO(streams_close) Streams inner = NO_STREAMS;
    if (served->started || !streams_open(&served->layout, &inner, &served->streams) || (served->child = fork()) < 0) {
        served->child = served->started ? served->child : 0;
        return SSH_ERROR;
    }
    if (served->child == 0) {
        for (size_t i = 0; i < served->environment.count; i++)
            putenv(served->environment.items[i]);
        if (streams_adopt(&inner))
            execv(program, (char *const *)words);
        perror(program);
        _exit(STATUS_NOT_FOUND);
    }
    const int *fds = served->streams.fds;
    if (fds[STREAM_TERMINAL] >= 0)
        join(served, fds[STREAM_TERMINAL], fds[STREAM_TERMINAL], -1);
    else
        join(served, fds[STREAM_INPUT], fds[STREAM_OUTPUT], fds[STREAM_ERRORS]);
    return SSH_OK;
}

static const char *shell(void) {
    const char *chosen = getenv("SHELL");
    return chosen ? chosen : "/bin/sh";
}

static int on_shell(ssh_session session, ssh_channel channel, void *served) {
    return start(served, shell(), (const char *[]){shell(), NULL});
}

static int on_command(ssh_session session, ssh_channel channel, const char *command, void *served) {
    return start(served, shell(), (const char *[]){shell(), "-c", command, NULL});
}

static int on_subsystem(ssh_session session, ssh_channel channel, const char *name, void *served) {
    return strcmp(name, "sftp") == 0 ? start(served, "/bin/sh", (const char *[]){"sh", "-c", FIND_SFTP_SERVER, NULL})
                                     : SSH_ERROR;
}

static int on_resize(ssh_session session, ssh_channel channel, int columns, int rows, int width, int height,
                     void *context) {
    Served *served = context;
    served->layout.size = (struct winsize){rows, columns, width, height};
    ioctl(served->streams.fds[STREAM_TERMINAL], TIOCSWINSZ, &served->layout.size);
    return SSH_OK;
}

static int on_terminal(ssh_session session, ssh_channel channel, const char *kind, int columns, int rows, int width,
                       int height, void *context) {
    Served *served = context;
    served->layout = (StreamLayout){{true, true, true}, .modes = streams_usual_modes()};
    variables_set(&served->environment, "TERM", kind);
    return on_resize(session, channel, columns, rows, width, height, served);
}

// What sshd usually accepts. A client's SendEnv for all hosts should not carry a token into the sandbox.
static int on_variable(ssh_session session, ssh_channel channel, const char *name, const char *value, void *served) {
    if (strcmp(name, "LANG") != 0 && strcmp(name, "COLORTERM") != 0 && !text_starts_with(name, "LC_"))
        return SSH_ERROR;
    variables_set(&((Served *)served)->environment, name, value);
    return SSH_OK;
}

static void on_close(ssh_session session, ssh_channel channel, void *served) {
    ((Served *)served)->closed = true;
}

static Served *create(ssh_channel channel, const struct ssh_channel_callbacks_struct *callbacks) {
    Served *served = memory_allocate(1, sizeof *served);
    *served = (Served){.channel = channel, .callbacks = *callbacks, .streams = NO_STREAMS};
    served->callbacks.userdata = served;
    served->callbacks.channel_close_function = on_close;
    ssh_callbacks_init(&served->callbacks);
    ssh_set_channel_callbacks(channel, &served->callbacks);
    return served;
}

Served *served_for_program(ssh_channel channel) {
    return create(channel, &(struct ssh_channel_callbacks_struct){.channel_pty_request_function = on_terminal,
                                                                  .channel_pty_window_change_function = on_resize,
                                                                  .channel_env_request_function = on_variable,
                                                                  .channel_shell_request_function = on_shell,
                                                                  .channel_exec_request_function = on_command,
                                                                  .channel_subsystem_request_function = on_subsystem});
}

Served *served_for_port(ssh_channel channel, int socket) {
    Served *served = create(channel, &(struct ssh_channel_callbacks_struct){0});
    served->is_port = true;
    served->streams.fds[STREAM_OUTPUT] = socket;
    join(served, socket, socket, -1);
    return served;
}

static void pass_input(Served *served, Turn *turn) {
    if (served->input.ended)
        return;
    flow_inward(&served->input, turn);
    if (served->input.ended && served->is_port)
        shutdown(served->input.fd, SHUT_WR);
    else if (served->input.ended)
        descriptor_close(&served->streams.fds[STREAM_INPUT]);
}

bool served_step(Served *served, Turn *turn) {
    if (!served->started)
        return !served->closed;
    pass_input(served, turn);
    if (served->closed)
        return !served->input.ended;
    // As with sshd, a job in the background keeps a pipe open, but not a terminal.
    served->output.is_last_look = !served->child && served->streams.fds[STREAM_TERMINAL] >= 0;
    flow_outward(&served->output, turn);
    flow_outward(&served->errors, turn);
    if (!served->output.ended || !served->errors.ended)
        return true;
    if (!served->sent_end)
        ssh_channel_send_eof(served->channel);
    served->sent_end = true;
    if (served->is_port ? !served->input.ended : served->child != 0)
        return true;
    if (!served->is_port)
        ssh_channel_request_send_exit_status(served->channel, served->status);
    return false;
}

void served_free(Served *served) {
    ssh_remove_channel_callbacks(served->channel, &served->callbacks);
    ssh_channel_close(served->channel);
    ssh_channel_free(served->channel);
    streams_close(&served->streams);
    list_free(&served->environment);
    flow_free(&served->input);
    flow_free(&served->output);
    flow_free(&served->errors);
    free(served);
}
