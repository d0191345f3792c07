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

// Nobody is given the right to delete the shared folder itself.
enum {
    READ_RIGHTS = ACL_READ_DATA | ACL_READ_ATTRIBUTES | ACL_READ_EXTATTRIBUTES | ACL_READ_SECURITY,
    FILE_RIGHTS = READ_RIGHTS | ACL_WRITE_DATA | ACL_APPEND_DATA | ACL_WRITE_ATTRIBUTES | ACL_WRITE_EXTATTRIBUTES,
    FOLDER_RIGHTS = FILE_RIGHTS | ACL_SEARCH | ACL_DELETE_CHILD,
    // To change a file's mode, and to make it one's own. The caller has them on all, and the account on what it made.
    // They cannot make a set-ID file of the other's: xnu lets only the owner set one bit, and only a member of the
    // file's group the other.
    OWNER_RIGHTS = ACL_WRITE_SECURITY | ACL_CHANGE_OWNER,
    PASSAGE_RIGHTS = ACL_SEARCH | ACL_READ_ATTRIBUTES,
    TO_FOLDERS = ACL_ENTRY_DIRECTORY_INHERIT,
    TO_FILES = ACL_ENTRY_FILE_INHERIT | ACL_ENTRY_DIRECTORY_INHERIT | ACL_ENTRY_ONLY_INHERIT,
    // These make an entry apply to less. The other flags make it apply to more.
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

// A file held open, so that nobody can redirect the later steps by putting a symbolic link in its place.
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

// A symbolic link, a special file and a file that we may not read all fail with ENOENT, and so are passed over.
// This and the functions below set errno when they return false.
static bool target_open(Target *target, int folder, const char *name) {
    if (name)
        target->fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    else
        target->fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    if (target->fd < 0) {
        if (errno == ELOOP || errno == EACCES)
            errno = ENOENT;
        return false;
    }
    if (fstat(target->fd, &target->status) != 0)
        return false;
    errno = ENOENT;
    if (!S_ISDIR(target->status.st_mode) && !S_ISREG(target->status.st_mode))
        return false;
    target->list = acl_get_fd_np(target->fd, ACL_TYPE_EXTENDED);
    // Here ENOENT means that the file has no list yet.
    if (!target->list && errno == ENOENT)
        target->list = acl_init(0);
    return target->list != NULL;
}

static bool target_store(const Target *target) {
    if (!target->changed)
        return true;
    return acl_set_fd_np(target->fd, target->list, ACL_TYPE_EXTENDED) == 0;
}

// Finds a user's UUID. Fails with EINVAL if there is no such user, for whom the system would make one up.
static bool identify(uid_t uid, unsigned char who[UUID_SIZE]) {
    // A walk asks about the same two users for every file.
    static struct {
        uid_t uid;
        unsigned char who[UUID_SIZE];
    } recent[2] = {{.uid = (uid_t)-1}, {.uid = (uid_t)-1}};
    for (size_t i = 0; i < COUNT_OF(recent); i++) {
        if (recent[i].uid == uid) {
            memcpy(who, recent[i].who, UUID_SIZE);
            return true;
        }
    }
    if (!getpwuid(uid)) {
        errno = EINVAL;
        return false;
    }
    errno = mbr_uid_to_uuid(uid, who);
    if (errno != 0)
        return false;
    recent[1] = recent[0];
    recent[0].uid = uid;
    memcpy(recent[0].who, who, UUID_SIZE);
    return true;
}

static unsigned read_flags(acl_entry_t handle) {
    acl_flagset_t set = NULL;
    if (acl_get_flagset_np(handle, &set) != 0)
        return 0;
    unsigned flags = 0;
    for (size_t i = 0; i < COUNT_OF(entry_flags); i++)
        if (acl_get_flag_np(set, entry_flags[i]) == 1)
            flags |= entry_flags[i];
    return flags;
}

static bool next_entry(acl_t list, bool first, Entry *entry) {
    *entry = (Entry){0};
    // Unlike on Linux, 0 means that there is one.
    if (acl_get_entry(list, first ? ACL_FIRST_ENTRY : ACL_NEXT_ENTRY, &entry->handle) != 0)
        return false;
    void *who = acl_get_qualifier(entry->handle);
    if (who) {
        memcpy(entry->who, who, UUID_SIZE);
        acl_free(who);
    }
    acl_tag_t tag = ACL_UNDEFINED_TAG;
    if (acl_get_tag_type(entry->handle, &tag) == 0)
        entry->allows = tag == ACL_EXTENDED_ALLOW;
    acl_get_permset_mask_np(entry->handle, &entry->rights);
    entry->flags = read_flags(entry->handle);
    return true;
}

static bool names(const Entry *entry, const unsigned char who[UUID_SIZE]) {
    return memcmp(entry->who, who, UUID_SIZE) == 0;
}

// Whether `entry` already gives all that `wanted` would.
static bool serves_for(const Entry *entry, const Entry *wanted) {
    if (!entry->allows || !names(entry, wanted->who))
        return false;
    bool lacks_rights = wanted->rights & ~entry->rights;
    bool lacks_inheritance = wanted->flags & ~NARROWING_FLAGS & ~entry->flags;
    bool is_narrower = entry->flags & NARROWING_FLAGS & ~wanted->flags;
    return !lacks_rights && !lacks_inheritance && !is_narrower;
}

// Whether it has exactly the rights that grant_target gives either side for writing.
static bool has_our_form(const Entry *entry) {
    acl_permset_mask_t rights = entry->rights & ~OWNER_RIGHTS;
    return entry->allows && (rights == FOLDER_RIGHTS || (rights & ~ACL_EXECUTE) == FILE_RIGHTS);
}

// An entry of ours that lacks only OWNER_RIGHTS is widened, since a list has little room. Not so one that would hand
// them down to more than is wanted.
static bool can_be_widened(const Entry *entry, const Entry *wanted) {
    Entry narrower = *wanted;
    narrower.rights &= ~OWNER_RIGHTS;
    bool is_handed_down_alike = (entry->flags & ~ACL_ENTRY_INHERITED) == wanted->flags;
    return has_our_form(entry) && is_handed_down_alike && serves_for(entry, &narrower);
}

static bool insert_entry(Target *target, const Entry *wanted, int place) {
    acl_entry_t handle = NULL;
    if (acl_create_entry_np(&target->list, &handle, place) != 0)
        return false;
    if (acl_set_tag_type(handle, ACL_EXTENDED_ALLOW) != 0)
        return false;
    if (acl_set_qualifier(handle, wanted->who) != 0)
        return false;
    if (acl_set_permset_mask_np(handle, wanted->rights) != 0)
        return false;
    acl_flagset_t set = NULL;
    if (acl_get_flagset_np(handle, &set) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(entry_flags); i++) {
        if (!(wanted->flags & entry_flags[i]))
            continue;
        if (acl_add_flag_np(set, entry_flags[i]) != 0)
            return false;
    }
    target->changed = true;
    return true;
}

// Adds an entry unless one serves already. A full list fails with E2BIG.
static bool allow(Target *target, uid_t uid, acl_permset_mask_t rights, unsigned flags) {
    Entry wanted = {.rights = rights, .flags = flags};
    if (!identify(uid, wanted.who))
        return false;
    // The new entry goes after the file's own and before the inherited ones, which is the order that chmod keeps.
    int count = 0;
    int place = 0;
    Entry entry;
    while (next_entry(target->list, count == 0, &entry)) {
        if (serves_for(&entry, &wanted))
            return true;
        if (can_be_widened(&entry, &wanted)) {
            target->changed = true;
            return acl_set_permset_mask_np(entry.handle, entry.rights | OWNER_RIGHTS) == 0;
        }
        count++;
        if (!(entry.flags & ACL_ENTRY_INHERITED))
            place = count;
    }
    if (count == ACL_MAX_ENTRIES) {
        errno = E2BIG;
        return false;
    }
    return insert_entry(target, &wanted, place);
}

// Searching a folder and running a file are one bit, so one entry for both would make every new file executable.
static bool allow_in_folder(Target *target, uid_t uid, acl_permset_mask_t further_rights) {
    if (!allow(target, uid, FOLDER_RIGHTS | further_rights, TO_FOLDERS))
        return false;
    return allow(target, uid, FILE_RIGHTS | further_rights, TO_FILES);
}

bool acl_is_needed(const struct stat *status, const AclGrant *grant) {
    mode_t mode = status->st_mode;
    // A file of the caller's with a second hard link is left alone, since its other name may lie outside the share.
    if (S_ISREG(mode) && status->st_nlink > 1 && status->st_uid != grant->account)
        return false;
    bool is_open_to_all = mode & S_IROTH && (!(mode & S_IXUSR) || mode & S_IXOTH);
    return grant->writable || !is_open_to_all;
}

bool acl_is_present(int folder, const char *name) {
    AUTO(target_close) Target target = {0};
    Entry entry;
    return target_open(&target, folder, name) && next_entry(target.list, true, &entry);
}

static bool grant_target(Target *target, const AclGrant *grant) {
    if (!acl_is_needed(&target->status, grant))
        return true;
    acl_permset_mask_t execute = target->status.st_mode & S_IXUSR ? ACL_EXECUTE : 0;
    if (!grant->writable)
        return allow(target, grant->account, READ_RIGHTS | execute, 0);
    bool is_accounts = target->status.st_uid == grant->account;
    // The caller is about to take it over. A build in a later session must still be able to change its mode.
    acl_permset_mask_t kept = is_accounts ? OWNER_RIGHTS : 0;
    // Either of the two may make a file in a folder, which the other must be able to use.
    if (S_ISDIR(target->status.st_mode)) {
        if (!allow_in_folder(target, grant->account, 0))
            return false;
        if (!allow_in_folder(target, grant->caller, OWNER_RIGHTS))
            return false;
        return is_accounts ? allow(target, grant->account, kept, 0) : true;
    }
    if (!allow(target, grant->account, FILE_RIGHTS | kept | execute, 0))
        return false;
    if (!is_accounts)
        return true;
    return allow(target, grant->caller, FILE_RIGHTS | OWNER_RIGHTS | execute, 0);
}

// A list is set through a descriptor, and even an owner needs the right to read to get one.
static bool make_readable(int folder, const char *name) {
    struct stat status;
    // target_open will meet the same failure, and report it.
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    if (S_ISLNK(status.st_mode) || status.st_mode & S_IRUSR)
        return true;
    return fchmodat(folder, name, (status.st_mode & ACCESSPERMS) | S_IRUSR, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool report(const char *verb, const char *name, Error *error) {
    if (errno != E2BIG)
        return error_errno(error, "cannot %s the ACL of %s", verb, name ? name : "it");
    return error_set(error, "the ACL of %s has %d entries, which is the limit; see `sandvault project remove`",
                     name ? name : "it", ACL_MAX_ENTRIES);
}

bool acl_grant(int folder, const char *name, const AclGrant *grant, Error *error) {
    // The modes of the caller's files are never changed.
    if (name && geteuid() == grant->account) {
        if (!make_readable(folder, name))
            return report("set", name, error);
    }
    AUTO(target_close) Target target = {0};
    if (!target_open(&target, folder, name))
        return report("set", name, error);
    if (!grant_target(&target, grant))
        return report("set", name, error);
    if (!target_store(&target))
        return report("set", name, error);
    return true;
}

bool acl_grant_passage(int folder, uid_t account, bool may_list, Error *error) {
    AUTO(target_close) Target target = {0};
    if (!target_open(&target, folder, NULL))
        return report("set", NULL, error);
    if (!allow(&target, account, PASSAGE_RIGHTS | (may_list ? ACL_READ_DATA : 0), 0))
        return report("set", NULL, error);
    if (!target_store(&target))
        return report("set", NULL, error);
    return true;
}

typedef enum { ANY_FORM, OUR_FORM } Form;

static void drop_entries(Target *target, const unsigned char who[UUID_SIZE], Form form) {
    bool from_start = true;
    Entry entry;
    while (next_entry(target->list, from_start, &entry)) {
        from_start = false;
        if (!names(&entry, who) || (form == OUR_FORM && !has_our_form(&entry)))
            continue;
        if (acl_delete_entry(target->list, entry.handle) != 0)
            continue;
        target->changed = true;
        // The deletion has moved the entries that follow.
        from_start = true;
    }
}

static bool is_shared_with_others(const Target *target, const unsigned char account[UUID_SIZE],
                                  const unsigned char caller[UUID_SIZE]) {
    Entry entry;
    for (bool first = true; next_entry(target->list, first, &entry); first = false)
        if (has_our_form(&entry) && !names(&entry, account) && !names(&entry, caller))
            return true;
    return false;
}

// For a step of acl_revoke that has failed: with `harmless` as the cause, there is nothing to take back.
static bool fail_unless(int harmless, const char *name, Error *error) {
    if (errno == harmless)
        return true;
    return report("remove", name, error);
}

bool acl_revoke(int folder, const char *name, const AclGrant *grant, Error *error) {
    unsigned char account[UUID_SIZE], caller[UUID_SIZE];
    // A removal that was cut short after the account went has nothing left to do here.
    if (!identify(grant->account, account))
        return fail_unless(EINVAL, name, error);
    if (!identify(grant->caller, caller))
        return fail_unless(EINVAL, name, error);
    AUTO(target_close) Target target = {0};
    if (!target_open(&target, folder, name))
        return fail_unless(ENOTSUP, name, error);
    drop_entries(&target, account, ANY_FORM);
    // The caller's entries stay for as long as another project's account can make files here.
    if (!is_shared_with_others(&target, account, caller))
        drop_entries(&target, caller, OUR_FORM);
    if (!target_store(&target))
        return report("remove", name, error);
    return true;
}
