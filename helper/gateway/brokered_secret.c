#include "helper/gateway/brokered_secret.h"

#include <inttypes.h>

#include "helper/gateway/http.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/policy/keys.h"
#include "lib/proto/gateway_protocol.h"

BrokeredSecret *brokered_secrets;
size_t brokered_secret_count;

static bool load_value(BrokeredSecret *brokered, Error *error) {
    pthread_mutex_init(&brokered->value.lock, NULL);
    if (brokered->is_renewable)
        return true;
    const char *value = variables_get(&gateway_settings.secret_values, brokered->secret->name);
    if (!secret_check_value(value ? value : "", error))
        return error_wrap(error, "the secret %s", brokered->secret->name);
    list_add(&brokered->value.recent, value);
    brokered->value.expiry = NO_DEADLINE;
    return true;
}

static bool load_secret(BrokeredSecret *brokered, const Secret *secret, Error *error) {
    if (!secret->url.text)
        return error_set(error, "the secret %s needs a url", secret->name);
    *brokered = (BrokeredSecret){
        .secret = secret,
        .is_organisations = list_contains(&gateway_settings.organisation_secrets, secret->name),
        .is_renewable = list_contains(&gateway_settings.renewable_secrets, secret->name),
        .usual_placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, gateway_settings.token, secret->name),
    };
    brokered->placeholder = secret->placeholder.present ? secret->placeholder.text : brokered->usual_placeholder;
    if (!base_url_parse(secret->url.text, &brokered->url, error))
        return false;
    return load_value(brokered, error);
}

bool brokered_secrets_load(Error *error) {
    const Policy *policy = &gateway_settings.policy;
    brokered_secret_count = policy->network.offline.number ? 0 : policy->secrets.count;
    brokered_secrets = memory_allocate(brokered_secret_count, sizeof *brokered_secrets);
    for (size_t i = 0; i < brokered_secret_count; i++)
        if (!load_secret(&brokered_secrets[i], &policy->secrets.items[i], error))
            return false;
    return true;
}

static bool refuse_over_budget(const Secret *secret, const char *unit, uint64_t budget, Error *error) {
    return http_error(error, 403,
                      "%s has used its budget of %" PRIu64 " %s; start a new session, or raise "
                      "secrets.%s.budget.%s",
                      secret->name, budget, unit, secret->name, unit);
}

bool brokered_secret_check_tokens(const BrokeredSecret *brokered, Error *error) {
    const Secret *secret = brokered->secret;
    if (secret->budget_tokens.present && brokered->tokens >= secret->budget_tokens.number)
        return refuse_over_budget(secret, "tokens", secret->budget_tokens.number, error);
    return true;
}

bool brokered_secret_charge(BrokeredSecret *brokered, Error *error) {
    const Secret *secret = brokered->secret;
    if (!brokered_secret_check_tokens(brokered, error))
        return false;
    if (!secret->budget_requests.present)
        return true;
    // Counted and read in one atomic step, so that two threads cannot both take the last request.
    uint64_t earlier_requests = atomic_fetch_add(&brokered->requests, 1);
    if (earlier_requests >= secret->budget_requests.number)
        return refuse_over_budget(secret, "requests", secret->budget_requests.number, error);
    return true;
}
