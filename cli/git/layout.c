#include "cli/git/layout.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/git/config.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MAX_MODULE_DEPTH = 64 };

static char *resolve_from(const char *folder, const char *path) {
    AUTO_FREE char *whole = path[0] == '/' ? string_copy(path) : string_format("%s/%s", folder, path);
    return realpath(whole, NULL);
}

static mode_t kind_of(const char *folder, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// Reads a file that holds `prefix` and then one path, and returns the real path that it leads to.
static char *follow(const char *folder, const char *name, const char *prefix) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, PATH_MAX, &text, &(Error){0}))
        return NULL;
    if (!text_starts_with(buffer_text(&text), prefix))
        return NULL;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        text.data[--text.length] = '\0';
    return text.length > strlen(prefix) ? resolve_from(folder, text.data + strlen(prefix)) : NULL;
}

static bool is_same(const char *first, const char *second) {
    return first && second && strcmp(first, second) == 0;
}

static char *parent_of(const char *path) {
    char *parent = string_copy(path);
    path_go_up(parent);
    return parent;
}

bool git_is_repository(const char *folder) {
    return kind_of(folder, "HEAD") && kind_of(folder, "objects");
}

char *git_folder_of(const char *tree) {
    return kind_of(tree, ".git") == S_IFREG ? follow(tree, ".git", "gitdir: ") : resolve_from(tree, ".git");
}

char *git_worktree_file_of(const char *worktree_folder) {
    AUTO_FREE char *file = follow(worktree_folder, "gitdir", "");
    if (!file || strcmp(path_name(file), ".git") != 0)
        return NULL;
    AUTO_FREE char *tree = parent_of(file);
    if (kind_of(tree, ".git") != S_IFREG)
        return NULL;
    AUTO_FREE char *back = git_folder_of(tree);
    return is_same(back, worktree_folder) ? TAKE(file) : NULL;
}

// The nearest work tree above whose repository holds this folder.
static char *find_tree_above(const char *folder) {
    AUTO_FREE char *tree = string_copy(folder);
    while (path_go_up(tree)) {
        AUTO_FREE char *repository = git_folder_of(tree);
        if (repository && path_below(repository, tree) && path_below(folder, repository))
            return TAKE(tree);
    }
    return NULL;
}

static char *find_owner_of_worktree(const char *tree, const char *worktree_folder) {
    AUTO_FREE char *file = git_worktree_file_of(worktree_folder);
    if (!file || !is_same(path_below(file, tree), ".git"))
        return NULL;
    AUTO_FREE char *worktrees = parent_of(worktree_folder);
    AUTO_FREE char *common = parent_of(worktrees);
    if (strcmp(path_name(worktrees), "worktrees") != 0 || !git_is_repository(common))
        return NULL;
    char *main_tree = find_tree_above(common);
    return main_tree ? main_tree : TAKE(common);
}

static char *find_owner_of_submodule(const char *tree, const char *repository) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_read(repository, &config);
    const char *named = git_config_get(&config, "core.worktree");
    AUTO_FREE char *back = named ? resolve_from(repository, named) : NULL;
    if (!is_same(back, tree))
        return NULL;
    AUTO_FREE char *above = string_copy(tree);
    while (path_go_up(above)) {
        AUTO_FREE char *outer = git_folder_of(above);
        const char *inside = outer ? path_below(repository, outer) : NULL;
        if (inside && path_below(inside, "modules"))
            return TAKE(above);
    }
    return NULL;
}

char *git_owner_of(const char *tree) {
    AUTO_FREE char *folder = kind_of(tree, ".git") == S_IFREG ? git_folder_of(tree) : NULL;
    if (!folder)
        return NULL;
    if (kind_of(folder, "commondir"))
        return find_owner_of_worktree(tree, folder);
    return find_owner_of_submodule(tree, folder);
}

char *git_separate_folder_of(const char *tree) {
    AUTO_FREE char *folder = kind_of(tree, ".git") == S_IFDIR ? NULL : git_folder_of(tree);
    if (!folder || path_overlaps(folder, tree) || !git_is_repository(folder) || kind_of(folder, "commondir"))
        return NULL;
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_read(folder, &config);
    const char *named = git_config_get(&config, "core.worktree");
    const char *bare = git_config_get(&config, "core.bare");
    AUTO_FREE char *back = named ? resolve_from(folder, named) : NULL;
    // --separate-git-dir names no work tree. A folder called .git belongs to the tree around it.
    bool unclaimed = !named && strcasecmp(path_name(folder), ".git") != 0 && is_same(bare, "false");
    return unclaimed || is_same(back, tree) ? TAKE(folder) : NULL;
}

static void list_subfolders(const char *folder, StringList *paths) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, folder);
    AUTO_LIST StringList names = {0};
    if (fd >= 0)
        tree_list_names(fd, &names);
    for (size_t i = 0; i < names.count; i++)
        if (kind_of(folder, names.items[i]) == S_IFDIR)
            list_adopt(paths, string_format("%s/%s", folder, names.items[i]));
}

// A submodule's name may hold slashes, so a folder in modules/ may only be on the way to a repository.
static void list_repositories(const char *folder, bool is_repository, int depth, StringList *repositories) {
    if (is_repository)
        list_add(repositories, folder);
    AUTO_FREE char *modules = string_format("%s/modules", folder);
    AUTO_LIST StringList below = {0};
    if (depth < MAX_MODULE_DEPTH)
        list_subfolders(is_repository ? modules : folder, &below);
    for (size_t i = 0; i < below.count; i++)
        list_repositories(below.items[i], git_is_repository(below.items[i]), depth + 1, repositories);
}

void git_list_with_submodules(const char *repository, StringList *repositories) {
    list_repositories(repository, true, 0, repositories);
}

void git_list_worktree_folders(const char *repository, StringList *folders) {
    AUTO_LIST StringList repositories = {0};
    git_list_with_submodules(repository, &repositories);
    for (size_t i = 0; i < repositories.count; i++) {
        AUTO_FREE char *worktrees = string_format("%s/worktrees", repositories.items[i]);
        list_subfolders(worktrees, folders);
    }
}
