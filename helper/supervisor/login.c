#include "helper/supervisor/login.h"

#include <string.h>
#include <time.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/login_refresh.h"
#include "helper/supervisor/secrets.h"
#include "lib/policy/agent.h"
#include "lib/policy/login.h"
#include "lib/policy/request.h"
#include "lib/policy/route.h"

// What the caller has asked for. `agent` is NULL if that is nothing.
static char *agent;
static LoginPurpose purpose;

// Set once the session has been accepted with its login.
static bool is_in_force;
static SealedFile file;
static char *profile; // NULL in a session that makes the login

bool login_choose(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    LoginPurpose wanted = (LoginPurpose)wire_get_number(request, LOGIN_TO_MAKE);
    if (!wire_finish(request, error))
        return false;
    if (!login_store_check_agent(name, error))
        return false;
    memory_release(&agent);
    agent = string_copy(name);
    purpose = wanted;
    return true;
}

bool login_has_secret(const Secret *secret) {
    LoginRules rules;
    return agent && login_rules_find(&supervisor.policy, &rules) && strcmp(secret->name, rules.secret) == 0;
}

// The gateway must be able to reach the URL, and to read the requests that go there.
static bool check_route(const Secret *secret, const char *text, Error *error) {
    BaseUrl url;
    if (!base_url_parse(text, &url, error))
        return false;
    Route route = route_find(&supervisor.policy, url.host, url.port);
    if (route.decision.verdict == HOST_DENIED) {
        AUTO_FREE char *explanation = policy_explain_host(route.decision, url.host, url.port);
        return error_set(error, "%s", explanation);
    }
    if (!secret_is_for_host(secret, url.host, url.port))
        return error_set(error, "%s is above the administrator's ceiling, or is not in secrets.%s.hosts", url.host,
                         secret->name);
    if (route.kind != ROUTE_INSPECT)
        return error_set(error, "%s is in network.tunnel, so no token can be put into its requests", url.host);
    return true;
}

// `secret` is NULL if the policy has lost it.
static bool check_network(const LoginRules *rules, const Secret *secret, Error *error) {
    if (supervisor.policy.network.offline.number)
        return error_set(error, "the session is offline");
    if (!secret)
        return error_set(error, "secrets.%s is above the administrator's ceiling, or is not in the preset",
                         rules->secret);
    if (!secret->url.present || !secret->placeholder.present)
        return error_set(error, "secrets.%s needs a url and a placeholder", secret->name);
    if (!check_route(secret, secret->url.text, error))
        return false;
    return check_route(secret, rules->token_url, error);
}

// Each token may go only where it could when the login was made, whatever a policy says now.
static bool check_binding(const StoredLogin *login, const LoginRules *rules, const Secret *secret, Error *error) {
    BaseUrl url;
    BaseUrl stored_url;
    if (!base_url_parse(secret->url.text, &url, error))
        return false;
    if (!base_url_parse(login->url, &stored_url, error))
        return false;
    if (!base_url_within(&url, &stored_url))
        return error_set(error, "it was not made for %s", secret->url.text);
    if (strcmp(rules->token_url, login->token_url) != 0)
        return error_set(error, "it was not made for %s", rules->token_url);
    for (size_t i = 0; i < secret->hosts.count; i++) {
        AUTO_FREE char *host = host_rule_format(secret->hosts.items[i].host);
        if (!list_contains(&login->hosts, host))
            return error_set(error, "it was not made for %s", host);
    }
    return true;
}

// Whether the session has an API key that the agent uses in place of a login: brokered, or passed in as it is.
static bool has_key(const LoginRules *rules) {
    for (size_t i = 0; i < json_array_size(rules->unless); i++) {
        const char *name = json_string_value(json_array_get(rules->unless, i));
        const char *passed = variables_get(&supervisor.launch.environment, name);
        if (policy_find_secret(&supervisor.policy, name) || (passed && passed[0]))
            return true;
    }
    return false;
}

static bool open_stored(const LoginRules *rules, const Secret *secret, Error *error) {
    if (!check_network(rules, secret, error))
        return false;
    if (!login_store_open(secrets_of_caller(), agent, &file, error))
        return false;
    AUTO_STORED_LOGIN StoredLogin login = {0};
    if (!login_store_read(&file, &login, error))
        return error_set(error, "%s; run: sandvault login %s", error->message, agent);
    if (!check_binding(&login, rules, secret, error))
        return error_set(error, "%s; change the policy back, or run: sandvault login %s", error->message, agent);
    // The session keeps it, and so works again as soon as the person has logged in.
    if (login.has_ended)
        supervisor_notice("your login for %s has ended; run: sandvault login %s", agent, agent);
    profile = string_copy(login.tokens.profile);
    return true;
}

static bool can_use_stored(const LoginRules *rules, const Secret *secret) {
    if (supervisor.policy.network.offline.number || has_key(rules))
        return false;
    Error error = {0};
    if (open_stored(rules, secret, &error))
        return true;
    supervisor_notice("this session goes without your login for %s: %s", agent, error.message);
    return false;
}

// False if the session is to go without.
static bool accept_use(const LoginRules *rules, const Secret *secret) {
    if (!login_store_has(secrets_of_caller(), agent))
        return false;
    if (!can_use_stored(rules, secret)) {
        variables_set(&supervisor.launch.environment, AGENT_LOGIN_UNUSED_VARIABLE, "1");
        return false;
    }
    variables_set(&supervisor.launch.environment, AGENT_LOGIN_VARIABLE, profile);
    return true;
}

static bool accept_making(const LoginRules *rules, const Secret *secret, Error *error) {
    // Otherwise something that an agent wrote could run, and log the person in to an account of its choice.
    if (!supervisor.plan.ephemeral || supervisor.plan.project[0] || supervisor.plan.template[0])
        return error_set(error, "a login is made only in an ephemeral session with no project");
    if (!check_network(rules, secret, error))
        return false;
    return login_store_open(secrets_of_caller(), agent, &file, error);
}

bool login_accept(Error *error) {
    // The caller may have asked for the terms before.
    is_in_force = false;
    sealed_file_free(&file);
    memory_release(&profile);
    if (!agent)
        return true;
    LoginRules rules;
    if (!login_rules_find(&supervisor.policy, &rules))
        return error_set(error, "the preset %s has no agent.login", agent);
    const Secret *secret = policy_find_secret(&supervisor.policy, rules.secret);
    if (purpose == LOGIN_TO_MAKE && !accept_making(&rules, secret, error))
        return error_wrap(error, "cannot log in");
    if (purpose == LOGIN_TO_USE && !accept_use(&rules, secret)) {
        sealed_file_free(&file);
        policy_remove_secret(&supervisor.policy, rules.secret);
        return true;
    }
    is_in_force = true;
    login_refresh_begin(agent, &file, rules.secret);
    return true;
}

bool login_tell_gateway(Error *error) {
    if (!is_in_force)
        return true;
    AUTO_MESSAGE Message message = {.type = GATEWAY_LOGIN};
    wire_put_text(&message, agent);
    wire_put_number(&message, purpose);
    wire_put_text(&message, profile ? profile : "");
    return gateway_channel_send(&message, error);
}

bool login_is_being_made(void) {
    return is_in_force && purpose == LOGIN_TO_MAKE;
}

// The policy has passed login_accept, so it has the rules and the secret.
static const Secret *find_rules(LoginRules *rules) {
    login_rules_find(&supervisor.policy, rules);
    return policy_find_secret(&supervisor.policy, rules->secret);
}

bool login_read_own(StoredLogin *login, Error *error) {
    if (!login_store_read(&file, login, error))
        return false;
    if (purpose == LOGIN_TO_MAKE && strcmp(login->session, supervisor.id) != 0)
        return error_set(error, "the login has not been completed");
    // The person may have logged in again since the session started.
    LoginRules rules;
    const Secret *secret = find_rules(&rules);
    return check_binding(login, &rules, secret, error);
}

static void bind_to_policy(StoredLogin *login) {
    LoginRules rules;
    const Secret *secret = find_rules(&rules);
    login->url = string_copy(secret->url.text);
    for (size_t i = 0; i < secret->hosts.count; i++)
        list_adopt(&login->hosts, host_rule_format(secret->hosts.items[i].host));
    login->token_url = string_copy(rules.token_url);
}

bool login_take_new(Message *question, Message *reply, Error *error) {
    AUTO_STORED_LOGIN StoredLogin login = {.session = string_copy(supervisor.id), .made = (uint64_t)time(NULL)};
    login_tokens_get(question, &login.tokens);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    // The gateway reads what an agent sends, so it is not trusted with this.
    if (!login_is_being_made())
        return error_set(error, "the gateway offers a login to a session that makes none");
    bind_to_policy(&login);
    Error failure = {0};
    bool is_stored = login_store_add(&file, &login, &failure);
    if (is_stored)
        audit_record(AUDIT_LOGIN_STORED, json_pack("{s:s, s:o}", "agent", agent, "url", json_from_text(login.url)));
    AUTO_MESSAGE Message answer = {0};
    gateway_channel_begin_answer(&answer, number, is_stored, 0, is_stored ? "" : failure.message);
    return gateway_channel_send(&answer, error);
}

bool login_name_maker(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_STORED_LOGIN StoredLogin login = {0};
    bool is_stored = login_store_look(secrets_of_caller(), name, &login, &(Error){0});
    wire_put_text(reply, is_stored ? login.session : "");
    return true;
}

bool login_remove(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    if (!login_store_remove(secrets_of_caller(), name, error))
        return false;
    audit_record(AUDIT_LOGIN_REMOVED, json_pack("{s:s}", "agent", name));
    return true;
}
