// The changes to a snapshot, with their contents, as one file. It is packed and unpacked on disk, so that no store
// stays locked while a connection is slow. It names no hash, so a host can neither ask for an object nor learn whether
// one exists.
//
// In lib/proto/wire.h's fields: a version, then for each change its path, kind, mode and contents.
#pragma once

#include "cli/snapshot/changes.h"

#define CHANGESET_MAX_BYTES (16ULL << 30)
enum { CHANGESET_MAX_CHANGES = 2000000 };

// `entry` has a kind, a mode and a size. The path has not been checked, and may be hostile: changes_patch checks it.
typedef bool ChangesetVisitor(const char *path, Entry *entry, const void *contents, void *context, Error *error);

// Opens no file.
bool changeset_parse(const void *bytes, size_t size, ChangesetVisitor *visit, void *context, Error *error);
// An empty file with no name, in the caller's state folder. -1 on failure.
int changeset_create(Error *error);
bool changeset_pack(ObjectStore *store, const ChangeList *changes, int changeset, Error *error);
// Puts the contents into the store.
bool changeset_unpack(int changeset, ObjectStore *store, ChangeList *changes, Error *error);
