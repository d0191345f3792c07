#include "helper/gateway/channel.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"

// It lives on the stack of the thread that asks.
typedef struct Question {
    LIST_ENTRY(Question) neighbours;
    uint64_t number;
    bool answered;
    ChannelAnswer answer;
} Question;

static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER;
// This guards the list, and each question while it is in the list.
static pthread_mutex_t question_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answer_came = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Question) questions;
static _Atomic uint64_t last_number;

// No traffic may pass unrecorded. So a supervisor that is held up, as by a stopped terminal, holds the traffic up too,
// and one that has gone ends the gateway.
void channel_send(const Message *message) {
    pthread_mutex_lock(&send_lock);
    if (!descriptor_wait(SERVICE_CHANNEL, POLLOUT, NO_DEADLINE))
        _exit(STATUS_REFUSED);
    if (!wire_send(SERVICE_CHANNEL, message, &(Error){0}))
        _exit(STATUS_REFUSED);
    pthread_mutex_unlock(&send_lock);
}

void channel_reply(const Error *failure) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_REPLY};
    wire_put_text(&message, failure ? failure->message : "");
    channel_send(&message);
}

void channel_report_denial(const Denial *denial, const char *reason) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_DENIED};
    wire_put_text(&message, denial->endpoint->host);
    wire_put_number(&message, denial->endpoint->port);
    const char *texts[] = {denial->address, denial->secret, denial->method, denial->path, reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_FREE char *text = string_format("%.*s", GATEWAY_MAX_REPORTED_BYTES, texts[i] ? texts[i] : "");
        wire_put_text(&message, text);
    }
    wire_put_number(&message, !denial->quiet);
    channel_send(&message);
}

ChannelAnswer channel_ask(Message *message) {
    Question question = {.number = ++last_number};
    wire_put_number(message, question.number);
    // In the list before it is sent, since the answer may come at once.
    pthread_mutex_lock(&question_lock);
    LIST_INSERT_HEAD(&questions, &question, neighbours);
    pthread_mutex_unlock(&question_lock);
    channel_send(message);
    pthread_mutex_lock(&question_lock);
    while (!question.answered)
        pthread_cond_wait(&answer_came, &question_lock);
    LIST_REMOVE(&question, neighbours);
    pthread_mutex_unlock(&question_lock);
    return question.answer; // NOLINT(clang-analyzer-core.StackAddressEscape): it has left the list
}

ChannelAnswer channel_ask_host(const Endpoint *endpoint) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_HOST};
    wire_put_text(&message, endpoint->host);
    wire_put_number(&message, endpoint->port);
    return channel_ask(&message);
}

ChannelAnswer channel_ask_text(const char *text) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_TEXT};
    wire_put_text(&message, text);
    return channel_ask(&message);
}

ChannelAnswer channel_ask_value(const char *name, const char *stale, bool was_refused) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_VALUE};
    wire_put_text(&message, name);
    wire_put_text(&message, stale);
    wire_put_number(&message, was_refused);
    return channel_ask(&message);
}

// One at a time, so that the supervisor never waits for room to write to a guest that has been stopped.
bool channel_ask_client(uint16_t port) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_CLIENT};
    wire_put_number(&message, port);
    pthread_mutex_lock(&turn);
    bool is_ours = channel_ask(&message).yes;
    pthread_mutex_unlock(&turn);
    return is_ours;
}

int channel_ask_socket(bool ipv6) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_SOCKET};
    wire_put_number(&message, ipv6);
    return channel_ask(&message).fd;
}

bool channel_take_answer(Message *message, Error *error) {
    uint64_t number = wire_get_number(message, UINT64_MAX);
    ChannelAnswer answer = {.fd = -1};
    answer.yes = wire_get_number(message, 1);
    answer.lasts_ms = wire_get_number(message, INT64_MAX / 2);
    snprintf(answer.reason, sizeof answer.reason, "%s", wire_get_text(message));
    const char *text = wire_has_more(message) && message->fd_count == 0 ? wire_get_text(message) : NULL;
    if (message->fd_count > 0)
        answer.fd = wire_take_descriptor(message);
    if (!wire_finish(message, error))
        return false;
    pthread_mutex_lock(&question_lock);
    for (Question *question = LIST_FIRST(&questions); question; question = LIST_NEXT(question, neighbours)) {
        if (question->number == number) {
            question->answer = answer;
            question->answer.text = text ? string_copy(text) : NULL;
            question->answered = true;
        }
    }
    pthread_cond_broadcast(&answer_came);
    pthread_mutex_unlock(&question_lock);
    return true;
}
