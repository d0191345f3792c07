// The writable list: every file and folder that the caller has ever shared for writing. agent_paths.h gives its
// meaning.
//
// It is kept in the home that the user database names, so that no variable can make two commands use different ones.
// Only if that home cannot be written is it kept in the state folder. Both places are always read.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/list.h"
#include "lib/proto/wire.h"

#define AUTO_WRITABLE_LIST AUTO(writable_list_free)

// What still tells a file from every other after it has been renamed.
typedef struct {
    uint64_t device, inode; // the inode is 0 if the file was missing
    uint64_t born;          // in nanoseconds; 0 if the file system does not say
} FileIdentity;

typedef struct {
    char *path; // its real path when it was shared
    size_t path_length;
    FileIdentity identity;
    // No agent could write there before this time, in nanoseconds since 1970. It is 0 if that is not known, and for a
    // project, whose contents may have come from anyone.
    uint64_t since;
} WritablePath;

typedef struct {
    WritablePath *items;
    size_t count, capacity;
    bool is_seeded; // it has what was shared before there was a list
} WritableList;

// Adds what builds without a list shared. False if a source could not be asked, so that it is tried again later.
typedef bool WritableSeeder(WritableList *found);

// `status` is that of `path`.
FileIdentity file_identity(const char *path, const struct stat *status);
bool file_identities_match(const FileIdentity *first, const FileIdentity *second);

// Adds a real path to a list in memory, with the identity of what is there now.
void writable_list_add(WritableList *list, const char *path, uint64_t since);
bool writable_list_has_path(const WritableList *list, const char *path);
bool writable_list_decode(Message *stored, WritableList *list, Error *error);
void writable_list_free(WritableList *list);

// The folder in the home that holds the stored list. No session may be given it.
const char *writable_list_folder(void);
void writable_list_set_seeder(WritableSeeder *seeder);
// The stored list as it is now, valid until the next call of a function below. NULL if it cannot be read.
const WritableList *writable_list_current(Error *error);
// Returns once all of these are on the disk. It writes nothing if they are there already.
bool writable_list_store(const WritableList *additions, Error *error);
// Removes every entry at or below a real path.
bool writable_list_forget(const char *path, Error *error);
