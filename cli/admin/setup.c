// RUNS AS ROOT. Its input is the command line, SUDO_USER, helper.conf, the registry and the user database.
#include "cli/admin/setup.h"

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

// A person's name may start as a project account's does, so the home is looked at too.
static bool is_our_account(const struct passwd *user) {
    if (text_starts_with(user->pw_name, SERVICE_ACCOUNT_PREFIX))
        return true;
    return text_starts_with(user->pw_name, PROJECT_ACCOUNT_PREFIX) && strstr(user->pw_dir, "/homes/");
}

bool setup_choose_users(StringList *users, Error *error) {
    const char *sudo_user = getenv("SUDO_USER");
    if (users->count == 0 && sudo_user && getpwnam(sudo_user))
        list_add(users, sudo_user);
    for (size_t i = 0; i < users->count; i++) {
        const struct passwd *user = getpwnam(users->items[i]);
        if (!user)
            return error_set(error, "there is no user '%s'; nothing was changed", users->items[i]);
        if (is_our_account(user))
            return error_set(error, "%s is one of sandvault's own accounts, and cannot be enrolled", user->pw_name);
    }
    return true;
}

static bool enrol(const StringList *users, Error *error) {
    for (size_t i = 0; i < users->count; i++) {
        const struct passwd *user = getpwnam(users->items[i]);
        // Root may use sandvault without being in the group.
        bool must_join = user && user->pw_uid != 0 && !account_in_group(user, CALLERS_GROUP);
        if (must_join && !account_join_group(users->items[i], CALLERS_GROUP, error))
            return false;
        output_line(stdout, COLOUR_NONE, "%s is enrolled.", users->items[i]);
    }
    return true;
}

// Nobody asked for these, and most Macs never need one, so a failure does not stop the set-up.
static void fill_reserve(const Settings *settings) {
    size_t count = 0;
    Error error = {0};
    if (!pool_fill_reserve(settings, &count, &error))
        output_notice("warning: the reserve of spare accounts is not full: %s", error.message);
    else if (count > 0)
        output_line(stdout, COLOUR_NONE, "%zu spare accounts are in reserve.", count);
}

static bool make_spare_accounts(const Settings *settings, uint64_t wanted, Error *error) {
    size_t spare = 0;
    bool is_filled = pool_fill(settings, wanted, &spare, error);
    if (!is_filled && wanted > 0)
        return false;
    // With none wanted, the one that failed is what an earlier run left half made.
    if (!is_filled)
        output_notice("warning: %s", error->message);
    if (spare > 0)
        output_line(stdout, COLOUR_NONE, "Spare accounts: %zu.", spare);
    return true;
}

static bool start_service(bool programs_changed, Error *error) {
    // The helper starts the new recorder when it next needs one.
    if (programs_changed && !recorder_stop(error))
        return false;
    if (!daemon_start(programs_changed, error))
        return false;
    return install_await_helper(error);
}

bool setup_run(const SetupRequest *request, Error *error) {
    Settings settings;
    if (!settings_read(&settings, error))
        return false;
    if (request->volume && !volume_choose(request->volume, &settings, error))
        return false;
    // The folders come before the lock, which is on one of them.
    if (!install_folders(&settings, error))
        return false;
    // Keeps out a second `setup`, and a running helper that wants to make an account.
    AUTO_CLOSE int lock = registry_lock(error);
    if (lock < 0)
        return false;
    if (!install_accounts(error))
        return false;
    fill_reserve(&settings);
    if (!make_spare_accounts(&settings, request->spare_accounts, error))
        return false;
    bool programs_changed = false;
    if (!install_programs(&programs_changed, error))
        return false;
    if (!enrol(request->users, error))
        return false;
    if (!start_service(programs_changed, error))
        return false;
    json_t *enrolled = json_from_list(request->users);
    audit_report(AUDIT_SETUP, NULL, NULL,
                 json_pack("{ss ss so}", "action", "setup", "version", SANDVAULT_VERSION, "enrolled", enrolled));
    return true;
}
