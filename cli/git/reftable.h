// The refs in one file of a reftable, read without running git, by git's Documentation/technical/reftable. Nothing here
// touches the file system.
#pragma once

#include "cli/git/refs.h"

// Applies a table to `refs`, a set as refs.h describes it, for the names that start with `prefix`. `newest` is raised
// to the table's last update index. False if the table is malformed, or if git could find a ref in it that was not
// read.
bool git_reftable_read(const Buffer *table, const char *prefix, json_t *refs, uint64_t *newest);
// Makes a table that deletes these names, which are sorted. False if they do not fit in one block.
bool git_reftable_write_deletions(const StringList *names, size_t id_bytes, uint64_t update_index, Buffer *table);
