// Applies the platform's change of one ACL to every file and folder of a tree.
#include <errno.h>
#include <unistd.h>

#include "lib/base/platform.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

typedef struct {
    bool (*change)(int folder, const char *name, const struct stat *status, const AclGrant *grant, Error *error);
    const AclGrant *grant;
    uid_t self;
} Pass;

// The account never gets to write a set-ID file, under this name or any other that it has made for it.
static bool grant_entry(int folder, const char *name, const struct stat *status, const AclGrant *grant, Error *error) {
    bool is_set_id_file = S_ISREG(status->st_mode) && status->st_mode & (S_ISUID | S_ISGID);
    if (!is_set_id_file && !acl_is_needed(status, grant))
        return true;
    if (!is_set_id_file)
        return acl_grant(folder, name, grant, error);
    // The file may have been granted before it got the bit.
    if (!acl_revoke(folder, name, grant, error))
        return false;
    // Linux clears the setgid bit when someone outside the file's group sets its ACL.
    if (status->st_mode & S_ISGID && status->st_gid != getegid())
        return true;
    return acl_grant(folder, name, &(AclGrant){.caller = grant->caller, .account = grant->account}, error);
}

static bool revoke_entry(int folder, const char *name, const struct stat *status, const AclGrant *grant, Error *error) {
    return acl_revoke(folder, name, grant, error);
}

static bool is_ours_to_change(const struct stat *status, const Pass *pass) {
    return status->st_uid == pass->self && (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode));
}

static bool visit(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    const Pass *pass = context;
    // The caller could not delete a file that the agent has locked. A lock on a file of the caller's is theirs, and
    // stays.
    if (pass->self == pass->grant->account && status->st_uid == pass->self)
        platform_unlock(folder, name ? name : ".");
    if (!is_ours_to_change(status, pass))
        return true;
    if (pass->change(folder, name, status, pass->grant, error))
        return true;
    // What is protected, immutable or already gone cannot be changed, and need not be.
    return error->code == EROFS || error->code == EPERM || error->code == ENOENT;
}

static bool run_pass(int fd, Pass pass, Error *error) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot examine it");
    if (!visit(fd, NULL, &status, &pass, error))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    return tree_walk(fd, visit, &pass, error);
}

bool acl_grant_tree(int fd, const AclGrant *grant, Error *error) {
    return run_pass(fd, (Pass){.change = grant_entry, .grant = grant, .self = geteuid()}, error);
}

bool acl_revoke_tree(int fd, const AclGrant *grant, Error *error) {
    return run_pass(fd, (Pass){.change = revoke_entry, .grant = grant, .self = geteuid()}, error);
}
