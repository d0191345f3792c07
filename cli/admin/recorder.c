#include "cli/admin/recorder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/lock_holder.h"
#include "lib/base/account.h"
#include "lib/proto/recorder_protocol.h"

bool recorder_install(Error *error) {
    static const char *const folders[] = {AUDIT_FOLDER, AUDIT_STATE};
    const struct passwd *account = getpwnam(RECORDER_ACCOUNT);
    if (!account)
        return error_set(error, "the account " RECORDER_ACCOUNT " is missing");
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if ((mkdir(folders[i], 0700) != 0 && errno != EEXIST) ||
            chown(folders[i], account->pw_uid, account->pw_gid) != 0 || chmod(folders[i], 0700) != 0)
            return error_errno(error, "cannot make %s", folders[i]);
    return account_create_group(AUDITORS_GROUP, error);
}

bool recorder_stop(Error *error) {
    return lock_holder_stop(AUDIT_LOCK, "recorder", error);
}
