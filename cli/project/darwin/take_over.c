#include "cli/project/take_over.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/git/guard_record.h"
#include "cli/project/acl_share.h"
#include "lib/base/draft.h"
#include "lib/base/json.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

const bool take_over_is_possible = true;

typedef struct {
    int top;
    const ProjectList *projects;
    json_t *spared;         // a set
    json_t *names_seen;     // for each file with several hard links, how many of them the walk has met
    const Project *refused; // one whose file macOS would not let us take, or NULL
} TakeOver;

static const Project *find_owner(const ProjectList *projects, uid_t uid) {
    for (size_t i = 0; i < projects->count; i++)
        if (projects->items[i].uid == uid)
            return &projects->items[i];
    return NULL;
}

// Counts this name. A file whose last name never comes has one outside, as in a package store in the account's home.
static bool is_last_name(TakeOver *job, const struct stat *status) {
    if (status->st_nlink < 2)
        return true;
    AUTO_FREE char *inode = guard_inode_text(status);
    json_int_t seen = json_integer_value(json_object_get(job->names_seen, inode)) + 1;
    json_object_set_new(job->names_seen, inode, json_integer(seen));
    return seen == (json_int_t)status->st_nlink;
}

static bool is_to_be_taken(TakeOver *job, const struct stat *status) {
    if (S_ISDIR(status->st_mode)) {
        AUTO_FREE char *inode = guard_inode_text(status);
        return !json_object_get(job->spared, inode);
    }
    if (!S_ISREG(status->st_mode) || status->st_mode & (S_ISUID | S_ISGID))
        return false;
    return is_last_name(job, status);
}

// A symbolic link inherits no ACL, so nobody has the right to take one. The caller makes the same link in its place.
static bool remake_link(int folder, const char *name, Error *error) {
    char target[PATH_MAX + 1] = "";
    if (readlinkat(folder, name, target, PATH_MAX) < 0)
        return error_errno(error, "cannot read the link %s", name);
    AUTO_FREE char *draft_name = draft_unique_name(".sandvault-link");
    AUTO_DRAFT Draft draft = {0};
    if (!draft_create_symlink(&draft, folder, draft_name, target))
        return error_errno(error, "cannot copy the link %s", name);
    if (!draft_commit(&draft, name))
        return error_errno(error, "cannot replace the link %s", name);
    return true;
}

static bool take_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    TakeOver *job = context;
    const Project *owner = find_owner(job->projects, status->st_uid);
    if (!owner)
        return true;
    // The guest has done this, unless it was killed.
    platform_unlock(folder, name);
    if (S_ISLNK(status->st_mode))
        return remake_link(folder, name, error);
    if (!is_to_be_taken(job, status))
        return true;
    // The group stays. On macOS a new file gets its folder's, as it would if the caller had made it.
    if (fchownat(folder, name, geteuid(), (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT)
        return true;
    if (errno != EPERM && errno != EACCES && errno != ENOTSUP)
        return error_errno(error, "cannot take %s over", name);
    job->refused = owner;
    return true;
}

static bool copy_what_is_left(void *context, Transaction *transaction, Error *error) {
    const TakeOver *job = context;
    return acl_share_replace_by_copies(job->refused, job->top, transaction, error);
}

bool take_over(int folder, const ProjectList *projects, const StringList *spared, Error *error) {
    AUTO_JSON *names_seen = json_object();
    AUTO_JSON *spared_set = json_object();
    for (size_t i = 0; i < spared->count; i++)
        json_object_set_new(spared_set, spared->items[i], json_true());
    TakeOver job = {.top = folder, .projects = projects, .spared = spared_set, .names_seen = names_seen};
    if (!tree_walk(folder, take_entry, &job, error))
        return false;
    if (!job.refused)
        return true;
    // Copying would spare nothing.
    if (spared->count)
        return error_set(error, "macOS refused the change of owner; `sandvault project remove` makes them yours");
    // The second way, which asks only for the rights to read and to delete.
    static const TransactionSteps steps = {.act = copy_what_is_left};
    return transaction_run(&steps, &job, NULL, error);
}
