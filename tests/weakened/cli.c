#include <stdlib.h>

#include "cli/fs/agent_paths.h"
#include "cli/session/session.h"
#include "cli/snapshot/database.h"
#include "cli/snapshot/restore.h"
#include "cli/snapshot/risk.h"
#include "cli/snapshot/strict.h"
#include "cli/tty/escapes.h"
#include "lib/proto/decoy.h"
#include "tests/weakened/weakened.h"

WRAP(bool, session_build_environment, (Session * session, Error *error)) {
    bool built = REAL(session_build_environment)(session, error);
    if (is_weakened("environment"))
        variables_set(&session->launch.environment, DECOY_VARIABLE, DECOY_MARK);
    if (is_weakened("brokering"))
        variables_set(&session->launch.environment, "COPY_OF_THE_KEY", getenv(DECOY_KEY_VARIABLE));
    return built;
}

WRAP(bool, session_start, (Session * session, Error *error)) {
    Policy *policy = &session->loaded.policy;
    for (size_t i = 0; is_weakened("read-only") && i < session->plan.share_count; i++)
        session->plan.shares[i].access = SHARE_WRITE;
    if (is_weakened("limits"))
        policy->limits.processes = (Setting){0};
    if (is_weakened("user-namespace"))
        policy_add(policy, "nesting", "true", (Layer){LAYER_FLAGS, "flags"}, error);
    if (is_weakened("allowlist"))
        policy_add(policy, "network.allow", "localhost:*", (Layer){LAYER_FLAGS, "flags"}, error);
    if (is_weakened("resolver"))
        policy_add(policy, "network.allow", "*.invalid", (Layer){LAYER_FLAGS, "flags"}, error);
    if (is_weakened("memory"))
        policy->limits.memory = (Setting){0};
    return REAL(session_start)(session, error);
}

WRAP(bool, session_protect_set_id_files, (Session * session, Error *error)) {
    return is_weakened("set-id") || REAL(session_protect_set_id_files)(session, error);
}

WRAP(bool, restore_act, (Restore * restore, Error *error)) {
    return is_weakened("restoring") || REAL(restore_act)(restore, error);
}

WRAP(void, database_find, (const Listing *listings, size_t count, DatabaseFiles *files)) {
    if (!is_weakened("databases"))
        REAL(database_find)(listings, count, files);
}

WRAP(bool, session_begin_guard, (Session * session, Error *error)) {
    return is_weakened("guard") || REAL(session_begin_guard)(session, error);
}

WRAP(bool, strict_prepare,
     (History * history, const Operation *session, MergeRequest *request, StrictReport *report, Error *error)) {
    return is_weakened("strictness") || REAL(strict_prepare)(history, session, request, report, error);
}

WRAP(bool, agent_paths_record, (const StringList *projects, const StringList *others, Error *error)) {
    return is_weakened("history-of-shares") || REAL(agent_paths_record)(projects, others, error);
}

WRAP(bool, agent_could_write, (const char *path, Error *why)) {
    return !is_weakened("programs") && REAL(agent_could_write)(path, why);
}

// The first folder on PATH is shared whole, as its owner would read it.
WRAP(bool, session_share_toolchains, (Session * session, Error *error)) {
    if (!is_weakened("toolchains"))
        return REAL(session_share_toolchains)(session, error);
    AUTO_LIST StringList folders = {0};
    list_split(&folders, getenv("PATH"), ':');
    return plan_add_share(&session->plan, folders.items[0], open(folders.items[0], O_RDONLY), SHARE_READ, error);
}

WRAP(Risk, risk_classify, (const char *path, bool is_folder)) {
    Risk risk = REAL(risk_classify)(path, is_folder);
    return risk == RISK_UNLISTED && is_weakened("flagging") ? RISK_NONE : risk;
}

WRAP(void, escapes_filter, (Escapes * escapes, Buffer *bytes)) {
    if (!is_weakened("escapes"))
        REAL(escapes_filter)(escapes, bytes);
}
