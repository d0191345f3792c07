// The values of the policy's secrets that the CLI supplies. Each comes from the caller's variable, or else from the
// secret's command or file. The supervisor looks for the others in the store.
#include <errno.h>
#include <stdlib.h>

#include "cli/secrets/source.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"

static bool is_stored(Session *session, const char *name) {
    AUTO_MESSAGE Message reply = {0};
    if (!service_call(&session->service, &(Message){.type = REQUEST_SECRET_LIST}, &reply, &(Error){0}))
        return false;
    AUTO_LIST StringList names = {0};
    while (wire_has_more(&reply)) {
        list_add(&names, wire_get_text(&reply));
        wire_get_text(&reply);              // its URL
        wire_get_number(&reply, INT64_MAX); // when it was saved
    }
    return list_contains(&names, name);
}

// The supervisor asks for a new value only if the secret still has its command.
static void drop_command(Secret *secret) {
    free(secret->command.text);
    secret->command = (Setting){0};
}

static bool run_command(Session *session, Secret *secret, Error *error) {
    // A preset's command is only a default. The person may have stored a narrower key than the one that it prints.
    if (!layer_is_explicit(secret->command.layer) && is_stored(session, secret->name)) {
        drop_command(secret);
        return true;
    }
    AUTO_FREE char *value = value_command_run(secret, error);
    if (!value)
        return false;
    variables_set(&session->secrets.values, secret->name, value);
    return true;
}

static void forget_value(StringList *values, const char *name) {
    AUTO_LIST StringList before = *values;
    *values = (StringList){0};
    AUTO_FREE char *prefix = string_format("%s=", name);
    for (size_t i = 0; i < before.count; i++)
        if (!text_starts_with(before.items[i], prefix))
            list_add(values, before.items[i]);
}

static void leave_out(Session *session, const char *name, const Error *why) {
    Policy *policy = &session->loaded.policy;
    output_notice("the secret %s (%s) is left out: %s", name, policy_find_secret(policy, name)->layer.name,
                  why->message);
    policy_remove_secret(policy, name);
}

void session_do_without_value(Session *session, const char *name, const Error *why) {
    forget_value(&session->secrets.values, name);
    if (!is_stored(session, name))
        leave_out(session, name, why);
}

// A file with no value is like a variable that is not set: not everyone who shares a policy has each key.
static bool use_file(Session *session, const char *name, Error *error) {
    SecretFile *file = session_find_secret_file(session, name);
    if (file->value) {
        variables_set(&session->secrets.values, name, file->value);
        file->is_used = true;
        return true;
    }
    *error = file->failure;
    if (error->code != ENOENT)
        return false;
    session_do_without_value(session, name, error);
    return true;
}

static bool use_variable(Session *session, const Secret *secret, const char *variable, Error *error) {
    AUTO_FREE char *value = session_join_aws_credential(secret, variable, error);
    if (!value)
        return false;
    variables_set(&session->secrets.values, secret->name, value);
    return true;
}

static bool find_value(Session *session, Secret *secret, Error *error) {
    if (session->launch.is_tool && !secret_check_for_tool(secret, error))
        return false;
    SecretSource source = SECRET_FROM_ELSEWHERE;
    if (!secret_choose_source(secret, &source, error))
        return false;
    const char *variable = getenv(secret->name);
    bool has_variable = variable && variable[0];
    if (!has_variable && source == SECRET_FROM_COMMAND)
        return run_command(session, secret, error);
    drop_command(secret);
    if (has_variable)
        return use_variable(session, secret, variable, error);
    if (source == SECRET_FROM_FILE)
        return use_file(session, secret->name, error);
    return true;
}

bool session_find_secret_values(Session *session, Error *error) {
    Policy *policy = &session->loaded.policy;
    // By name, since a secret may be removed on the way.
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < policy->secrets.count && !policy->network.offline.number; i++)
        list_add(&names, policy->secrets.items[i].name);
    for (size_t i = 0; i < names.count; i++) {
        Secret *secret = policy_find_secret(policy, names.items[i]);
        if (find_value(session, secret, error))
            continue;
        if (layer_is_explicit(secret->layer))
            return error_wrap(error, "secrets.%s (%s)", secret->name, secret->layer.name);
        leave_out(session, names.items[i], error);
    }
    return true;
}

void secret_state_free(SecretState *secrets) {
    session_stop_renewals(secrets);
    secret_files_free(secrets);
    list_free(&secrets->values);
}
