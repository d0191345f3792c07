#include "cli/ssh/server.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/ssh/channel.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"

enum { MAX_CHANNELS = 256 };

static Served *channels;
static size_t channel_count;
static int child_ended[2];

static void add(Served *served) {
    served->next = channels;
    channels = served;
    channel_count++;
}

// From inside the sandbox, so the gateway judges any host but its own loopback.
static int connect_to_port(const char *host, int port) {
    AUTO_FREE char *service = string_format("%d", port);
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return -1;
    int fd = -1;
    for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
        fd = socket(each->ai_family, SOCK_STREAM, 0);
        if (fd >= 0 && connect(fd, each->ai_addr, each->ai_addrlen) != 0)
            descriptor_close(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

static bool open_channel(ssh_message message) {
    bool is_port = ssh_message_subtype(message) == SSH_CHANNEL_DIRECT_TCPIP;
    if (channel_count >= MAX_CHANNELS || (!is_port && ssh_message_subtype(message) != SSH_CHANNEL_SESSION))
        return false;
    AUTO_CLOSE int socket = is_port ? connect_to_port(ssh_message_channel_request_open_destination(message),
                                                      ssh_message_channel_request_open_destination_port(message))
                                    : -1;
    ssh_channel channel = is_port && socket < 0 ? NULL : ssh_message_channel_request_open_reply_accept(message);
    if (channel)
        add(is_port ? served_for_port(channel, descriptor_take(&socket)) : served_for_program(channel));
    return channel;
}

// 1 has libssh give its default answer, which refuses all but a request for a service. That covers forwarding an
// agent, X11 or a port back to the caller's machine.
static int on_message(ssh_session session, ssh_message message, void *context) {
    if (ssh_message_type(message) == SSH_REQUEST_AUTH)
        return ssh_message_auth_reply_success(message, 0) != SSH_OK;
    return ssh_message_type(message) != SSH_REQUEST_CHANNEL_OPEN || !open_channel(message);
}

static void note_child(int signal) {
    int saved = errno;
    (void)!write(child_ended[1], "", 1);
    errno = saved;
}

static void reap(void) {
    char drained[64];
    (void)!read(child_ended[0], drained, sizeof drained);
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (Served *served = channels; served; served = served->next) {
            if (served->child == child) {
                served->child = 0;
                served->status = process_shell_status(status);
            }
        }
    }
}

static bool step(Turn *turn, void *context) {
    reap();
    turn_watch(turn, child_ended[0], POLLIN);
    // A call into libssh may add a channel, so this round works on a list of its own.
    for (Served *rest = TAKE(channels), *served = NULL; (served = rest);) {
        rest = served->next;
        channel_count--;
        if (turn->is_open && served_step(served, turn))
            add(served);
        else
            served_free(served);
    }
    return turn->is_open;
}

// libssh wants one socket, and the sandbox gives two pipes. Each direction gets a process, which ends with its source.
static bool copy_in_background(int from, int to, int unused) {
    pid_t child = fork();
    if (child != 0)
        return child > 0;
    close(unused);
    char bytes[1 << 16];
    for (ssize_t count = 0; (count = read(from, bytes, sizeof bytes)) > 0;)
        if (!descriptor_write_all(to, bytes, (size_t)count))
            break;
    shutdown(to, SHUT_WR);
    _exit(0);
}

bool server_run(Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends) || !copy_in_background(STDIN_FILENO, ends[1], ends[0]) ||
        !copy_in_background(ends[1], STDOUT_FILENO, ends[0]) || !descriptor_pipe(child_ended) ||
        !descriptor_set_nonblocking(child_ended[0]) || !descriptor_set_nonblocking(child_ended[1]))
        return error_errno(error, "cannot start the SSH server");
    close(ends[1]);
    ssh_bind bind = ssh_bind_new();
    ssh_session session = ssh_new();
    ssh_key key = NULL;
    if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) != SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &(bool){false}) != SSH_OK ||
        ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, key) != SSH_OK ||
        ssh_bind_accept_fd(bind, session, ends[0]) != SSH_OK)
        return error_set(error, "cannot start the SSH server: %s", ssh_get_error(bind));
    // Without some here, libssh calls none of a channel's.
    struct ssh_server_callbacks_struct none = {0};
    ssh_callbacks_init(&none);
    ssh_set_server_callbacks(session, &none);
    ssh_set_message_callback(session, on_message, NULL);
    if (ssh_handle_key_exchange(session) != SSH_OK)
        return error_set(error, "no SSH client spoke: %s", ssh_get_error(session));
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = note_child, .sa_flags = SA_RESTART}, NULL);
    descriptor_set_nonblocking(ends[0]);
    flows_run(session, step, NULL);
    return true;
}
