// Git's configuration files, read by git's own rules (git-config(1), "Syntax"), without running git.
#pragma once

#include "lib/base/buffer.h"

#define AUTO_GIT_CONFIG AUTO(git_config_free)

enum { GIT_CONFIG_MAX_BYTES = 1 << 20 };

typedef struct {
    char *key;         // section.subsection.name, in lower case but for the subsection
    char *value;       // NULL for a name that stands alone, which means true
    size_t start, end; // in the text: from the name to the end of the value's last line
} GitSetting;

// Start one as {0}.
typedef struct {
    GitSetting *items;
    size_t count;
} GitConfig;

// False for what git would refuse, and for text with a NUL in it. Includes are not followed.
bool git_config_parse(const Buffer *text, GitConfig *config);
// The same for a repository's own file. False too if that cannot be read.
bool git_config_read(const char *repository, GitConfig *config);
// The last value, or NULL.
const char *git_config_get(const GitConfig *config, const char *key);
void git_config_free(GitConfig *config);
// One step in copying `text` without some of its settings, which must be taken in order. Appends the text from `*at` up
// to the setting, and moves `*at` past it.
void git_config_skip(const Buffer *text, const GitSetting *setting, size_t *at, Buffer *copy);
// Appends a section that holds one setting.
void git_config_append(Buffer *text, const char *key, const char *value);
