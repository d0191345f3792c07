#include "cli/ssh/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/ssh/channel.h"
#include "lib/base/descriptor.h"
#include "lib/base/dial.h"
#include "lib/base/process.h"

#define CANNOT_START "cannot start the SSH server"

enum { MAX_CHANNELS = 256 };

// What on_message tells libssh. Its default reply refuses all but a request for a service.
enum { MESSAGE_ANSWERED = 0, MESSAGE_GETS_DEFAULT_REPLY = 1 };

static Channel *channels;
static size_t channel_count;
static int child_ended[2]; // a pipe, by which SIGCHLD wakes the loop

static void add_channel(Channel *channel) {
    channel->next = channels;
    channels = channel;
    channel_count++;
}

// This connects from inside the sandbox, so the gateway judges every host but the sandbox's own loopback.
static int connect_to_port(const char *host, int port) {
    DialAddresses addresses;
    if (!dial_resolve(host, &addresses, &(Error){0}))
        return -1;
    DialTiming one_at_a_time = {.timeout_ms = DIAL_NO_LIMIT, .next_address_ms = DIAL_NO_LIMIT};
    return dial_connect(&addresses, (uint16_t)port, one_at_a_time);
}

static bool open_port_channel(ssh_message message) {
    AUTO_CLOSE int socket = connect_to_port(ssh_message_channel_request_open_destination(message),
                                            ssh_message_channel_request_open_destination_port(message));
    if (socket < 0)
        return false;
    ssh_channel handle = ssh_message_channel_request_open_reply_accept(message);
    if (!handle)
        return false;
    add_channel(channel_for_port(handle, descriptor_take(&socket)));
    return true;
}

static bool open_program_channel(ssh_message message) {
    ssh_channel handle = ssh_message_channel_request_open_reply_accept(message);
    if (!handle)
        return false;
    add_channel(channel_for_program(handle));
    return true;
}

static bool open_channel(ssh_message message) {
    if (channel_count >= MAX_CHANNELS)
        return false;
    switch (ssh_message_subtype(message)) {
    case SSH_CHANNEL_DIRECT_TCPIP:
        return open_port_channel(message);
    case SSH_CHANNEL_SESSION:
        return open_program_channel(message);
    default:
        return false;
    }
}

// All else is refused, which includes forwarding an agent, X11 or a port back to the caller's machine.
static int on_message(ssh_session session, ssh_message message, void *context) {
    bool answered = false;
    if (ssh_message_type(message) == SSH_REQUEST_AUTH)
        answered = ssh_message_auth_reply_success(message, 0) == SSH_OK;
    else if (ssh_message_type(message) == SSH_REQUEST_CHANNEL_OPEN)
        answered = open_channel(message);
    return answered ? MESSAGE_ANSWERED : MESSAGE_GETS_DEFAULT_REPLY;
}

static void on_child_ended(int signal) {
    int saved = errno;
    (void)!write(child_ended[1], "", 1);
    errno = saved;
}

static void reap_children(void) {
    char drained[64];
    (void)!read(child_ended[0], drained, sizeof drained);
    for (;;) {
        int status = 0;
        pid_t child = waitpid(-1, &status, WNOHANG);
        if (child <= 0)
            return;
        for (Channel *channel = channels; channel; channel = channel->next) {
            if (channel->child == child) {
                channel->child = 0;
                channel->status = process_shell_status(status);
            }
        }
    }
}

static bool step(ChannelLoop *loop, void *context) {
    reap_children();
    channel_loop_watch(loop, child_ended[0], POLLIN);
    // A call into libssh may add a channel, so this step takes the list, and puts back each channel that goes on.
    Channel *rest = TAKE(channels);
    while (rest) {
        Channel *channel = rest;
        rest = channel->next;
        channel_count--;
        bool goes_on = false;
        if (loop->is_connected)
            goes_on = channel_step(channel, loop);
        if (goes_on)
            add_channel(channel);
        else
            channel_destroy(channel);
    }
    return loop->is_connected;
}

static _Noreturn void copy_to_end(int from, int to) {
    char bytes[64 << 10];
    for (;;) {
        ssize_t count = read(from, bytes, sizeof bytes);
        if (count <= 0)
            break;
        if (!descriptor_write_all(to, bytes, (size_t)count))
            break;
    }
    shutdown(to, SHUT_WR);
    _exit(0);
}

// The child closes `unused`, or it would keep libssh's end of the socket open after the server has gone.
static bool copy_in_background(int from, int to, int unused) {
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0) {
        close(unused);
        copy_to_end(from, to);
    }
    return true;
}

// libssh wants one socket, and the sandbox gives two pipes. Each direction gets a process, which ends with its source.
static bool bridge_standard_streams(int *socket, Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int copied_end = ends[1];
    *socket = ends[0];
    if (!copy_in_background(STDIN_FILENO, copied_end, *socket))
        return error_errno(error, "cannot start a process for its input");
    if (!copy_in_background(copied_end, STDOUT_FILENO, *socket))
        return error_errno(error, "cannot start a process for its output");
    return true;
}

static bool open_child_pipe(Error *error) {
    if (!descriptor_pipe(child_ended))
        return error_errno(error, "cannot make a pipe");
    for (size_t i = 0; i < COUNT_OF(child_ended); i++)
        if (!descriptor_set_nonblocking(child_ended[i]))
            return error_errno(error, "cannot stop a pipe from blocking");
    return true;
}

// The host key is made for this connection alone. The stanza of `sandvault ssh-config` tells ssh not to check it.
static bool accept_client(ssh_session session, int socket, Error *error) {
    ssh_bind bind = ssh_bind_new();
    ssh_key key = NULL;
    if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) != SSH_OK)
        return error_set(error, "cannot make a host key");
    if (ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){false}) != SSH_OK)
        return error_set(error, "%s", ssh_get_error(bind));
    if (ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, key) != SSH_OK)
        return error_set(error, "%s", ssh_get_error(bind));
    if (ssh_bind_accept_fd(bind, session, socket) != SSH_OK)
        return error_set(error, "%s", ssh_get_error(bind));
    return true;
}

bool server_run(Error *error) {
    int socket = -1;
    if (!bridge_standard_streams(&socket, error))
        return error_wrap(error, CANNOT_START);
    if (!open_child_pipe(error))
        return error_wrap(error, CANNOT_START);
    ssh_session session = ssh_new();
    if (!accept_client(session, socket, error))
        return error_wrap(error, CANNOT_START);
    // Unless the server has callbacks, even empty ones, libssh calls none of a channel's.
    struct ssh_server_callbacks_struct none = {0};
    ssh_callbacks_init(&none);
    ssh_set_server_callbacks(session, &none);
    ssh_set_message_callback(session, on_message, NULL);
    if (ssh_handle_key_exchange(session) != SSH_OK)
        return error_set(error, "no SSH client spoke: %s", ssh_get_error(session));
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child_ended, .sa_flags = SA_RESTART}, NULL);
    descriptor_set_nonblocking(socket);
    channel_loop_run(session, step, NULL);
    return true;
}
