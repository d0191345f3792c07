#include "cli/client/service.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/platform.h"

enum { GREETING_TIMEOUT_MS = 30000 };

// For a failed exchange: puts a lost connection in the user's terms. Returns false.
static bool explain_loss(Error *error) {
    if (error->code == EPIPE || error->code == ETIMEDOUT)
        error_set(error, "the helper stopped answering; see: sandvault doctor");
    return false;
}

static bool explain_no_helper(Error *error) {
    if (getenv("SANDVAULT_SESSION"))
        error_set(error, "this is a sandbox, and the helper cannot be reached from one; run the command outside");
    else
        error_set(error, "the helper is not running (%s); start it with: sudo sandvault setup", strerror(errno));
    error->code = ECONNREFUSED;
    return false;
}

static bool is_served_by_root(int fd) {
    uid_t peer = 0;
    if (!platform_peer_uid(fd, &peer))
        return false;
    return peer == 0;
}

bool service_dial(Service *service, Error *error) {
    service->fd = socket_connect(LAYOUT_SOCKET);
    if (service->fd < 0)
        return explain_no_helper(error);
    // Before anything is sent, since a start carries open folders and secrets.
    if (!is_served_by_root(service->fd))
        return error_set(error, "%s is not served by root; run: sudo sandvault setup", LAYOUT_SOCKET);
    return true;
}

bool service_await_greeting(Service *service, Error *error) {
    AUTO_MESSAGE Message greeting = {0};
    if (!wire_await(service->fd, &greeting, clock_now_ms() + GREETING_TIMEOUT_MS, error))
        return explain_loss(error);
    wire_copy_text(&greeting, service->version, sizeof service->version);
    wire_copy_text(&greeting, service->id, sizeof service->id);
    projects_get(&greeting, &service->projects);
    return wire_finish(&greeting, error);
}

bool service_connect(Service *service, Error *error) {
    if (!service_dial(service, error))
        return false;
    return service_await_greeting(service, error);
}

bool service_call(const Service *service, const Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message unread = {0};
    if (!wire_call(service->fd, request, reply ? reply : &unread, error))
        return explain_loss(error);
    return true;
}

bool service_send(const Service *service, const Message *request, Error *error) {
    if (!wire_send(service->fd, request, error))
        return explain_loss(error);
    return true;
}

bool service_await(const Service *service, Message *reply, Error *error) {
    if (!wire_await(service->fd, reply, NO_DEADLINE, error))
        return explain_loss(error);
    return true;
}

void service_close(Service *service) {
    descriptor_close(&service->fd);
    projects_free(&service->projects);
}

static int compare_start_times(const void *left, const void *right) {
    const SessionInfo *first = left;
    const SessionInfo *second = right;
    return (first->started > second->started) - (first->started < second->started);
}

bool service_list_sessions(const Service *service, SessionList *sessions, Error *error) {
    AUTO_MESSAGE Message reply = {0};
    if (!service_call(service, &(Message){.type = REQUEST_SESSION_LIST}, &reply, error))
        return false;
    while (wire_has_more(&reply)) {
        sessions->items = memory_resize(sessions->items, sessions->count + 1, sizeof *sessions->items);
        session_info_get(&reply, &sessions->items[sessions->count]);
        sessions->count++;
    }
    if (sessions->count)
        qsort(sessions->items, sessions->count, sizeof *sessions->items, compare_start_times);
    return wire_finish(&reply, error);
}

void session_list_free(SessionList *sessions) {
    free(sessions->items);
    *sessions = (SessionList){0};
}

int service_connect_session(const Service *service, const char *id, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_SESSION_CONNECT};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&request, id);
    if (!service_call(service, &request, &reply, error))
        return -1;
    return wire_take_descriptor(&reply);
}

bool service_stop_session(int control, Error *error) {
    AUTO_MESSAGE Message reply = {0};
    // The supervisor closes the socket when the session is gone, so EPIPE is the success here, before or after the
    // reply.
    if (wire_call(control, &(Message){.type = CONTROL_STOP}, &reply, error))
        wire_receive(control, &reply, NO_DEADLINE, error);
    return error->code == EPIPE;
}
