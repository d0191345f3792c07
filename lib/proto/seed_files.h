// Small files that the CLI wants inside. They travel as data, and the account writes them before its command starts.
#pragma once

#include <sys/stat.h>

#include "lib/base/list.h"
#include "lib/proto/wire.h"

// A folder in AGENT_ROOT. The CLI knows neither where that is nor where the account's home is, so in a path it writes
// "@/" for this folder and "~/" for the home.
#define SEED_FILES_FOLDER ".sandvault"
#define SEED_FILES_ROOT_MARK "${AGENT_ROOT}"
// That folder, as the contents of a seed file or a variable name it.
#define SEED_FOLDER SEED_FILES_ROOT_MARK "/" SEED_FILES_FOLDER

// Add it to the permissions of a file that is only a starting point, and never replaces one.
#define SEED_FILE_IF_MISSING S_ISVTX

enum { SEED_FILES_MAX_FILES = 4096, SEED_FILES_MAX_BYTES = 2 << 20 };

typedef struct {
    char *path;
    mode_t mode;     // permissions, or S_IFLNK
    Buffer contents; // or the link's target; in a file in "@/", SEED_FILES_ROOT_MARK becomes AGENT_ROOT
} SeedFile;

// Start one as {0}.
typedef struct {
    SeedFile *items;
    size_t count;
    // Defaults for the environment. In each colon-separated part, "@/", "~/" and SEED_FILES_ROOT_MARK are expanded.
    StringList variables;
} SeedFiles;

void seed_files_add(SeedFiles *all, const char *path, mode_t mode, const Buffer *contents);
void seed_files_add_text(SeedFiles *all, const char *path, mode_t mode, const char *text);
void seed_files_put(Message *message, const SeedFiles *all);
void seed_files_get(Message *message, SeedFiles *all);
void seed_files_free(SeedFiles *all);

// Inside, as the account: makes the folders above `path`. A failure shows when the file is written.
void seed_make_parents(const char *path);
// Makes those folders too, and leaves a file alone that already matches.
bool seed_file_write(const char *path, mode_t mode, const Buffer *contents, Error *error);
// Writes them all, and completes the environment. A failure is a warning on standard error, so that a session can
// still start in a home that the agent has broken.
void seed_files_install(const SeedFiles *all, StringList *environment);
