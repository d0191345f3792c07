// RUNS AS ROOT.
#include "cli/admin/recorder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/lock_holder.h"
#include "lib/base/account.h"
#include "lib/proto/recorder_protocol.h"

// chown and chmod follow a symbolic link. That is safe because only root can write the folder that holds `path`.
static bool make_folder(const char *path, const struct passwd *account, Error *error) {
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", path);
    if (chown(path, account->pw_uid, account->pw_gid) != 0)
        return error_errno(error, "cannot give %s to %s", path, RECORDER_ACCOUNT);
    if (chmod(path, 0700) != 0)
        return error_errno(error, "cannot change the mode of %s", path);
    return true;
}

bool recorder_install(Error *error) {
    const struct passwd *account = getpwnam(RECORDER_ACCOUNT);
    if (!account)
        return error_set(error, "the account " RECORDER_ACCOUNT " is missing");
    if (!make_folder(AUDIT_FOLDER, account, error))
        return false;
    if (!make_folder(AUDIT_STATE, account, error))
        return false;
    return account_create_group(AUDITORS_GROUP, error);
}

bool recorder_stop(Error *error) {
    return lock_holder_stop(AUDIT_LOCK, "recorder", error);
}
