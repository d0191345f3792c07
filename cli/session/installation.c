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

// A version manager, whose folder is shared whole.
typedef struct {
    const char *folder;   // in the home, unless the caller's `variable` names another
    const char *variable; // or NULL
    const char *copy;     // a file of the home that it reads, or NULL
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
// What a plain bin folder needs of the folders beside it.
static const char *const companions[] = {"lib", "lib64", "libexec", "include", "share"};

// Of files at the top of a shared folder.
static const char *const credential_names[] = {
    ".env", ".env.*", "*credentials*", "*secret*", "*token*",  "*password*", "*.key",     "*.pem",
    "id_*", ".netrc", "*npmrc",        ".pypirc",  ".condarc", "pip.conf",   "auth.json", "vars",
};
// Where tools keep credentials and data further down.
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
    if (named && named[0] == '/')
        return caller_resolve(named);
    return string_format("%s/%s", caller_home(), manager->folder);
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

static bool is_runtime(const char *prefix) {
    for (size_t i = 0; i < COUNT_OF(runtime_marks); i++)
        if (tree_holds(prefix, runtime_marks[i]))
            return true;
    return false;
}

// The home, a folder above it, or a repository other than Homebrew's.
static bool holds_somebodys_work(const char *prefix) {
    return path_below(caller_home(), prefix) || (tree_holds(prefix, ".git") && !tree_holds(prefix, "Cellar"));
}

static void need_prefix(const char *bin, Needs *needs) {
    AUTO_FREE char *prefix = string_copy(bin);
    path_go_up(prefix);
    if (holds_somebodys_work(prefix)) {
        list_add(&needs->paths, bin);
        return;
    }
    // ~/.local/share holds every program's data, so of ~/.local only the libraries come along.
    AUTO_FREE char *local = string_format("%s/.local", caller_home());
    bool is_local = strcmp(prefix, local) == 0;
    if (!is_local && is_runtime(prefix)) {
        needs->is_self_contained = true;
        list_add(&needs->paths, prefix);
        return;
    }
    list_add(&needs->paths, bin);
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (!is_local || text_starts_with(companions[i], "lib"))
            list_adopt(&needs->paths, string_format("%s/%s", prefix, companions[i]));
}

// The programs beside rustup only start the real ones, which lie in its own folder.
static void need_rustup(const char *bin, Needs *needs) {
    if (!tree_holds(bin, "rustup"))
        return;
    for (size_t i = 0; i < COUNT_OF(managers); i++)
        if (strcmp(managers[i].folder, ".rustup") == 0)
            need_manager(&managers[i], needs);
}

void installation_needs(const char *path, bool is_folder, Needs *needs) {
    const Manager *manager = find_manager(path);
    const char *packages = strstr(path, "/node_modules/");
    AUTO_FREE char *folder = string_copy(path);
    if (!is_folder)
        path_go_up(folder);
    needs->is_self_contained = manager || packages;
    if (manager) {
        need_manager(manager, needs);
    } else if (packages) {
        list_adopt(&needs->paths, string_format("%.*s/node_modules", (int)(packages - path), path));
    } else if (strcmp(path_name(folder), "bin") == 0 || strcmp(path_name(folder), "sbin") == 0) {
        need_prefix(folder, needs);
        need_rustup(folder, needs);
    } else {
        list_add(&needs->paths, path);
    }
}

static void find_pattern(const char *folder, const char *pattern, StringList *found);

// `name` has matched a component of a pattern, and `rest` is what follows that: nothing, or a slash and more.
static void follow_match(const char *folder, const char *name, const char *rest, StringList *found) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    if (S_ISLNK(status.st_mode))
        return;
    if (rest[0])
        find_pattern(path, rest + 1, found);
    else
        list_add(found, path);
}

// Only * in `pattern` is special, and no link is followed.
static void find_pattern(const char *folder, const char *pattern, StringList *found) {
    size_t length = strcspn(pattern, "/");
    AUTO_FREE char *component = string_format("%.*s", (int)length, pattern);
    if (!strchr(component, '*')) {
        follow_match(folder, component, pattern + length, found);
        return;
    }
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = folder_next(listing); name; name = folder_next(listing))
        if (fnmatch(component, name, 0) == 0)
            follow_match(folder, name, pattern + length, found);
}

static bool has_credential_name(const char *name) {
    for (size_t i = 0; i < COUNT_OF(credential_names); i++)
        if (fnmatch(credential_names[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

// A program may have such a name too, and is not one.
static bool is_credential(DIR *folder, const char *name) {
    if (!has_credential_name(name))
        return false;
    struct stat status;
    if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR);
}

void installation_find_credentials(const char *folder, StringList *found) {
    // Libraries and headers have such names too.
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (strcmp(path_name(folder), companions[i]) == 0)
            return;
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        if (is_credential(listing, name))
            list_adopt(found, string_format("%s/%s", folder, name));
        for (size_t i = 0; i < COUNT_OF(credential_paths); i++)
            if (path_below(credential_paths[i], name))
                find_pattern(folder, credential_paths[i], found);
    }
}

static bool is_owners_program(const struct stat *status) {
    bool is_program = S_ISREG(status->st_mode) && (status->st_mode & S_IXUSR);
    bool anyone_can_run = (status->st_mode & S_IROTH) && (status->st_mode & S_IXOTH);
    return is_program && !anyone_can_run;
}

bool installation_needs_owner(const char *path, StringList *owners_files) {
    AUTO_FOLDER DIR *listing = opendir(path);
    struct stat status;
    if (!listing) {
        if (stat(path, &status) != 0)
            return false;
        return is_owners_program(&status);
    }
    bool is_needed = false;
    AUTO_LIST StringList others = {0};
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (is_owners_program(&status))
            is_needed = true;
        else if (!S_ISLNK(status.st_mode) && !(status.st_mode & S_IROTH))
            list_adopt(&others, string_format("%s/%s", path, name));
    }
    if (is_needed)
        list_extend(owners_files, &others);
    return is_needed;
}

void needs_free(Needs *needs) {
    list_free(&needs->paths);
    list_free(&needs->variables);
    list_free(&needs->copies);
}
