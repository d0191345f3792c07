// `sandvault setup`, which RUNS AS ROOT. cli/admin/setup.h does the work.
#include "cli/admin/setup.h"
#include "cli/admin/install.h"
#include "cli/admin/pool.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"

static const Option setup_options[] = {
    {"user", 'u', "NAME", "enrol this user; by default, whoever ran sudo"},
    {"volume", 0, "PATH", "keep new projects' homes and shared folders in this folder, on a volume of their own"},
    {"accounts", 0, "N", "have this many spare accounts, for a Mac that does not let the service make them"},
    {0},
};

static int setup(const Arguments *arguments, Error *error) {
    if (!install_require_root("setup", error))
        return COMMAND_FAILED;
    AUTO_LIST StringList users = {0};
    arguments_values(arguments, "user", &users);
    if (!setup_choose_users(&users, error))
        return COMMAND_FAILED;
    SetupRequest request = {.users = &users, .volume = arguments_value(arguments, "volume")};
    if (!arguments_count(arguments, "accounts", POOL_MAX_ACCOUNTS, &request.spare_accounts, error))
        return COMMAND_FAILED;
    if (!setup_run(&request, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "sandvault %s is ready. In a project, run: sandvault shell", SANDVAULT_VERSION);
    return 0;
}

const Command command_setup = {
    .name = "setup",
    .usage = "[--user NAME]... [--volume PATH] [--accounts N]",
    .summary = "as root: install and start the service, and enrol users",
    .details = "Run it again at any time: to enrol someone, after an upgrade, or to start a helper that has stopped.\n"
               "Running sessions carry on. Nobody needs to log in again.",
    .examples = "sudo sandvault setup\nsudo sandvault setup --user ana --user ben\nsudo sandvault setup --volume "
                "/Volumes/Agents --accounts 20",
    .options = {setup_options},
    .run = setup,
};
