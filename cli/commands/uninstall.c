// `sandvault uninstall`, which RUNS AS ROOT. cli/admin/uninstall.h does the work.
#include "cli/admin/uninstall.h"
#include "cli/admin/install.h"
#include "cli/ui/output.h"

static const Option uninstall_options[] = {
    {"purge", 0, NULL, "also remove every project's account and home, the logs and the settings"},
    {0},
};

static int uninstall(const Arguments *arguments, Error *error) {
    if (!install_require_root("uninstall", error))
        return COMMAND_FAILED;
    bool purge = arguments_has(arguments, "purge");
    if (!uninstall_run(arguments, purge, error))
        return COMMAND_FAILED;
    if (purge)
        puts("sandvault's service and all that it kept are removed.");
    else
        puts("sandvault's service is removed. The accounts, their homes and the logs remain; --purge removes those.");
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
