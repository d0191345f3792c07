#include "cli/session/installation.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

typedef struct {
    const char *folder;   // in the home, unless the caller's `variable` names another
    const char *variable; // or NULL
    const char *copy;     // or NULL
} Manager;

static const Manager managers[] = {
    {".pyenv", "PYENV_ROOT"},
    {".rbenv", "RBENV_ROOT"},
    {".nodenv", "NODENV_ROOT"},
    {".goenv", "GOENV_ROOT"},
    {".jenv", "JENV_ROOT"},
    {".volta", "VOLTA_HOME"},
    {".rustup", "RUSTUP_HOME"},
    {".asdf", "ASDF_DATA_DIR", ".tool-versions"},
    {".local/share/mise", "MISE_DATA_DIR", ".tool-versions"},
    {".local/share/uv/python"},
    {".local/share/pnpm"},
    {"Library/pnpm"},
    {".sdkman/candidates"},
    {".claude/local"},
};

// Beside bin, each marks a runtime that needs all of its folder: a venv, a JDK, Go, conda, Homebrew, Maven.
static const char *const runtime_marks[] = {"pyvenv.cfg", "lib/modules", "pkg/tool",
                                            "conda-meta", "Cellar",      "bin/m2.conf"};
static const char *const companions[] = {"lib", "lib64", "libexec", "include", "share"};

static const char *const credential_names[] = {
    ".env", ".env.*", "*credentials*", "*secret*", "*token*",  "*password*", "*.key",     "*.pem",
    "id_*", ".netrc", "*npmrc",        ".pypirc",  ".condarc", "pip.conf",   "auth.json", "vars",
};
static const char *const credential_paths[] = {
    "etc/npmrc",
    "versions/*/pip.conf",
    "versions/*/etc/npmrc",
    "installs/*/*/pip.conf",
    "installs/*/*/etc/npmrc",
    "var/postgres*",
    "var/mysql",
    "var/log",
};

static char *folder_of(const Manager *manager) {
    const char *named = manager->variable ? getenv(manager->variable) : NULL;
    return named && named[0] == '/' ? caller_resolve(named) : string_format("%s/%s", caller_home(), manager->folder);
}

static const Manager *find_manager(const char *path) {
    for (size_t i = 0; i < COUNT_OF(managers); i++) {
        AUTO_FREE char *folder = folder_of(&managers[i]);
        if (path_below(path, folder))
            return &managers[i];
    }
    return NULL;
}

bool installation_is_managed(const char *path) {
    return find_manager(path);
}

static void need_manager(const Manager *manager, Needs *needs) {
    AUTO_FREE char *folder = folder_of(manager);
    list_add(&needs->paths, folder);
    if (manager->variable)
        variables_set(&needs->variables, manager->variable, folder);
    if (manager->copy)
        list_add(&needs->copies, manager->copy);
}

static void need_prefix(const char *bin, Needs *needs) {
    AUTO_FREE char *prefix = string_copy(bin), *local = string_format("%s/.local", caller_home());
    path_go_up(prefix);
    // ~/.local/share holds every program's data, and a repository is somebody's work.
    bool is_local = strcmp(prefix, local) == 0;
    bool is_work = path_below(caller_home(), prefix) || (tree_holds(prefix, ".git") && !tree_holds(prefix, "Cellar"));
    for (size_t i = 0; i < COUNT_OF(runtime_marks) && !is_local && !is_work; i++)
        needs->whole = needs->whole || tree_holds(prefix, runtime_marks[i]);
    list_add(&needs->paths, needs->whole ? prefix : bin);
    for (size_t i = 0; i < COUNT_OF(companions) && !needs->whole && !is_work; i++)
        if (!is_local || text_starts_with(companions[i], "lib"))
            list_adopt(&needs->paths, string_format("%s/%s", prefix, companions[i]));
    for (size_t i = 0; i < COUNT_OF(managers); i++)
        if (strcmp(managers[i].folder, ".rustup") == 0 && tree_holds(bin, "rustup"))
            need_manager(&managers[i], needs);
}

void installation_needs(const char *path, bool is_folder, Needs *needs) {
    const Manager *manager = find_manager(path);
    const char *packages = strstr(path, "/node_modules/");
    AUTO_FREE char *folder = string_copy(path);
    if (!is_folder)
        path_go_up(folder);
    needs->whole = manager || packages;
    if (manager)
        need_manager(manager, needs);
    else if (packages)
        list_adopt(&needs->paths, string_format("%.*s/node_modules", (int)(packages - path), path));
    else if (strcmp(path_name(folder), "bin") == 0 || strcmp(path_name(folder), "sbin") == 0)
        need_prefix(folder, needs);
    else
        list_add(&needs->paths, path);
}

// Only * in `pattern` is special, and no link is followed.
static void find_pattern(const char *folder, const char *pattern, StringList *found) {
    size_t length = strcspn(pattern, "/");
    AUTO_FREE char *first = string_format("%.*s", (int)length, pattern);
    AUTO_FOLDER DIR *listing = strchr(first, '*') ? opendir(folder) : NULL;
    for (const char *name = listing ? folder_next(listing) : first; name; name = folder_next(listing)) {
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        struct stat status;
        if (fnmatch(first, name, 0) != 0 || lstat(path, &status) != 0 || S_ISLNK(status.st_mode))
            continue;
        if (pattern[length])
            find_pattern(path, pattern + length + 1, found);
        else
            list_add(found, path);
    }
}

static bool is_credential(DIR *folder, const char *name) {
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(credential_names); i++)
        if (fnmatch(credential_names[i], name, FNM_CASEFOLD) == 0)
            return fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
                   !(status.st_mode & S_IXUSR);
    return false;
}

void installation_find_credentials(const char *folder, StringList *found) {
    // Libraries and headers have such names too.
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (strcmp(path_name(folder), companions[i]) == 0)
            return;
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = NULL; (name = folder_next(listing));) {
        if (is_credential(listing, name))
            list_adopt(found, string_format("%s/%s", folder, name));
        for (size_t i = 0; i < COUNT_OF(credential_paths); i++)
            if (path_below(credential_paths[i], name))
                find_pattern(folder, credential_paths[i], found);
    }
}

static bool is_owners_program(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_mode & S_IXUSR && ~status->st_mode & (S_IROTH | S_IXOTH);
}

bool installation_needs_owner(const char *path, StringList *closed) {
    AUTO_FOLDER DIR *listing = opendir(path);
    AUTO_LIST StringList others = {0};
    struct stat status;
    if (!listing)
        return stat(path, &status) == 0 && is_owners_program(&status);
    bool needed = false;
    for (const char *name = NULL; (name = folder_next(listing));) {
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        needed |= is_owners_program(&status);
        if (!is_owners_program(&status) && !S_ISLNK(status.st_mode) && !(status.st_mode & S_IROTH))
            list_adopt(&others, string_format("%s/%s", path, name));
    }
    if (needed)
        list_extend(closed, &others);
    return needed;
}

void needs_free(Needs *needs) {
    list_free(&needs->paths);
    list_free(&needs->variables);
    list_free(&needs->copies);
}
