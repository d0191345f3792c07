// Making what is on the caller's PATH work inside, read-only. installation.h says what each program needs.
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/session/installation.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// What ends PATH inside.
#define USUAL_PATH "@/links:/usr/local/bin:/usr/bin:/bin:" LAYOUT_PROGRAMS ":~/.local/bin:~/.cargo/bin:~/go/bin"

enum {
    MAX_SHARES = PLAN_MAX_SHARES - 60, // the rest of the plan's room is for worktrees and views
    MAX_FOLDER_ENTRIES = 5000,
    MAX_SETTINGS_BYTES = 64 << 10,
    MAX_DEPTH = 3, // of one installation leading to another
};

// In the home. They are never shared, even if a link on PATH leads there.
static const char *const private_folders[] = {".ssh", ".gnupg", ".aws", ".kube", ".azure", ".password-store"};

static void share_installation(Session *session, const char *real, int depth);

static bool is_visible(const Session *session, const char *path) {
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

static bool is_real_path(const Session *session, const char *path) {
    AUTO_FREE char *real = session_resolve(path, session);
    return real && strcmp(real, path) == 0;
}

static bool has_room_for(Session *session, const char *path) {
    if (session->plan.share_count < MAX_SHARES)
        return true;
    if (!session->warned_of_share_limit)
        output_notice("more than %d folders are shared, so %s and others on PATH are left out", MAX_SHARES, path);
    session->warned_of_share_limit = true;
    return false;
}

// Returns whether it added a share.
static bool share_read_only(Session *session, const char *path, bool has_programs) {
    if (is_visible(session, path) || !is_real_path(session, path))
        return false;
    if (is_private(path) || is_too_wide(session, path))
        return false;
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    if (!has_room_for(session, path))
        return false;
    // It is shared as anyone would read it, if that is enough: a file for its owner alone is then closed too.
    AUTO_LIST StringList owners_files = {0};
    bool as_owner = !(status.st_mode & S_IROTH);
    if (!as_owner && has_programs)
        as_owner = installation_needs_owner(path, &owners_files);
    if (!session_try_share(session, path, as_owner ? SHARE_READ : SHARE_PUBLIC))
        return false;
    StringList *hidden = &session->plan.masks.paths[MASK_HIDE];
    list_extend(hidden, &owners_files);
    installation_find_credentials(path, hidden);
    return true;
}

static bool read_settings(const Session *session, const char *folder, const char *name, Buffer *contents) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    AUTO_FREE char *real = session_resolve(path, session);
    if (!real)
        return false;
    return file_read(AT_FDCWD, real, MAX_SETTINGS_BYTES, contents, &(Error){0});
}

// The real folder of the Python that a virtual environment was made with, or NULL.
static char *find_base_python(const Session *session, const char *venv) {
    AUTO_BUFFER Buffer contents = {0};
    if (!read_settings(session, venv, "pyvenv.cfg", &contents))
        return NULL;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&contents), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i];
        line[strcspn(line, "\r")] = '\0';
        if (text_starts_with(line, "home = /"))
            return session_resolve(strchr(line, '/'), session);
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

static bool is_program(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

static void share_link_target(Session *session, const char *folder, const char *name, int depth) {
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = string_format("%s/%s", folder, name);
    if (readlink(link, target, sizeof target - 1) <= 0)
        return;
    if (!may_lead_elsewhere(folder, target))
        return;
    AUTO_FREE char *real = session_resolve(link, session);
    if (!real || !is_program(real))
        return;
    share_installation(session, real, depth + 1);
    // A further link on the way there may not exist inside, so a direct one goes on PATH.
    if (target[0] == '/' && strcmp(target, real) != 0 && !is_visible(session, target)) {
        AUTO_FREE char *shortcut = string_format("@/links/%s", name);
        seed_files_add_text(&session->launch.seed_files, shortcut, S_IFLNK, real);
    }
}

static void share_link_targets(Session *session, const char *folder, int depth) {
    AUTO_FOLDER DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (int count = 0; count < MAX_FOLDER_ENTRIES; count++) {
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return;
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            share_link_target(session, folder, entry->d_name, depth);
    }
}

static void seed_settings(Session *session, const Needs *needs) {
    SeedFiles *seed_files = &session->launch.seed_files;
    for (size_t i = 0; i < needs->variables.count; i++)
        list_add_unique(&seed_files->variables, needs->variables.items[i]);
    for (size_t i = 0; i < needs->copies.count; i++) {
        AUTO_FREE char *copy = string_format("~/%s", needs->copies.items[i]);
        AUTO_BUFFER Buffer contents = {0};
        if (read_settings(session, caller_home(), needs->copies.items[i], &contents))
            seed_files_add(seed_files, copy, 0644, &contents);
    }
}

static void share_base_python(Session *session, const char *venv, int depth) {
    AUTO_FREE char *python = find_base_python(session, venv);
    if (python)
        share_installation(session, python, depth + 1);
}

// `real` is a folder on PATH, or a program.
static void share_installation(Session *session, const char *real, int depth) {
    if (depth > MAX_DEPTH || is_visible(session, real))
        return;
    struct stat status;
    if (stat(real, &status) != 0)
        return;
    AUTO_NEEDS Needs needs = {0};
    // Another project's agent could have made its folder look like a runtime, to have more shared than that folder.
    if (session_agents_can_write(session, real))
        list_add(&needs.paths, real);
    else
        installation_needs(real, S_ISDIR(status.st_mode), &needs);
    for (size_t i = 0; i < needs.paths.count; i++) {
        const char *path = needs.paths.items[i];
        bool has_programs = i == 0 && !needs.is_self_contained;
        if (!share_read_only(session, path, has_programs))
            continue;
        seed_settings(session, &needs);
        point_at_user_packages(session, path);
        if (needs.is_self_contained)
            share_base_python(session, path, depth);
        if (has_programs)
            share_link_targets(session, path, depth);
    }
}

// The agent can write the project's pyvenv.cfg, so that is believed only if it names a version manager's Python.
static void share_projects_python(Session *session) {
    static const char *const names[] = {".venv", "venv"};
    const char *tree = session_work_tree(session);
    if (!tree[0])
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *venv = string_format("%s/%s", tree, names[i]);
        if (access(venv, F_OK) != 0)
            continue;
        AUTO_FREE char *python = find_base_python(session, venv);
        if (python && installation_is_managed(python))
            share_installation(session, python, 0);
    }
}

// Each is linked into the account's own cache, where Playwright can still add others.
static void share_playwrights_browsers(Session *session, const char *cache) {
    AUTO_FREE char *folder = string_format("%s/%s", caller_home(), cache);
    AUTO_FOLDER DIR *listing = opendir(folder);
    if (!listing)
        return;
    if (!share_read_only(session, folder, false))
        return;
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        AUTO_FREE char *link = string_format("~/%s/%s", cache, name);
        AUTO_FREE char *target = string_format("%s/%s", folder, name);
        bool is_browser = fnmatch("[a-z]*-[0-9]*", name, 0) == 0;
        if (is_browser)
            seed_files_add_text(&session->launch.seed_files, link, S_IFLNK, target);
        else if (name[0] != '.') // such as a profile, with its cookies
            list_add(&session->plan.masks.paths[MASK_HIDE], target);
    }
}

// Returns the folder as PATH is to name it inside.
static char *share_path_entry(Session *session, const char *entry) {
    if (strcmp(entry, "/usr/local/bin") == 0)
        share_link_targets(session, entry, 0);
    // Under WSL, Windows's folders are slow to read and their programs cannot run.
    bool is_windows = fnmatch("/mnt/[a-z]/*", entry, 0) == 0;
    if (entry[0] != '/' || session_sees_system_path(entry) || is_windows)
        return string_copy(entry);
    char *real = session_resolve(entry, session);
    if (!real)
        return string_copy(entry);
    share_installation(session, real, 0);
    return real;
}

static void pass_if_visible(Session *session, const char *name) {
    const char *value = getenv(name);
    if (!value)
        return;
    AUTO_FREE char *real = session_resolve(value, session);
    if (real && is_visible(session, real))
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

bool session_share_toolchains(Session *session, Error *error) {
    static const char *const locations[] = {"JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"};
    AUTO_LIST StringList outside = {0};
    const char *callers_path = getenv("PATH");
    if (callers_path)
        list_split(&outside, callers_path, ':');
    list_extend(&outside, &session->program_folders);
    AUTO_LIST StringList inside = {0};
    const Setting *wanted = &session->loaded.policy.toolchains;
    if (!wanted->present || wanted->number) {
        for (size_t i = 0; i < outside.count; i++)
            list_adopt(&inside, share_path_entry(session, outside.items[i]));
        share_projects_python(session);
        share_playwrights_browsers(session, LAYOUT_CACHES "/ms-playwright");
    } else {
        list_extend(&inside, &outside);
    }
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        pass_if_visible(session, locations[i]);
    set_path(session, &inside);
    return true;
}
