// Which settings of a repository can be left to an agent: those that name no program, and no other file to obey.
#pragma once

#include "cli/git/config.h"

// Judges the file at `path`, which is relative to the project, against what it held `before`. Adds each setting that is
// new and not safe to `unsafe`. If there is one, `mended` gets the text without them, and with the values that they
// replaced. False if `now` does not parse.
bool git_config_judge(const char *path, const Buffer *before, const Buffer *now, GitConfig *unsafe, Buffer *mended);
// Whether it parses, and adds nothing unsafe.
bool git_config_is_harmless(const char *path, const Buffer *before, const Buffer *now);
// Whether it only says who the person is, or how they like git to behave.
bool git_key_is_preference(const char *key);
