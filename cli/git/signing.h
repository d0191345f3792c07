// What git's settings say of signing, and which repositories of a project could say so.
#pragma once

#include "lib/base/list.h"

// The settings by which git signs a commit or a tag unasked.
enum { GIT_SIGNING_SWITCH_COUNT = 3 };
extern const char *const git_signing_switches[GIT_SIGNING_SWITCH_COUNT];

// In these, `settings` are KEY=VALUE.
bool git_setting_is_true(const StringList *settings, const char *key);
bool git_signs_unasked(const StringList *settings);
// Sets those switches, and push.gpgsign, as the text of a configuration has them.
void git_signing_parse(const Buffer *text, StringList *settings);
// The same for a repository's own file. A team often keeps such settings in a file that it includes, so those count.
void git_signing_read(const char *repository, StringList *settings);

// Adds the project's repository and those near the top of its folder, each with its submodules.
void git_list_project_repositories(const char *project, StringList *repositories);
