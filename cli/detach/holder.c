#include "cli/detach/holder.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/detach/scrollback.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"

enum {
    MAX_VIEWERS = 32,
    // A viewer that falls further behind misses what comes until it has caught up.
    MAX_UNSENT_BYTES = 8 * SCROLLBACK_BYTES,
    CHUNK_BYTES = 1 << 16,
    REDRAW_DELAY_MS = 50,
    // How long, after the session's end, a slow viewer has to read the rest.
    LINGER_TIMEOUT_MS = 600000,
};

typedef struct Holder Holder;

// The holder's side of one viewer.
typedef struct {
    Holder *holder;
    bool is_open;
    int control; // takes HOLDER messages
    int data;    // carries output and keys; -1 until HOLDER_VIEW has come
    Viewing viewing;
    Buffer unsent; // output that it has yet to read
    Buffer typed;  // its keys that the terminal has yet to take
} Client;

struct Holder {
    const Detached *detached;
    int listener, master;
    pid_t session;
    bool has_ended;
    int status; // 0 until it has
    struct winsize size;
    Scrollback scrollback;
    Client clients[MAX_VIEWERS];
};

// Of a read or a write that returned `count`.
static bool failed_for_good(ssize_t count) {
    return count < 0 && errno != EAGAIN && errno != EINTR;
}

static void stop_if_done(const Holder *holder) {
    if (!holder->has_ended)
        return;
    for (size_t i = 0; i < MAX_VIEWERS; i++)
        if (holder->clients[i].is_open)
            return;
    loop_stop();
}

static void disconnect(Client *client) {
    loop_unwatch(client->control, POLLIN);
    loop_unwatch(client->data, POLLIN);
    loop_unwatch(client->data, POLLOUT);
    descriptor_close(&client->control);
    descriptor_close(&client->data);
    buffer_free(&client->unsent);
    buffer_free(&client->typed);
    client->is_open = false;
    stop_if_done(client->holder);
}

static bool is_viewing(const Client *client) {
    return client->is_open && client->data >= 0;
}

static void send_output(void *context) {
    Client *client = context;
    if (client->unsent.length) {
        ssize_t count = write(client->data, client->unsent.data, client->unsent.length);
        if (failed_for_good(count)) {
            disconnect(client);
            return;
        }
        if (count > 0)
            buffer_consume(&client->unsent, (size_t)count);
    }
    if (client->unsent.length) {
        loop_watch(client->data, POLLOUT, send_output, client);
    } else if (client->holder->has_ended || client->viewing == VIEWING_SO_FAR) {
        AUTO_MESSAGE Message ended = {.type = HOLDER_ENDED};
        wire_put_number(&ended, (uint64_t)client->holder->status);
        wire_send(client->control, &ended, &(Error){0});
        disconnect(client);
    } else {
        loop_unwatch(client->data, POLLOUT);
    }
}

// Returns whether there was any.
static bool read_output(Holder *holder) {
    char bytes[CHUNK_BYTES];
    ssize_t count = read(holder->master, bytes, sizeof bytes);
    if (count == 0 || failed_for_good(count))
        loop_unwatch(holder->master, POLLIN);
    if (count <= 0)
        return false;
    scrollback_add(&holder->scrollback, bytes, (size_t)count);
    for (size_t i = 0; i < MAX_VIEWERS; i++) {
        Client *client = &holder->clients[i];
        if (!is_viewing(client) || client->viewing == VIEWING_SO_FAR || client->unsent.length > MAX_UNSENT_BYTES)
            continue;
        buffer_append(&client->unsent, bytes, (size_t)count);
        send_output(client);
    }
    return true;
}

static void on_output(void *holder) {
    read_output(holder);
}

static void read_keys(void *context);

// A viewer is not read from while the terminal has yet to take what it last typed.
static void pass_keys(void *context) {
    Holder *holder = context;
    loop_unwatch(holder->master, POLLOUT);
    for (size_t i = 0; i < MAX_VIEWERS; i++) {
        Client *client = &holder->clients[i];
        if (!client->is_open || !client->typed.length)
            continue;
        ssize_t count = write(holder->master, client->typed.data, client->typed.length);
        if (failed_for_good(count))
            buffer_consume(&client->typed, client->typed.length);
        else if (count > 0)
            buffer_consume(&client->typed, (size_t)count);
        if (client->typed.length)
            loop_watch(holder->master, POLLOUT, pass_keys, holder);
        else
            loop_watch(client->data, POLLIN, read_keys, client);
    }
}

static void read_keys(void *context) {
    Client *client = context;
    ssize_t count = read(client->data, buffer_reserve(&client->typed, CHUNK_BYTES), CHUNK_BYTES);
    if (count < 0 && !failed_for_good(count))
        return;
    loop_unwatch(client->data, POLLIN);
    if (count > 0)
        buffer_commit(&client->typed, (size_t)count);
    pass_keys(client->holder);
}

static void apply_size(void *context) {
    const Holder *holder = context;
    ioctl(holder->master, TIOCSWINSZ, &holder->size);
}

// A full-screen program draws itself afresh only when the size changes. So to have it redraw at the same size, the
// terminal is made a column narrower for a moment.
static void resize(Holder *holder, Message *message, bool wants_redraw) {
    struct winsize size = {0};
    size.ws_row = (unsigned short)wire_get_number(message, UINT16_MAX);
    size.ws_col = (unsigned short)wire_get_number(message, UINT16_MAX);
    if (size.ws_row == 0 || size.ws_col < 2)
        return;
    bool is_same = size.ws_row == holder->size.ws_row && size.ws_col == holder->size.ws_col;
    holder->size = size;
    if (wants_redraw && is_same)
        size.ws_col--;
    ioctl(holder->master, TIOCSWINSZ, &size);
    loop_after(REDRAW_DELAY_MS, apply_size, holder);
}

// HOLDER_VIEW. False if the viewer is to be disconnected.
static bool begin_viewing(Client *client, Message *request) {
    client->viewing = (Viewing)wire_get_number(request, VIEWING_ATTACH);
    resize(client->holder, request, true);
    if (request->malformed)
        return false;
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return false;
    client->data = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    if (!descriptor_set_nonblocking(client->data))
        return false;
    AUTO_MESSAGE Message reply = {0};
    wire_put_descriptor(&reply, theirs);
    if (!wire_reply(client->control, &reply, NULL))
        return false;
    bool is_attached = client->viewing == VIEWING_ATTACH;
    scrollback_replay(&client->holder->scrollback, is_attached, &client->unsent);
    if (is_attached)
        loop_watch(client->data, POLLIN, read_keys, client);
    send_output(client);
    return true;
}

// False if the viewer has gone, or is to be disconnected.
static bool serve_message(Client *client) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(client->control, &message, NO_DEADLINE, &(Error){0}))
        return false;
    if (message.type == HOLDER_RESIZE) {
        resize(client->holder, &message, false);
        return true;
    }
    if (message.type != HOLDER_VIEW || client->data >= 0)
        return false;
    return begin_viewing(client, &message);
}

static void on_message(void *context) {
    Client *client = context;
    if (serve_message(client))
        return;
    // What was typed just before the detach key still counts.
    if (client->data >= 0 && client->viewing == VIEWING_ATTACH)
        read_keys(client);
    disconnect(client);
}

static void accept_viewer(void *context) {
    Holder *holder = context;
    AUTO_CLOSE int fd = socket_accept(holder->listener);
    if (fd < 0)
        return;
    for (size_t i = 0; i < MAX_VIEWERS; i++) {
        Client *client = &holder->clients[i];
        if (client->is_open)
            continue;
        *client = (Client){.holder = holder, .is_open = true, .control = descriptor_take(&fd), .data = -1};
        loop_watch(client->control, POLLIN, on_message, client);
        return;
    }
    Error full;
    error_set(&full, "the session already has %d viewers", MAX_VIEWERS);
    wire_reply(fd, &(Message){0}, &full);
}

static void give_up(void *context) {
    loop_stop();
}

static void save_log(Holder *holder) {
    AUTO_BUFFER Buffer output = {0};
    scrollback_replay(&holder->scrollback, false, &output);
    detached_save(holder->detached, &output, holder->status, &(Error){0});
}

static void finish_if_ended(void *context) {
    Holder *holder = context;
    if (holder->has_ended)
        return;
    int wait_status = 0;
    if (waitpid(holder->session, &wait_status, WNOHANG) != holder->session)
        return;
    // The last of the output is read first, since a viewer that has all of it is then sent away.
    while (read_output(holder))
        continue;
    holder->has_ended = true;
    holder->status = process_shell_status(wait_status);
    save_log(holder);
    loop_unwatch(holder->listener, POLLIN);
    descriptor_close(&holder->listener);
    for (size_t i = 0; i < MAX_VIEWERS; i++)
        if (is_viewing(&holder->clients[i]))
            send_output(&holder->clients[i]);
    loop_after(LINGER_TIMEOUT_MS, give_up, NULL);
    stop_if_done(holder);
}

static void on_child_signal(int signal, void *holder) {
    finish_if_ended(holder);
}

static void on_terminate(int signal, void *context) {
    const Holder *holder = context;
    if (holder->has_ended)
        loop_stop();
    else
        kill(holder->session, signal);
}

void holder_serve(const Detached *detached, int listener, int master, pid_t session) {
    Holder holder = {.detached = detached, .listener = listener, .master = master, .session = session};
    signal(SIGPIPE, SIG_IGN);
    descriptor_set_nonblocking(master);
    ioctl(master, TIOCGWINSZ, &holder.size);
    loop_on_signal(SIGCHLD, on_child_signal, &holder);
    loop_on_signal(SIGTERM, on_terminate, &holder);
    loop_watch(master, POLLIN, on_output, &holder);
    loop_watch(listener, POLLIN, accept_viewer, &holder);
    // The session may have ended before SIGCHLD was caught.
    loop_after(0, finish_if_ended, &holder);
    loop_run();
    buffer_free(&holder.scrollback.bytes);
    escapes_free(&holder.scrollback.modes);
}
