// Which paths of a project could make the caller's own tools run code outside the sandbox, going by their names alone.
// risk_judge.h adds what depends on the rest of the project.
#pragma once

#include "lib/base/buffer.h"

typedef enum {
    RISK_NONE,
    RISK_GIT_HOOK,     // in any repository, submodule or hook manager's folder; git's *.sample files are not hooks
    RISK_GIT_CONFIG,   // settings and attributes; whether they are harmless is not judged here
    RISK_GIT_LOCATION, // commondir, alternates, or a .git that is not a folder
    RISK_GIT_REBASE,   // the steps and options that `git rebase --continue` and the like would obey
    RISK_GIT_UNKNOWN,
    RISK_NESTED_REPOSITORY,
    RISK_POLICY,
    RISK_PROGRAM, // in a folder on PATH
    RISK_SHELL,
    RISK_EDITOR,
    RISK_AGENT,
    RISK_LINK_OUT,
    RISK_LINK_TO_FLAGGED,
    RISK_INSTRUCTIONS,
    RISK_CI,
    RISK_SETTINGS, // of a tool that we know
    RISK_UNLISTED, // it has the name of settings, and is not known to be inert
    RISK_COUNT,
} Risk;

// `path` is relative to the project. A folder only holds risky files, but a link in its place could lead to any, so
// the answer depends on `is_folder`. Letter case is ignored, as file systems on macOS ignore it.
Risk risk_classify(const char *path, bool is_folder);
// The same for a file in a bare repository, by its path from there.
Risk risk_classify_in_repository(const char *inside);
// The same for a file of any name in the folder at `path`, as in .vscode.
Risk risk_classify_below(const char *path);
// A quick test for a file below the top, in a folder that risk_classify_below finds inert: if this is false, so is
// risk_classify. Not for use from two threads.
bool risk_name_may_count(const char *name);
// Whether the file may have kept something else from running, so that deleting it is risky too.
bool risk_may_restrain(const char *path);
// Whether a folder of this name holds installed packages, in which no name counts as settings.
bool risk_is_package_folder(const char *name);
// A few words for a person, such as "git hook".
const char *risk_describe(Risk risk);
// What follows the innermost ".git" component of `path`, with no leading slash. NULL if there is none.
const char *risk_inside_git(const char *path);
// Appends the spelling by which paths are compared.
void risk_fold(const char *path, Buffer *folded);
