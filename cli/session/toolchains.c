// What is on the caller's PATH works inside, read-only.
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/session/installation.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// The rest of the plan's room is for worktrees and views.
enum { MOST_SHARES = PLAN_MAX_SHARES - 60, MOST_ENTRIES = 5000, MOST_SMALL_BYTES = 64 << 10, MOST_DEPTH = 3 };

// Whatever a link on PATH may say.
static const char *const private_folders[] = {".ssh", ".gnupg", ".aws", ".kube", ".azure", ".password-store"};

static void share_installation(Session *session, const char *real, int depth);

static bool is_visible(const Session *session, const char *path) {
    return session_sees_system_path(path) || plan_find_share(&session->plan, path);
}

// A folder that holds the home or the project holds much else besides.
static bool is_too_wide(const Session *session, const char *path) {
    const char *in_home = path_below(path, caller_home());
    for (size_t i = 0; in_home && i < COUNT_OF(private_folders); i++)
        if (path_below(in_home, private_folders[i]))
            return true;
    return path_below(caller_home(), path) || path_below(session->place.project, path) || share_is_system_path(path);
}

static bool share_read_only(Session *session, const char *path, bool has_programs) {
    AUTO_FREE char *real = is_visible(session, path) ? NULL : session_resolve(path, session);
    struct stat status;
    if (!real || strcmp(real, path) != 0 || is_too_wide(session, path) || stat(path, &status) != 0)
        return false;
    static bool warned;
    if (session->plan.share_count >= MOST_SHARES) {
        if (!warned)
            output_notice("more than %d folders are shared, so %s and others on PATH are left out", MOST_SHARES, path);
        warned = true;
        return false;
    }
    // As anyone would read it, if that is enough: a file for its owner alone is then closed too.
    AUTO_LIST StringList closed = {0};
    bool as_owner = !(status.st_mode & S_IROTH) || (has_programs && installation_needs_owner(path, &closed));
    if (!session_offer(session, path, as_owner ? SHARE_READ : SHARE_PUBLIC))
        return false;
    list_extend(&session->plan.masks.paths[MASK_HIDE], &closed);
    installation_find_credentials(path, &session->plan.masks.paths[MASK_HIDE]);
    return true;
}

static bool read_small(const Session *session, const char *folder, const char *name, Buffer *text) {
    AUTO_FREE char *path = string_format("%s/%s", folder, name), *real = session_resolve(path, session);
    return real && file_read(AT_FDCWD, real, MOST_SMALL_BYTES, text, &(Error){0});
}

// The real folder of the Python that a virtual environment was made with.
static char *find_base_python(const Session *session, const char *venv) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_LIST StringList lines = {0};
    if (read_small(session, venv, "pyvenv.cfg", &text))
        list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        lines.items[i][strcspn(lines.items[i], "\r")] = '\0';
        if (text_starts_with(lines.items[i], "home = /"))
            return session_resolve(strchr(lines.items[i], '/'), session);
    }
    return NULL;
}

// Python looks for what `pip install --user` added under HOME, which is another folder inside.
static void point_at_user_packages(Session *session, const char *libraries) {
    const char *in_home = path_below(libraries, caller_home());
    AUTO_FOLDER DIR *listing = in_home && strcmp(in_home, ".local/lib") == 0 ? opendir(libraries) : NULL;
    for (const char *name = NULL; (name = folder_next(listing));) {
        AUTO_FREE char *pointer = string_format("~/.local/lib/%s/site-packages/sandvault-caller.pth", name);
        AUTO_FREE char *packages = string_format("%s/%s/site-packages\n", libraries, name);
        if (text_starts_with(name, "python") && strchr(packages, '\n')[1] == '\0')
            seed_files_add_text(&session->launch.seed_files, pointer, 0644, packages);
    }
}

static void share_link_target(Session *session, const char *folder, const char *name, int depth) {
    char target[PATH_MAX] = "";
    AUTO_FREE char *link = string_format("%s/%s", folder, name);
    if (readlink(link, target, sizeof target - 1) <= 0 || !strchr(target, '/') || session_sees_system_path(target) ||
        (target[0] != '/' && session_sees_system_path(folder)))
        return;
    AUTO_FREE char *real = session_resolve(link, session);
    struct stat status;
    if (!real || stat(real, &status) != 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return;
    share_installation(session, real, depth + 1);
    // A link on the way there may not exist inside.
    if (target[0] == '/' && strcmp(target, real) != 0 && !is_visible(session, target)) {
        AUTO_FREE char *shortcut = string_format("@/links/%s", name);
        seed_files_add_text(&session->launch.seed_files, shortcut, S_IFLNK, real);
    }
}

static void share_link_targets(Session *session, const char *folder, int depth) {
    AUTO_FOLDER DIR *listing = opendir(folder);
    const struct dirent *entry = NULL;
    for (int count = 0; listing && count < MOST_ENTRIES && (entry = readdir(listing)); count++)
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            share_link_target(session, folder, entry->d_name, depth);
}

static void carry_settings(Session *session, const Needs *needs) {
    SeedFiles *seed_files = &session->launch.seed_files;
    for (size_t i = 0; i < needs->variables.count; i++)
        list_add_unique(&seed_files->variables, needs->variables.items[i]);
    for (size_t i = 0; i < needs->copies.count; i++) {
        AUTO_FREE char *copy = string_format("~/%s", needs->copies.items[i]);
        AUTO_BUFFER Buffer text = {0};
        if (read_small(session, caller_home(), needs->copies.items[i], &text))
            seed_files_add(seed_files, copy, 0644, &text);
    }
}

static void share_installation(Session *session, const char *real, int depth) {
    AUTO_NEEDS Needs needs = {0};
    struct stat status;
    if (depth > MOST_DEPTH || is_visible(session, real) || stat(real, &status) != 0)
        return;
    // Another project's agent could have made its folder look like a runtime.
    if (session_agents_can_write(session, real))
        list_add(&needs.paths, real);
    else
        installation_needs(real, S_ISDIR(status.st_mode), &needs);
    for (size_t i = 0; i < needs.paths.count; i++) {
        const char *path = needs.paths.items[i];
        if (!share_read_only(session, path, i == 0 && !needs.whole))
            continue;
        carry_settings(session, &needs);
        point_at_user_packages(session, path);
        AUTO_FREE char *python = needs.whole ? find_base_python(session, path) : NULL;
        if (python)
            share_installation(session, python, depth + 1);
        if (i == 0 && !needs.whole)
            share_link_targets(session, path, depth);
    }
}

// The agent can write pyvenv.cfg, so it is believed only of a version manager's Python.
static void share_projects_python(Session *session) {
    static const char *const names[] = {".venv", "venv"};
    const char *tree = session->place.worktree ? session->place.worktree : session->place.project;
    for (size_t i = 0; i < COUNT_OF(names) && tree[0]; i++) {
        AUTO_FREE char *venv = string_format("%s/%s", tree, names[i]);
        AUTO_FREE char *python = access(venv, F_OK) == 0 ? find_base_python(session, venv) : NULL;
        if (python && installation_is_managed(python))
            share_installation(session, python, 0);
    }
}

// Each is linked into the account's own cache, where Playwright can still add others.
static void share_playwrights_browsers(Session *session, const char *cache) {
    AUTO_FREE char *folder = string_format("%s/%s", caller_home(), cache);
    AUTO_FOLDER DIR *listing = opendir(folder);
    if (!listing || !share_read_only(session, folder, false))
        return;
    for (const char *name = NULL; (name = folder_next(listing));) {
        AUTO_FREE char *link = string_format("~/%s/%s", cache, name), *target = string_format("%s/%s", folder, name);
        if (fnmatch("[a-z]*-[0-9]*", name, 0) == 0)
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
    bool skipped = entry[0] != '/' || session_sees_system_path(entry) || fnmatch("/mnt/[a-z]/*", entry, 0) == 0;
    char *real = skipped ? NULL : session_resolve(entry, session);
    if (real)
        share_installation(session, real, 0);
    return real ? real : string_copy(entry);
}

static void pass_if_visible(Session *session, const char *name) {
    const char *value = getenv(name);
    AUTO_FREE char *real = value && value[0] == '/' ? session_resolve(value, session) : NULL;
    if (real && is_visible(session, real))
        variables_set(&session->launch.seed_files.variables, name, real);
}

bool session_share_toolchains(Session *session, Error *error) {
    static const char *const locations[] = {"JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"};
    const Setting *wanted = &session->loaded.policy.toolchains;
    bool sharing = !wanted->present || wanted->number;
    AUTO_LIST StringList entries = {0};
    AUTO_LIST StringList inside = {0};
    const char *callers = getenv("PATH");
    list_split(&entries, callers ? callers : "", ':');
    list_extend(&entries, &session->program_folders);
    list_add(&inside, "@/bin");
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *entry = sharing ? share_path_entry(session, entries.items[i]) : string_copy(entries.items[i]);
        list_add_unique(&inside, entry);
    }
    if (sharing) {
        share_projects_python(session);
        share_playwrights_browsers(session, LAYOUT_CACHES "/ms-playwright");
    }
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        pass_if_visible(session, locations[i]);
    list_free(&entries);
    list_split(&entries, "@/links:/usr/local/bin:/usr/bin:/bin:" LAYOUT_PROGRAMS ":~/.local/bin:~/.cargo/bin:~/go/bin",
               ':');
    for (size_t i = 0; i < entries.count; i++)
        list_add_unique(&inside, entries.items[i]);
    AUTO_FREE char *path = list_join(&inside, ":");
    variables_set(&session->launch.seed_files.variables, "PATH", path);
    return true;
}
