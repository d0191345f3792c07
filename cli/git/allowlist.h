// Which changes to a repository's settings can be left to an agent: those that name no program and no other file to
// obey, that send no push or fetch of the person's elsewhere, and that leave the person's other settings as they were.
#pragma once

#include "cli/git/config.h"
#include "lib/base/json.h"

// What is known of the place where a configuration file lies. All but `path` may be NULL.
typedef struct {
    const char *path;        // relative to the project
    const char *checked_out; // the branch that the person was on
    // Whether a new remote may be the folder at this absolute path. Without it, none may.
    bool (*allows_remote)(const char *folder, void *context);
    // Whether a submodule's core.worktree may have this value. Without it, one that leads into the project may.
    bool (*allows_work_tree)(const char *value, void *context);
    void *context;
    const json_t *refs; // an object whose keys include the full names of the person's branches
} GitConfigPlace;

// Judges a file against what it held `before`. Adds to `unsafe` each new setting that is not safe, and each of the
// person's that was removed or moved, for which git_setting_was_removed is true. If there is one, `mended` gets the
// text without those changes. False if `now` does not parse.
bool git_config_judge_at(const GitConfigPlace *place, const Buffer *before, const Buffer *now, GitConfig *unsafe,
                         Buffer *mended);
// The same, where only the path is known.
bool git_config_judge(const char *path, const Buffer *before, const Buffer *now, GitConfig *unsafe, Buffer *mended);
// Whether it parses, and has no unsafe change.
bool git_config_is_harmless(const char *path, const Buffer *before, const Buffer *now);
bool git_setting_was_removed(const GitSetting *setting);
