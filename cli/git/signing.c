#include "cli/git/signing.h"

#include <fcntl.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "lib/base/wildcard.h"

// Every start makes this search, so it is short, and shorter still where the project is itself a repository.
enum { DEPTH_IN_REPOSITORY = 1, DEPTH_IN_FOLDER = 3, MAX_ENTRIES = 500 };

const char *const git_signing_switches[] = {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"};

bool git_setting_is_true(const StringList *settings, const char *key) {
    static const char *const falsehoods[] = {"", "false", "no", "off", "0"};
    const char *value = variables_get(settings, key);
    return value && !wildcard_any_matches(falsehoods, COUNT_OF(falsehoods), value, FNM_CASEFOLD);
}

bool git_signs_unasked(const StringList *settings) {
    for (size_t i = 0; i < GIT_SIGNING_SWITCH_COUNT; i++)
        if (git_setting_is_true(settings, git_signing_switches[i]))
            return true;
    return false;
}

static void take_setting(const GitSetting *setting, StringList *settings) {
    bool is_switch = wildcard_any_matches(git_signing_switches, GIT_SIGNING_SWITCH_COUNT, setting->key, 0);
    if (is_switch || strcmp(setting->key, "push.gpgsign") == 0)
        variables_set(settings, setting->key, setting->value ? setting->value : "true");
}

void git_signing_parse(const Buffer *text, StringList *settings) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_parse(text, &config);
    for (size_t i = 0; i < config.count; i++)
        take_setting(&config.items[i], settings);
}

static void read_included(const char *repository, const char *named, StringList *settings) {
    AUTO_FREE char *path = strchr("/~", named[0]) ? string_copy(named) : path_join(repository, named);
    AUTO_BUFFER Buffer text = {0};
    if (agent_paths_read(path, GIT_CONFIG_MAX_BYTES, &text, &(Error){0}))
        git_signing_parse(&text, settings);
}

void git_signing_read(const char *repository, StringList *settings) {
    AUTO_FREE char *file = path_join(repository, "config");
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_read(repository, &config);
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        take_setting(setting, settings);
        if (setting->value && git_key_includes(repository, setting->key, file))
            read_included(repository, setting->value, settings);
    }
}

// Adds what the folder holds, but for hidden names. It follows no link.
static void list_entries(const char *folder, StringList *paths) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, folder);
    AUTO_LIST StringList names = {0};
    if (fd >= 0)
        tree_list_names(fd, &names);
    for (size_t i = 0; i < names.count && paths->count < MAX_ENTRIES; i++)
        if (names.items[i][0] != '.' && strcmp(names.items[i], "node_modules") != 0)
            list_adopt(paths, path_join(folder, names.items[i]));
}

// A submodule's or a worktree's .git is a file, and its repository is found by way of its owner.
static bool add_if_repository(const char *tree, StringList *repositories) {
    AUTO_FREE char *dot_git = path_join(tree, ".git");
    struct stat status;
    if (lstat(dot_git, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    git_list_with_submodules(dot_git, repositories);
    return true;
}

void git_list_project_repositories(const char *project, StringList *repositories) {
    AUTO_FREE char *own = git_folder_of(project);
    if (own)
        git_list_with_submodules(own, repositories);
    int last_depth = own ? DEPTH_IN_REPOSITORY : DEPTH_IN_FOLDER;
    AUTO_LIST StringList paths = {0};
    list_entries(project, &paths);
    size_t next = 0;
    for (int depth = 1; depth <= last_depth; depth++)
        for (size_t end = paths.count; next < end; next++)
            if (!add_if_repository(paths.items[next], repositories) && depth < last_depth)
                list_entries(paths.items[next], &paths);
}
