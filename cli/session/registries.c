// Gives a session the placeholders for the caller's registries. cli/secrets/registries.h finds their tokens.

#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/proto/upstream.h"

// The ceiling may have taken its secret away. A tool has only its own secrets, whatever their names are.
static bool is_brokered(const Session *session, const Registry *registry) {
    const Policy *policy = &session->loaded.policy;
    if (!registry->value || session->launch.is_tool || policy->network.offline.number)
        return false;
    return policy_find_secret(policy, registry->name) != NULL;
}

bool session_broker_registries(Session *session, Error *error) {
    const Registries *registries = &session->loaded.registries;
    for (size_t i = 0; i < registries->count; i++) {
        const Registry *each = &registries->items[i];
        if (!is_brokered(session, each))
            continue;
        variables_set(&session->secrets.values, each->name, each->value);
        list_extend(&session->launch.seed_files.variables, &each->variables);
        if (session->options.verbose)
            output_notice("your token for %s is brokered as %s", each->url, each->name);
    }
    // Its "cafile" would keep npm from trusting the session's own authority. The session's bundle has both.
    if (registries->has_npm_authority)
        variables_set(&session->launch.seed_files.variables, "npm_config_cafile",
                      SEED_FILES_ROOT_MARK "/" UPSTREAM_BUNDLE);
    bool has_audience = !session_is_quiet(session) || session->options.verbose;
    for (size_t i = 0; i < registries->warnings.count && has_audience; i++)
        output_notice("%s", registries->warnings.items[i]);
    return true;
}

static void add_lines(Session *session, const StringList *taken, const char *path, const Buffer *lines) {
    if (lines->length > 0 && !list_contains(taken, path))
        carry_add_lines(&session->carry, path, buffer_text(lines));
}

void session_add_registry_settings(Session *session, const StringList *taken) {
    add_lines(session, taken, ".npmrc", &session->loaded.registries.npmrc);
    add_lines(session, taken, ".netrc", &session->loaded.registries.netrc);
}
