#include "helper/supervisor/session_policy.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/supervisor/login.h"
#include "helper/supervisor/secret_commands.h"
#include "helper/supervisor/secret_values.h"
#include "helper/supervisor/secrets.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/command.h"
#include "lib/policy/keys.h"
#include "lib/policy/network.h"

static Policy ceiling;
static StringList secret_values;         // NAME=VALUE
static StringList organisations_secrets; // names
static StringList warnings;              // about secrets that were left out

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

// The ceiling judges a share by the path that the caller gave. That is safe, because root builds nothing unless each
// path is the real path of the share's descriptor.
static bool check_shares(const Plan *plan, Error *error) {
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++) {
        struct stat status;
        if (fstat(share->fd, &status) != 0)
            return error_errno(error, "cannot look at %s", share->path);
        bool is_writable = share->access == SHARE_WRITE;
        if (!ceiling_check_share(&ceiling, share->path, S_ISDIR(status.st_mode), is_writable, error))
            return false;
    }
    return true;
}

static bool read_ceiling(Error *error) {
    policy_free(&ceiling);
    return ceiling_read(LAYOUT_CEILING, supervisor.caller_home, &ceiling, error);
}

// Refuses a policy or a plan that asks for more than the ceiling allows, and adds the ceiling's own rules.
static bool apply_ceiling(Policy *policy, const Plan *plan, Error *error) {
    if (!ceiling_apply(&ceiling, policy, error))
        return false;
    return check_shares(plan, error);
}

bool session_policy_check(Message *request, Message *reply, Error *error) {
    // The plan is kept, so that a refusal is recorded under its project.
    plan_free(&supervisor.plan);
    plan_get(request, &supervisor.plan);
    const char *text = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_POLICY Policy policy = {0};
    if (!policy_from_text(text, &policy, error))
        return false;
    if (!read_ceiling(error))
        return false;
    return apply_ceiling(&policy, &supervisor.plan, error);
}

static bool url_lies_within(const char *text, const BaseUrl *outer) {
    BaseUrl url;
    if (!base_url_parse(text, &url, &(Error){0}))
        return false;
    return base_url_within(&url, outer);
}

// A stored value may go only to the URL that it was stored with, or to a path below it. Any other URL is refused if a
// person wrote it, and is replaced if it is only a preset's.
static bool bind_to_stored_url(Secret *secret, const StoredSecret *stored, Error *error) {
    BaseUrl stored_url;
    if (!base_url_parse(stored->url, &stored_url, error))
        return false;
    for (size_t i = 0; i < secret->hosts.count; i++)
        if (layer_is_explicit(secret->hosts.items[i].layer))
            return error_set(error, "it is stored for %s, and cannot go to %s; remove \"hosts\", or export the value",
                             stored->url, secret->hosts.items[i].text);
    rules_free(&secret->hosts);
    if (secret->url.present) {
        if (url_lies_within(secret->url.text, &stored_url))
            return true;
        if (layer_is_explicit(secret->url.layer))
            return error_set(error,
                             "it is stored for %s, and cannot go to %s; change the url, or store it again with: "
                             "sandvault secret set %s --url URL",
                             stored->url, secret->url.text, secret->name);
    }
    memory_release(&secret->url.text);
    secret->url = (Setting){.present = true, .text = string_copy(stored->url), .layer = secret->layer};
    return true;
}

static bool check_not_denied(const Secret *secret, Error *error) {
    BaseUrl url;
    if (!base_url_parse(secret->url.text, &url, error))
        return false;
    HostDecision decision = policy_judge_host(&supervisor.policy, url.host, url.port);
    if (decision.verdict != HOST_DENIED)
        return true;
    AUTO_FREE char *explanation = policy_explain_host(decision, url.host, url.port);
    return error_set(error, "%s", explanation);
}

static bool accept_value(const Secret *secret, const char *value, Error *error) {
    if (!secret_check_value(value, error))
        return false;
    if (!check_not_denied(secret, error))
        return false;
    variables_set(&secret_values, secret->name, value);
    return true;
}

// The CLI leaves a secret its command only if the value came from that.
static bool accept_given_value(const Secret *secret, const char *value, Error *error) {
    if (!accept_value(secret, value, error))
        return false;
    if (command_setting_is_set(&secret->command))
        secret_commands_add(secret->name, value);
    return true;
}

// `given` is the value that the CLI has found, or NULL. No value anywhere is an error with code ENOENT.
static bool find_value(Secret *secret, const char *given, Error *error) {
    // The caller's value is of use only if the policy says where it may go.
    if (given && secret->url.present)
        return accept_given_value(secret, given, error);
    AUTO_STORED_SECRET StoredSecret stored = {0};
    if (!secrets_find(secret->name, &stored, error))
        return false;
    if (!bind_to_stored_url(secret, &stored, error))
        return false;
    if (!accept_value(secret, stored.value, error))
        return false;
    if (stored.is_organisations)
        list_add(&organisations_secrets, secret->name);
    return true;
}

static char *describe_missing(const Secret *secret) {
    if (secret->url.present)
        return string_format("the secret %s is left out, since it has no value; export it, or run: sandvault secret "
                             "set %s --url %s",
                             secret->name, secret->name, secret->url.text);
    return string_format("the secret %s is left out, since it has no url; give it one, or run: sandvault secret set %s "
                         "--url URL",
                         secret->name, secret->name);
}

// Decides whether the session may start without a secret for which find_value failed with `error`.
static bool do_without(const Secret *secret, Error *error) {
    bool is_explicit = layer_is_explicit(secret->layer);
    if (error->code == ENOENT) {
        // A preset names every key that its agent might use, so a missing one of those deserves no warning.
        if (is_explicit)
            list_adopt(&warnings, describe_missing(secret));
        return true;
    }
    if (is_explicit)
        return error_wrap(error, "secrets.%s (%s)", secret->name, secret->layer.name);
    list_adopt(&warnings, string_format("the secret %s is left out: %s", secret->name, error->message));
    return true;
}

// Leaves in the policy only the secrets that have a value. An offline session has none.
static bool find_values(const StringList *given, Error *error) {
    Policy *policy = &supervisor.policy;
    bool offline = policy->network.offline.number || ceiling.network.offline.number;
    // Backwards, since a removal moves the later ones.
    for (size_t i = policy->secrets.count; i > 0; i--) {
        Secret *secret = &policy->secrets.items[i - 1];
        if (!offline) {
            if (login_has_secret(secret))
                continue;
            if (find_value(secret, variables_get(given, secret->name), error))
                continue;
            if (!do_without(secret, error))
                return false;
        }
        policy_remove_secret(policy, secret->name);
    }
    return true;
}

bool session_policy_accept(const StringList *values, Error *error) {
    list_free(&secret_values);
    list_free(&organisations_secrets);
    list_free(&warnings);
    secret_values_forget_renewers();
    secret_commands_forget();
    if (!read_ceiling(error))
        return false;
    // The secrets come first: a stored one may bring a URL of its own, which the ceiling must judge too.
    if (!find_values(values, error))
        return false;
    if (!apply_ceiling(&supervisor.policy, &supervisor.plan, error))
        return false;
    return login_accept(error);
}

void session_policy_warn(void) {
    for (size_t i = 0; i < warnings.count; i++)
        supervisor_notice("%s", warnings.items[i]);
}
