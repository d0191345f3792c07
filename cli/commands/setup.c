#include <stdlib.h>
#include <string.h>

#include "cli/admin/daemon.h"
#include "cli/admin/install.h"
#include "cli/admin/pool.h"
#include "cli/admin/recorder.h"
#include "cli/admin/volume.h"
#include "cli/client/audit_report.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/proto/registry.h"

static const Option setup_options[] = {
    {"user", 'u', "NAME", "enrol this user; by default, whoever ran sudo"},
    {"volume", 0, "PATH", "keep new projects' homes and shared folders in this folder, on a volume of their own"},
    {"accounts", 0, "N", "have this many spare accounts, for a Mac that does not let the service make them"},
    {0},
};

static bool choose_users(const Arguments *arguments, StringList *users, Error *error) {
    arguments_values(arguments, "user", users);
    const char *sudoer = getenv("SUDO_USER");
    if (users->count == 0 && sudoer && getpwnam(sudoer))
        list_add(users, sudoer);
    for (size_t i = 0; i < users->count; i++) {
        const struct passwd *user = getpwnam(users->items[i]);
        if (!user)
            return error_set(error, "there is no user '%s'; nothing was changed", users->items[i]);
        if (text_starts_with(user->pw_name, SERVICE_ACCOUNT_PREFIX) ||
            (text_starts_with(user->pw_name, PROJECT_ACCOUNT_PREFIX) && strstr(user->pw_dir, "/homes/")))
            return error_set(error, "%s is one of sandvault's own accounts, and cannot be enrolled", user->pw_name);
    }
    return true;
}

static bool enrol(const StringList *users, Error *error) {
    for (size_t i = 0; i < users->count; i++) {
        const struct passwd *user = getpwnam(users->items[i]);
        if (user && user->pw_uid != 0 && !account_in_group(user, CALLERS_GROUP) &&
            !account_join_group(users->items[i], CALLERS_GROUP, error))
            return false;
        output_line(stdout, COLOUR_NONE, "%s is enrolled.", users->items[i]);
    }
    return true;
}

static bool keep_spares(const Settings *settings, uint64_t wanted, Error *error) {
    size_t spare = 0;
    if (!pool_fill(settings, wanted, &spare, error))
        return false;
    if (spare)
        output_line(stdout, COLOUR_NONE, "Spare accounts: %zu.", spare);
    return true;
}

static int setup(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList users = {0};
    Settings settings;
    const char *volume = arguments_value(arguments, "volume");
    uint64_t spares = 0;
    if (!install_require_root("setup", error) || !choose_users(arguments, &users, error) ||
        !arguments_count(arguments, "accounts", POOL_MOST, &spares, error) || !settings_read(&settings, error) ||
        (volume && !volume_choose(volume, &settings, error)) || !install_folders(&settings, error))
        return COMMAND_FAILED;
    AUTO_CLOSE int lock = registry_lock(error);
    bool changed = false;
    if (lock < 0 || !install_accounts(error) || !keep_spares(&settings, spares, error) ||
        !install_programs(&changed, error) || !enrol(&users, error) || (changed && !recorder_stop(error)) ||
        !daemon_start(changed, error) || !install_await_helper(error))
        return COMMAND_FAILED;
    audit_report(
        AUDIT_SETUP, NULL, NULL,
        json_pack("{ss ss so}", "action", "setup", "version", SANDVAULT_VERSION, "enrolled", json_from_list(&users)));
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
