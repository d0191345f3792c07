#include "helper/supervisor/secret_commands.h"

#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/secret_values.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/value_expiry.h"
#include "lib/audit/record.h"
#include "lib/base/clock.h"
#include "lib/policy/keys.h"

enum {
    MAX_LEAD_MS = 60000, // how long before its expiry a value is renewed
    MIN_LIFE_MS = 1000,
    RETRY_MS = 10000,
    // The gateway's clock stands still while the machine sleeps, so it must ask again this often.
    MAX_LEASE_MS = 10000,
    // An agent can provoke a 401 at will, and each run may ask the person for a fingerprint.
    RUN_BURST = 3,
    RUN_INTERVAL_MS = 60000,
};

typedef struct {
    char *name, *value;
    int64_t expiry, renewal_time; // since 1970; NO_DEADLINE if there is none
    int64_t debt_end;             // on the monotonic clock: when the limit will have forgotten every run so far
    bool is_running;
    uint64_t question; // that waits for the run
    const char *cause; // of the run, for the audit log
    char *failure;     // of the last run, or NULL
} CommandSecret;

static CommandSecret *secrets;
static size_t secret_count;

static CommandSecret *find_secret(const char *name) {
    for (size_t i = 0; i < secret_count; i++)
        if (strcmp(secrets[i].name, name) == 0)
            return &secrets[i];
    return NULL;
}

static int64_t smaller(int64_t first, int64_t second) {
    return first < second ? first : second;
}

static void set_value(CommandSecret *secret, const char *value) {
    free(secret->value);
    secret->value = string_copy(value);
    secret->expiry = NO_DEADLINE;
    secret->renewal_time = NO_DEADLINE;
    int64_t expiry = 0;
    if (!value_find_expiry(value, &expiry))
        return;
    int64_t now = audit_time_now();
    // One that is over already may only show that this machine's clock is ahead, so the server is left to judge it.
    if (expiry <= now) {
        secret->renewal_time = now + RUN_INTERVAL_MS;
        return;
    }
    int64_t life = expiry - now;
    life -= smaller(life / 2, MAX_LEAD_MS);
    secret->expiry = expiry;
    secret->renewal_time = now + (life > MIN_LIFE_MS ? life : MIN_LIFE_MS);
}

// Gives the gateway the value that there is, unless that has expired and could not be renewed.
static void answer(const CommandSecret *secret, uint64_t question) {
    int64_t now = audit_time_now();
    if (secret->failure && now >= secret->expiry) {
        AUTO_FREE char *reason = string_format("it has expired, and cannot be renewed: %s", secret->failure);
        secret_values_refuse(question, reason);
        return;
    }
    if (secret->renewal_time == NO_DEADLINE) {
        secret_values_answer(question, secret->value, 0);
        return;
    }
    int64_t lease = secret->renewal_time > now ? smaller(secret->renewal_time - now, MAX_LEASE_MS) : 1;
    secret_values_answer(question, secret->value, (uint64_t)lease);
}

// Allows a few runs at once, and after those one in each interval.
static bool charge_run(CommandSecret *secret) {
    int64_t now = clock_now_ms();
    int64_t debt = secret->debt_end > now ? secret->debt_end - now : 0;
    if (debt > (int64_t)(RUN_BURST - 1) * RUN_INTERVAL_MS)
        return false;
    secret->debt_end = now + debt + RUN_INTERVAL_MS;
    return true;
}

static void ask_caller(CommandSecret *secret, uint64_t question, const char *cause) {
    secret->is_running = true;
    secret->question = question;
    secret->cause = cause;
    AUTO_MESSAGE Message event = {.type = EVENT_SECRET_WANTED};
    wire_put_text(&event, secret->name);
    supervisor_tell(&event);
}

static void renew(const char *name, const char *stale, bool was_refused, uint64_t question) {
    CommandSecret *secret = find_secret(name);
    bool is_due = audit_time_now() >= secret->renewal_time;
    bool is_refused = was_refused && strcmp(stale, secret->value) == 0;
    // The value's own time is not the agent's to choose, so the limit holds only once a run has failed.
    bool is_free = is_due && !secret->failure;
    bool is_wanted = (is_due || is_refused) && !secret->is_running;
    if (is_wanted && (is_free || charge_run(secret)))
        ask_caller(secret, question, is_due ? "expiry" : "refusal");
    else
        answer(secret, question);
}

void secret_commands_add(const char *name, const char *value) {
    secrets = memory_resize(secrets, secret_count + 1, sizeof *secrets);
    CommandSecret *secret = &secrets[secret_count++];
    *secret = (CommandSecret){.name = string_copy(name)};
    set_value(secret, value);
    secret_values_on_renewal(name, renew);
}

void secret_commands_forget(void) {
    for (size_t i = 0; i < secret_count; i++) {
        free(secrets[i].name);
        free(secrets[i].value);
        free(secrets[i].failure);
    }
    secret_count = 0;
}

static void take_failure(CommandSecret *secret, const char *failure) {
    if (!secret->failure)
        supervisor_notice("the secret %s cannot be renewed: %s. While a session runs, its command has no terminal to "
                          "ask on",
                          secret->name, failure);
    free(secret->failure);
    secret->failure = string_copy(failure);
    int64_t now = audit_time_now();
    if (now >= secret->renewal_time && now < secret->expiry)
        secret->renewal_time = smaller(now + RETRY_MS, secret->expiry);
}

static void record_run(const CommandSecret *secret, const char *outcome) {
    audit_record(AUDIT_SECRET_RENEWED,
                 json_pack("{s:s, s:s, s:s}", "secret", secret->name, "after", secret->cause, "outcome", outcome));
}

bool secret_commands_take_value(Message *message, Message *reply, Error *error) {
    CommandSecret *secret = find_secret(wire_get_text(message));
    const char *value = wire_get_text(message);
    const char *failure = wire_get_text(message);
    if (!wire_finish(message, error))
        return false;
    if (!secret || !secret->is_running)
        return error_set(error, "the caller sends a value that it was not asked for");
    secret->is_running = false;
    if (secret_check_value(value, &(Error){0})) {
        record_run(secret, strcmp(value, secret->value) == 0 ? "unchanged" : "changed");
        memory_release(&secret->failure);
        set_value(secret, value);
    } else {
        record_run(secret, "failed");
        take_failure(secret, failure);
    }
    answer(secret, secret->question);
    return true;
}
