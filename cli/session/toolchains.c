// Making what is on the caller's PATH work inside, read-only. installation.h says what each program needs.
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/session/toolchains.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// What ends PATH inside.
#define USUAL_PATH "@/links:/usr/local/bin:/usr/bin:/bin:" LAYOUT_PROGRAMS ":~/.local/bin:~/.cargo/bin:~/go/bin"

enum {
    MAX_FOLDER_ENTRIES = 5000,
    MAX_SETTINGS_BYTES = 64 << 10,
    MAX_DEPTH = 3, // of one installation leading to another
};

// In the home. They are never shared, even if a link on PATH leads there.
static const char *const private_folders[] = {".ssh", ".gnupg", ".aws", ".kube", ".azure", ".password-store"};

bool session_can_see(const Session *session, const char *path) {
    return session_sees_system_path(path) || plan_find_share(&session->plan, path);
}

static bool is_private(const char *path) {
    const char *in_home = path_below(path, caller_home());
    if (!in_home)
        return false;
    for (size_t i = 0; i < COUNT_OF(private_folders); i++)
        if (path_below(in_home, private_folders[i]))
            return true;
    return false;
}

// A folder that holds the home or the project holds much else besides.
static bool is_too_wide(const Session *session, const char *path) {
    return path_below(caller_home(), path) || path_below(session->place.project, path) || share_is_system_path(path);
}

// The real path of something that exists, or NULL.
char *toolchains_resolve(Search *search, const char *path) {
    if (path[0] != '/' || access(path, F_OK) != 0)
        return NULL;
    char *real = agent_paths_resolve(path, &(Error){0});
    if (!real)
        list_add(&search->unfollowed, path);
    return real;
}

// Only of the first, and not of a link whose target can be seen in any case.
static void tell_of_unfollowed(const Search *search) {
    for (size_t i = 0; i < search->unfollowed.count; i++) {
        const char *path = search->unfollowed.items[i];
        AUTO_FREE char *target = caller_resolve(path);
        Error why;
        if (session_can_see(search->session, target) || !agent_could_write(path, &why))
            continue;
        output_notice("%s is not shared: %s; put the real path on PATH, or see: sandvault project forget --help",
                      target, why.message);
        return;
    }
}

bool toolchains_may_share(const Session *session, const char *path) {
    if (session_can_see(session, path) || is_private(path) || is_too_wide(session, path))
        return false;
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISLNK(status.st_mode);
}

// The real folder of the Python that a virtual environment was made with, or NULL. A pyvenv.cfg that an agent could
// have written is believed only if it names a version manager's Python.
static char *find_base_python(Search *search, const char *venv) {
    AUTO_FREE char *settings = path_join(venv, "pyvenv.cfg");
    AUTO_BUFFER Buffer contents = {0};
    if (!agent_paths_read(settings, MAX_SETTINGS_BYTES, &contents, &(Error){0}))
        return NULL;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&contents), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i];
        line[strcspn(line, "\r")] = '\0';
        if (!text_starts_with(line, "home = /"))
            continue;
        AUTO_FREE char *python = toolchains_resolve(search, strchr(line, '/'));
        if (!python || session_can_see(search->session, python))
            return NULL;
        if (agent_could_write(settings, NULL) && !installation_is_managed(python))
            return NULL;
        return TAKE(python);
    }
    return NULL;
}

// Python looks for what `pip install --user` added under HOME, which is another folder inside. A .pth file there
// points it at the caller's.
static void point_at_user_packages(Session *session, const char *libraries) {
    const char *in_home = path_below(libraries, caller_home());
    if (!in_home || strcmp(in_home, ".local/lib") != 0)
        return;
    AUTO_FOLDER DIR *listing = opendir(libraries);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        // A newline would start another line of that file, which Python may run as code.
        if (!text_starts_with(name, "python") || strchr(libraries, '\n') || strchr(name, '\n'))
            continue;
        AUTO_FREE char *file = string_format("~/.local/lib/%s/site-packages/sandvault-caller.pth", name);
        AUTO_FREE char *line = string_format("%s/%s/site-packages\n", libraries, name);
        seed_files_add_text(&session->launch.seed_files, file, 0644, line);
    }
}

// Whether a link in `folder` with this target can lead to something that is not visible already.
static bool may_lead_elsewhere(const char *folder, const char *target) {
    if (!strchr(target, '/') || session_sees_system_path(target))
        return false;
    return target[0] == '/' || !session_sees_system_path(folder);
}

bool toolchains_is_program(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

static void add_link_target(Search *search, const char *folder, const char *name, int depth) {
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = string_format("%s/%s", folder, name);
    if (readlink(link, target, sizeof target - 1) <= 0)
        return;
    if (!may_lead_elsewhere(folder, target) || !toolchains_is_program(link))
        return;
    AUTO_FREE char *real = toolchains_resolve(search, link);
    if (!real)
        return;
    toolchains_add(search, real, depth + 1);
    // A further link on the way there may not exist inside, so a direct one goes on PATH.
    if (target[0] == '/' && strcmp(target, real) != 0) {
        AUTO_FREE char *shortcut = string_format("@/links/%s", name);
        seed_files_add_text(&search->session->launch.seed_files, shortcut, S_IFLNK, real);
    }
}

static void add_link_targets(Search *search, const char *folder, int depth) {
    AUTO_FOLDER DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (int count = 0; count < MAX_FOLDER_ENTRIES; count++) {
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return;
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            add_link_target(search, folder, entry->d_name, depth);
    }
}

static void add_base_python(Search *search, const char *venv, int depth) {
    AUTO_FREE char *python = find_base_python(search, venv);
    if (python)
        toolchains_add(search, python, depth + 1);
}

// `real` is a folder on PATH, or a program.
void toolchains_add(Search *search, const char *real, int depth) {
    if (depth > MAX_DEPTH || session_can_see(search->session, real) || list_contains(&search->seen, real))
        return;
    list_add(&search->seen, real);
    struct stat status;
    if (stat(real, &status) != 0)
        return;
    size_t first_new = search->needs.count;
    installation_needs(real, S_ISDIR(status.st_mode), &search->needs);
    for (size_t i = first_new, end = search->needs.count; i < end; i++) {
        // A copy, since the list moves as it grows.
        Root root = search->needs.roots[i];
        if (!toolchains_may_share(search->session, root.path))
            continue;
        if (root.role == ROLE_VENV)
            add_base_python(search, root.path, depth);
        if (root.role == ROLE_PROGRAMS)
            add_link_targets(search, root.path, depth);
    }
}

static void add_projects_python(Search *search) {
    static const char *const names[] = {".venv", "venv"};
    const char *tree = session_work_tree(search->session);
    if (!tree[0])
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *venv = string_format("%s/%s", tree, names[i]);
        if (access(venv, F_OK) != 0)
            continue;
        AUTO_FREE char *python = find_base_python(search, venv);
        if (python && installation_is_managed(python))
            toolchains_add(search, python, 0);
    }
}

// Browsers and Pythons. Each is linked into the account's own folder, where its installer can still add others. A
// browser's profiles, with their cookies, lie beside them.
static void add_cached(Search *search, const char *cache) {
    static const char versions[] = "[a-z]*-[0-9]*";
    AUTO_FREE char *named = string_format("%s/%s", caller_home(), cache);
    AUTO_FREE char *folder = toolchains_resolve(search, named);
    if (!folder || !toolchains_may_share(search->session, folder))
        return;
    needs_add(&search->needs, folder, ROLE_LISTED, versions, NULL);
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        AUTO_FREE char *link = string_format("~/%s/%s", cache, name);
        AUTO_FREE char *target = string_format("%s/%s", folder, name);
        if (fnmatch(versions, name, 0) == 0)
            seed_files_add_text(&search->session->launch.seed_files, link, S_IFLNK, target);
    }
}

// Returns the folder as PATH is to name it inside.
static char *add_path_entry(Search *search, const char *entry) {
    if (strcmp(entry, "/usr/local/bin") == 0)
        add_link_targets(search, entry, 0);
    // Under WSL, Windows's folders are slow to read and their programs cannot run.
    bool is_windows = fnmatch("/mnt/[a-z]/*", entry, 0) == 0;
    if (entry[0] != '/' || session_sees_system_path(entry) || is_windows)
        return string_copy(entry);
    char *real = toolchains_resolve(search, entry);
    if (!real)
        return string_copy(entry);
    toolchains_add(search, real, 0);
    return real;
}

// Each is passed on, and the libraries in its folders are shared.
static void add_search_paths(Search *search) {
    static const char *const variables[] = {"LD_LIBRARY_PATH",
                                            "DYLD_LIBRARY_PATH",
                                            "DYLD_FALLBACK_LIBRARY_PATH",
                                            "LIBRARY_PATH",
                                            "CPATH",
                                            "C_INCLUDE_PATH",
                                            "CPLUS_INCLUDE_PATH",
                                            "PKG_CONFIG_PATH",
                                            "PYTHONPATH",
                                            "NODE_PATH",
                                            "PERL5LIB",
                                            "RUBYLIB",
                                            "CLASSPATH"};
    for (size_t i = 0; i < COUNT_OF(variables) && !search->session->launch.is_tool; i++) {
        const char *value = getenv(variables[i]);
        if (!value)
            continue;
        AUTO_LIST StringList entries = {0};
        list_split(&entries, value, ':');
        for (char **entry = entries.items; entry && *entry; entry++) {
            char *real = toolchains_resolve(search, *entry);
            if (!real)
                continue;
            needs_add(&search->needs, real, ROLE_LIBRARIES, NULL, NULL);
            free(*entry);
            *entry = real;
        }
        AUTO_FREE char *inside = list_join(&entries, ":");
        variables_set(&search->session->launch.seed_files.variables, variables[i], inside);
    }
}

static void seed_settings(Session *session, const Needs *needs) {
    SeedFiles *seed_files = &session->launch.seed_files;
    for (size_t i = 0; i < needs->variables.count; i++)
        list_add_unique(&seed_files->variables, needs->variables.items[i]);
    for (size_t i = 0; i < needs->copies.count; i++) {
        AUTO_FREE char *copy = string_format("~/%s", needs->copies.items[i]);
        AUTO_BUFFER Buffer contents = {0};
        if (agent_paths_read(copy, MAX_SETTINGS_BYTES, &contents, &(Error){0}))
            seed_files_add(seed_files, copy, 0644, &contents);
    }
}

static void share_needs(Session *session, const Needs *needs) {
    AUTO_FREE Root *roots = memory_allocate(needs->count + 1, sizeof *roots);
    size_t count = 0;
    for (const Root *root = needs->roots; root < needs->roots + needs->count; root++) {
        if (!toolchains_may_share(session, root->path))
            continue;
        roots[count++] = *root;
        point_at_user_packages(session, root->path);
    }
    session_expose(session, roots, count);
    seed_settings(session, needs);
}

// Fills `inside` with the folders as PATH is to name them there.
static void share_path(Session *session, const StringList *outside, StringList *inside) {
    Search search = {.session = session};
    for (size_t i = 0; i < outside->count; i++)
        list_adopt(inside, add_path_entry(&search, outside->items[i]));
    add_projects_python(&search);
    add_cached(&search, LAYOUT_CACHES "/ms-playwright");
    add_cached(&search, ".cache/puppeteer/chrome-headless-shell");
    add_cached(&search, ".local/share/uv/python");
    add_search_paths(&search);
    toolchains_add_named_programs(&search);
    share_needs(session, &search.needs);
    tell_of_unfollowed(&search);
    list_free(&search.unfollowed);
    needs_free(&search.needs);
    list_free(&search.seen);
}

static bool holds_share(const Session *session, const char *folder) {
    for (size_t i = 0; i < session->plan.share_count; i++)
        if (path_below(session->plan.shares[i].path, folder))
            return true;
    return false;
}

// A runtime's own folder need not be a share: its parts may be.
static void pass_if_visible(Session *session, const char *name) {
    const char *value = getenv(name);
    if (!value || value[0] != '/' || access(value, F_OK) != 0)
        return;
    AUTO_FREE char *real = agent_paths_resolve(value, &(Error){0});
    if (!real)
        return;
    AUTO_FREE char *programs = path_join(real, "bin");
    if (session_can_see(session, real) || holds_share(session, programs))
        variables_set(&session->launch.seed_files.variables, name, real);
}

static void set_path(Session *session, const StringList *entries) {
    AUTO_LIST StringList all = {0};
    list_add(&all, "@/bin");
    list_extend(&all, entries);
    list_split(&all, USUAL_PATH, ':');
    AUTO_LIST StringList unique = {0};
    for (size_t i = 0; i < all.count; i++)
        list_add_unique(&unique, all.items[i]);
    AUTO_FREE char *path = list_join(&unique, ":");
    variables_set(&session->launch.seed_files.variables, "PATH", path);
}

char *session_find_program(const char *name) {
    AUTO_LIST StringList folders = {0};
    list_split(&folders, getenv("PATH") ? getenv("PATH") : "", ':');
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *program = path_join(folders.items[i], name);
        if (program[0] == '/' && access(program, X_OK) == 0)
            return TAKE(program);
    }
    return NULL;
}

bool session_share_toolchains(Session *session, Error *error) {
    static const char *const locations[] = {"JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"};
    AUTO_LIST StringList outside = {0};
    const char *callers_path = getenv("PATH");
    if (callers_path)
        list_split(&outside, callers_path, ':');
    list_extend(&outside, &session->program_folders);
    AUTO_LIST StringList inside = {0};
    const Setting *wanted = &session->loaded.policy.toolchains;
    if (!wanted->present || wanted->number)
        share_path(session, &outside, &inside);
    else
        list_extend(&inside, &outside);
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        pass_if_visible(session, locations[i]);
    set_path(session, &inside);
    return true;
}
