#include "helper/supervisor/darwin/denials.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/seatbelt/names.h"
#include "lib/seatbelt/session.h"

const bool walls_end_with_guest = false;

static bool holds_by_seatbelt(const Policy *ceiling) {
    const RuleList *const lists[] = {&ceiling->files.read,     &ceiling->files.write,   &ceiling->files.hide,
                                     &ceiling->files.protect,  &ceiling->network.allow, &ceiling->network.deny,
                                     &ceiling->network.publish};
    bool any = ceiling->network.offline.number;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        any |= lists[i]->present;
    return any;
}

bool walls_accept(Error *error) {
    const Plan *plan = &supervisor.plan;
    if (!supervisor.policy.unconfined.number)
        return true;
    if (holds_by_seatbelt(session_ceiling()) && !session_ceiling()->unconfined.number)
        return error_set(error,
                         "--no-sandbox would lift the administrator's rules on files and hosts; only an administrator "
                         "can allow it, with \"unconfined\": true in %s",
                         LAYOUT_CEILING);
    if (supervisor.policy.network.offline.number || plan->view_kind ||
        (plan->project[0] && plan->share_count && plan->shares[0].access != SHARE_WRITE))
        return error_set(error, "with --no-sandbox nothing could enforce --offline, --read-only or --overlay; leave "
                                "one of the two out");
    return true;
}

bool walls_of_command(Confinement *confinement, Error *error) {
    const Plan *plan = &supervisor.plan;
    // Seatbelt has the profile instead. The guest watches how full these get.
    const char *const own[] = {supervisor.agent_root, supervisor.project.home, supervisor.project.shared};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        list_add(&confinement->write, own[i]);
    for (size_t i = 0; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE)
            list_add(&confinement->write, plan->shares[i].path);
    AUTO_SEATBELT Seatbelt profile = {0};
    AUTO_FREE char *tag = string_format("%s%s", SEATBELT_TAG_PREFIX, supervisor.id);
    SeatbeltSession session = {&supervisor.policy,     plan,          &supervisor.project, tag, supervisor.agent_root,
                               supervisor.caller_home, gateway_port()};
    if (!denials_watch(error) || !seatbelt_write_session(&profile, &session, error))
        return false;
    confinement->profile = string_copy(profile.text.data);
    list_extend(&confinement->parameters, &profile.parameters);
    confinement->unconfined = supervisor.policy.unconfined.number;
    return true;
}

void walls_of_supervisor(Confinement *confinement) {
    list_add(&confinement->read, LAYOUT_CONFIG);
    list_add(&confinement->write, LAYOUT_SECRETS);
}
