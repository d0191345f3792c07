// What the project's repository needs from outside its own folder: objects that it borrows, parts of it that are links,
// and files that its settings name. Each is shared read-only.
//
// The guard lets no agent leave such a pointer, so one that is there between sessions is the person's. While a session
// runs, one may have been planted a moment ago, so then only those that an earlier start has seen are followed.
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "cli/redact/keys.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

// In the project's state: a line for each path that has been shared so.
#define ACCEPTED_NAME "git-outside"

enum { MAX_BORROWING_DEPTH = 5, MAX_LIST_BYTES = 64 << 10 };

// As Android's `repo` and git-new-workdir make them. A link for `hooks` is included, since people keep theirs
// elsewhere.
static const char *const linked_parts[] = {"objects", "objects/pack", "lfs", "hooks", "info", "rr-cache", "shallow"};
static const char *const naming_keys[] = {"core.hookspath",  "core.excludesfile",    "core.attributesfile",
                                          "commit.template", "blame.ignorerevsfile", "mailmap.file"};

typedef struct {
    Session *session;
    StringList accepted; // as stored
    bool has_read_accepted, has_new;
} Search;

static bool is_being_written(const char *path) {
    GuardRecord place = {.id = "", .roots = {(char *[]){(char *)path}, 1}};
    AUTO_GUARD_RECORDS GuardRecords running = {0};
    guard_records_read(&place, NULL, &running);
    return running.count > 0;
}

static void read_accepted(Search *search) {
    AUTO_FREE char *state = search->has_read_accepted ? NULL : session_state_name(search->session);
    search->has_read_accepted = true;
    if (!state)
        return;
    AUTO_FREE char *path = string_format("%s/%s/" ACCEPTED_NAME, caller_state_folder(), state);
    AUTO_BUFFER Buffer lines = {0};
    file_read(AT_FDCWD, path, MAX_LIST_BYTES, &lines, &(Error){0});
    list_split(&search->accepted, buffer_text(&lines), '\n');
}

// If this fails, the path is only left out while another session runs.
static void write_accepted(const Search *search) {
    AUTO_FREE char *state =
        search->has_new && !search->session->is_inquiry ? session_state_name(search->session) : NULL;
    AUTO_CLOSE int folder = state ? caller_lock_state(state, &(Error){0}) : -1;
    AUTO_FREE char *lines = list_join(&search->accepted, "\n");
    if (folder >= 0)
        file_replace(folder, ACCEPTED_NAME, lines, strlen(lines), 0600, &(Error){0});
}

// The real path that `text` names in the file at `pointer`, if the session lacks it and is to have it. Else NULL.
// A relative one starts from `base`.
static char *follow(Search *search, const char *pointer, const char *base, const char *text) {
    AUTO_FREE char *named =
        text[0] == '/' || path_below(text, "~") ? caller_make_absolute(text) : path_join(base, text);
    AUTO_FREE char *real = agent_paths_resolve(named, &(Error){0});
    if (!real || session_can_see(search->session, real) || access(real, F_OK) != 0 || strchr(real, '\n'))
        return NULL;
    read_accepted(search);
    if (list_contains(&search->accepted, real))
        return TAKE(real);
    if (is_being_written(pointer)) {
        output_notice("git lacks %s inside, since a running session may have written %s; share it with --read", real,
                      pointer);
        return NULL;
    }
    list_add(&search->accepted, real);
    search->has_new = true;
    return TAKE(real);
}

static void share(Search *search, const char *real) {
    Session *session = search->session;
    bool is_too_wide = path_below(caller_home(), real) || path_below(session->place.project, real);
    if (is_too_wide || keys_lie_at(real) || !session_try_share(session, real, SHARE_READ))
        output_notice("git lacks %s inside, which the repository needs; to share it, add --read", real);
}

static void share_lenders(Search *search, const char *objects, int depth);

// Git LFS borrows from the folder beside.
static void share_lender(Search *search, const char *objects, int depth) {
    if (!tree_holds(objects, "pack") || !tree_holds(objects, "info"))
        return;
    share(search, objects);
    AUTO_FREE char *beside = string_format("%s/../lfs/objects", objects);
    AUTO_FREE char *large_files = agent_paths_resolve(beside, &(Error){0});
    if (large_files && access(large_files, F_OK) == 0)
        share(search, large_files);
    share_lenders(search, objects, depth + 1);
}

static void share_lenders(Search *search, const char *objects, int depth) {
    AUTO_FREE char *alternates = path_join(objects, "info/alternates");
    AUTO_BUFFER Buffer text = {0};
    if (depth > MAX_BORROWING_DEPTH || access(alternates, F_OK) != 0 ||
        !agent_paths_read(alternates, MAX_LIST_BYTES, &text, &(Error){0}))
        return;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *lender = lines.items[i][0] == '#' ? NULL : follow(search, alternates, objects, lines.items[i]);
        if (lender)
            share_lender(search, lender, depth);
    }
}

static void share_link_target(Search *search, const char *link) {
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return;
    AUTO_FREE char *folder = string_copy(link);
    path_go_up(folder);
    AUTO_FREE char *real = follow(search, link, folder, target);
    if (!real)
        return;
    share(search, real);
    if (strcmp(path_name(link), "objects") == 0)
        share_lenders(search, real, 1);
}

static void share_linked_parts(Search *search, const char *repository) {
    for (size_t i = 0; i < COUNT_OF(linked_parts); i++) {
        AUTO_FREE char *link = path_join(repository, linked_parts[i]);
        share_link_target(search, link);
    }
    // Git passes over a hook that leads nowhere, in silence.
    AUTO_FREE char *hooks = path_join(repository, "hooks");
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, hooks);
    AUTO_LIST StringList names = {0};
    if (fd >= 0)
        tree_list_names(fd, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *hook = text_ends_with(names.items[i], ".sample") ? NULL : path_join(hooks, names.items[i]);
        if (hook)
            share_link_target(search, hook);
    }
}

// The store is read-only, so inside LFS keeps its own in the usual place, and borrows from this one.
static void borrow_large_files(Search *search, const char *storage) {
    SeedFiles *files = &search->session->launch.seed_files;
    AUTO_FREE char *objects = path_join(storage, "objects");
    share(search, objects);
    seed_files_add_text(files, "@/git/lender/objects/info/packs", 0644, "\n");
    seed_files_add_text(files, "@/git/lender/lfs", S_IFLNK, storage);
    variables_set(&files->variables, "GIT_ALTERNATE_OBJECT_DIRECTORIES", "@/git/lender/objects");
    variables_set(&files->variables, "GIT_CONFIG_PARAMETERS", "'lfs.storage=lfs'");
}

static bool names_file(const char *key) {
    for (size_t i = 0; i < COUNT_OF(naming_keys); i++)
        if (strcmp(naming_keys[i], key) == 0)
            return true;
    return false;
}

static void share_named_file(Search *search, const char *config, const char *value) {
    AUTO_FREE char *real = follow(search, config, session_work_tree(search->session), value);
    if (!real)
        return;
    share(search, real);
    // Inside, ~ is another folder.
    if (text_starts_with(value, "~/"))
        seed_files_add_text(&search->session->launch.seed_files, value, S_IFLNK, real);
}

// A file that it includes may hold credentials, so that one's settings are carried as the global ones are.
static void follow_settings(Search *search, const char *repository) {
    AUTO_FREE char *path = path_join(repository, "config");
    AUTO_GIT_CONFIG GitConfig config = {0};
    git_config_read(repository, &config);
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        if (!setting->value || !setting->value[0])
            continue;
        if (names_file(setting->key))
            share_named_file(search, path, setting->value);
        bool is_include = git_key_includes(repository, setting->key, path);
        AUTO_FREE char *real = is_include || strcmp(setting->key, "lfs.storage") == 0
                                   ? follow(search, path, repository, setting->value)
                                   : NULL;
        if (real && is_include)
            list_add(&search->session->git.outside_configs, real);
        else if (real)
            borrow_large_files(search, real);
    }
}

bool session_share_git_data(Session *session, Error *error) {
    const char *project = session->place.project;
    AUTO_FREE char *repository = project[0] ? git_folder_of(project) : NULL;
    if (!repository || !plan_find_share(&session->plan, repository))
        return true;
    Search search = {.session = session};
    AUTO_LIST StringList repositories = {0};
    git_list_with_submodules(repository, &repositories);
    for (size_t i = 0; i < repositories.count; i++) {
        AUTO_FREE char *objects = path_join(repositories.items[i], "objects");
        share_lenders(&search, objects, 0);
    }
    share_linked_parts(&search, repository);
    follow_settings(&search, repository);
    write_accepted(&search);
    list_free(&search.accepted);
    return true;
}
