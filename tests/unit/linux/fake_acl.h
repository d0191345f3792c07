// macOS's ACL calls over real files, with its rules of inheritance and access. Lists are kept in memory, by inode.
#pragma once

#include <errno.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/acl.h>
#include <sys/stat.h>

#include "lib/base/darwin/system.h"
#include "lib/base/memory.h"

typedef struct FakeEntry {
    unsigned char who[UUID_SIZE];
    acl_tag_t tag;
    acl_permset_mask_t rights;
    unsigned flags;
} FakeEntry;

typedef struct FakeList {
    FakeEntry entries[ACL_MAX_ENTRIES];
    int count, cursor;
} FakeList;

enum { FAKE_MOST_FILES = 32, FAKE_UNKNOWN_UID = 9999 };

static struct {
    ino_t inodes[FAKE_MOST_FILES];
    FakeList lists[FAKE_MOST_FILES];
    int reads, writes;
    int failure; // the errno of every read and write, or 0
} fake;

static FakeList *fake_list_of(const struct stat *status) {
    int at = 0;
    while (fake.inodes[at] && fake.inodes[at] != status->st_ino)
        at++;
    fake.inodes[at] = status->st_ino;
    return &fake.lists[at];
}

#define getpwuid(uid) ((uid) != FAKE_UNKNOWN_UID)

int mbr_uid_to_uuid(uid_t uid, unsigned char uuid[UUID_SIZE]) {
    memcpy(memset(uuid, 0, UUID_SIZE), &uid, sizeof uid);
    return 0;
}

static acl_t acl_init(int count) {
    return memory_allocate(1, sizeof(FakeList));
}

static int acl_free(void *object) {
    free(object);
    return 0;
}

static acl_t acl_get_fd_np(int fd, int type) {
    struct stat status;
    const FakeList *list = fstat(fd, &status) == 0 ? fake_list_of(&status) : NULL;
    fake.reads++;
    errno = fake.failure ? fake.failure : ENOENT;
    return list && list->count && !fake.failure ? memcpy(acl_init(0), list, sizeof *list) : NULL;
}

static int acl_set_fd_np(int fd, acl_t list, int type) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -1;
    *fake_list_of(&status) = *list;
    fake.writes++;
    return 0;
}

static int acl_get_entry(acl_t list, int which, acl_entry_t *entry) {
    list->cursor = which == ACL_FIRST_ENTRY ? 0 : list->cursor + 1;
    *entry = &list->entries[list->cursor];
    errno = EINVAL;
    return list->cursor < list->count ? 0 : -1;
}

static int acl_create_entry_np(acl_t *list, acl_entry_t *entry, int index) {
    errno = ENOMEM;
    if ((*list)->count == ACL_MAX_ENTRIES || index > (*list)->count)
        return -1;
    *entry = &(*list)->entries[index];
    memmove(*entry + 1, *entry, (size_t)((*list)->count++ - index) * sizeof **entry);
    **entry = (FakeEntry){0};
    return 0;
}

static int acl_delete_entry(acl_t list, acl_entry_t entry) {
    memmove(entry, entry + 1, (size_t)(list->entries + --list->count - entry) * sizeof *entry);
    return 0;
}

#define acl_get_qualifier(entry) memcpy(malloc(UUID_SIZE), (entry)->who, UUID_SIZE)
#define acl_set_qualifier(entry, uuid) (memcpy((entry)->who, uuid, UUID_SIZE), 0)
#define acl_get_tag_type(entry, result) (*(result) = (entry)->tag, 0)
#define acl_set_tag_type(entry, value) ((entry)->tag = (value), 0)
#define acl_get_permset_mask_np(entry, result) (*(result) = (entry)->rights)
#define acl_set_permset_mask_np(entry, value) ((entry)->rights = (value), 0)
#define acl_get_flagset_np(entry, result) (*(result) = &(entry)->flags, 0)
#define acl_get_flag_np(set, flag) ((*(set) & (flag)) != 0)
#define acl_add_flag_np(set, flag) (*(set) |= (flag), 0)

// What the kernel does as a file is created, and not as one is moved in.
static void fake_inherit(const FakeList *parent, FakeList *child, bool is_folder) {
    unsigned passes = is_folder ? ACL_ENTRY_DIRECTORY_INHERIT : ACL_ENTRY_FILE_INHERIT;
    for (const FakeEntry *entry = parent->entries; entry < parent->entries + parent->count; entry++) {
        if (!(entry->flags & passes))
            continue;
        child->entries[child->count] = *entry;
        child->entries[child->count++].flags =
            ACL_ENTRY_INHERITED | (is_folder ? entry->flags & ~ACL_ENTRY_ONLY_INHERIT : 0);
    }
}

// What the list alone gives: allows add up, until a denial.
static acl_permset_mask_t fake_rights(const FakeList *list, uid_t uid) {
    acl_permset_mask_t allowed = 0, denied = 0;
    for (const FakeEntry *entry = list->entries; entry < list->entries + list->count; entry++) {
        if (memcmp(entry->who, &uid, sizeof uid) != 0 || entry->flags & ACL_ENTRY_ONLY_INHERIT)
            continue;
        if (entry->tag == ACL_EXTENDED_ALLOW)
            allowed |= entry->rights & ~denied;
        else
            denied |= entry->rights;
    }
    return allowed;
}
