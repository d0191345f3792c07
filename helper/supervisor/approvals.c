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

enum { MAX_WAITING = 32, MAX_PER_MINUTE = 60, MINUTE_MS = 60000, DEFAULT_WAIT_MS = 5 * MINUTE_MS };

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

// One who waits for an answer. Several may wait on one question.
typedef struct Waiter {
    struct Waiter *next;
    const Question *question; // NULL once there is an answer to deliver
    ApprovalHandler *handler;
    void *context;
    char *refusal; // NULL for yes
    uint64_t lasts_ms;
} Waiter;

static Question questions[MAX_WAITING];
static Waiter *waiters;
static json_t *remembered; // the approvals that last: for each "KIND SUBJECT", the time at which it ends
static ApprovalGrantHandler *grant_handler;

void approvals_on_grant(ApprovalGrantHandler *handler) {
    grant_handler = handler;
}

// Unlinks a waiter that has its answer, if there is one.
static Waiter *take_answered_waiter(void) {
    for (Waiter **at = &waiters; *at; at = &(*at)->next) {
        Waiter *waiter = *at;
        if (!waiter->question) {
            *at = waiter->next;
            return waiter;
        }
    }
    return NULL;
}

// A handler may change the list, so each search starts from its head.
static void deliver_answers(void *context) {
    for (;;) {
        AUTO_FREE Waiter *waiter = take_answered_waiter();
        if (!waiter)
            return;
        AUTO_FREE char *refusal = waiter->refusal;
        if (waiter->handler)
            waiter->handler(!refusal, waiter->lasts_ms, refusal ? refusal : "", waiter->context);
    }
}

// `refusal` is NULL for yes. The handler runs later, from the loop.
static void answer_waiter(Waiter *waiter, const char *refusal, uint64_t lasts_ms) {
    waiter->question = NULL;
    waiter->refusal = refusal ? string_copy(refusal) : NULL;
    waiter->lasts_ms = lasts_ms;
    loop_after(0, deliver_answers, NULL);
}

static void remember_approval(const Question *question, uint64_t lasts_ms) {
    if (!remembered)
        remembered = json_object();
    AUTO_FREE char *key = string_format("%s %s", question->kind, question->subject);
    int64_t until = lasts_ms ? clock_now_ms() + (int64_t)lasts_ms : NO_DEADLINE;
    json_object_set_new_nocheck(remembered, key, json_integer(until)); // the key need not be UTF-8
}

// Whether an earlier yes still holds. If so, `lasts_ms` is what is left of it, or 0 for the rest of the session.
static bool recall_approval(const char *kind, const char *subject, uint64_t *lasts_ms) {
    AUTO_FREE char *key = string_format("%s %s", kind, subject);
    int64_t until = json_integer_at(remembered, key);
    int64_t now = clock_now_ms();
    if (until <= now)
        return false;
    *lasts_ms = until == NO_DEADLINE ? 0 : (uint64_t)(until - now);
    return true;
}

static bool is_open(const Question *question) {
    return question->id[0] != '\0';
}

static bool is_for_host(const Question *question) {
    return strcmp(question->kind, KIND_HOST) == 0;
}

static void expire(void *context);

// `refusal` is NULL for yes.
static void close_question(Question *question, const char *refusal, uint64_t lasts_ms) {
    bool approved = !refusal;
    audit_record(AUDIT_APPROVAL_ANSWERED,
                 json_pack("{s:s, s:o, s:b, s:s}", "id", question->id, "text", json_from_text(question->text),
                           "approved", approved, "reason", approved ? "" : refusal));
    bool for_host = is_for_host(question);
    // Without a time, a yes to a host holds for the rest of the session, and any other yes for this once.
    if (approved && (lasts_ms || for_host))
        remember_approval(question, lasts_ms);
    for (Waiter *waiter = waiters; waiter; waiter = waiter->next)
        if (waiter->question == question)
            answer_waiter(waiter, refusal, lasts_ms);
    loop_cancel(expire, question);
    AUTO_FREE char *subject = question->subject;
    free(question->text);
    *question = (Question){0};
    // Last, since the handler may serve the gateway, which may ask a new question.
    if (approved && for_host && grant_handler)
        grant_handler(subject, lasts_ms);
}

static void expire(void *context) {
    close_question(context, "nobody answered in time", 0);
}

// Counts a question, unless the last minute has had as many as it may.
static bool count_question(void) {
    static int64_t asked_at[MAX_PER_MINUTE]; // a ring
    static size_t count;
    int64_t *oldest = &asked_at[count % MAX_PER_MINUTE];
    if (count >= MAX_PER_MINUTE && clock_now_ms() - *oldest < MINUTE_MS)
        return false;
    *oldest = clock_now_ms();
    count++;
    return true;
}

static bool open_question(Question *question, const char *kind, const char *subject, const char *text) {
    uint32_t number = 0;
    if (getentropy(&number, sizeof number) != 0)
        return false;
    const Setting *wait = &session_policy()->limits.approval;
    int64_t wait_ms = wait->present ? (int64_t)wait->number : DEFAULT_WAIT_MS;
    *question = (Question){
        .kind = kind,
        .subject = string_copy(subject),
        .text = string_copy(text),
        .deadline = clock_now_ms() + wait_ms,
    };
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
    waiters = waiter;
    return waiter;
}

static Question *find_question(const char *kind, const char *subject) {
    for (Question *question = questions; question < questions + MAX_WAITING; question++)
        if (is_open(question) && strcmp(question->kind, kind) == 0 && strcmp(question->subject, subject) == 0)
            return question;
    return NULL;
}

static Question *find_free_slot(void) {
    for (Question *question = questions; question < questions + MAX_WAITING; question++)
        if (!is_open(question))
            return question;
    return NULL;
}

static void ask(Waiter *waiter, const char *kind, const char *subject, const char *text) {
    uint64_t lasts_ms = 0;
    if (recall_approval(kind, subject, &lasts_ms)) {
        answer_waiter(waiter, NULL, lasts_ms);
        return;
    }
    waiter->question = find_question(kind, subject);
    if (waiter->question)
        return;
    Question *slot = find_free_slot();
    if (strlen(text) > APPROVAL_MAX_BYTES)
        answer_waiter(waiter, "the question is over the limit of 4096 bytes", 0);
    else if (!slot)
        answer_waiter(waiter, "32 questions are waiting already, which is the limit", 0);
    else if (!count_question())
        answer_waiter(waiter, "the session is over the limit of 60 questions a minute", 0);
    else if (!open_question(slot, kind, subject, text))
        answer_waiter(waiter, "there is no randomness for the question's ID", 0);
    else
        waiter->question = slot;
}

void approvals_ask(const char *text, ApprovalHandler *handler, void *context) {
    ask(add_waiter(handler, context), KIND_ACTION, text, text);
}

void approvals_ask_agent(const char *text, ApprovalHandler *handler, void *context) {
    ask(add_waiter(handler, context), KIND_AGENT, text, text);
}

// The rule that a yes would add, or NULL if the ceiling forbids the host.
static char *rule_to_grant(const char *host, uint16_t port, Error *error) {
    const Policy *ceiling = session_ceiling();
    if (!ceiling_check_host(ceiling, host, port, error))
        return NULL;
    if (port != ANY_PORT && port != 80 && port != 443)
        return host_rule_for(host, port);
    // For these ports the usual rule opens both 80 and 443. That is too much if the ceiling allows only one.
    bool allows_http = ceiling_check_host(ceiling, host, 80, &(Error){0});
    bool allows_https = ceiling_check_host(ceiling, host, 443, &(Error){0});
    if (allows_http == allows_https)
        return host_rule_for(host, port);
    int allowed_port = allows_http ? 80 : 443;
    if (strchr(host, ':'))
        return string_format("[%s]:%d", host, allowed_port);
    return string_format("%s:%d", host, allowed_port);
}

void approvals_ask_host_because(const char *host, uint16_t port, const char *reason, ApprovalHandler *handler,
                                void *context) {
    Waiter *waiter = add_waiter(handler, context);
    HostDecision decision = policy_judge_host(session_policy(), host, port == ANY_PORT ? 443 : port);
    if (decision.verdict == HOST_ALLOWED) {
        answer_waiter(waiter, NULL, 0);
        return;
    }
    if (decision.verdict != HOST_UNLISTED) {
        AUTO_FREE char *explanation = policy_explain_host(decision, host, port);
        answer_waiter(waiter, explanation, 0);
        return;
    }
    Error error = {0};
    AUTO_FREE char *rule = rule_to_grant(host, port, &error);
    if (!rule) {
        answer_waiter(waiter, error.message, 0);
        return;
    }
    AUTO_FREE char *text = string_format("allow %s%s%s", rule, reason[0] ? "; the agent says: " : "", reason);
    ask(waiter, KIND_HOST, rule, text);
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
    for (Waiter **at = &waiters; *at;) {
        if ((*at)->context != context) {
            at = &(*at)->next;
            continue;
        }
        AUTO_FREE Waiter *waiter = *at;
        *at = waiter->next;
        free(waiter->refusal);
    }
    // A host's question stays, since programs give up on a connection long before a person answers, and then retry.
    for (Question *question = questions; question < questions + MAX_WAITING; question++)
        if (is_open(question) && !is_for_host(question) && !is_awaited(question))
            close_question(question, "the asker stopped waiting", 0);
}

bool approvals_list(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    for (const Question *question = questions; question < questions + MAX_WAITING; question++) {
        if (!is_open(question))
            continue;
        wire_put_text(reply, question->id);
        wire_put_text(reply, question->kind);
        wire_put_text(reply, question->text);
        wire_put_number(reply, (uint64_t)clock_until(question->deadline));
    }
    return true;
}

bool approvals_answer(Message *request, Message *reply, Error *error) {
    const char *id = wire_get_text(request);
    bool approved = wire_get_number(request, 1);
    uint64_t lasts_ms = wire_get_number(request, INT64_MAX / 2);
    if (!wire_finish(request, error))
        return false;
    for (Question *question = questions; question < questions + MAX_WAITING; question++) {
        if (is_open(question) && strcmp(question->id, id) == 0) {
            if (approved)
                close_question(question, NULL, lasts_ms);
            else
                close_question(question, "the person said no", 0);
            return true;
        }
    }
    return error_set(error, "question %s is no longer waiting", id);
}
