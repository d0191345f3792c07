#include "helper/supervisor/gateway_channel.h"

#include <stdlib.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/git_gateway.h"
#include "helper/supervisor/login.h"
#include "helper/supervisor/login_refresh.h"
#include "helper/supervisor/secret_values.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/traffic.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { REPLY_TIMEOUT_MS = 30000 };

static int channel = -1;
// The reply to the call that is under way.
static bool replied;
static Error refusal; // empty if the call succeeded

// The number of the question that the guest has yet to answer, or 0. The guest is never given a number, or an agent
// that controlled it could answer a question that was meant for the person.
static uint64_t client_question;

bool gateway_channel_send(const Message *message, Error *error) {
    if (channel < 0)
        return error_set(error, "the gateway has ended");
    return wire_send(channel, message, error);
}

int gateway_channel_borrow_socket(bool ipv6) {
    AUTO_MESSAGE Message request = {.type = MONITOR_NETWORK_SOCKET};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, ipv6);
    if (!supervisor_ask_root(&request, &reply, &(Error){0}))
        return -1;
    return wire_take_descriptor(&reply);
}

void gateway_channel_begin_answer(Message *answer, uint64_t number, bool yes, uint64_t lasts_ms, const char *reason) {
    answer->type = GATEWAY_ANSWER;
    wire_put_number(answer, number);
    wire_put_number(answer, yes);
    wire_put_number(answer, lasts_ms);
    wire_put_text(answer, reason);
}

static void send_answer(uint64_t number, bool yes, uint64_t lasts_ms, const char *reason, int fd) {
    AUTO_MESSAGE Message answer = {0};
    gateway_channel_begin_answer(&answer, number, yes, lasts_ms, reason);
    if (fd >= 0)
        wire_put_descriptor(&answer, fd);
    gateway_channel_send(&answer, &(Error){0});
}

// The context for pass_on_answer, which frees it.
static uint64_t *copy_number(uint64_t number) {
    uint64_t *copy = memory_allocate(1, sizeof *copy);
    *copy = number;
    return copy;
}

static void pass_on_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    AUTO_FREE uint64_t *number = context;
    send_answer(*number, approved, lasts_ms, reason, -1);
}

static bool ask_host(Message *question, Message *reply, Error *error) {
    const char *name = wire_get_text(question);
    uint16_t port = (uint16_t)wire_get_number(question, UINT16_MAX);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    char host[HOST_SIZE];
    if (!host_normalise(name, host))
        question->malformed = true;
    if (!wire_finish(question, error))
        return false;
    approvals_ask_host(host, port, pass_on_answer, copy_number(number));
    return true;
}

static bool ask_text(Message *question, Message *reply, Error *error) {
    const char *text = wire_get_text(question);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    approvals_ask(text, pass_on_answer, copy_number(number));
    return true;
}

static bool ask_socket(Message *question, Message *reply, Error *error) {
    bool ipv6 = wire_get_number(question, 1);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    AUTO_CLOSE int fd = gateway_channel_borrow_socket(ipv6);
    send_answer(number, fd >= 0, 0, "", fd);
    return true;
}

// Only the account may look at its processes' sockets.
static bool ask_client(Message *question, Message *reply, Error *error) {
    uint16_t port = (uint16_t)wire_get_number(question, UINT16_MAX);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    if (client_question)
        return error_set(error, "the gateway asks about two clients at once");
    AUTO_MESSAGE Message for_guest = {.type = GUEST_CONNECTION};
    wire_put_number(&for_guest, port);
    wire_put_number(&for_guest, gateway_port());
    if (wire_send(supervisor.guest, &for_guest, &(Error){0}))
        client_question = number;
    else
        send_answer(number, false, 0, "", -1);
    return true;
}

bool gateway_channel_take_guests_answer(Message *answer, Message *reply, Error *error) {
    bool is_ours = wire_get_number(answer, 1);
    if (!wire_finish(answer, error))
        return false;
    if (!client_question)
        return error_set(error, "the guest answers a question that it was not asked");
    send_answer(client_question, is_ours, 0, "", -1);
    client_question = 0;
    return true;
}

static bool take_reply(Message *message, Message *reply, Error *error) {
    replied = true;
    error_set(&refusal, "%s", wire_get_text(message));
    return wire_finish(message, error);
}

// From root's child, if it could not become the gateway. After its error code, this reads as a GATEWAY_REPLY.
static bool take_failure(Message *message, Message *reply, Error *error) {
    wire_get_number(message, INT32_MAX);
    return take_reply(message, reply, error);
}

static const HandlerEntry gateway_handlers[] = {
    {GATEWAY_REPLY, take_reply},
    {WIRE_FAILED, take_failure},
    {GATEWAY_ASK_HOST, ask_host},
    {GATEWAY_ASK_TEXT, ask_text},
    {GATEWAY_ASK_SOCKET, ask_socket},
    {GATEWAY_CONNECTION, traffic_take_connection},
    {GATEWAY_DENIED, traffic_take_denial},
    {GATEWAY_ASK_CLIENT, ask_client},
    {GATEWAY_ASK_VALUE, secret_values_take_question},
    {GATEWAY_ASK_STORE, login_take_new},
    {GATEWAY_REFRESHED, login_refresh_take_outcome},
    {GATEWAY_ASK_GIT_CHANGE, git_gateway_ask_change},
    {GATEWAY_ASK_LFS_HOST, git_gateway_check_host},
    {GATEWAY_ASK_LFS_TICKET, git_gateway_open_ticket},
    {0},
};

static bool await_and_dispatch(int64_t deadline, Error *error) {
    if (!descriptor_wait(channel, POLLIN, deadline))
        return error_errno(error, "the gateway does not answer");
    return dispatch_message(channel, gateway_handlers, error);
}

bool gateway_channel_serve(int64_t deadline, Error *error) {
    if (channel < 0)
        return error_set(error, "the gateway has ended");
    if (await_and_dispatch(deadline, error))
        return true;
    loop_unwatch(channel, POLLIN);
    descriptor_close(&channel);
    login_refresh_abandon();
    return false;
}

static void read_from_gateway(void *context) {
    // A call made earlier in this turn of the loop may have taken the message that woke it.
    if (!descriptor_wait(channel, POLLIN, 0))
        return;
    if (!gateway_channel_serve(0, &(Error){0}))
        supervisor_notice("the gateway has ended, so this session has no network; start a new one");
}

void gateway_channel_begin(int socket) {
    channel = socket;
    loop_watch(channel, POLLIN, read_from_gateway, NULL);
}

bool gateway_channel_call(const Message *request, Error *error) {
    replied = false;
    // A failure to send is passed over. A gateway that cannot start says why and hangs up, and that is the better
    // error.
    gateway_channel_send(request, error);
    int64_t deadline = clock_now_ms() + REPLY_TIMEOUT_MS;
    while (!replied)
        if (!gateway_channel_serve(deadline, error))
            return false;
    *error = refusal;
    return !refusal.message[0];
}

void gateway_channel_end(void) {
    if (channel < 0)
        return;
    shutdown(channel, SHUT_WR);
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    while (clock_now_ms() < deadline)
        if (!gateway_channel_serve(deadline, &(Error){0}))
            return;
}
