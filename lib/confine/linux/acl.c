// POSIX ACLs, in the kernel's attribute format. libacl would add a library to every start, for two system calls.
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

#define ACCESS_LIST "system.posix_acl_access"
#define INHERITED_LIST "system.posix_acl_default"
#define NO_ID ((uint32_t)ACL_UNDEFINED_ID)

enum { MAX_ENTRIES = 500, ROOM_TO_ADD = 3, ALL_RIGHTS = ACL_READ | ACL_WRITE | ACL_EXECUTE };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the attribute's numbers are little-endian");
typedef struct posix_acl_xattr_entry Entry;

typedef struct {
    struct {
        uint32_t version;
        Entry entries[MAX_ENTRIES + ROOM_TO_ADD]; // by tag, then by ID
    } stored;
    size_t count;
    bool exists; // if not, it was made up from the mode
} List;

// A file held open, so that a swap for a link cannot redirect what follows.
typedef struct {
    int fd;
    char path[32];
    struct stat status;
} Target;

static void target_close(Target *target) {
    descriptor_close(&target->fd);
}

static bool target_open(Target *target, int folder, const char *name) {
    target->fd = name ? openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : fcntl(folder, F_DUPFD_CLOEXEC, 0);
    snprintf(target->path, sizeof target->path, "/proc/self/fd/%d", target->fd);
    if (target->fd < 0 || fstat(target->fd, &target->status) != 0)
        return false;
    errno = ENOENT;
    return S_ISDIR(target->status.st_mode) || S_ISREG(target->status.st_mode);
}

static Entry *find(List *list, unsigned tag, uint32_t id) {
    for (Entry *entry = list->stored.entries; entry < list->stored.entries + list->count; entry++)
        if (entry->e_tag == tag && (id == NO_ID || entry->e_id == id))
            return entry;
    return NULL;
}

static Entry *obtain(List *list, unsigned tag, uint32_t id) {
    Entry *entry = find(list, tag, id);
    if (entry)
        return entry;
    for (entry = list->stored.entries + list->count++; entry > list->stored.entries; entry--) {
        if (entry[-1].e_tag < tag || (entry[-1].e_tag == tag && entry[-1].e_id < id))
            break;
        entry[0] = entry[-1];
    }
    *entry = (Entry){(uint16_t)tag, 0, id};
    return entry;
}

static void drop(List *list, unsigned tag, uint32_t id) {
    Entry *entry = find(list, tag, id);
    if (entry)
        memmove(entry, entry + 1, (size_t)(list->stored.entries + --list->count - entry) * sizeof *entry);
}

static bool load(const Target *target, const char *attribute, List *list) {
    ssize_t size = getxattr(target->path, attribute, &list->stored, sizeof list->stored - ROOM_TO_ADD * sizeof(Entry));
    list->exists = size > 0;
    list->count = list->exists ? (size_t)size / sizeof(Entry) : 0;
    list->stored.version = POSIX_ACL_XATTR_VERSION;
    return list->exists || errno == ENODATA;
}

static bool store(const Target *target, const char *attribute, const List *list) {
    return setxattr(target->path, attribute, &list->stored, sizeof(uint32_t) + list->count * sizeof(Entry), 0) == 0;
}

static unsigned rights_of(List *list, uid_t uid) {
    const Entry *entry = find(list, ACL_USER, uid), *mask = find(list, ACL_MASK, NO_ID);
    return entry && mask ? entry->e_perm & mask->e_perm : 0;
}

// `mode` stands in for a list that does not exist yet.
static bool add_rights(const Target *target, const char *attribute, List *list, mode_t mode, const AclGrant *grant,
                       unsigned for_caller, unsigned for_account) {
    if (!(for_caller & ~rights_of(list, grant->caller)) && !(for_account & ~rights_of(list, grant->account)))
        return true;
    if (!list->exists) {
        obtain(list, ACL_USER_OBJ, NO_ID)->e_perm = mode >> 6 & ALL_RIGHTS;
        obtain(list, ACL_GROUP_OBJ, NO_ID)->e_perm = mode >> 3 & ALL_RIGHTS;
        obtain(list, ACL_OTHER, NO_ID)->e_perm = mode & ALL_RIGHTS;
    }
    // The mask is about to rise. Whoever it held back must stay held back.
    const Entry *mask = find(list, ACL_MASK, NO_ID);
    for (Entry *entry = list->stored.entries; mask && entry < mask; entry++)
        entry->e_perm &= entry->e_tag == ACL_USER_OBJ ? ALL_RIGHTS : mask->e_perm;
    if (for_caller)
        obtain(list, ACL_USER, grant->caller)->e_perm |= for_caller;
    if (for_account)
        obtain(list, ACL_USER, grant->account)->e_perm |= for_account;
    Entry *raised = obtain(list, ACL_MASK, NO_ID);
    for (const Entry *entry = list->stored.entries + 1; entry < raised; entry++)
        raised->e_perm |= entry->e_perm;
    return store(target, attribute, list);
}

static bool grant_target(Target *target, const AclGrant *grant) {
    mode_t mode = target->status.st_mode;
    bool is_folder = S_ISDIR(mode), by_account = target->status.st_uid == grant->account;
    // The other side gets what the owner has. The caller can always read, and empty a folder.
    unsigned rights = mode >> 6 & (grant->writable ? ALL_RIGHTS : ~ACL_WRITE & ALL_RIGHTS);
    rights |= !by_account ? 0 : is_folder ? ALL_RIGHTS : ACL_READ;
    if (by_account && is_folder && (mode & (S_ISVTX | S_IRWXU)) != S_IRWXU &&
        chmod(target->path, (mode = (mode & 0777) | S_IRWXU)) != 0)
        return false;
    List list;
    if (!load(target, ACCESS_LIST, &list))
        return false;
    if (!grant->writable && !list.exists && (mode & rights) == rights)
        return true;
    const Entry *group = find(&list, ACL_GROUP_OBJ, NO_ID);
    mode &= group ? ~S_IRWXG | (mode_t)group->e_perm << 3 : ~(mode_t)0;
    if (!add_rights(target, ACCESS_LIST, &list, mode, grant, by_account ? rights : 0, by_account ? 0 : rights))
        return false;
    return !is_folder || !grant->writable ||
           (load(target, INHERITED_LIST, &list) &&
            add_rights(target, INHERITED_LIST, &list, mode | S_IRWXU, grant, ALL_RIGHTS, ALL_RIGHTS));
}

static bool revoke_from(const Target *target, const char *attribute, const AclGrant *grant) {
    List list;
    if (!load(target, attribute, &list))
        return errno == ENOTSUP;
    if (!find(&list, ACL_USER, grant->account))
        return true;
    drop(&list, ACL_USER, grant->account);
    // The owner, the group, the mask and the others. Anyone else, such as another project, keeps the list alive.
    if (list.count > 4U + !!find(&list, ACL_USER, grant->caller))
        return store(target, attribute, &list);
    if (strcmp(attribute, INHERITED_LIST) == 0)
        return removexattr(target->path, attribute) == 0;
    drop(&list, ACL_USER, grant->caller);
    unsigned allowed = obtain(&list, ACL_MASK, NO_ID)->e_perm;
    obtain(&list, ACL_GROUP_OBJ, NO_ID)->e_perm &= allowed;
    drop(&list, ACL_MASK, NO_ID);
    // The kernel turns a list of three entries back into a plain mode.
    return store(target, attribute, &list);
}

bool acl_grant(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target;
    return (target_open(&target, folder, name) && grant_target(&target, grant)) ||
           error_errno(error, "cannot set the ACL of %s", name ? name : "it");
}

bool acl_revoke(int folder, const char *name, const AclGrant *grant, Error *error) {
    AUTO(target_close) Target target;
    return (target_open(&target, folder, name) && revoke_from(&target, ACCESS_LIST, grant) &&
            (!S_ISDIR(target.status.st_mode) || revoke_from(&target, INHERITED_LIST, grant))) ||
           error_errno(error, "cannot remove the ACL of %s", name ? name : "it");
}
