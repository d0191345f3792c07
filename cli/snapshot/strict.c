// Goes through what the session changed, and puts the safe version of each repository in place of the session's.
#include <stdlib.h>

#include "cli/git/entries.h"
#include "cli/git/layout.h"
#include "cli/git/safe_settings.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/symlinks.h"

enum { GIT_FILE_MODE = 0644, MAX_GIT_FILES = 2000 };

typedef struct {
    const StrictRequest *request;
    ObjectStore *store;
    StrictReport *report;
    char *own;            // where the project's own repository is, if that is in the project
    StringList git_files; // each .git that the session made something other than a folder
    StringList remotes; // the real paths of the person's remotes that are folders, and of the links on the way to them
} Filter;

static void filter_free(Filter *filter) {
    memory_release(&filter->own);
    list_free(&filter->git_files);
    list_free(&filter->remotes);
}

static bool filter_path(Filter *filter, const char *path, const Versions *versions, Entry *safe, Error *error);

// A folder that is being put together, name by name in order.
typedef struct {
    Buffer bytes;
    uint64_t size;
} Builder;

static void builder_free(Builder *builder) {
    buffer_free(&builder->bytes);
}

static void builder_add(Builder *builder, const char *name, const Entry *entry) {
    listing_append(&builder->bytes, name, entry);
    builder->size += entry->omitted ? 0 : entry->size;
}

static bool builder_finish(const Builder *builder, ObjectStore *store, Entry *folder, Error *error) {
    folder->size = builder->size;
    return objects_put(store, NULL, builder->bytes.data, builder->bytes.length, &folder->hash, error);
}

// A folder that was no repository must not become one, since git would then obey whatever else lies in it. Where the
// person has made one since, none of git's names may be written, and where the session has, none may be added.
static bool would_join_repository(const Standing *standing, const char *name, const Versions *child) {
    if (!standing->would_be || !child->after.kind || !versions_may_differ(child))
        return false;
    if (standing->is_now || (standing->is && !child->before.kind))
        return !strict_is_foreign_name(name);
    return strict_marks_repository(name);
}

static bool filter_folder(Filter *filter, const char *path, const Versions *folder, const Standing *standing,
                          Entry *safe, Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(filter->store, folder, &children, error))
        return false;
    AUTO(builder_free) Builder builder = {0};
    for (size_t i = 0; i < children.names.count; i++) {
        const char *name = children.names.items[i];
        Versions child = children_find(&children, name);
        AUTO_FREE char *below = path_join(path, name);
        Entry kept = child.before;
        if (would_join_repository(standing, name, &child))
            strict_note(&filter->report->left, below, "git would take the folder around it for a repository");
        else if (!filter_path(filter, below, &child, &kept, error))
            return false;
        builder_add(&builder, name, &kept);
    }
    *safe = folder->after;
    return builder_finish(&builder, filter->store, safe, error);
}

// Worktrees that lie in a bare repository's own folder are ordinary folders. `safe` has the rest.
static bool add_work_folders(Filter *filter, const char *path, const Versions *folder, bool is_vetted, Entry *safe,
                             Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(filter->store, folder, &children, error))
        return false;
    AUTO(children_free) Children merged = {0};
    if (!children_load(filter->store, &(Versions){.before = *safe, .after = folder->after}, &merged, error))
        return false;
    AUTO(builder_free) Builder builder = {0};
    for (size_t i = 0; i < merged.names.count; i++) {
        const char *name = merged.names.items[i];
        Versions child = children_find(&children, name);
        AUTO_FREE char *below = path_join(path, name);
        Entry kept = *listing_find(&merged.before, name);
        if (strict_is_work_folder(filter->store, name, &child)) {
            if (!filter_path(filter, below, &child, &kept, error))
                return false;
        } else if (is_vetted) {
            list_add(&filter->report->vetted, below);
        }
        builder_add(&builder, name, &kept);
    }
    return builder_finish(&builder, filter->store, safe, error);
}

static bool is_bare(ObjectStore *store, const Entry *repository) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_copy_read_config(store, repository, "config", &config, &(Error){0}))
        return false;
    const char *value = git_config_get(&config, "core.bare");
    return value && strcmp(value, "true") == 0;
}

// A repository that the session made inside the project is not vetted, so it waits for --flagged: it is harmless as it
// comes back, but the person may not expect one there.
static bool filter_repository(Filter *filter, const char *path, const Versions *folder, Standing *standing, Entry *safe,
                              Error *error) {
    const Entry *first_version = standing->was ? &folder->before : &folder->after;
    standing->may_hold_work = strcmp(path_name(path), ".git") != 0 && is_bare(filter->store, first_version);
    *safe = strict_repository(filter->request, path, folder, standing, filter->report);
    bool is_vetted = standing->was || strcmp(path, ".git") == 0;
    if (standing->may_hold_work && entry_is_folder(safe) && entry_is_folder(&folder->after))
        return add_work_folders(filter, path, folder, is_vetted, safe, error);
    if (is_vetted && safe->kind)
        list_add(&filter->report->vetted, path);
    return true;
}

static bool filter_dot_git(Filter *filter, const char *path, const Versions *versions, Entry *safe, Error *error) {
    *safe = versions->before;
    if (strcmp(path_name(path), ".git") != 0) {
        strict_note(&filter->report->left, path, "some file systems take this name for .git");
        return true;
    }
    if (!entry_is_folder(&versions->after)) {
        list_add(&filter->git_files, path);
        return true;
    }
    Standing standing;
    if (!strict_find_standing(filter->store, versions, &standing, error))
        return false;
    if (standing.was || standing.is_new)
        return filter_repository(filter, path, versions, &standing, safe, error);
    if (versions_differ(filter->store, versions))
        strict_note(&filter->report->left, path, "not a repository that git made");
    return true;
}

// The project's own repository is never deleted, nor swapped for another by way of a link or a .git file.
static bool displaces_own(const Filter *filter, const char *path, const Versions *versions) {
    if (!versions->before.kind || (entry_is_folder(&versions->before) && entry_is_folder(&versions->after)))
        return false;
    return strcmp(path, ".git") == 0 || (filter->own && path_below(filter->own, path));
}

// A remote may be a bundle. But git also takes a small file there for a .git file.
static bool leads_on(ObjectStore *store, const Entry *entry) {
    if (entry->kind != ENTRY_FILE)
        return true;
    if (entry->size > GIT_CONFIG_MAX_BYTES)
        return false;
    AUTO_BUFFER Buffer text = {0};
    if (!objects_get(store, &entry->hash, GIT_CONFIG_MAX_BYTES, &text, &(Error){0}))
        return true;
    return text_starts_with(buffer_text(&text), "gitdir: ");
}

// A push would follow a link there to any repository, and run its hooks.
static bool diverts_remote(const Filter *filter, const char *path, const Versions *versions) {
    if (filter->remotes.count == 0 || !versions->after.kind || entry_is_folder(&versions->after))
        return false;
    AUTO_FREE char *real = path_join(filter->request->project, path);
    for (size_t i = 0; i < filter->remotes.count; i++)
        if (path_below(filter->remotes.items[i], real))
            return leads_on(filter->store, &versions->after) && versions_differ(filter->store, versions);
    return false;
}

static bool filter_path(Filter *filter, const char *path, const Versions *versions, Entry *safe, Error *error) {
    const char *name = path_name(path);
    bool is_dot_git = git_name_is_dot_git(name, strlen(name));
    *safe = versions->after;
    if (!versions_may_differ(versions))
        return true;
    if (displaces_own(filter, path, versions)) {
        strict_note(&filter->report->left, path, "the session %s the project's repository; yours stays",
                    versions->after.kind ? "replaced" : "deleted");
        *safe = versions->before;
        return true;
    }
    if (diverts_remote(filter, path, versions)) {
        strict_note(&filter->report->left, path, "it would send a remote of yours elsewhere");
        *safe = versions->before;
        return true;
    }
    if (!versions->after.kind)
        return true;
    if (is_dot_git)
        return filter_dot_git(filter, path, versions, safe, error);
    if (!entry_is_folder(&versions->before) && !entry_is_folder(&versions->after))
        return true;
    Standing standing;
    if (!strict_find_standing(filter->store, versions, &standing, error))
        return false;
    if (standing.was || (standing.is_new && strcmp(path, ".") != 0))
        return filter_repository(filter, path, versions, &standing, safe, error);
    if (!entry_is_folder(&versions->after))
        return true;
    return filter_folder(filter, path, versions, &standing, safe, error);
}

// They come last, since each is judged by the repository that it names.
static bool add_git_files(const Filter *filter, Snapshot *safe, Error *error) {
    StrictReport *report = filter->report;
    AUTO_CHANGES ChangeList changes = {0};
    for (size_t i = 0; i < filter->git_files.count; i++) {
        const char *path = filter->git_files.items[i];
        AUTO_FREE char *text = i < MAX_GIT_FILES ? strict_rewrite_git_file(filter->request, safe, path) : NULL;
        if (!text) {
            // Its repository may be one that is still pending.
            if (report->pending.count == 0)
                strict_note(&report->left, path, "it leads to no worktree or submodule of the project");
            continue;
        }
        Entry file = {.kind = ENTRY_FILE, .mode = GIT_FILE_MODE, .size = strlen(text), .links = 1};
        if (!objects_put(filter->store, NULL, text, file.size, &file.hash, error))
            return false;
        changes_add(&changes, path, NULL, &file);
        list_add(&report->vetted, path);
    }
    Snapshot base = *safe;
    return changes_patch(filter->store, &base, &changes, safe, error);
}

static char *find_own(const char *project) {
    AUTO_FREE char *folder = git_folder_of(project);
    const char *below = folder ? path_below(folder, project) : NULL;
    return below ? string_copy(below) : NULL;
}

static bool note_link(const char *link, const struct stat *status, const void *remotes) {
    list_add((StringList *)remotes, link);
    return true;
}

static void find_remotes(Filter *filter) {
    const StrictRequest *request = filter->request;
    Entry own;
    if (!filter->own ||
        !snapshot_find(filter->store, &request->now, filter->own[0] ? filter->own : ".", &own, &(Error){0}))
        return;
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_copy_read_config(filter->store, &own, "config", &config, &(Error){0}))
        return;
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        const char *folder =
            setting->value && text_ends_with(setting->key, "url") ? git_address_folder(setting->value) : NULL;
        if (!folder)
            continue;
        AUTO_FREE char *whole = folder[0] == '/' ? string_copy(folder) : path_join(request->project, folder);
        // Git also tries the path with ".git" after it.
        AUTO_FREE char *with_suffix = string_format("%s.git", whole);
        list_adopt(&filter->remotes, symlinks_resolve(whole, note_link, &filter->remotes, NULL));
        list_adopt(&filter->remotes, symlinks_resolve(with_suffix, note_link, &filter->remotes, NULL));
    }
}

static bool filter_snapshot(const StrictRequest *request, Snapshot *safe, StrictReport *report, Error *error) {
    ObjectStore *store = request->store;
    AUTO(filter_free)
    Filter filter = {.request = request, .store = store, .report = report, .own = find_own(request->project)};
    find_remotes(&filter);
    Versions top;
    if (!snapshot_find(store, &request->session->before, ".", &top.before, error))
        return false;
    if (!snapshot_find(store, &request->session->after, ".", &top.after, error))
        return false;
    if (!snapshot_find(store, &request->now, ".", &top.now, error))
        return false;
    Entry safe_top;
    if (!filter_path(&filter, ".", &top, &safe_top, error))
        return false;
    if (!snapshot_from_top(store, &safe_top, safe, error))
        return false;
    if (!add_git_files(&filter, safe, error))
        return false;
    list_sort(&report->vetted);
    return true;
}

// The merge would only say that nothing was changed there, although `sandvault diff` shows that something was.
static bool check_path(ObjectStore *store, const MergeRequest *request, const StrictReport *report, const char *path,
                       Error *error) {
    const StrictNote *note = strict_report_find(report, path);
    if (!note)
        return true;
    Versions versions = {0};
    if (!snapshot_find(store, &request->from, path, &versions.before, error))
        return false;
    if (!snapshot_find(store, &request->to, path, &versions.after, error))
        return false;
    if (versions_differ(store, &versions))
        return true;
    return error_set(error, "nothing comes back at %s, since only a repository's checked data does: %s (%s)", path,
                     note->path, note->text);
}

bool strict_prepare(History *history, const Operation *session, MergeRequest *request, StrictReport *report,
                    Error *error) {
    StrictRequest strict = {.store = &history->store,
                            .project = history->project,
                            .session = session,
                            .now = request->now,
                            .force = request->force};
    strict_report_free(report);
    if (!filter_snapshot(&strict, &request->to, report, error))
        return false;
    request->vetted = &report->vetted;
    for (size_t i = 0; i < request->paths->count; i++)
        if (!check_path(&history->store, request, report, request->paths->items[i], error))
            return false;
    return true;
}

static int compare_paths(const void *path, const void *item) {
    return strcmp(path, *(char *const *)item);
}

bool strict_is_vetted(const StringList *vetted, const char *path) {
    if (!vetted || vetted->count == 0)
        return false;
    AUTO_FREE char *above = string_copy(path);
    while (!bsearch(above, vetted->items, vetted->count, sizeof *vetted->items, compare_paths)) {
        char *slash = strrchr(above, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return true;
}
