#include "cli/commands/policy_seatbelt.h"

#include "cli/fs/caller.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/proto/gateway_protocol.h"
#include "lib/seatbelt/names.h"
#include "lib/seatbelt/session.h"

// Stands in for the project of a folder that has no account yet.
static const Project future_project = {
    .uid = (uid_t)-1,
    .home = LAYOUT_STATE "/homes/ACCOUNT",
    .shared = LAYOUT_STATE "/shared/ACCOUNT",
};

static void print_profile(const Arguments *arguments, const Seatbelt *profile) {
    const StringList *parameters = &profile->parameters;
    if (arguments_has(arguments, "json")) {
        AUTO_JSON *result = json_pack("{s:s, s:{}}", "profile", profile->text.data, "parameters");
        for (size_t i = 0; i < parameters->count; i += 2)
            json_object_set_new(json_object_get(result, "parameters"), parameters->items[i],
                                json_from_text(parameters->items[i + 1]));
        output_json(result);
        return;
    }
    printf("%s\n;; The parameters. Each session has its own ID, gateway port and user folder,\n"
           ";; and closes the ports that are in use when it starts.\n",
           profile->text.data);
    for (size_t i = 0; i < parameters->count; i += 2)
        output_line(stdout, COLOUR_NONE, ";; %s = %s", parameters->items[i], parameters->items[i + 1]);
}

bool seatbelt_show(const Arguments *arguments, CurrentPolicy *current, Error *error) {
    AUTO_SESSION Session session = session_for_inquiry(arguments, current);
    if (!session_draw_plan(&session, error))
        return false;
    AUTO_SEATBELT Seatbelt profile = {0};
    SeatbeltSession described = {
        .policy = &session.loaded.policy,
        .ceiling = &session.loaded.ceiling,
        .plan = &session.plan,
        .project = session.place.known ? session.place.known : &future_project,
        .tag = SEATBELT_TAG_PREFIX "ID",
        .agent_root = SEATBELT_AGENT_ROOTS "/ID",
        .caller_home = caller_home(),
        .ports_in_use = &(PortsInUse){.is_known = true}, // only root can list them
        .gateway_port = GATEWAY_PORT,
        .unredacted = &session.setup.unredacted,
    };
    AUTO_LIST StringList warnings = {0};
    if (!seatbelt_write_session(&profile, &described, &warnings, error))
        return false;
    for (size_t i = 0; i < warnings.count; i++)
        output_notice("%s", warnings.items[i]);
    list_add(&profile.parameters, SEATBELT_USER_FOLDER);
    list_add(&profile.parameters, "/private/var/folders/ACCOUNT");
    print_profile(arguments, &profile);
    return true;
}
