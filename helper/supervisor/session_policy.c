#include "helper/supervisor/session_policy.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/supervisor/secrets.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/keys.h"
#include "lib/policy/network.h"

static Policy ceiling;
static StringList secret_values, organisations_secrets, warnings;

const Policy *session_policy(void) {
    return &supervisor.policy;
}

const Policy *session_ceiling(void) {
    return &ceiling;
}

const char *session_secret_value(const Secret *secret) {
    return variables_get(&secret_values, secret->name);
}

const StringList *session_organisations_secrets(void) {
    return &organisations_secrets;
}

// Root builds nothing unless each share's path is the real path of its descriptor.
static bool check_shares(const Plan *plan, Error *error) {
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++) {
        struct stat status;
        if (fstat(share->fd, &status) != 0)
            return error_errno(error, "cannot look at %s", share->path);
        if (!ceiling_check_share(&ceiling, share->path, S_ISDIR(status.st_mode), share->access == SHARE_WRITE, error))
            return false;
    }
    return true;
}

static bool read_ceiling(Error *error) {
    policy_free(&ceiling);
    return ceiling_read(LAYOUT_CEILING, supervisor.caller_home, &ceiling, error);
}

bool session_policy_check(Message *request, Message *reply, Error *error) {
    AUTO_POLICY Policy policy = {0};
    // Kept, so that a refusal is recorded under its project.
    plan_free(&supervisor.plan);
    plan_get(request, &supervisor.plan);
    const char *text = wire_get_text(request);
    return wire_finish(request, error) && policy_from_text(text, &policy, error) && read_ceiling(error) &&
           ceiling_apply(&ceiling, &policy, error) && check_shares(&supervisor.plan, error);
}

// A stored value goes to the URL that it was stored with, or to a path below it. That URL replaces a preset's.
static bool bind_to_stored(Secret *secret, const StoredSecret *stored, Error *error) {
    BaseUrl bound, wanted;
    if (!base_url_parse(stored->url, &bound, error))
        return false;
    if (secret->url.present && base_url_parse(secret->url.text, &wanted, error) && base_url_within(&wanted, &bound))
        return true;
    if (secret->url.present && layer_is_explicit(secret->url.layer))
        return error_set(error,
                         "it is stored for %s, and cannot go to %s; change the url, or store it again with: "
                         "sandvault secret set %s --url URL",
                         stored->url, secret->url.text, secret->name);
    memory_release(&secret->url.text);
    secret->url = (Setting){true, 0, string_copy(stored->url), secret->layer};
    return true;
}

// No value anywhere is an error with code ENOENT.
static bool find_value(Secret *secret, const char *given, Error *error) {
    AUTO_STORED_SECRET StoredSecret stored = {0};
    if (!given || !secret->url.present) {
        if (!secrets_find(secret->name, &stored, error) || !bind_to_stored(secret, &stored, error))
            return false;
        given = stored.value;
    }
    BaseUrl url;
    if (!secret_check_value(given, error) || !base_url_parse(secret->url.text, &url, error))
        return false;
    HostDecision decision = policy_judge_host(&supervisor.policy, url.host, url.port);
    if (decision.verdict == HOST_DENIED) {
        AUTO_FREE char *explanation = policy_explain_host(decision, url.host, url.port);
        return error_set(error, "%s", explanation);
    }
    variables_set(&secret_values, secret->name, given);
    if (stored.is_organisations)
        list_add(&organisations_secrets, secret->name);
    return true;
}

void session_policy_warn(void) {
    for (size_t i = 0; i < warnings.count; i++)
        supervisor_notice("%s", warnings.items[i]);
}

// A preset names every key that its agent might use, so one that is missing is no news.
static bool find_values(const StringList *given, Error *error) {
    Policy *policy = &supervisor.policy;
    bool offline = policy->network.offline.number || ceiling.network.offline.number;
    for (size_t i = policy->secrets.count; i-- > 0;) {
        Secret *secret = &policy->secrets.items[i];
        if (!offline && find_value(secret, variables_get(given, secret->name), error))
            continue;
        bool missing = !offline && error->code == ENOENT, asked = !offline && layer_is_explicit(secret->layer);
        if (asked && !missing)
            return error_wrap(error, "secrets.%s (%s)", secret->name, secret->layer.name);
        if (asked)
            list_adopt(&warnings, string_format("the secret %s is left out, since it has no %s; %s, or run: sandvault "
                                                "secret set %s --url %s",
                                                secret->name, secret->url.present ? "value" : "url",
                                                secret->url.present ? "export it" : "give it one", secret->name,
                                                secret->url.present ? secret->url.text : "URL"));
        else if (!offline && !missing)
            list_adopt(&warnings, string_format("the secret %s is left out: %s", secret->name, error->message));
        policy_remove_secret(policy, secret->name);
    }
    return true;
}

bool session_policy_accept(const StringList *values, Error *error) {
    list_free(&secret_values);
    list_free(&organisations_secrets);
    list_free(&warnings);
    return read_ceiling(error) && find_values(values, error) && ceiling_apply(&ceiling, &supervisor.policy, error) &&
           check_shares(&supervisor.plan, error);
}
