#include "cli/session/installation.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

// What is shown at the top of each kind of folder, besides programs. The patterns have blanks between them.
#define RBENV_LIKE "bin shims libexec versions version plugins completions *.d"
#define PNPM "bin global nodejs .tools"
#define PREFIX "bin sbin lib lib32 lib64 libexec include share man "

typedef struct {
    const char *folder;   // in the home, unless the caller's `variable` names another
    const char *variable; // or NULL
    const char *names;
    const char *copy; // a file of the home that it reads, or NULL
} Manager;

static const Manager managers[] = {
    {".pyenv", "PYENV_ROOT", RBENV_LIKE},
    {".rbenv", "RBENV_ROOT", RBENV_LIKE},
    {".nodenv", "NODENV_ROOT", RBENV_LIKE},
    {".goenv", "GOENV_ROOT", RBENV_LIKE},
    {".jenv", "JENV_ROOT", RBENV_LIKE " available-plugins"},
    {".volta", "VOLTA_HOME", "bin tools layout.v[0-9]"},
    {".rustup", "RUSTUP_HOME", "toolchains settings.toml update-hashes"},
    {".asdf", "ASDF_DATA_DIR", "bin shims installs plugins lib completions asdf.* version.txt", ".tool-versions"},
    {".local/share/mise", "MISE_DATA_DIR", "shims installs plugins migrations", ".tool-versions"},
    {".local/share/uv/python", NULL, "*-[0-9]*"},
    {".local/share/pnpm", NULL, PNPM},
    {"Library/pnpm", NULL, PNPM},
    {".sdkman/candidates", NULL, "[a-z]*"},
    {".claude/local", NULL, "node_modules package.json"},
};

// A runtime that needs more than the libraries beside its programs. It is known by an entry of its top folder.
typedef struct {
    const char *mark;
    const char *names;
} Runtime;

static const Runtime runtimes[] = {
    {"lib/modules", PREFIX "conf jmods legal release"},
    {"pkg/tool", PREFIX "pkg src api misc VERSION go.env"},
    {"conda-meta",
     PREFIX "conda-meta condabin envs etc go ssl shell compiler_compat plugins resources translations *-linux-gnu "
            "*-apple-darwin*"},
    {"Cellar", PREFIX "Cellar Caskroom Frameworks Homebrew Library completions etc opt"},
    {"bin/m2.conf", PREFIX "boot conf"},
    {"bin/cache/dart-sdk", PREFIX "packages version"},
    {"lib/googlecloudsdk", PREFIX "data platform VERSION"},
};

// These keep their programs in the top folder itself: .NET, Zig.
static const Runtime flat_runtimes[] = {
    {"host/fxr", "host sdk sdk-manifests shared packs templates metadata"},
    {"lib/std/std.zig", "lib"},
};

// What a plain bin folder needs of the folders beside it.
static const char *const companions[] = {"lib", "lib64", "libexec", "include", "share"};

// What is hidden even in folders that are shown whole. Tools keep credentials in all but the first.
static const char *const exceptions[] = {
    // A hook there rewrites pyenv's shims after `pip install`. They are read-only inside, so pip would seem to fail.
    // The whole folder is hidden, since pyenv fails on a hook that it can list but not read.
    "pyenv.d/exec",
    "etc/conda/activate.d/env_vars.sh",
    "envs/*/etc/conda/activate.d/env_vars.sh",
    "etc/npmrc",
    "conda-meta/state",
    "envs/*/conda-meta/state",
    "envs/*/.condarc",
    "envs/*/pip.conf",
    "envs/*/etc/npmrc",
    "versions/*/pip.conf",
    "versions/*/etc/npmrc",
    "installs/*/*/pip.conf",
    "installs/*/*/etc/npmrc",
};

void needs_add(Needs *needs, const char *path, Role role, const char *names, const char *program_folder) {
    for (size_t i = 0; i < needs->count; i++)
        if (strcmp(needs->roots[i].path, path) == 0)
            return;
    needs->roots = memory_resize(needs->roots, needs->count + 1, sizeof *needs->roots);
    needs->roots[needs->count++] =
        (Root){string_copy(path), role, names, program_folder ? string_copy(program_folder) : NULL};
}

// Its real path, or "" if the way there is through an agent's link.
static const char *folder_of(const Manager *manager) {
    static char *folders[COUNT_OF(managers)];
    char **folder = &folders[manager - managers];
    if (*folder)
        return *folder;
    const char *named = manager->variable ? getenv(manager->variable) : NULL;
    AUTO_FREE char *usual = path_join(caller_home(), manager->folder);
    *folder = agent_paths_resolve(named && named[0] == '/' ? named : usual, &(Error){0});
    if (!*folder)
        *folder = string_copy("");
    return *folder;
}

static const Manager *find_manager(const char *path) {
    for (const Manager *manager = managers; manager < managers + COUNT_OF(managers); manager++)
        if (folder_of(manager)[0] && path_below(path, folder_of(manager)))
            return manager;
    return NULL;
}

bool installation_is_managed(const char *path) {
    return find_manager(path);
}

static void need_manager(const Manager *manager, Needs *needs) {
    const char *folder = folder_of(manager);
    if (!folder[0] || access(folder, F_OK) != 0)
        return;
    needs_add(needs, folder, ROLE_LISTED, manager->names, NULL);
    if (manager->variable)
        variables_set(&needs->variables, manager->variable, folder);
    if (manager->copy)
        list_add_unique(&needs->copies, manager->copy);
}

// An agent must not be able to make a folder look like a runtime, and so have more of it shared.
static bool has_mark(const char *folder, const char *mark) {
    AUTO_FREE char *path = path_join(folder, mark);
    return tree_holds(folder, mark) && !agent_could_have_named(path);
}

// Returns whether the folder is one of these runtimes.
static bool need_runtime(const char *folder, const Runtime *kinds, size_t count, Needs *needs) {
    for (const Runtime *kind = kinds; kind < kinds + count; kind++) {
        if (!has_mark(folder, kind->mark))
            continue;
        needs_add(needs, folder, ROLE_LISTED, kind->names, NULL);
        return true;
    }
    return false;
}

// The home, a folder above it, or a repository other than those that Homebrew and Flutter are installed as.
static bool holds_somebodys_work(const char *prefix) {
    if (path_below(caller_home(), prefix))
        return true;
    return tree_holds(prefix, ".git") && !has_mark(prefix, "Cellar") && !has_mark(prefix, "bin/cache/dart-sdk");
}

// Under a umask of 077 all is closed. Beside an open bin folder, a closed one was closed on purpose.
static bool is_more_private(const char *folder, const char *bin) {
    struct stat of_folder, of_bin;
    if (lstat(folder, &of_folder) != 0 || lstat(bin, &of_bin) != 0)
        return true;
    return (of_bin.st_mode & S_IROTH) && !(of_folder.st_mode & S_IROTH);
}

// An agent that could write the bin folder could have named a program after any folder that it wants to see. So then
// the programs' names bring no folders along.
static void need_prefix(const char *bin, bool is_agents, Needs *needs) {
    AUTO_FREE char *prefix = string_copy(bin);
    path_go_up(prefix);
    // ~/.local/share holds every program's data, so of ~/.local only the libraries come along.
    AUTO_FREE char *local = path_join(caller_home(), ".local");
    bool is_local = strcmp(prefix, local) == 0;
    bool is_alone = !is_local && holds_somebodys_work(prefix);
    if (!is_alone && !is_local) {
        // This mark may be an agent's, as it is in any project. It then shows little more than a plain prefix does.
        if (tree_holds(prefix, "pyvenv.cfg")) {
            bool is_genuine = !is_agents && has_mark(prefix, "pyvenv.cfg");
            needs_add(needs, prefix, ROLE_VENV, NULL, is_genuine ? bin : NULL);
            return;
        }
        if (need_runtime(prefix, runtimes, COUNT_OF(runtimes), needs))
            return;
    }
    needs_add(needs, bin, ROLE_PROGRAMS, NULL, NULL);
    for (size_t i = 0; !is_alone && i < COUNT_OF(companions); i++) {
        AUTO_FREE char *folder = path_join(prefix, companions[i]);
        bool is_share = strcmp(companions[i], "share") == 0;
        if (is_local && !text_starts_with(companions[i], "lib"))
            continue;
        // With no programs to go by, ROLE_DATA shows only the folders of languages.
        if (is_more_private(folder, bin))
            needs_add(needs, folder, ROLE_DATA, NULL, NULL);
        else
            needs_add(needs, folder, is_share ? ROLE_DATA : ROLE_LIBRARIES, NULL, is_agents ? NULL : bin);
    }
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
    if (manager) {
        need_manager(manager, needs);
        return;
    }
    AUTO_FREE char *folder = string_copy(path);
    if (!is_folder)
        path_go_up(folder);
    // Another user's installation is shared only as anyone would read it, whatever their agents make it look like.
    bool is_agents = agent_paths_writers(folder, NULL) & ~(Writers)WRITER_PEER;
    const char *packages = strstr(path, "/node_modules/");
    if (packages && !is_agents) {
        AUTO_FREE char *top = string_format("%.*s/node_modules", (int)(packages - path), path);
        needs_add(needs, top, ROLE_WHOLE, NULL, NULL);
    } else if (strcmp(path_name(folder), "bin") == 0 || strcmp(path_name(folder), "sbin") == 0) {
        if (is_folder || !is_agents)
            need_prefix(folder, is_agents, needs);
        else
            needs_add(needs, path, ROLE_PROGRAMS, NULL, NULL);
        need_rustup(folder, needs);
    } else if (!need_runtime(folder, flat_runtimes, COUNT_OF(flat_runtimes), needs)) {
        needs_add(needs, path, ROLE_PROGRAMS, NULL, NULL);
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

void installation_find_exceptions(const char *folder, StringList *found) {
    for (size_t i = 0; i < COUNT_OF(exceptions); i++)
        find_pattern(folder, exceptions[i], found);
}

void needs_free(Needs *needs) {
    for (size_t i = 0; i < needs->count; i++) {
        free(needs->roots[i].path);
        free(needs->roots[i].program_folder);
    }
    free(needs->roots);
    list_free(&needs->variables);
    list_free(&needs->copies);
    *needs = (Needs){0};
}
