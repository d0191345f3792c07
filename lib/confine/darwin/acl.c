// Extended ACLs: an ordered list of entries, each naming a UUID. They add to the mode, and never change it.
#include "lib/confine/acl.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/acl.h>
#include <unistd.h>

#include "lib/base/darwin/system.h"
#include "lib/base/descriptor.h"

// Nobody is given the right to change the list or the owner, or to delete the shared folder itself.
enum {
    READ_RIGHTS = ACL_READ_DATA | ACL_READ_ATTRIBUTES | ACL_READ_EXTATTRIBUTES | ACL_READ_SECURITY,
    FILE_RIGHTS = READ_RIGHTS | ACL_WRITE_DATA | ACL_APPEND_DATA | ACL_WRITE_ATTRIBUTES | ACL_WRITE_EXTATTRIBUTES,
    FOLDER_RIGHTS = FILE_RIGHTS | ACL_SEARCH | ACL_DELETE_CHILD,
    PASSAGE_RIGHTS = ACL_SEARCH | ACL_READ_ATTRIBUTES,
    TO_FOLDERS = ACL_ENTRY_DIRECTORY_INHERIT,
    TO_FILES = ACL_ENTRY_FILE_INHERIT | ACL_ENTRY_DIRECTORY_INHERIT | ACL_ENTRY_ONLY_INHERIT,
    NARROWING_FLAGS = ACL_ENTRY_ONLY_INHERIT | ACL_ENTRY_LIMIT_INHERIT,
};

static const acl_flag_t entry_flags[] = {ACL_ENTRY_INHERITED, ACL_ENTRY_FILE_INHERIT, ACL_ENTRY_DIRECTORY_INHERIT,
                                         ACL_ENTRY_LIMIT_INHERIT, ACL_ENTRY_ONLY_INHERIT};

typedef struct {
    unsigned char who[UUID_SIZE];
    acl_permset_mask_t rights;
    unsigned flags;
    bool allows;
    acl_entry_t handle;
} Entry;

// A file held open, so that a swap for a link cannot redirect what follows.
typedef struct {
    int fd;
    struct stat status;
    acl_t list;
    bool changed;
} Target;

static void target_close(Target *target) {
    descriptor_close(&target->fd);
    if (target->list)
        acl_free(target->list);
}

static bool target_open(Target *target, int folder, const char *name) {
    int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
    target->fd = name ? openat(folder, name, flags) : fcntl(folder, F_DUPFD_CLOEXEC, 0);
    if (target->fd < 0 && (errno == ELOOP || errno == EACCES))
        errno = ENOENT;
    if (target->fd < 0 || fstat(target->fd, &target->status) != 0)
        return false;
    errno = ENOENT;
    if (!S_ISDIR(target->status.st_mode) && !S_ISREG(target->status.st_mode))
        return false;
    target->list = acl_get_fd_np(target->fd, ACL_TYPE_EXTENDED);
    return target->list || (errno == ENOENT && (target->list = acl_init(0)));
}

static bool target_store(const Target *target) {
    return !target->changed || acl_set_fd_np(target->fd, target->list, ACL_TYPE_EXTENDED) == 0;
}

// The account must exist: for any other uid the system makes up a UUID that no entry of a real account matches.
static bool identify(uid_t uid, unsigned char who[UUID_SIZE]) {
    static struct {
        uid_t uid;
        unsigned char who[UUID_SIZE];
    } recent[2] = {{(uid_t)-1}, {(uid_t)-1}};
    if (recent[0].uid != uid && recent[1].uid != uid) {
        if ((errno = getpwuid(uid) ? mbr_uid_to_uuid(uid, who) : EINVAL))
            return false;
        recent[1] = recent[0];
        recent[0].uid = uid;
        memcpy(recent[0].who, who, UUID_SIZE);
    }
    memcpy(who, recent[recent[0].uid != uid].who, UUID_SIZE);
    return true;
}

// Unlike on Linux, 0 from acl_get_entry means that there is one.
static bool next_entry(acl_t list, bool first, Entry *entry) {
    acl_tag_t tag = ACL_UNDEFINED_TAG;
    acl_flagset_t flags = NULL;
    *entry = (Entry){0};
    if (acl_get_entry(list, first ? ACL_FIRST_ENTRY : ACL_NEXT_ENTRY, &entry->handle) != 0)
        return false;
    void *who = acl_get_qualifier(entry->handle);
    if (who) {
        memcpy(entry->who, who, UUID_SIZE);
        acl_free(who);
    }
    entry->allows = acl_get_tag_type(entry->handle, &tag) == 0 && tag == ACL_EXTENDED_ALLOW;
    acl_get_permset_mask_np(entry->handle, &entry->rights);
    for (size_t i = 0; i < COUNT_OF(entry_flags); i++)
        if (acl_get_flagset_np(entry->handle, &flags) == 0 && acl_get_flag_np(flags, entry_flags[i]) == 1)
            entry->flags |= entry_flags[i];
    return true;
}

static bool serves_for(const Entry *entry, const Entry *wanted) {
    return entry->allows && memcmp(entry->who, wanted->who, UUID_SIZE) == 0 && !(wanted->rights & ~entry->rights) &&
           !(wanted->flags & ~NARROWING_FLAGS & ~entry->flags) && !(entry->flags & NARROWING_FLAGS & ~wanted->flags);
}

// The new entry goes after the file's own and before the inherited ones, which keeps the order that chmod keeps.
static bool allow(Target *target, uid_t uid, acl_permset_mask_t rights, unsigned flags) {
    Entry wanted = {.rights = rights, .flags = flags}, entry;
    if (!identify(uid, wanted.who))
        return false;
    int count = 0, place = 0;
    for (; next_entry(target->list, count == 0, &entry); count++) {
        if (serves_for(&entry, &wanted))
            return true;
        place = entry.flags & ACL_ENTRY_INHERITED ? place : count + 1;
    }
    acl_flagset_t set = NULL;
    errno = E2BIG;
    if (count == ACL_MAX_ENTRIES || acl_create_entry_np(&target->list, &wanted.handle, place) != 0 ||
        acl_set_tag_type(wanted.handle, ACL_EXTENDED_ALLOW) != 0 || acl_set_qualifier(wanted.handle, wanted.who) != 0 ||
        acl_set_permset_mask_np(wanted.handle, rights) != 0 || acl_get_flagset_np(wanted.handle, &set) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(entry_flags); i++)
        if (flags & entry_flags[i] && acl_add_flag_np(set, entry_flags[i]) != 0)
            return false;
    return target->changed = true;
}

// Searching a folder and running a file are one bit, so one entry for both would make every new file executable.
static bool allow_in_folder(Target *target, uid_t uid) {
    return allow(target, uid, FOLDER_RIGHTS, TO_FOLDERS) && allow(target, uid, FILE_RIGHTS, TO_FILES);
}

static bool grant_target(Target *target, const AclGrant *grant) {
    mode_t mode = target->status.st_mode;
    bool by_account = target->status.st_uid == grant->account;
    // Its other name may lie outside the share.
    if (S_ISREG(mode) && target->status.st_nlink > 1 && !by_account)
        return true;
    acl_permset_mask_t run = mode & S_IXUSR ? ACL_EXECUTE : 0;
    if (!grant->writable)
        return (mode & S_IROTH && (!run || mode & S_IXOTH)) || allow(target, grant->account, READ_RIGHTS | run, 0);
    if (S_ISDIR(mode))
        return allow_in_folder(target, grant->account) && allow_in_folder(target, grant->caller);
    return allow(target, by_account ? grant->caller : grant->account, FILE_RIGHTS | run, 0);
}

// A list is set through a descriptor, and even an owner needs the right to read to get one.
static bool unlock_own(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISLNK(status.st_mode) ||
           status.st_mode & S_IRUSR ||
           fchmodat(folder, name, (status.st_mode & ACCESSPERMS) | S_IRUSR, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool report(const char *verb, const char *name, Error *error) {
    if (errno != E2BIG)
        return error_errno(error, "cannot %s the ACL of %s", verb, name ? name : "it");
    return error_set(error, "the ACL of %s has %d entries, which is the limit; see `sandvault project remove`",
                     name ? name : "it", ACL_MAX_ENTRIES);
}

bool acl_grant(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target = {0};
    if (name && geteuid() == grant->account && !unlock_own(folder, name))
        return report("set", name, error);
    return (target_open(&target, folder, name) && grant_target(&target, grant) && target_store(&target)) ||
           report("set", name, error);
}

bool acl_grant_passage(int folder, uid_t account, Error *error) {
    AUTO(target_close) Target target = {0};
    return (target_open(&target, folder, NULL) && allow(&target, account, PASSAGE_RIGHTS, 0) &&
            target_store(&target)) ||
           report("set", NULL, error);
}

static bool has_our_form(const Entry *entry) {
    return entry->allows && (entry->rights == FOLDER_RIGHTS || (entry->rights & ~ACL_EXECUTE) == FILE_RIGHTS);
}

// Returns whether someone else still has an entry of our form.
static bool drop(Target *target, const unsigned char *who, bool any_form, const unsigned char *caller) {
    bool others = false;
    Entry entry;
    for (bool first = true; next_entry(target->list, first, &entry);) {
        bool named = memcmp(entry.who, who, UUID_SIZE) == 0;
        others |= !named && has_our_form(&entry) && memcmp(entry.who, caller, UUID_SIZE) != 0;
        first = named && (any_form || has_our_form(&entry)) && acl_delete_entry(target->list, entry.handle) == 0;
        target->changed |= first;
    }
    return others;
}

bool acl_revoke(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target = {0};
    unsigned char account[UUID_SIZE], caller[UUID_SIZE];
    // A removal that was cut short after the account went has nothing left to do here.
    if (!identify(grant->account, account) || !identify(grant->caller, caller))
        return errno == EINVAL || report("remove", name, error);
    if (!target_open(&target, folder, name))
        return errno == ENOTSUP || report("remove", name, error);
    // The caller's entries stay for as long as another project's account can make files here.
    if (!drop(&target, account, true, caller))
        drop(&target, caller, false, caller);
    return target_store(&target) || report("remove", name, error);
}
