#include "helper/supervisor/git_approvals.h"

#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/audit.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

// Every change is written to the audit log. Past this many under `approve --for`, each needs a yes of its own.
enum { MAX_UNASKED_CHANGES = 10000 };

typedef struct Wait {
    struct Wait *next;
    char *repository, *question;
    GitChange change;
    ApprovalHandler *handler;
    void *context;
} Wait;

static Wait *waits;
static json_t *approved_until; // for each change and repository, when its `approve --for` runs out

static char *approval_key(const char *repository, GitChange change) {
    size_t length = strlen(repository) - (text_ends_with(repository, ".git") ? strlen(".git") : 0);
    return string_format("%d %.*s", change, (int)length, repository);
}

static bool is_approved(const char *repository, GitChange change) {
    AUTO_FREE char *key = approval_key(repository, change);
    return json_integer_at(approved_until, key) > clock_now_ms();
}

static void remember_approval(const Wait *wait, uint64_t lasts_ms) {
    if (!approved_until)
        approved_until = json_object();
    AUTO_FREE char *key = approval_key(wait->repository, wait->change);
    json_object_set_new_nocheck(approved_until, key, json_integer(clock_now_ms() + (int64_t)lasts_ms));
}

static void record_change(const char *repository, const char *question) {
    audit_record(AUDIT_GIT_PUSH,
                 json_pack("{so so}", "repository", json_from_text(repository), "text", json_from_text(question)));
}

static void remove_wait(Wait *wait) {
    Wait **at = &waits;
    while (*at != wait)
        at = &(*at)->next;
    *at = wait->next;
    free(wait->repository);
    free(wait->question);
    free(wait);
}

static void take_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    Wait *wait = context;
    if (approved)
        record_change(wait->repository, wait->question);
    if (approved && lasts_ms)
        remember_approval(wait, lasts_ms);
    ApprovalHandler *handler = wait->handler;
    void *handlers_context = wait->context;
    remove_wait(wait);
    handler(approved, lasts_ms, reason, handlers_context);
}

void git_approvals_ask(const char *repository, GitChange change, const char *question, ApprovalHandler *handler,
                       void *context) {
    static int unasked_changes;
    bool is_covered = is_approved(repository, GIT_CHANGE_PUSH) || is_approved(repository, change);
    if (is_covered && unasked_changes < MAX_UNASKED_CHANGES) {
        unasked_changes++;
        record_change(repository, question);
        handler(true, 0, "", context);
        return;
    }
    Wait *wait = memory_allocate(1, sizeof *wait);
    *wait = (Wait){waits, string_copy(repository), string_copy(question), change, handler, context};
    waits = wait;
    approvals_ask(question, take_answer, wait);
}

void git_approvals_cancel(const void *context) {
    for (Wait *wait = waits, *next = NULL; wait; wait = next) {
        next = wait->next;
        if (wait->context != context)
            continue;
        approvals_cancel(wait);
        remove_wait(wait);
    }
}
