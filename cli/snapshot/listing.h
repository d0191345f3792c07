// A snapshot is a set of listings in a store, one for each folder, each naming those of its subfolders. A listing holds
// what stat said of each file, so the last snapshot also spares the next one from reading what has not changed.
#pragma once

#include <sys/stat.h>

#include "cli/snapshot/objects.h"
#include "lib/base/list.h"
#include "lib/base/tree.h"

#define AUTO_LISTING AUTO(listing_free)

enum { LISTING_MAX_BYTES = 1 << 30 };

typedef enum { ENTRY_ABSENT, ENTRY_FILE, ENTRY_LINK, ENTRY_FOLDER, ENTRY_SPECIAL } EntryKind;

// Why an entry's contents are not in the store. Such an entry is known by what stat says alone.
typedef enum {
    OMITTED_NOT,
    OMITTED_REBUILDABLE,
    OMITTED_LARGE,
    OMITTED_UNREADABLE,
    OMITTED_DEEP,
    OMITTED_SPECIAL, // a pipe, socket or device
    OMITTED_COUNT,
} Omission;

enum {
    ENTRY_SETTLED = 1,     // any later write must move `changed`, so an equal stat means equal contents
    ENTRY_REBUILDABLE = 2, // a folder such as node_modules, or one inside it
    ENTRY_OPAQUE = 4,      // a folder that replaces another, and is not merged with it
    ENTRY_HAS_ACL = 8,     // `mode` is as native_plain_mode gives it
    ENTRY_MOUNTED = 16,    // a mount point. If it is a folder, `links` is the mount's digest, from native_status
    ENTRY_NO_ROOM = 128,   // with OMITTED_LARGE: too large for the space that was left on the disk
};

// As in a listing, where its name and a NUL follow. All zero is an absent one.
typedef struct {
    Hash hash;     // of a file's contents, a link's target, or a folder's listing
    uint64_t size; // for a folder, of all that is kept below it
    int64_t modified, changed;
    uint64_t inode;
    uint16_t links, mode;
    uint8_t kind, omitted;
    uint16_t flags;
} Entry;

typedef struct {
    Entry entry;
    const char *name;
} Item;

// In byte order of the names.
typedef struct {
    Item *items;
    size_t count;
    Buffer bytes; // what the names point into
} Listing;

// The hash of a listing whose only item is the top folder, ".". The empty hash is no snapshot at all.
typedef Hash Snapshot;

// Whether kind, mode and contents agree. What lies in a folder is not considered.
bool entry_same(const Entry *first, const Entry *second);
// Whether stat said the same of both. A new mode shows in the time of change.
bool entry_same_status(const Entry *first, const Entry *second);
bool entry_is_folder(const Entry *entry);
// All but the contents and the flags.
Entry entry_from_status(const struct stat *status);
// A few words for a person, such as "too large".
const char *omission_describe(Omission omission);

// Refuses names that could lead out of the folder, and any that are repeated or out of order.
bool listing_load(ObjectStore *store, const Hash *hash, Listing *listing, Error *error);
// An absent entry if there is none. Never NULL.
const Entry *listing_find(const Listing *listing, const char *name);
// Adds to the bytes of a listing that is being built. An absent entry adds nothing.
void listing_append(Buffer *bytes, const char *name, const Entry *entry);
void listing_free(Listing *listing);

bool snapshot_from_top(ObjectStore *store, const Entry *top, Snapshot *snapshot, Error *error);
// `path` is relative, or "." for the top. Gives an absent entry if there is none.
bool snapshot_find(ObjectStore *store, const Snapshot *snapshot, const char *path, Entry *entry, Error *error);

enum { SNAPSHOT_MAX_VISITED = 3 };
typedef enum { VISIT_FAILED, VISIT_SKIP, VISIT_ENTER } Visit;
// `entries` has one for each snapshot. The top is "." at depth 0.
typedef Visit EntryVisitor(void *context, const char *path, size_t depth, const Entry *entries, Error *error);
// Goes through several snapshots side by side, each folder before what it holds, calling once for a path that any has.
bool snapshot_visit(ObjectStore *store, const Snapshot *snapshots, size_t count, EntryVisitor *visitor, void *context,
                    Error *error);
