#include "helper/supervisor/gateway_channel.h"

#include <stdlib.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/traffic.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { PATIENCE_MS = 30000 };

static int channel = -1;
static bool replied;
static Error refusal;

bool gateway_channel_send(const Message *message, Error *error) {
    return channel >= 0 ? wire_send(channel, message, error) : error_set(error, "the gateway has ended");
}

int gateway_channel_borrow_socket(bool ipv6) {
    AUTO_MESSAGE Message request = {.type = MONITOR_NETWORK_SOCKET};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, ipv6);
    return supervisor_ask_root(&request, &reply, &(Error){0}) ? wire_take_descriptor(&reply) : -1;
}

static void send_answer(uint64_t number, bool yes, uint64_t lasts_ms, const char *reason, int fd) {
    AUTO_MESSAGE Message answer = {.type = GATEWAY_ANSWER};
    wire_put_number(&answer, number);
    wire_put_number(&answer, yes);
    wire_put_number(&answer, lasts_ms);
    wire_put_text(&answer, reason);
    if (fd >= 0)
        wire_put_descriptor(&answer, fd);
    gateway_channel_send(&answer, &(Error){0});
}

static void pass_on_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    AUTO_FREE uint64_t *number = context;
    send_answer(*number, approved, lasts_ms, reason, -1);
}

// The last field of a question, as a context for pass_on_answer. NULL if the question is malformed.
static uint64_t *take_number(Message *question, Error *error) {
    AUTO_FREE uint64_t *number = memory_allocate(1, sizeof *number);
    *number = wire_get_number(question, UINT64_MAX);
    return wire_finish(question, error) ? TAKE(number) : NULL;
}

static bool ask_host(Message *question, Message *reply, Error *error) {
    char host[HOST_SIZE];
    question->malformed |= !host_normalise(wire_get_text(question), host);
    uint16_t port = (uint16_t)wire_get_number(question, UINT16_MAX);
    uint64_t *number = take_number(question, error);
    if (number)
        approvals_ask_host(host, port, pass_on_answer, number);
    return number;
}

static bool ask_text(Message *question, Message *reply, Error *error) {
    const char *text = wire_get_text(question);
    uint64_t *number = take_number(question, error);
    if (number)
        approvals_ask(text, pass_on_answer, number);
    return number;
}

static bool ask_socket(Message *question, Message *reply, Error *error) {
    AUTO_CLOSE int fd = gateway_channel_borrow_socket(wire_get_number(question, 1));
    send_answer(wire_get_number(question, UINT64_MAX), fd >= 0, 0, "", fd);
    return wire_finish(question, error);
}

static bool take_reply(Message *message, Message *reply, Error *error) {
    replied = true;
    error_set(&refusal, "%s", wire_get_text(message));
    return wire_finish(message, error);
}

// From the child that could not become the gateway.
static bool take_failure(Message *message, Message *reply, Error *error) {
    wire_get_number(message, INT32_MAX);
    return take_reply(message, reply, error);
}

static bool serve_one(int64_t deadline, Error *error) {
    static const Dispatch handlers[] = {
        {GATEWAY_REPLY, take_reply},           {WIRE_FAILED, take_failure},
        {GATEWAY_ASK_HOST, ask_host},          {GATEWAY_ASK_TEXT, ask_text},
        {GATEWAY_ASK_SOCKET, ask_socket},      {GATEWAY_VISITED, traffic_note_visit},
        {GATEWAY_DENIED, traffic_note_denial}, {0},
    };
    if (channel < 0)
        return error_set(error, "the gateway has ended");
    bool speaks = descriptor_wait(channel, POLLIN, deadline) || error_errno(error, "the gateway does not answer");
    if (speaks && supervisor_dispatch(channel, handlers, false, error))
        return true;
    loop_unwatch(channel, POLLIN);
    descriptor_close(&channel);
    return false;
}

static void hear_gateway(void *context) {
    // A call made earlier in this turn of the loop may have taken what woke it.
    if (descriptor_wait(channel, POLLIN, 0) && !serve_one(0, &(Error){0}))
        supervisor_notice("the gateway has ended, so this session has no network; start a new one");
}

void gateway_channel_begin(int socket) {
    channel = socket;
    loop_watch(channel, POLLIN, hear_gateway, NULL);
}

bool gateway_channel_call(const Message *request, Error *error) {
    replied = false;
    // A gateway that cannot start says why and hangs up, perhaps before we have spoken.
    gateway_channel_send(request, error);
    for (int64_t deadline = clock_now_ms() + PATIENCE_MS; !replied;)
        if (!serve_one(deadline, error))
            return false;
    *error = refusal;
    return !refusal.message[0];
}

void gateway_channel_end(void) {
    if (channel < 0)
        return;
    shutdown(channel, SHUT_WR);
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    while (clock_now_ms() < deadline && serve_one(deadline, &(Error){0}))
        continue;
}
