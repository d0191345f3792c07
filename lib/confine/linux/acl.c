// POSIX ACLs, in the kernel's attribute format. libacl would add a library to every start, for two system calls.
//
// A file's access ACL says who may use it. A folder also has a default ACL, which new files in it inherit. In each, the
// mask entry caps the rights of every entry but the owner's and the others'.
#include "lib/confine/acl.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"
#define NO_ID ((uint32_t)ACL_UNDEFINED_ID)

enum {
    MAX_ENTRIES = 500,
    ROOM_TO_ADD = 3,  // the caller, the account and the mask
    BASE_ENTRIES = 4, // the owner, the group, the mask and the others
    ALL_RIGHTS = ACL_READ | ACL_WRITE | ACL_EXECUTE,
    OWNER_SHIFT = 6, // where the owner's and the group's rights are in a mode
    GROUP_SHIFT = 3,
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the attribute's numbers are little-endian");
typedef struct posix_acl_xattr_entry Entry;

typedef struct {
    struct {
        uint32_t version;
        Entry entries[MAX_ENTRIES + ROOM_TO_ADD]; // by tag, then by ID
    } stored;
    size_t count;
    bool exists; // if not, the file has only its mode
} Acl;

// The rights that each of the two is to have at least.
typedef struct {
    unsigned caller, account;
} Rights;

// A file held open, so that nobody can redirect the later steps by putting a symbolic link in its place.
typedef struct {
    int fd;
    char path[32]; // in /proc/self/fd, since the attribute calls do not take an O_PATH descriptor
    struct stat status;
} Target;

static void target_close(Target *target) {
    descriptor_close(&target->fd);
}

// Anything but a file or a folder fails with ENOENT. This and the functions below set errno when they return false.
static bool target_open(Target *target, int folder, const char *name) {
    if (name)
        target->fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    else
        target->fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    if (target->fd < 0)
        return false;
    if (fstat(target->fd, &target->status) != 0)
        return false;
    if (!S_ISDIR(target->status.st_mode) && !S_ISREG(target->status.st_mode)) {
        errno = ENOENT;
        return false;
    }
    snprintf(target->path, sizeof target->path, "/proc/self/fd/%d", target->fd);
    return true;
}

static Entry *find(Acl *acl, unsigned tag, uint32_t id) {
    for (Entry *entry = acl->stored.entries; entry < acl->stored.entries + acl->count; entry++)
        if (entry->e_tag == tag && (id == NO_ID || entry->e_id == id))
            return entry;
    return NULL;
}

static bool sorts_before(const Entry *entry, unsigned tag, uint32_t id) {
    return entry->e_tag < tag || (entry->e_tag == tag && entry->e_id < id);
}

// A new entry has no rights. Adding one moves those that follow it.
static Entry *find_or_add(Acl *acl, unsigned tag, uint32_t id) {
    Entry *existing = find(acl, tag, id);
    if (existing)
        return existing;
    Entry *entries = acl->stored.entries;
    size_t place = acl->count;
    while (place > 0 && !sorts_before(&entries[place - 1], tag, id)) {
        entries[place] = entries[place - 1];
        place--;
    }
    entries[place] = (Entry){.e_tag = (uint16_t)tag, .e_id = id};
    acl->count++;
    return &entries[place];
}

static void drop(Acl *acl, unsigned tag, uint32_t id) {
    Entry *entry = find(acl, tag, id);
    if (!entry)
        return;
    acl->count--;
    size_t following = acl->count - (size_t)(entry - acl->stored.entries);
    memmove(entry, entry + 1, following * sizeof *entry);
}

static bool load(const Target *target, const char *attribute, Acl *acl) {
    ssize_t size = getxattr(target->path, attribute, &acl->stored, sizeof acl->stored - ROOM_TO_ADD * sizeof(Entry));
    acl->exists = size > 0;
    // The version number is shorter than an entry, so the division drops it.
    acl->count = acl->exists ? (size_t)size / sizeof(Entry) : 0;
    acl->stored.version = POSIX_ACL_XATTR_VERSION;
    return acl->exists || errno == ENODATA;
}

static bool store(const Target *target, const char *attribute, const Acl *acl) {
    size_t size = sizeof acl->stored.version + acl->count * sizeof(Entry);
    return setxattr(target->path, attribute, &acl->stored, size, 0) == 0;
}

static bool has_rights(Acl *acl, uid_t uid, unsigned wanted) {
    const Entry *entry = find(acl, ACL_USER, uid);
    const Entry *mask = find(acl, ACL_MASK, NO_ID);
    unsigned effective = entry && mask ? entry->e_perm & mask->e_perm : 0;
    return (effective & wanted) == wanted;
}

static void fill_from_mode(Acl *acl, mode_t mode) {
    find_or_add(acl, ACL_USER_OBJ, NO_ID)->e_perm = mode >> OWNER_SHIFT & ALL_RIGHTS;
    find_or_add(acl, ACL_GROUP_OBJ, NO_ID)->e_perm = mode >> GROUP_SHIFT & ALL_RIGHTS;
    find_or_add(acl, ACL_OTHER, NO_ID)->e_perm = mode & ALL_RIGHTS;
}

// Cuts each entry down to what the mask allows it. The entries that it caps are those between the owner's and its own.
static void apply_mask(Acl *acl) {
    const Entry *mask = find(acl, ACL_MASK, NO_ID);
    if (!mask)
        return;
    for (Entry *entry = acl->stored.entries + 1; entry < mask; entry++)
        entry->e_perm &= mask->e_perm;
}

// Raises the mask until it caps nobody.
static void widen_mask(Acl *acl) {
    Entry *mask = find_or_add(acl, ACL_MASK, NO_ID);
    for (const Entry *entry = acl->stored.entries + 1; entry < mask; entry++)
        mask->e_perm |= entry->e_perm;
}

// `mode` stands in for an ACL that does not exist yet.
static bool add_rights(const Target *target, const char *attribute, Acl *acl, mode_t mode, const AclGrant *grant,
                       Rights rights) {
    if (has_rights(acl, grant->caller, rights.caller) && has_rights(acl, grant->account, rights.account))
        return true;
    if (!acl->exists)
        fill_from_mode(acl, mode);
    // The mask is about to widen. Whoever it held back must stay held back.
    apply_mask(acl);
    if (rights.caller)
        find_or_add(acl, ACL_USER, grant->caller)->e_perm |= rights.caller;
    if (rights.account)
        find_or_add(acl, ACL_USER, grant->account)->e_perm |= rights.account;
    widen_mask(acl);
    return store(target, attribute, acl);
}

// Whichever of the two does not own the file gets the rights that its owner has.
static Rights rights_to_grant(const struct stat *status, const AclGrant *grant) {
    unsigned of_owner = status->st_mode >> OWNER_SHIFT & ALL_RIGHTS;
    if (!grant->writable)
        of_owner &= ~ACL_WRITE;
    if (status->st_uid != grant->account)
        return (Rights){.account = of_owner};
    // Whatever mode the account has chosen, the caller can read its files and empty its folders.
    unsigned at_least = S_ISDIR(status->st_mode) ? ALL_RIGHTS : ACL_READ;
    return (Rights){.caller = of_owner | at_least};
}

static bool grant_target(Target *target, const AclGrant *grant) {
    mode_t mode = target->status.st_mode;
    bool is_folder = S_ISDIR(mode);
    Rights rights = rights_to_grant(&target->status, grant);
    // The account must be able to walk its own folder, and a sticky bit would keep the caller from emptying it.
    bool is_locked_by_account =
        is_folder && target->status.st_uid == grant->account && (mode & (S_ISVTX | S_IRWXU)) != S_IRWXU;
    if (is_locked_by_account) {
        mode = (mode & ACCESSPERMS) | S_IRWXU;
        if (chmod(target->path, mode) != 0)
            return false;
    }
    Acl acl;
    if (!load(target, ACCESS_ACL, &acl))
        return false;
    // What everyone may read needs no ACL to be shared for reading.
    unsigned needed = rights.caller | rights.account;
    bool is_open_to_all = !acl.exists && (mode & needed) == needed;
    if (!grant->writable && is_open_to_all)
        return true;
    // With an ACL, the mode's group bits show the mask. The group itself may have less, and must not inherit more.
    const Entry *group = find(&acl, ACL_GROUP_OBJ, NO_ID);
    if (group)
        mode &= ~S_IRWXG | (mode_t)group->e_perm << GROUP_SHIFT;
    if (!add_rights(target, ACCESS_ACL, &acl, mode, grant, rights))
        return false;
    if (!is_folder || !grant->writable)
        return true;
    if (!load(target, DEFAULT_ACL, &acl))
        return false;
    Rights inherited = {.caller = ALL_RIGHTS, .account = ALL_RIGHTS};
    return add_rights(target, DEFAULT_ACL, &acl, mode | S_IRWXU, grant, inherited);
}

static bool revoke_from(const Target *target, const char *attribute, const AclGrant *grant) {
    Acl acl;
    // A file system without ACLs has none to take back.
    if (!load(target, attribute, &acl))
        return errno == ENOTSUP;
    if (!find(&acl, ACL_USER, grant->account))
        return true;
    drop(&acl, ACL_USER, grant->account);
    // If it names anyone else, such as another project's account, the rest of the ACL stays as it is.
    size_t of_caller = find(&acl, ACL_USER, grant->caller) ? 1 : 0;
    if (acl.count > BASE_ENTRIES + of_caller)
        return store(target, attribute, &acl);
    if (strcmp(attribute, DEFAULT_ACL) == 0)
        return removexattr(target->path, attribute) == 0;
    drop(&acl, ACL_USER, grant->caller);
    // The mask is about to go. The group must not gain by that.
    unsigned allowed = find_or_add(&acl, ACL_MASK, NO_ID)->e_perm;
    find_or_add(&acl, ACL_GROUP_OBJ, NO_ID)->e_perm &= allowed;
    drop(&acl, ACL_MASK, NO_ID);
    // The kernel turns an ACL of three entries back into a plain mode.
    return store(target, attribute, &acl);
}

static bool revoke_target(const Target *target, const AclGrant *grant) {
    if (!revoke_from(target, ACCESS_ACL, grant))
        return false;
    if (!S_ISDIR(target->status.st_mode))
        return true;
    return revoke_from(target, DEFAULT_ACL, grant);
}

static bool report(const char *verb, const char *name, Error *error) {
    return error_errno(error, "cannot %s the ACL of %s", verb, name ? name : "it");
}

bool acl_grant(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target;
    if (!target_open(&target, folder, name))
        return report("set", name, error);
    if (!grant_target(&target, grant))
        return report("set", name, error);
    return true;
}

bool acl_revoke(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target;
    if (!target_open(&target, folder, name))
        return report("remove", name, error);
    if (!revoke_target(&target, grant))
        return report("remove", name, error);
    return true;
}

bool acl_is_present(int folder, const char *name) {
    AUTO(target_close) Target target;
    Acl acl;
    return target_open(&target, folder, name) && load(&target, ACCESS_ACL, &acl) && acl.exists;
}

// An ACL that is there already may hold the account back, and the status does not show one.
bool acl_is_needed(const struct stat *status, const AclGrant *grant) {
    return true;
}
