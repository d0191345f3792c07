#include "helper/supervisor/approvals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/network.h"
#include "lib/proto/protocol.h"

enum { MOST_WAITING = 32, MOST_A_MINUTE = 60, MINUTE_MS = 60000, DEFAULT_WAIT_MS = 5 * MINUTE_MS };

// The agent's words never share a kind with sandvault's, so they cannot pass for a real request or share its answer.
#define KIND_AGENT "agent"
#define KIND_HOST "host"
#define KIND_ACTION "action"

typedef struct {
    char id[APPROVAL_ID_LENGTH + 1]; // "" while the slot is free
    const char *kind;
    char *subject; // the rule for a host, else the text
    char *text;
    int64_t deadline;
} Question;

typedef struct Waiter {
    struct Waiter *next;
    const Question *question; // NULL once there is an answer to deliver
    ApprovalHandler *handler;
    void *context;
    char *refusal; // NULL for yes
    uint64_t lasts_ms;
} Waiter;

static Question questions[MOST_WAITING];
static Waiter *waiters;
static json_t *standing; // for each kind and subject that was approved for a time, when that ends
static ApprovalGrantHandler *grant_handler;

void approvals_on_grant(ApprovalGrantHandler *handler) {
    grant_handler = handler;
}

static void deliver(void *context) {
    for (Waiter **link = &waiters; *link;) {
        if ((*link)->question) {
            link = &(*link)->next;
            continue;
        }
        AUTO_FREE Waiter *waiter = *link;
        AUTO_FREE char *refusal = waiter->refusal;
        *link = waiter->next;
        if (waiter->handler)
            waiter->handler(!refusal, waiter->lasts_ms, refusal ? refusal : "", waiter->context);
        link = &waiters; // the handler may have changed the list
    }
}

static void settle(Waiter *waiter, const char *refusal, uint64_t lasts_ms) {
    waiter->question = NULL;
    waiter->refusal = refusal ? string_copy(refusal) : NULL;
    waiter->lasts_ms = lasts_ms;
    loop_after(0, deliver, NULL);
}

static void expire(void *context);

static void close_question(Question *question, const char *refusal, uint64_t lasts_ms) {
    audit_record(AUDIT_APPROVAL_ANSWERED,
                 json_pack("{s:s, s:o, s:b, s:s}", "id", question->id, "text", json_from_text(question->text),
                           "approved", !refusal, "reason", refusal ? refusal : ""));
    bool for_host = strcmp(question->kind, KIND_HOST) == 0;
    if (!refusal && (lasts_ms || for_host)) {
        AUTO_FREE char *key = string_format("%s %s", question->kind, question->subject);
        standing = standing ? standing : json_object();
        json_object_set_new_nocheck(standing, key,
                                    json_integer(lasts_ms ? clock_now_ms() + (int64_t)lasts_ms : NO_DEADLINE));
    }
    for (Waiter *waiter = waiters; waiter; waiter = waiter->next)
        if (waiter->question == question)
            settle(waiter, refusal, lasts_ms);
    loop_cancel(expire, question);
    AUTO_FREE char *subject = question->subject;
    free(question->text);
    *question = (Question){0};
    if (!refusal && for_host && grant_handler)
        grant_handler(subject, lasts_ms);
}

static void expire(void *context) {
    close_question(context, "nobody answered in time", 0);
}

static bool is_within_rate(void) {
    static int64_t asked_at[MOST_A_MINUTE];
    static size_t count;
    if (count >= MOST_A_MINUTE && clock_now_ms() - asked_at[count % MOST_A_MINUTE] < MINUTE_MS)
        return false;
    asked_at[count++ % MOST_A_MINUTE] = clock_now_ms();
    return true;
}

static bool open_question(Question *question, const char *kind, const char *subject, const char *text) {
    uint32_t number = 0;
    if (getentropy(&number, sizeof number) != 0)
        return false;
    const Setting *wait = &session_policy()->limits.approval;
    int64_t wait_ms = wait->present ? (int64_t)wait->number : DEFAULT_WAIT_MS;
    *question = (Question){"", kind, string_copy(subject), string_copy(text), clock_now_ms() + wait_ms};
    // A letter first, so that no script or spreadsheet takes the ID for a number.
    snprintf(question->id, sizeof question->id, "%06x", 0xa00000 + number % 0x600000);
    loop_after(wait_ms, expire, question);
    audit_record(AUDIT_APPROVAL_ASKED, json_pack("{s:s, s:o}", "id", question->id, "text", json_from_text(text)));
    AUTO_MESSAGE Message event = {.type = EVENT_QUESTION};
    wire_put_text(&event, question->id);
    wire_put_text(&event, kind);
    wire_put_text(&event, text);
    supervisor_tell(&event);
    return true;
}

static Waiter *add_waiter(ApprovalHandler *handler, void *context) {
    Waiter *waiter = memory_allocate(1, sizeof *waiter);
    *waiter = (Waiter){.next = waiters, .handler = handler, .context = context};
    return waiters = waiter;
}

static void ask(Waiter *waiter, const char *kind, const char *subject, const char *text) {
    AUTO_FREE char *key = string_format("%s %s", kind, subject);
    int64_t until = json_integer_at(standing, key), now = clock_now_ms();
    if (until > now) {
        settle(waiter, NULL, until == NO_DEADLINE ? 0 : (uint64_t)(until - now));
        return;
    }
    Question *vacant = NULL;
    for (Question *question = questions; question < questions + MOST_WAITING; question++) {
        if (!question->id[0])
            vacant = vacant ? vacant : question;
        else if (strcmp(question->kind, kind) == 0 && strcmp(question->subject, subject) == 0)
            waiter->question = question;
    }
    if (waiter->question)
        return;
    if (strlen(text) > APPROVAL_MAX_BYTES)
        settle(waiter, "the question is over the limit of 4096 bytes", 0);
    else if (!vacant)
        settle(waiter, "32 questions are waiting already, which is the limit", 0);
    else if (!is_within_rate())
        settle(waiter, "the session is over the limit of 60 questions a minute", 0);
    else if (!open_question(vacant, kind, subject, text))
        settle(waiter, "there is no randomness for the question's ID", 0);
    else
        waiter->question = vacant;
}

void approvals_ask(const char *text, ApprovalHandler *handler, void *context) {
    ask(add_waiter(handler, context), KIND_ACTION, text, text);
}

void approvals_ask_agent(const char *text, ApprovalHandler *handler, void *context) {
    ask(add_waiter(handler, context), KIND_AGENT, text, text);
}

// A yes opens both ports of a rule that names none, unless the ceiling has only the one.
static char *rule_to_grant(const char *host, uint16_t port, Error *error) {
    const Policy *ceiling = session_ceiling();
    if (!ceiling_check_host(ceiling, host, port, error))
        return NULL;
    bool http = ceiling_check_host(ceiling, host, 80, error), https = ceiling_check_host(ceiling, host, 443, error);
    if (http == https || (port != ANY_PORT && port != 80 && port != 443))
        return host_rule_for(host, port);
    return string_format(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, http ? 80 : 443);
}

void approvals_ask_host_because(const char *host, uint16_t port, const char *reason, ApprovalHandler *handler,
                                void *context) {
    Waiter *waiter = add_waiter(handler, context);
    HostDecision decision = policy_judge_host(session_policy(), host, port == ANY_PORT ? 443 : port);
    if (decision.verdict != HOST_UNLISTED) {
        AUTO_FREE char *explanation = policy_explain_host(decision, host, port);
        settle(waiter, decision.verdict == HOST_ALLOWED ? NULL : explanation, 0);
        return;
    }
    Error error = {0};
    AUTO_FREE char *rule = rule_to_grant(host, port, &error);
    AUTO_FREE char *text =
        rule ? string_format("allow %s%s%s", rule, reason[0] ? "; the agent says: " : "", reason) : NULL;
    if (rule)
        ask(waiter, KIND_HOST, rule, text);
    else
        settle(waiter, error.message, 0);
}

void approvals_ask_host(const char *host, uint16_t port, ApprovalHandler *handler, void *context) {
    approvals_ask_host_because(host, port, "", handler, context);
}

static bool is_awaited(const Question *question) {
    for (const Waiter *waiter = waiters; waiter; waiter = waiter->next)
        if (waiter->question == question)
            return true;
    return false;
}

void approvals_cancel(const void *context) {
    for (Waiter **link = &waiters; *link;) {
        if ((*link)->context != context) {
            link = &(*link)->next;
            continue;
        }
        AUTO_FREE Waiter *waiter = *link;
        *link = waiter->next;
        free(waiter->refusal);
    }
    // A host's question stays, since programs give up on a connection long before a person answers, and then retry.
    for (Question *question = questions; question < questions + MOST_WAITING; question++)
        if (question->id[0] && strcmp(question->kind, KIND_HOST) != 0 && !is_awaited(question))
            close_question(question, "the asker stopped waiting", 0);
}

bool approvals_list(Message *request, Message *reply, Error *error) {
    for (const Question *question = questions; question < questions + MOST_WAITING; question++) {
        if (!question->id[0])
            continue;
        wire_put_text(reply, question->id);
        wire_put_text(reply, question->kind);
        wire_put_text(reply, question->text);
        wire_put_number(reply, (uint64_t)clock_until(question->deadline));
    }
    return wire_finish(request, error);
}

bool approvals_answer(Message *request, Message *reply, Error *error) {
    const char *id = wire_get_text(request);
    bool approved = wire_get_number(request, 1);
    uint64_t lasts_ms = wire_get_number(request, INT64_MAX / 2);
    if (!wire_finish(request, error))
        return false;
    for (Question *question = questions; question < questions + MOST_WAITING; question++) {
        if (question->id[0] && strcmp(question->id, id) == 0) {
            close_question(question, approved ? NULL : "the person said no", approved ? lasts_ms : 0);
            return true;
        }
    }
    return error_set(error, "question %s is no longer waiting", id);
}
