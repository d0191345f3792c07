// RUNS AS ROOT. This is the order of the steps; cli/admin/purge.c does the deleting.
#include "cli/admin/uninstall.h"

#include "cli/admin/daemon.h"
#include "cli/admin/pool.h"
#include "cli/admin/purge.h"
#include "cli/client/audit_report.h"
#include "cli/fs/transaction.h"
#include "cli/ui/output.h"

static void report_retired_accounts(void) {
    AUTO_LIST StringList retired = {0};
    pool_list_retired(&retired);
    for (size_t i = 0; i < retired.count; i++)
        output_notice("macOS would not delete the account %s; it is retired, owns nothing and cannot log in",
                      retired.items[i]);
}

static bool check(void *purge, Error *error) {
    return !*(bool *)purge || purge_check(false, error);
}

static char *question(void *purge) {
    if (!*(bool *)purge)
        return NULL;
    return string_copy("Remove every project's account, home, secrets and snapshots, and the audit log? The work in "
                       "the projects stays.");
}

// A session saves its changes as it ends, and they may then be pending.
static bool save(void *job, Transaction *transaction, Error *error) {
    bool purge = *(bool *)job;
    // First, while there is still a service to record it.
    audit_report(AUDIT_SETUP, NULL, NULL, json_pack("{ss}", "action", purge ? "uninstall --purge" : "uninstall"));
    if (!purge_end_sessions(error))
        return false;
    if (!purge)
        return true;
    if (!purge_check(true, error))
        return false;
    return purge_start_helper(error);
}

static bool act(void *job, Transaction *transaction, Error *error) {
    bool purge = *(bool *)job;
    // Before the helper goes, since it is the helper that removes a project's account.
    if (purge && !purge_projects(error))
        return false;
    if (!daemon_remove(error))
        return false;
    // Again, for any session that started meanwhile. With the helper gone, no other can.
    if (!purge_end_sessions(error))
        return false;
    if (!purge_installation(purge, error))
        return false;
    if (purge)
        report_retired_accounts();
    return true;
}

bool uninstall_run(const Arguments *arguments, bool purge, Error *error) {
    static const TransactionSteps steps = {.check = check, .question = question, .save = save, .act = act};
    return transaction_run(&steps, &purge, arguments, error);
}
