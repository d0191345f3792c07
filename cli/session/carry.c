// The caller's settings for their tools and agents: cli/carry finds and sends them.
#include <string.h>

#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"

enum { MAX_NAMED_FIELDS = 5 };

// Only the CLI follows these rules, and the service need not parse and record them at every start.
bool session_take_carry_rules(Session *session, Error *error) {
    Policy *policy = &session->loaded.policy;
    session->carry = (Carry){
        .rules = policy->carry,
        .project = session_work_tree(session),
        .directory = session->place.directory ? session->place.directory : "",
    };
    policy->carry = (RuleList){0};
    carry_list_commands(&session->carry, &session->named_programs);
    return true;
}

// After the dotfiles, which win.
bool session_find_carried(Session *session, Error *error) {
    Carry *carry = &session->carry;
    SeedFiles *seed_files = &session->launch.seed_files;
    AUTO_LIST StringList taken = {0};
    for (size_t i = 0; i < seed_files->count; i++)
        if (text_starts_with(seed_files->items[i].path, "~/"))
            list_add(&taken, seed_files->items[i].path + strlen("~/"));
    carry_find(carry, &taken);
    session_add_registry_settings(session, &taken);
    if (!session_prepare_package_managers(session, error))
        return false;
    for (size_t i = 0; i < carry->group_count; i++) {
        AUTO_FREE char *digest = carry_digest(&carry->groups[i]);
        variables_set(&session->setup.carried, carry->groups[i].name, digest);
    }
    // A tool gets only what its manifest names.
    if (!session->launch.is_tool)
        carry_variables(carry, &session->launch.environment);
    return true;
}

static char *name_withheld(const StringList *withheld) {
    size_t count = withheld->count;
    AUTO_FREE char *first =
        list_join(&(StringList){withheld->items, count < MAX_NAMED_FIELDS ? count : MAX_NAMED_FIELDS}, ", ");
    return string_format("%s%s", first, count > MAX_NAMED_FIELDS ? " and more" : "");
}

static void tell_what_came(const Session *session, const CarryReport *report) {
    AUTO_LIST StringList names = {0};
    // An agent's entries are named as in "claude skills".
    for (size_t i = 0; i < report->came.count; i++) {
        const char *space = strchr(report->came.items[i], ' ');
        list_add_unique(&names, space ? space + 1 : report->came.items[i]);
    }
    AUTO_FREE char *listed = list_join(&names, ", ");
    AUTO_FREE char *fields = name_withheld(&report->withheld);
    output_notice("copied in from your own %s: %s. Your login stays outside%s%s, and nothing is copied back",
                  session->preset, listed, fields[0] ? ", as does what may be secret in " : "", fields);
}

bool session_send_carried(Session *session, Message *request, Error *error) {
    const char *group = wire_get_text(request);
    const char *home = wire_get_text(request);
    bool is_first = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    CarryReport report = {.secrets = &session->redactions.secrets};
    bool is_sent = carry_send(&session->carry, group, home, session->channel.fd, &report, error);
    bool is_agents = session->preset && strcmp(group, session->preset) == 0;
    if (is_sent && is_first && is_agents && report.came.count > 0 && !session_is_quiet(session))
        tell_what_came(session, &report);
    AUTO_FREE char *fields = name_withheld(&report.withheld);
    if (!is_agents && fields[0] && !session_is_quiet(session))
        output_notice("your tools' settings are copied in, but for what may be secret in %s", fields);
    list_free(&report.came);
    list_free(&report.withheld);
    return is_sent;
}
