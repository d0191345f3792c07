// The CLI's end of its channel to the guest. The guest is ours, but runs as the agent's account, so what it says is
// only ever shown, or taken as a reason to show the agent its own work.
#include <errno.h>
#include <poll.h>

#include "cli/session/steps.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/policy/local_names.h"
#include "lib/proto/channel_protocol.h"

// A file that has appeared stays unmasked for as long as this takes.
enum { WRITERS_PATIENCE_MS = 100 };

bool session_open_channel(Session *session, Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    session->channel.fd = ends[0];
    session->setup.channel = ends[1];
    session->setup.notes_missing_paths = session->options.learn;
    local_names_drop_allowed(&session->loaded.policy, &session->setup.local_names);
    return true;
}

static bool take_listener(Session *session, Message *report, Error *error) {
    const char *path = wire_get_text(report);
    AUTO_CLOSE int listener = wire_take_descriptor(report);
    if (!wire_finish(report, error))
        return false;
    if (!rules_find(&session->loaded.policy.files.sockets, path))
        return error_set(error, "the guest asks for a socket that was not offered");
    socket_relay_add(path, descriptor_take(&listener));
    return true;
}

static void take_writers(GuestChannel *channel, Message *message) {
    json_decref(channel->writers);
    channel->writers = json_object();
    channel->writers_time = (int64_t)wire_get_number(message, INT64_MAX);
    while (wire_has_more(message)) {
        const char *path = wire_get_text(message);
        json_int_t writers = (json_int_t)wire_get_number(message, WRITTEN_INSIDE | WRITTEN_OUTSIDE);
        json_object_set_new_nocheck(channel->writers, path, json_integer(writers));
    }
}

// Takes what is not the reply that we wait for.
static void take_report(Session *session, Message *report) {
    if (report->type == CHANNEL_STOPPED)
        loop_after(0, session_follow_stop, session);
    else if (report->type == CHANNEL_EDITED)
        session_take_edit(session, report);
    else if (report->type == CHANNEL_LAST_WRITERS)
        take_writers(&session->channel, report);
    else if (session->channel.late_replies > 0)
        session->channel.late_replies--;
}

// A short command may have ended before we have read that it started.
static bool serve_one(Session *session, Error *error) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(session->channel.fd, &message, NO_DEADLINE, error))
        return false;
    if (message.type == CHANNEL_LISTENER)
        return take_listener(session, &message, error);
    if (message.type == CHANNEL_CARRY)
        return session_send_carried(session, &message, error);
    take_report(session, &message);
    return true;
}

// We still hold the guest's end too, so ours never ends here.
bool session_serve_guest(Session *session, Error *error) {
    for (;;) {
        struct pollfd guest = {.fd = session->channel.fd, .events = POLLIN};
        struct pollfd sockets[] = {guest, {.fd = session->service.fd, .events = POLLIN}};
        if (platform_poll(sockets, COUNT_OF(sockets), -1) < 0 && errno != EINTR)
            return error_errno(error, "cannot wait for the session to start");
        if (!sockets[0].revents && sockets[1].revents)
            return true;
        if (sockets[0].revents && !serve_one(session, error))
            return false;
    }
}

static void hang_up(GuestChannel *channel) {
    if (channel->fd >= 0)
        loop_unwatch(channel->fd, POLLIN);
    descriptor_close(&channel->fd);
}

// False if nothing has come by the deadline.
static bool receive(GuestChannel *channel, Message *message, int64_t deadline, Error *error) {
    if (channel->fd < 0 || !descriptor_wait(channel->fd, POLLIN, deadline))
        return error_set(error, "the session does not answer");
    if (wire_receive(channel->fd, message, NO_DEADLINE, error))
        return true;
    hang_up(channel);
    return false;
}

static bool read_outcome(Message *reply, Error *error) {
    if (reply->type == WIRE_OK)
        return true;
    wire_get_number(reply, INT32_MAX); // the error's code
    return error_set(error, "%s", wire_get_text(reply));
}

bool session_ask_guest(Session *session, const Message *request, Message *reply, int patience_ms, Error *error) {
    GuestChannel *channel = &session->channel;
    if (session->has_ended || !wire_send(channel->fd, request, error))
        return error_set(error, "the session has ended");
    int64_t deadline = clock_now_ms() + patience_ms;
    while (receive(channel, reply, deadline, error)) {
        bool is_reply = reply->type == WIRE_OK || reply->type == WIRE_FAILED;
        if (is_reply && channel->late_replies == 0)
            return read_outcome(reply, error);
        take_report(session, reply);
    }
    channel->late_replies++;
    return false;
}

unsigned session_find_writers(Session *session, const char *path) {
    GuestChannel *channel = &session->channel;
    AUTO_MESSAGE Message reply = {0};
    // If the guest has ended meanwhile, its last report has come in place of the reply.
    if (session_ask_guest(session, &(Message){.type = CHANNEL_WRITERS}, &reply, WRITERS_PATIENCE_MS, &(Error){0}))
        take_writers(channel, &reply);
    else if (channel->fd >= 0 && !session->has_ended)
        return WRITTEN_OUTSIDE;
    return (unsigned)json_integer_value(json_object_get(channel->writers, path));
}

static void on_readable(void *context) {
    Session *session = context;
    AUTO_MESSAGE Message report = {0};
    if (receive(&session->channel, &report, 0, &(Error){0}))
        take_report(session, &report);
}

bool session_watch_channel(Session *session, Error *error) {
    descriptor_close(&session->setup.channel);
    guest_setup_close_devices(&session->setup);
    loop_watch(session->channel.fd, POLLIN, on_readable, session);
    socket_relay_start();
    return true;
}

// The guest has sent its last reports before the supervisor told us of the end.
bool session_close_channel(Session *session, Error *error) {
    AUTO_MESSAGE Message report = {0};
    while (receive(&session->channel, &report, 0, &(Error){0}))
        take_report(session, &report);
    hang_up(&session->channel);
    loop_cancel(session_follow_stop, session);
    socket_relay_stop();
    return true;
}
