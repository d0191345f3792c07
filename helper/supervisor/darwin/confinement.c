// On macOS a session is confined by a Seatbelt profile, which is written here from its policy.
#include "helper/supervisor/confinement.h"

#include "helper/supervisor/darwin/denials.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/policy/ceiling.h"
#include "lib/seatbelt/names.h"
#include "lib/seatbelt/session.h"
#include "lib/seatbelt/temporary.h"

const bool confinement_ends_with_guest = false;

// Whether it has rules on files or hosts, which only Seatbelt can enforce.
static bool needs_seatbelt(const Policy *ceiling) {
    return ceiling_limits_reach(ceiling) || ceiling->network.strict_ports.number || ceiling->files.strict_tmp.number;
}

// An app in the Simulator runs as the caller, where no rule of the session's holds.
static bool accept_simulator(const Policy *ceiling, Error *error) {
    if (!supervisor.policy.simulator.number)
        return true;
    if (needs_seatbelt(ceiling) && !ceiling->simulator.number)
        return error_set(error,
                         "an app in the iOS Simulator would escape the administrator's rules on files and hosts; only "
                         "an administrator can allow it, with \"simulator\": true in %s",
                         LAYOUT_CEILING);
    if (supervisor.policy.network.offline.number)
        return error_set(error, "an app in the iOS Simulator can reach any host, so nothing could enforce --offline; "
                                "leave out that or the ios preset");
    return true;
}

bool confinement_accept(Error *error) {
    const Plan *plan = &supervisor.plan;
    const Policy *ceiling = session_ceiling();
    if (!accept_simulator(ceiling, error))
        return false;
    if (!supervisor.policy.unconfined.number)
        return true;
    if (needs_seatbelt(ceiling) && !ceiling->unconfined.number)
        return error_set(error,
                         "--no-sandbox would lift the administrator's rules on files and hosts; only an administrator "
                         "can allow it, with \"unconfined\": true in %s",
                         LAYOUT_CEILING);
    bool is_read_only = plan->project[0] && plan->share_count && plan->shares[0].access != SHARE_WRITE;
    if (supervisor.policy.network.offline.number || is_read_only || plan->view_kind)
        return error_set(error, "with --no-sandbox nothing could enforce --offline, --read-only or --overlay; leave "
                                "one of the two out");
    return true;
}

bool confinement_for_command(Confinement *confinement, Error *error) {
    const Plan *plan = &supervisor.plan;
    // Seatbelt goes by the profile alone. This list only tells the guest which folders count towards the disk limits.
    const char *const own[] = {supervisor.agent_root, supervisor.project.home, supervisor.project.shared};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        list_add(&confinement->write, own[i]);
    for (size_t i = 0; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE)
            list_add(&confinement->write, plan->shares[i].path);
    AUTO_SEATBELT Seatbelt profile = {0};
    AUTO_FREE char *tag = string_format("%s%s", SEATBELT_TAG_PREFIX, supervisor.id);
    SeatbeltSession session = {
        .policy = &supervisor.policy,
        .ceiling = session_ceiling(),
        .plan = plan,
        .project = &supervisor.project,
        .tag = tag,
        .agent_root = supervisor.agent_root,
        .caller_home = supervisor.caller_home,
        .ports_in_use = gateway_ports_in_use(),
        .gateway_port = gateway_port(),
        .unredacted = &supervisor.setup.unredacted,
    };
    if (!denials_watch(error))
        return false;
    AUTO_LIST StringList warnings = {0};
    if (!seatbelt_write_session(&profile, &session, &warnings, error))
        return false;
    if (!supervisor.policy.unconfined.number)
        for (size_t i = 0; i < warnings.count; i++)
            supervisor_notice("%s", warnings.items[i]);
    confinement->profile = string_copy(profile.text.data);
    list_extend(&confinement->parameters, &profile.parameters);
    confinement->unconfined = supervisor.policy.unconfined.number;
    return true;
}

void confinement_for_supervisor(Confinement *confinement) {
    list_add(&confinement->read, LAYOUT_CONFIG);
    list_add(&confinement->write, LAYOUT_SECRETS);
    // To list what a session's profile must close there.
    seatbelt_temporary_folders(&confinement->read);
}
