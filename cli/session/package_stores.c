// Package managers keep a store in the home, and write its path into the project. So that node_modules and virtual
// environments work from both sides, the account's store must seem to lie where the caller's does.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/session/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// In a home.
#ifdef __APPLE__
#define PNPM_FOLDER "Library/pnpm"
#define PNPM_SETTINGS "Library/Preferences/pnpm"
#else
#define PNPM_FOLDER ".local/share/pnpm"
#define PNPM_SETTINGS ".config/pnpm"
#endif
#define OWN_PNPM_STORE PNPM_FOLDER "/store"

enum { MAX_SETTINGS_BYTES = 16 << 20 };

static void set_default(Session *session, const char *name, const char *value) {
    variables_set(&session->launch.seed_files.variables, name, value);
}

// The path that a line such as `NAME=PATH` or `"NAME": "PATH",` gives in a file, or NULL.
static char *read_path_setting(const char *file, const char *name) {
    AUTO_BUFFER Buffer text = {0};
    if (access(file, F_OK) != 0 || !agent_paths_read(file, MAX_SETTINGS_BYTES, &text, &(Error){0}))
        return NULL;
    for (const char *line = buffer_text(&text); *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n\"" BYTE_ORDER_MARK);
        size_t gap = text_starts_with(line, name) ? strspn(line + strlen(name), " \t\"':=") : 0;
        const char *value = line + strlen(name) + gap;
        if (gap == 0 || (value[0] != '/' && value[0] != '~'))
            continue;
        AUTO_FREE char *path = string_format("%.*s", (int)strcspn(value, "\"'\r\n"), value);
        return caller_make_absolute(path);
    }
    return NULL;
}

static char *read_own_setting(const char *file, const char *name) {
    AUTO_FREE char *path = carry_locate(NULL, file);
    return read_path_setting(path, name);
}

static char *get_path_variable(const char *lower_case, const char *upper_case) {
    const char *value = getenv(lower_case) ? getenv(lower_case) : getenv(upper_case);
    return value && value[0] == '/' ? string_copy(value) : NULL;
}

// The record in node_modules names a version's folder in the store, such as v10.
static char *find_recorded_store(const Session *session) {
    AUTO_FREE char *record = string_format("%s/node_modules/.modules.yaml", session_work_tree(session));
    char *store = session_work_tree(session)[0] ? read_path_setting(record, "storeDir") : NULL;
    if (store)
        path_go_up(store);
    return store;
}

static char *find_pnpm_store(const Session *session) {
    char *store = get_path_variable("pnpm_config_store_dir", "npm_config_store_dir");
    if (!store)
        store = read_own_setting(PNPM_SETTINGS "/config.yaml", "storeDir");
    if (!store)
        store = read_own_setting(PNPM_SETTINGS "/rc", "store-dir");
    if (!store)
        store = read_own_setting(".npmrc", "store-dir");
    if (store)
        return store;
    const char *home = getenv("PNPM_HOME");
    const char *data = getenv("XDG_DATA_HOME");
    if (home && home[0] == '/')
        return path_join(home, "store");
    return data && data[0] == '/' ? path_join(data, "pnpm/store") : path_join(caller_home(), OWN_PNPM_STORE);
}

// An agent may have written the record, and the place must not be one at which the session has anything else.
static bool can_stand_in_at(const Session *session, const char *path) {
    const Project *project = &session->project;
    if (!path_is_plain(path) || strpbrk(path, ":\r\n") || session_can_see(session, path) || share_is_system_path(path))
        return false;
    if (path_overlaps(path, project->home) || path_overlaps(path, project->shared) || !strstr(path, "store"))
        return false;
    for (size_t i = 0; i < session->plan.share_count; i++)
        if (path_below(session->plan.shares[i].path, path))
            return false;
    return true;
}

static bool may_use_pnpm(const Session *session) {
    AUTO_FREE char *lock = path_join(session_work_tree(session), "pnpm-lock.yaml");
    if (access(lock, F_OK) == 0)
        return true;
    AUTO_FREE char *program = session_find_program("pnpm");
    return program != NULL;
}

// Left to itself, pnpm would make a store in the project, since it cannot link files from one mount to another.
static void prepare_pnpm(Session *session) {
    set_default(session, "pnpm_config_store_dir", "~/" OWN_PNPM_STORE);
    if (!may_use_pnpm(session))
        return;
    AUTO_FREE char *store = find_recorded_store(session);
    const Share *share = store ? plan_find_share(&session->plan, store) : NULL;
    // It lies in the project, or is shared, so there is just one.
    if (share && share->access == SHARE_WRITE) {
        set_default(session, "pnpm_config_store_dir", store);
        return;
    }
    if (!store || !can_stand_in_at(session, store)) {
        free(store);
        store = find_pnpm_store(session);
    }
    if (!native_can_mount()) {
        set_default(session, "SANDVAULT_PNPM_STORE", store);
        session_seed_embedded(session, "@/bin/pnpm", 0755, "pnpm.sh");
        return;
    }
    if (!can_stand_in_at(session, store))
        return;
    StandIn own = {.kind = STAND_IN_FOLDER, .path = string_copy(store), .name = string_copy(OWN_PNPM_STORE)};
    own.needs_mount = true;
    own.is_writable = true;
    guest_setup_add(&session->setup, own);
    set_default(session, "pnpm_config_store_dir", store);
    // Before version 11 it reads npm's variables instead, at which npm would complain.
    AUTO_FREE char *line = string_format("store-dir=%s\n", store);
    carry_add_lines(&session->carry, PNPM_SETTINGS "/rc", line);
}

// A package of npm's may come with settings of its own, beside its bin.
static char *read_built_in_setting(const char *name) {
    AUTO_FREE char *npm = session_find_program("npm");
    AUTO_FREE char *real = npm ? agent_paths_resolve(npm, &(Error){0}) : NULL;
    if (!real || !path_go_up(real) || !path_go_up(real))
        return NULL;
    AUTO_FREE char *file = path_join(real, "npmrc");
    return read_path_setting(file, name);
}

// Where npm's own prefix is outside, or NULL.
static char *find_npm_prefix(void) {
    char *prefix = get_path_variable("npm_config_prefix", "NPM_CONFIG_PREFIX");
    if (!prefix)
        prefix = read_own_setting(".npmrc", "prefix");
    if (!prefix)
        prefix = read_built_in_setting("prefix");
    if (prefix)
        return prefix;
    AUTO_FREE char *node = session_find_program("node");
    AUTO_FREE char *real = node ? agent_paths_resolve(node, &(Error){0}) : NULL;
    return real && path_go_up(real) && path_go_up(real) ? TAKE(real) : NULL;
}

static char *find_npm_global_settings(void) {
    char *file = get_path_variable("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG");
    if (!file)
        file = read_built_in_setting("globalconfig");
    AUTO_FREE char *prefix = file ? NULL : find_npm_prefix();
    return prefix ? string_format("%s/etc/npmrc", strcmp(prefix, "/") == 0 ? "" : prefix) : file;
}

// Beside a read-only node, `npm install --global` could only fail, so it gets another prefix. npm looks for the
// system's settings under its prefix, so then it must be told where they are.
static void prepare_npm(Session *session) {
    if (session->for_person)
        set_default(session, "NPM_CONFIG_PREFIX", "~/.local");
    if (!variables_get(&session->launch.seed_files.variables, "NPM_CONFIG_PREFIX"))
        return;
    AUTO_FREE char *file = find_npm_global_settings();
    if (!file)
        return;
    const Rule *rule = rules_find(&session->carry.rules, "npm");
    if (session_can_see(session, file) || access(file, F_OK) != 0 || !rule) {
        set_default(session, "NPM_CONFIG_GLOBALCONFIG", file);
        return;
    }
    // It lies in the caller's home, as under nvm.
    AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(rule->value);
    AUTO_BUFFER Buffer kept = {0};
    carry_read_settings(&session->carry, rule->value, file, &filter, &kept, &(Error){0});
    seed_files_add(&session->launch.seed_files, "@/npmrc", 0644, &kept);
    set_default(session, "NPM_CONFIG_GLOBALCONFIG", "@/npmrc");
}

bool session_prepare_package_managers(Session *session, Error *error) {
    prepare_pnpm(session);
    prepare_npm(session);
    // uv would try a hard link first, and warn each time that it cannot make one.
    if (native_can_mount())
        set_default(session, "UV_LINK_MODE", "copy");
    return true;
}
