// The settings and hooks that the guard has set aside, kept for the agent's own git. They are stored in the caller's
// state folder, and only ever sent back inside. Your git never reads them.
#pragma once

#include "cli/git/config.h"
#include "lib/proto/seed_files.h"

#define AUTO_KEPT AUTO(kept_free)

// In the folder of seed files. Git reads the first before a repository's own settings, and the second after them.
#define KEPT_DEFAULTS "git/kept"
#define KEPT_OVERRIDES "git/kept-overrides"

typedef enum {
    KEPT_SETTING,
    KEPT_OVERRIDE, // a setting that replaced one of the person's
    KEPT_HOOK,
} KeptKind;

typedef struct {
    char *repository; // relative to the project if it lies there, so that the project can move
    KeptKind kind;
    char *name; // a setting's key, or a hook's file name
    Buffer value;
} KeptItem;

// Start one with its first two fields.
typedef struct {
    char *state_name; // of the project's folder in the state folder; NULL if nothing is to be stored
    const char *project;
    KeptItem *items; // the oldest first
    size_t count;
    size_t unsaved; // how many of the last ones have not been stored
} Kept;

// A store that is damaged reads as empty.
void kept_load(Kept *kept);
// These replace what was kept under the same name. An empty value only removes. `persons` are the settings that the
// repository had before the session.
void kept_add_settings(Kept *kept, const char *repository, const GitConfig *settings, const GitConfig *persons);
void kept_add_hook(Kept *kept, const char *repository, const char *name, const Buffer *contents);
// For a repository whose hooks have a stand-in: adds the seed files that put its kept hooks in that `folder`, and keeps
// them no longer.
void kept_move_hooks(Kept *kept, const char *repository, const char *folder, SeedFiles *files);
// Stores what was added, beside what other sessions have stored meanwhile.
bool kept_save(Kept *kept, Error *error);
// Adds the seed files that put it all in force, if there is anything.
void kept_seed(const Kept *kept, SeedFiles *files);
// Appends what makes git read the file `name` of the seed files' folder in this repository and its worktrees alone.
void kept_append_include(Buffer *settings, const char *repository, const char *name);
void kept_free(Kept *kept);
