#include "helper/supervisor/login_refresh.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/login.h"
#include "helper/supervisor/rate.h"
#include "helper/supervisor/secret_values.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum {
    EARLY_SECONDS = 300, // how long before its end a token is refreshed
    // The gateway asks for the token at each request, so that it sees a logout or another session's refresh at once.
    VALUE_LASTS_MS = 1,
    LOCK_RETRY_MS = 20,
    REFRESH_MS = LOGIN_REQUEST_TIMEOUT_MS + 5000, // the longest that a refresh should take
    // An endpoint may answer 401 to every token, and an agent could call it in a loop.
    REFUSALS_PER_MINUTE = 10,
};

static const char *agent;
static const SealedFile *file;
static bool is_finishing;

// The gateway's question that waits for a refresh. It asks one at a time.
static struct {
    uint64_t question;
    bool was_refused;  // by the vendor's API
    StoredLogin login; // whose access token is to be replaced
    int64_t deadline;  // for getting the lock, and then for the refresh
    int lock;          // held from before the order to the gateway until its outcome is saved; else -1
} pending = {.lock = -1};

static void forget_pending(void) {
    descriptor_close(&pending.lock);
    stored_login_free(&pending.login);
}

static void give(const char *access_token) {
    secret_values_answer(pending.question, access_token, VALUE_LASTS_MS);
    forget_pending();
}

static void refuse(const char *reason) {
    // After a 401 the gateway passes the vendor's reply on, so only this tells the person why.
    static char *told;
    if (pending.was_refused && (!told || strcmp(told, reason) != 0)) {
        memory_release(&told);
        told = string_copy(reason);
        supervisor_notice("%s", reason);
    }
    secret_values_refuse(pending.question, reason);
    forget_pending();
}

// A token that is only about to expire still serves, and the next request tries again.
static void fail_for_now(const char *cause) {
    const LoginTokens *tokens = &pending.login.tokens;
    if (!pending.was_refused && (uint64_t)time(NULL) < tokens->expires) {
        give(tokens->access);
        return;
    }
    AUTO_FREE char *reason = string_format(
        "your login for %s cannot be refreshed now: %s; if that lasts, run: sandvault login %s", agent, cause, agent);
    refuse(reason);
}

static char *describe_end(void) {
    return string_format("your login for %s has ended; outside, run: sandvault login %s", agent, agent);
}

// It is marked, so that no session offers the vendor its refresh token again.
static void fail_for_good(const char *cause) {
    pending.login.has_ended = true;
    login_store_update(file, &pending.login, &(Error){0});
    audit_record(AUDIT_LOGIN_ENDED, json_pack("{s:s, s:o}", "agent", agent, "reason", json_from_text(cause)));
    AUTO_FREE char *reason = describe_end();
    refuse(reason);
}

// Puts what is stored now in `pending`. If that is of no use, it refuses the question, and returns false.
static bool read_login(void) {
    stored_login_free(&pending.login);
    Error error = {0};
    bool is_read = login_read_own(&pending.login, &error);
    if (is_read && !pending.login.has_ended)
        return true;
    bool has_ended = is_read || error.code == ENOENT;
    AUTO_FREE char *reason = has_ended ? describe_end() : string_format("your login for %s: %s", agent, error.message);
    refuse(reason);
    return false;
}

static bool order_refresh(Error *error) {
    static Rate refusals;
    if (pending.was_refused && !rate_admit(&refusals, REFUSALS_PER_MINUTE))
        return error_set(error, "the vendor has refused %d tokens in a minute", REFUSALS_PER_MINUTE);
    // A trial. If the store cannot be written, as on a full disk, the refresh token must not be spent.
    if (!login_store_update(file, &pending.login, error))
        return false;
    AUTO_MESSAGE Message order = {.type = GATEWAY_REFRESH};
    wire_put_text(&order, pending.login.tokens.refresh);
    wire_put_text(&order, pending.login.tokens.client_id);
    pending.deadline = clock_now_ms() + REFRESH_MS;
    return gateway_channel_send(&order, error);
}

// The lock is held.
static void refresh_unless_done(void) {
    AUTO_LOGIN_TOKENS LoginTokens unwanted = pending.login.tokens;
    pending.login.tokens = (LoginTokens){0};
    if (!read_login())
        return;
    const LoginTokens *tokens = &pending.login.tokens;
    Error error = {0};
    if (strcmp(tokens->access, unwanted.access) != 0)
        give(tokens->access);
    else if (!tokens->refresh[0])
        fail_for_now("the vendor gave no refresh token");
    else if (!order_refresh(&error))
        fail_for_now(error.message);
}

static void try_lock(void *context) {
    Error error = {0};
    pending.lock = login_store_lock_refresh(file, &error);
    if (pending.lock >= 0)
        refresh_unless_done();
    else if (error.code != EWOULDBLOCK)
        fail_for_now(error.message);
    else if (clock_now_ms() >= pending.deadline)
        fail_for_now("another session has been refreshing it for too long");
    else
        loop_after(LOCK_RETRY_MS, try_lock, NULL);
}

// A token with a short life is refreshed when half of that has gone.
static bool is_due(const LoginTokens *tokens) {
    if (tokens->expires == 0)
        return false;
    uint64_t half_life = tokens->expires > tokens->issued ? (tokens->expires - tokens->issued) / 2 : 0;
    uint64_t margin = half_life < EARLY_SECONDS ? half_life : EARLY_SECONDS;
    return (uint64_t)time(NULL) + margin >= tokens->expires;
}

static void renew(const char *name, const char *stale, bool was_refused, uint64_t question) {
    if (is_finishing || pending.login.session) {
        secret_values_refuse(question, is_finishing ? "the session is ending" : "a refresh is under way");
        return;
    }
    pending.question = question;
    pending.was_refused = was_refused;
    if (!read_login())
        return;
    // If it was an earlier token that was refused, the stored one has yet to be tried.
    pending.was_refused = was_refused && strcmp(stale, pending.login.tokens.access) == 0;
    if (!pending.was_refused && !is_due(&pending.login.tokens)) {
        give(pending.login.tokens.access);
        return;
    }
    pending.deadline = clock_now_ms() + REFRESH_MS;
    try_lock(NULL);
}

void login_refresh_begin(const char *agent_name, const SealedFile *login_file, const char *secret) {
    agent = agent_name;
    file = login_file;
    secret_values_on_renewal(secret, renew);
}

// A reply to a refresh may leave out what has not changed.
static void fill_in(LoginTokens *new, LoginTokens *old) {
    if (!new->refresh[0]) {
        memory_release(&new->refresh);
        new->refresh = TAKE(old->refresh);
    }
    AUTO_JSON *profile = json_loads(old->profile, 0, NULL);
    AUTO_JSON *changes = json_loads(new->profile, 0, NULL);
    json_object_update(profile, changes);
    AUTO_FREE char *merged = json_dumps(profile, JSON_COMPACT);
    if (merged && strlen(merged) <= LOGIN_MAX_PROFILE_BYTES) {
        memory_release(&new->profile);
        new->profile = TAKE(merged);
    }
}

// Takes the tokens over.
static void save_and_give(LoginTokens *tokens) {
    fill_in(tokens, &pending.login.tokens);
    login_tokens_free(&pending.login.tokens);
    pending.login.tokens = *tokens;
    *tokens = (LoginTokens){0};
    Error error = {0};
    if (!login_store_update(file, &pending.login, &error)) {
        AUTO_FREE char *reason = string_format("the new tokens of your login for %s cannot be saved: %s; run: "
                                               "sandvault login %s",
                                               agent, error.message, agent);
        refuse(reason);
        return;
    }
    // From the store, where a logout or a new login may have come first.
    if (read_login())
        give(pending.login.tokens.access);
}

bool login_refresh_take_outcome(Message *report, Message *reply, Error *error) {
    RefreshOutcome outcome = (RefreshOutcome)wire_get_number(report, REFRESH_REFUSED);
    const char *cause = wire_get_text(report);
    AUTO_LOGIN_TOKENS LoginTokens tokens = {0};
    if (outcome == REFRESH_DONE)
        login_tokens_get(report, &tokens);
    if (!wire_finish(report, error))
        return false;
    if (pending.lock < 0)
        return error_set(error, "the gateway reports a refresh that was not ordered");
    if (outcome == REFRESH_DONE)
        save_and_give(&tokens);
    else if (outcome == REFRESH_FAILED)
        fail_for_now(cause);
    else
        fail_for_good(cause);
    return true;
}

void login_refresh_abandon(void) {
    loop_cancel(try_lock, NULL);
    forget_pending();
}

void login_refresh_finish(void) {
    is_finishing = true;
    while (pending.lock >= 0 && clock_now_ms() < pending.deadline)
        if (!gateway_channel_serve(pending.deadline, &(Error){0}))
            break;
    login_refresh_abandon();
}
