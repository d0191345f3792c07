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

// A viewer that falls further behind than MOST_UNSENT misses what comes until it has caught up.
enum { MOST_VIEWERS = 32, MOST_UNSENT = 8 * SCROLLBACK_BYTES, REDRAW_MS = 50, FAREWELL_MS = 600000, CHUNK = 1 << 16 };

typedef struct {
    bool open;
    int control, data;
    Viewing viewing;
    Buffer unsent, typed;
} Viewer;

static struct {
    const Detached *detached;
    int listener, master;
    pid_t session;
    int status; // -1 until the session has ended
    struct winsize size;
    Scrollback scrollback;
    Viewer viewers[MOST_VIEWERS];
} holder;

#define EACH_VIEWER(viewer)                                                                                            \
    for (Viewer *viewer = holder.viewers; viewer < holder.viewers + MOST_VIEWERS; viewer++) /* NOLINT */

static void stop_if_done(void) {
    bool watched = false;
    EACH_VIEWER(viewer) {
        watched |= viewer->open;
    }
    if (holder.status >= 0 && !watched)
        loop_stop();
}

static void dismiss(Viewer *viewer) {
    loop_unwatch(viewer->control, POLLIN);
    loop_unwatch(viewer->data, POLLIN);
    loop_unwatch(viewer->data, POLLOUT);
    descriptor_close(&viewer->control);
    descriptor_close(&viewer->data);
    buffer_free(&viewer->unsent);
    buffer_free(&viewer->typed);
    viewer->open = false;
    stop_if_done();
}

static void send_output(void *context) {
    Viewer *viewer = context;
    ssize_t count = viewer->unsent.length ? write(viewer->data, viewer->unsent.data, viewer->unsent.length) : 0;
    buffer_consume(&viewer->unsent, count > 0 ? (size_t)count : 0);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        dismiss(viewer);
    } else if (viewer->unsent.length) {
        loop_watch(viewer->data, POLLOUT, send_output, viewer);
    } else if (holder.status >= 0 || viewer->viewing == VIEWING_SO_FAR) {
        AUTO_MESSAGE Message ended = {.type = HOLDER_ENDED};
        wire_put_number(&ended, holder.status < 0 ? 0 : (uint64_t)holder.status);
        wire_send(viewer->control, &ended, &(Error){0});
        dismiss(viewer);
    } else {
        loop_unwatch(viewer->data, POLLOUT);
    }
}

static bool take_output(void) {
    static char bytes[CHUNK];
    ssize_t count = read(holder.master, bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        loop_unwatch(holder.master, POLLIN);
    if (count <= 0)
        return false;
    scrollback_add(&holder.scrollback, bytes, (size_t)count);
    EACH_VIEWER(viewer) {
        if (!viewer->open || viewer->data < 0 || viewer->viewing == VIEWING_SO_FAR ||
            viewer->unsent.length > MOST_UNSENT)
            continue;
        buffer_append(&viewer->unsent, bytes, (size_t)count);
        send_output(viewer);
    }
    return true;
}

static void hear_terminal(void *context) {
    take_output();
}

static void hear_keys(void *context);

// A viewer is not read from while the terminal has yet to take what it last typed.
static void pass_keys(void *context) {
    loop_unwatch(holder.master, POLLOUT);
    EACH_VIEWER(viewer) {
        if (!viewer->open || !viewer->typed.length)
            continue;
        ssize_t count = write(holder.master, viewer->typed.data, viewer->typed.length);
        bool lost = count < 0 && errno != EAGAIN && errno != EINTR;
        buffer_consume(&viewer->typed, lost ? viewer->typed.length : count < 0 ? 0 : (size_t)count);
        if (viewer->typed.length)
            loop_watch(holder.master, POLLOUT, pass_keys, NULL);
        else
            loop_watch(viewer->data, POLLIN, hear_keys, viewer);
    }
}

static void hear_keys(void *context) {
    Viewer *viewer = context;
    ssize_t count = read(viewer->data, buffer_reserve(&viewer->typed, CHUNK), CHUNK);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    loop_unwatch(viewer->data, POLLIN);
    buffer_commit(&viewer->typed, count < 0 ? 0 : (size_t)count);
    pass_keys(NULL);
}

static void apply_size(void *context) {
    ioctl(holder.master, TIOCSWINSZ, &holder.size);
}

// A full-screen program draws itself afresh only when the size changes, so a new viewer's is first set a column short.
static void take_size(Message *message, bool redraw) {
    struct winsize size = {0};
    size.ws_row = (unsigned short)wire_get_number(message, UINT16_MAX);
    size.ws_col = (unsigned short)wire_get_number(message, UINT16_MAX);
    if (size.ws_row == 0 || size.ws_col < 2)
        return;
    bool same = size.ws_row == holder.size.ws_row && size.ws_col == holder.size.ws_col;
    holder.size = size;
    size.ws_col -= redraw && same;
    ioctl(holder.master, TIOCSWINSZ, &size);
    loop_after(REDRAW_MS, apply_size, NULL);
}

static bool admit(Viewer *viewer, Message *request) {
    AUTO_MESSAGE Message reply = {0};
    int ends[2];
    viewer->viewing = (Viewing)wire_get_number(request, VIEWING_ATTACH);
    take_size(request, true);
    if (request->malformed || !descriptor_socket_pair(ends))
        return false;
    AUTO_CLOSE int theirs = ends[1];
    viewer->data = ends[0];
    wire_put_descriptor(&reply, theirs);
    if (!descriptor_set_nonblocking(viewer->data) || !wire_reply(viewer->control, &reply, NULL))
        return false;
    scrollback_replay(&holder.scrollback, viewer->viewing == VIEWING_ATTACH, &viewer->unsent);
    if (viewer->viewing == VIEWING_ATTACH)
        loop_watch(viewer->data, POLLIN, hear_keys, viewer);
    send_output(viewer);
    return true;
}

static void hear_viewer(void *context) {
    Viewer *viewer = context;
    AUTO_MESSAGE Message message = {0};
    bool heard = wire_receive(viewer->control, &message, NO_DEADLINE, &(Error){0});
    if (heard && message.type == HOLDER_RESIZE) {
        take_size(&message, false);
    } else if (!heard || message.type != HOLDER_VIEW || viewer->data >= 0 || !admit(viewer, &message)) {
        // What was typed just before the detach key still counts.
        if (viewer->data >= 0 && viewer->viewing == VIEWING_ATTACH)
            hear_keys(viewer);
        dismiss(viewer);
    }
}

static void accept_viewer(void *context) {
    AUTO_CLOSE int fd = socket_accept(holder.listener);
    EACH_VIEWER(viewer) {
        if (fd < 0 || viewer->open)
            continue;
        *viewer = (Viewer){true, descriptor_take(&fd), -1};
        loop_watch(viewer->control, POLLIN, hear_viewer, viewer);
    }
    Error full;
    error_set(&full, "the session already has %d viewers", MOST_VIEWERS);
    if (fd >= 0)
        wire_reply(fd, &(Message){0}, &full);
}

static void give_up(void *context) {
    loop_stop();
}

static void reap(int signal, void *context) {
    int status = 0;
    if (holder.status >= 0 || waitpid(holder.session, &status, WNOHANG) != holder.session)
        return;
    while (take_output())
        continue;
    holder.status = process_shell_status(status);
    AUTO_BUFFER Buffer output = {0};
    scrollback_replay(&holder.scrollback, false, &output);
    detached_save(holder.detached, &output, holder.status, &(Error){0});
    loop_unwatch(holder.listener, POLLIN);
    descriptor_close(&holder.listener);
    EACH_VIEWER(viewer) {
        if (viewer->open && viewer->data >= 0)
            send_output(viewer);
    }
    loop_after(FAREWELL_MS, give_up, NULL);
    stop_if_done();
}

static void reap_early(void *context) {
    reap(SIGCHLD, NULL);
}

static void pass_on(int signal, void *context) {
    if (holder.status < 0)
        kill(holder.session, signal);
    else
        loop_stop();
}

void holder_serve(const Detached *detached, int listener, int master, pid_t session) {
    holder.detached = detached;
    holder.listener = listener;
    holder.master = master;
    holder.session = session;
    holder.status = -1;
    signal(SIGPIPE, SIG_IGN);
    descriptor_set_nonblocking(master);
    ioctl(master, TIOCGWINSZ, &holder.size);
    loop_on_signal(SIGCHLD, reap, NULL);
    loop_on_signal(SIGTERM, pass_on, NULL);
    loop_watch(master, POLLIN, hear_terminal, NULL);
    loop_watch(listener, POLLIN, accept_viewer, NULL);
    loop_after(0, reap_early, NULL);
    loop_run();
}
