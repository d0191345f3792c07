// RUNS AS ROOT. This is the order of the steps; cli/admin/purge.c does the deleting.
#include "cli/admin/uninstall.h"

#include "cli/admin/daemon.h"
#include "cli/admin/pool.h"
#include "cli/admin/purge.h"
#include "cli/client/audit_report.h"
#include "cli/ui/output.h"

static void report_retired_accounts(void) {
    AUTO_LIST StringList retired = {0};
    pool_list_retired(&retired);
    for (size_t i = 0; i < retired.count; i++)
        output_notice("macOS would not delete the account %s; it is retired, owns nothing and cannot log in",
                      retired.items[i]);
}

bool uninstall_run(bool purge, Error *error) {
    // First, while there is still a service to record it.
    audit_report(AUDIT_SETUP, NULL, NULL, json_pack("{ss}", "action", purge ? "uninstall --purge" : "uninstall"));
    if (!purge_end_sessions(error))
        return false;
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
