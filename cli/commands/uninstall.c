#include "cli/admin/daemon.h"
#include "cli/admin/install.h"
#include "cli/admin/pool.h"
#include "cli/admin/purge.h"
#include "cli/client/audit_report.h"
#include "cli/ui/output.h"

static const Option uninstall_options[] = {
    {"purge", 0, NULL, "also remove every project's account and home, the logs and the settings"},
    {0},
};

static int uninstall(const Arguments *arguments, Error *error) {
    bool purge = arguments_has(arguments, "purge");
    if (!install_require_root("uninstall", error) ||
        (purge && !output_confirm(arguments, error,
                                  "Remove every project's account, home, secrets and snapshots, and "
                                  "the audit log? The work in the projects stays.")))
        return COMMAND_FAILED;
    audit_report(AUDIT_SETUP, NULL, NULL, json_pack("{ss}", "action", purge ? "uninstall --purge" : "uninstall"));
    if (!purge_end_sessions(error) || (purge && !purge_projects(error)) || !daemon_remove(error) ||
        !purge_end_sessions(error) || !purge_installation(purge, error))
        return COMMAND_FAILED;
    AUTO_LIST StringList retired = {0};
    if (purge)
        pool_list_retired(&retired);
    for (size_t i = 0; i < retired.count; i++)
        output_notice("macOS would not delete the account %s; it is retired, owns nothing and cannot log in",
                      retired.items[i]);
    puts(purge
             ? "sandvault's service and all that it kept are removed."
             : "sandvault's service is removed. The accounts, their homes and the logs remain; --purge removes those.");
    return 0;
}

const Command command_uninstall = {
    .name = "uninstall",
    .alias = "u",
    .usage = "[--purge] [--yes]",
    .summary = "as root: end every session and remove the service",
    .details = "The programs that `make install` or a package put in place are theirs to remove.",
    .examples = "sudo sandvault uninstall\nsudo sandvault uninstall --purge",
    .options = {uninstall_options, yes_options},
    .run = uninstall,
};
