// RUNS AS ROOT, in `fleet join`. Its input is one key, from the command line.
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/fleet_files.h"
#include "cli/admin/fleet_host.h"
#include "cli/client/audit_report.h"
#include "lib/base/descriptor.h"

// The supervisor opens the organisation's secrets with this key. It may read the file, and only root may change it.
static bool let_supervisor_read(const char *path, Error *error) {
    const struct passwd *supervisor = getpwnam(SUPERVISOR_ACCOUNT);
    if (!supervisor)
        return error_set(error, "cannot give %s to %s: the account is missing", path, SUPERVISOR_ACCOUNT);
    // The group is set before the mode lets any group read.
    if (chown(path, 0, supervisor->pw_gid) != 0)
        return error_errno(error, "cannot give %s to %s", path, SUPERVISOR_ACCOUNT);
    if (chmod(path, 0640) != 0)
        return error_errno(error, "cannot change the mode of %s", path);
    return true;
}

static bool ensure_host_key(bool *changed, Error *error) {
    bool has_seed = access(FLEET_HOST_SEED, F_OK) == 0;
    if (!has_seed && !fleet_seed_create(FLEET_HOST_SEED, 0600, error))
        return false;
    if (!let_supervisor_read(FLEET_HOST_SEED, error))
        return false;
    char public_key[FLEET_KEY_SIZE];
    if (!fleet_host_key(public_key, error))
        return false;
    return fleet_files_set_key(FLEET_HOST_PUBLIC_KEY, public_key, changed, error);
}

bool fleet_host_join(const char *signer, bool *changed, Error *error) {
    AUTO_CLOSE int lock = fleet_files_lock(error);
    if (lock < 0)
        return false;
    if (!ensure_host_key(changed, error))
        return false;
    if (!fleet_files_add_key(FLEET_SIGNERS, signer, changed, error))
        return false;
    if (*changed)
        audit_report(AUDIT_SETUP, NULL, NULL, json_pack("{ss ss}", "action", "fleet join", "signer", signer));
    return true;
}
