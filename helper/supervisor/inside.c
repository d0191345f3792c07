#include "helper/supervisor/inside.h"

#include <errno.h>
#include <sys/socket.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/git_calls.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/open_url.h"
#include "helper/supervisor/simulator.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire_stream.h"

enum { MAX_CALLS = 128, MAX_REQUEST_BYTES = 256 << 10, READ_BYTES = 16384, FLOOD_PAUSE_MS = 50 };

struct InsideCall {
    bool open;    // false in a free slot
    bool handled; // its request has come, and it waits for the reply
    int fd;
    Buffer received; // as much of the request as has come
    void (*abandon)(const void *call);
};

static InsideCall calls[MAX_CALLS];
static int listening = -1;

static void give_answer(bool approved, uint64_t lasts_ms, const char *reason, void *call) {
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&reply, approved);
    wire_put_text(&reply, reason);
    inside_reply(call, &reply, NULL);
}

// `sandvault ask`: a question in the agent's own words, or a request to allow a host, with those words as its reason.
static bool ask(InsideCall *call, Message *request, Error *error) {
    const char *text = wire_get_text(request);
    const char *target = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    if (!target[0]) {
        inside_on_hang_up(call, approvals_cancel);
        approvals_ask_agent(text, give_answer, call);
        return true;
    }
    char host[HOST_SIZE];
    uint16_t port = ANY_PORT;
    if (!host_split(target, host, &port, error))
        return false;
    inside_on_hang_up(call, approvals_cancel);
    approvals_ask_host_because(host, port, text, give_answer, call);
    return true;
}

static const struct {
    unsigned type;
    InsideHandler *handle;
} inside_handlers[] = {
    {INSIDE_ASK, ask},           {INSIDE_TOOL, workflow_pass_call},    {INSIDE_LIMITS, limits_tell},
    {INSIDE_OPEN, open_url_ask}, {INSIDE_SIMCTL, simulator_pass_call}, {INSIDE_GIT, git_calls_pass},
};

static void hang_up(void *context) {
    InsideCall *call = context;
    if (call->abandon)
        call->abandon(call);
    loop_cancel(hang_up, call);
    loop_unwatch(call->fd, POLLIN);
    descriptor_close(&call->fd);
    buffer_free(&call->received);
    *call = (InsideCall){0};
}

void inside_reply(InsideCall *call, Message *reply, const Error *failure) {
    AUTO_MESSAGE Message empty = {0};
    wire_reply(call->fd, reply ? reply : &empty, failure);
    call->abandon = NULL;
    hang_up(call);
}

int inside_connection(const InsideCall *call) {
    return call->fd;
}

void inside_on_hang_up(InsideCall *call, void (*abandon)(const void *call)) {
    call->abandon = abandon;
}

static bool dispatch(InsideCall *call, Message *request, Error *error) {
    if (request->malformed)
        return error_set(error, "the message is of another version, or over the limit of %d bytes", MAX_REQUEST_BYTES);
    call->handled = true;
    loop_cancel(hang_up, call); // the reply may wait for a person
    for (size_t i = 0; i < COUNT_OF(inside_handlers); i++)
        if (inside_handlers[i].type == request->type)
            return inside_handlers[i].handle(call, request, error);
    return error_set(error, "that cannot be asked from inside a sandbox");
}

// A request is gathered without waiting, so that a slow sender cannot hold up the session's timers. Any descriptors
// that come with it are dropped by the kernel.
static void receive(void *context) {
    InsideCall *call = context;
    ssize_t count = recv(call->fd, buffer_reserve(&call->received, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    // The sender has gone, or has sent more than its one request.
    if (count <= 0 || call->handled) {
        hang_up(call);
        return;
    }
    buffer_commit(&call->received, (size_t)count);
    AUTO_MESSAGE Message request = {0};
    if (!wire_take_frame(&call->received, MAX_REQUEST_BYTES, &request))
        return;
    Error error = {0};
    if (!dispatch(call, &request, &error))
        inside_reply(call, NULL, &error);
}

static void accept_call(void *context);

static void start_accepting(void *context) {
    loop_watch(listening, POLLIN, accept_call, NULL);
}

// A connection that cannot be taken keeps the listener readable, so without a pause the loop would spin.
static void pause_accepting(void) {
    loop_unwatch(listening, POLLIN);
    loop_after(FLOOD_PAUSE_MS, start_accepting, NULL);
}

static InsideCall *find_free_slot(void) {
    for (size_t i = 0; i < MAX_CALLS; i++)
        if (!calls[i].open)
            return &calls[i];
    return NULL;
}

static void accept_call(void *context) {
    InsideCall *call = find_free_slot();
    if (!call) {
        pause_accepting();
        return;
    }
    int fd = socket_accept(listening);
    if (fd < 0) {
        pause_accepting();
        return;
    }
    *call = (InsideCall){.open = true, .fd = fd};
    loop_watch(fd, POLLIN, receive, call);
    loop_after(WIRE_STALL_MS, hang_up, call);
}

void inside_serve(int listener) {
    listening = listener;
    start_accepting(NULL);
}
