#include "helper/supervisor/inside.h"

#include <errno.h>
#include <sys/socket.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/open_url.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire_stream.h"

enum { MOST_CALLS = 128, REQUEST_MAX_BYTES = 256 << 10, FLOOD_PAUSE_MS = 50 };

struct InsideCall {
    bool open, handled;
    int fd;
    Buffer received;
    void (*abandon)(const void *call);
};

static InsideCall calls[MOST_CALLS];
static int listening = -1;

static void give_answer(bool approved, uint64_t lasts_ms, const char *reason, void *call) {
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&reply, approved);
    wire_put_text(&reply, reason);
    inside_reply(call, &reply, NULL);
}

static bool ask(InsideCall *call, Message *request, Error *error) {
    const char *text = wire_get_text(request), *target = wire_get_text(request);
    char host[HOST_SIZE];
    uint16_t port = ANY_PORT;
    if (!wire_finish(request, error) || (target[0] && !host_split(target, host, &port, error)))
        return false;
    inside_on_hang_up(call, approvals_cancel);
    if (target[0])
        approvals_ask_host_because(host, port, text, give_answer, call);
    else
        approvals_ask_agent(text, give_answer, call);
    return true;
}

static const struct {
    unsigned type;
    InsideHandler *handle;
} table[] = {
    {INSIDE_ASK, ask},
    {INSIDE_TOOL, workflow_pass_call},
    {INSIDE_LIMITS, limits_tell},
    {INSIDE_OPEN, open_url_ask},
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
    call->handled = true;
    loop_cancel(hang_up, call);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].type == request->type)
            return table[i].handle(call, request, error);
    return error_set(error, "that cannot be asked from inside a sandbox");
}

// A request is gathered without waiting, so that a slow asker cannot hold up the session's clock. Any descriptors that
// come with it are dropped by the kernel.
static void receive(void *context) {
    InsideCall *call = context;
    enum { STEP = 16384 };
    ssize_t count = recv(call->fd, buffer_reserve(&call->received, STEP), STEP, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0 || call->handled) {
        hang_up(call);
        return;
    }
    buffer_commit(&call->received, (size_t)count);
    AUTO_MESSAGE Message request = {0};
    Error error = {0};
    if (!wire_take_frame(&call->received, REQUEST_MAX_BYTES, &request))
        return;
    if (request.malformed)
        error_set(&error, "the message is of another version, or over the limit of %d bytes", REQUEST_MAX_BYTES);
    if (request.malformed || !dispatch(call, &request, &error))
        inside_reply(call, NULL, &error);
}

static void accept_call(void *context);

static void resume(void *context) {
    loop_watch(listening, POLLIN, accept_call, NULL);
}

static void accept_call(void *context) {
    InsideCall *call = calls;
    while (call < calls + MOST_CALLS && call->open)
        call++;
    int fd = call < calls + MOST_CALLS ? socket_accept(listening) : -1;
    if (fd < 0) {
        loop_unwatch(listening, POLLIN);
        loop_after(FLOOD_PAUSE_MS, resume, NULL);
        return;
    }
    *call = (InsideCall){.open = true, .fd = fd};
    loop_watch(fd, POLLIN, receive, call);
    loop_after(WIRE_STALL_MS, hang_up, call);
}

void inside_serve(int listener) {
    listening = listener;
    resume(NULL);
}
