#include <errno.h>
#include <unistd.h>

#include "lib/base/tree.h"
#include "lib/confine/acl.h"

typedef struct {
    bool (*change)(int folder, const char *name, const AclGrant *grant, Error *error);
    const AclGrant *grant;
    uid_t self;
} Pass;

static bool has_list_of_ours(const struct stat *status, const Pass *pass) {
    return status->st_uid == pass->self && (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode));
}

static bool visit(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    const Pass *pass = context;
    // What is protected, immutable or already gone cannot be changed, and need not be.
    return !has_list_of_ours(status, pass) || pass->change(folder, name, pass->grant, error) || error->code == EROFS ||
           error->code == EPERM || error->code == ENOENT;
}

static bool run_pass(int fd, Pass pass, Error *error) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot examine it");
    return visit(fd, NULL, &status, &pass, error) && (!S_ISDIR(status.st_mode) || tree_walk(fd, visit, &pass, error));
}

bool acl_grant_tree(int fd, const AclGrant *grant, Error *error) {
    return run_pass(fd, (Pass){acl_grant, grant, geteuid()}, error);
}

bool acl_revoke_tree(int fd, const AclGrant *grant, Error *error) {
    return run_pass(fd, (Pass){acl_revoke, grant, geteuid()}, error);
}
