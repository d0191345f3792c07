#include "cli/git/kept.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/digest.h"
#include "cli/git/allowlist.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/base/wildcard.h"

#define STORE_NAME "kept-git"

// Past either limit the oldest go. A project's test suite may make any number of repositories.
enum { STORE_VERSION = 1, MAX_ITEMS = 200, MAX_BYTES = 512 << 10 };
enum { MAX_HOOK_LINKS = 40 };

// Git takes these only from a repository's own file.
static const char *const local_keys[] = {"core.worktree", "core.bare", "core.repositoryformatversion", "extensions.*"};

static void item_free(KeptItem *item) {
    free(item->repository);
    free(item->name);
    buffer_free(&item->value);
}

// Takes `item` over.
static void append_item(Kept *kept, KeptItem item) {
    kept->items = memory_resize(kept->items, kept->count + 1, sizeof *kept->items);
    kept->items[kept->count++] = item;
}

static void remove_item(Kept *kept, size_t index) {
    if (index >= kept->count - kept->unsaved)
        kept->unsaved--;
    item_free(&kept->items[index]);
    kept->count--;
    memmove(kept->items + index, kept->items + index + 1, (kept->count - index) * sizeof *kept->items);
}

// Among the first `count`.
static void remove_namesakes(Kept *kept, size_t count, const char *repository, const char *name) {
    for (size_t i = count; i-- > 0;)
        if (strcmp(kept->items[i].repository, repository) == 0 && strcmp(kept->items[i].name, name) == 0)
            remove_item(kept, i);
}

static void keep_within_limits(Kept *kept) {
    size_t bytes = 0;
    for (size_t i = kept->count, newer = 0; i-- > 0; newer++) {
        bytes += kept->items[i].value.length + strlen(kept->items[i].name) + strlen(kept->items[i].repository);
        if (newer >= MAX_ITEMS || bytes > MAX_BYTES)
            remove_item(kept, i);
    }
}

static char *absolute_path(const Kept *kept, const char *repository) {
    if (repository[0] == '/')
        return string_copy(repository);
    return string_format("%s%s%s", kept->project, repository[0] ? "/" : "", repository);
}

static const char *stored_path(const Kept *kept, const char *repository) {
    const char *relative = kept->project[0] ? path_below(repository, kept->project) : NULL;
    return relative ? relative : repository;
}

void kept_load(Kept *kept) {
    if (!kept->state_name)
        return;
    AUTO_FREE char *path = string_format("%s/%s/" STORE_NAME, caller_state_folder(), kept->state_name);
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, &(Error){0}))
        return;
    wire_get_number(&stored, STORE_VERSION);
    while (wire_has_more(&stored)) {
        KeptItem item = {.repository = string_copy(wire_get_text(&stored))};
        item.kind = (KeptKind)wire_get_number(&stored, KEPT_HOOK);
        item.name = string_copy(wire_get_text(&stored));
        size_t size = 0;
        const void *bytes = wire_get_bytes(&stored, &size);
        buffer_append(&item.value, bytes, size);
        AUTO_FREE char *repository = absolute_path(kept, item.repository);
        if (stored.malformed || access(repository, F_OK) != 0)
            item_free(&item);
        else
            append_item(kept, item);
    }
}

static void add(Kept *kept, const char *repository, KeptKind kind, const char *name, const Buffer *value) {
    KeptItem item = {.repository = string_copy(repository), .kind = kind, .name = string_copy(name)};
    buffer_append(&item.value, value->data, value->length);
    append_item(kept, item);
    kept->unsaved++;
}

static bool can_be_kept(const GitSetting *setting) {
    if (wildcard_any_matches(local_keys, COUNT_OF(local_keys), setting->key, 0))
        return false;
    return !git_setting_was_removed(setting);
}

// A relative include starts from the folder of the file that has it.
static char *value_for_another_file(const char *repository, const GitSetting *setting) {
    const char *value = setting->value ? setting->value : "true";
    bool is_relative_include = fnmatch("include*.path", setting->key, 0) == 0 && value[0] && !strchr("/~", value[0]);
    return is_relative_include ? path_join(repository, value) : string_copy(value);
}

void kept_add_settings(Kept *kept, const char *repository, const GitConfig *settings, const GitConfig *persons) {
    const char *stored = stored_path(kept, repository);
    const GitSetting *end = settings->items + (settings->count < MAX_ITEMS ? settings->count : MAX_ITEMS);
    for (const GitSetting *setting = settings->items; setting < end; setting++)
        if (can_be_kept(setting))
            remove_namesakes(kept, kept->count, stored, setting->key);
    for (const GitSetting *setting = settings->items; setting < end; setting++) {
        if (!can_be_kept(setting))
            continue;
        // Of most keys git takes the last value, but it fetches from a remote's first address.
        bool overrides = git_config_get(persons, setting->key) && !text_ends_with(setting->key, ".url");
        AUTO_FREE char *value = value_for_another_file(repository, setting);
        Buffer text = {.data = value, .length = strlen(value)};
        add(kept, stored, overrides ? KEPT_OVERRIDE : KEPT_SETTING, setting->key, &text);
    }
    keep_within_limits(kept);
}

void kept_add_hook(Kept *kept, const char *repository, const char *name, const Buffer *contents) {
    const char *stored = stored_path(kept, repository);
    remove_namesakes(kept, kept->count, stored, name);
    add(kept, stored, KEPT_HOOK, name, contents);
    keep_within_limits(kept);
}

void kept_move_hooks(Kept *kept, const char *repository, const char *folder, SeedFiles *files) {
    AUTO_LIST StringList names = {0};
    for (const KeptItem *item = kept->items; item < kept->items + kept->count; item++) {
        if (item->kind != KEPT_HOOK || strcmp(item->repository, stored_path(kept, repository)) != 0)
            continue;
        AUTO_FREE char *path = path_join(folder, item->name);
        seed_files_add(files, path, 0755, &item->value);
        list_add(&names, item->name);
    }
    for (size_t i = 0; i < names.count; i++)
        kept_add_hook(kept, repository, names.items[i], &(Buffer){0});
}

bool kept_save(Kept *kept, Error *error) {
    if (!kept->state_name || kept->unsaved == 0)
        return true;
    AUTO_CLOSE int folder = caller_open_state(kept->state_name, error);
    if (folder < 0)
        return false;
    AUTO_CLOSE int lock = lock_open(folder, STORE_NAME ".lock", O_WRONLY | O_CREAT, LOCK_EX, error);
    if (lock < 0)
        return false;
    AUTO_KEPT Kept all = {.state_name = string_copy(kept->state_name), .project = kept->project};
    kept_load(&all);
    const KeptItem *end = kept->items + kept->count;
    for (const KeptItem *item = end - kept->unsaved; item < end; item++)
        remove_namesakes(&all, all.count, item->repository, item->name);
    for (const KeptItem *item = end - kept->unsaved; item < end; item++)
        if (item->value.length > 0)
            add(&all, item->repository, item->kind, item->name, &item->value);
    keep_within_limits(&all);
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, STORE_VERSION);
    for (const KeptItem *item = all.items; item < all.items + all.count; item++) {
        wire_put_text(&stored, item->repository);
        wire_put_number(&stored, item->kind);
        wire_put_text(&stored, item->name);
        wire_put_bytes(&stored, item->value.data, item->value.length);
    }
    kept->unsaved = 0;
    return file_replace(folder, STORE_NAME, stored.body.data, stored.body.length, 0600, error);
}

void kept_append_include(Buffer *settings, const char *repository, const char *name) {
    // Git has no way to write one in a section's name.
    if (strchr(repository, '\n'))
        return;
    AUTO_BUFFER Buffer pattern = {0};
    wildcard_append_literal(&pattern, repository);
    AUTO_FREE char *itself = string_format("includeIf.gitdir:%s.path", buffer_text(&pattern));
    AUTO_FREE char *worktrees = string_format("includeIf.gitdir:%s/worktrees/*.path", buffer_text(&pattern));
    AUTO_FREE char *path = string_format(SEED_FOLDER "/%s", name);
    git_config_append(settings, itself, path);
    git_config_append(settings, worktrees, path);
}

// The person's own hooks there go on working, unless the agent has replaced them.
static void link_persons_hooks(const char *repository, const char *folder, SeedFiles *files) {
    AUTO_FREE char *hooks = path_join(repository, "hooks");
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, hooks);
    AUTO_LIST StringList names = {0};
    tree_list_names(fd, &names);
    for (size_t i = 0; i < names.count && i < MAX_HOOK_LINKS; i++) {
        AUTO_FREE char *link = string_format("@/%s/%s", folder, names.items[i]);
        AUTO_FREE char *target = path_join(hooks, names.items[i]);
        if (!text_ends_with(link, ".sample"))
            seed_files_add_text(files, link, S_IFLNK, target);
    }
}

static void seed_repository(const Kept *kept, const char *stored, Buffer includes[2], SeedFiles *files) {
    // Its seed files are sent again as more is kept, so their folder's name must depend on the repository alone.
    AUTO_FREE char *folder = digest_text(stored);
    AUTO_FREE char *repository = absolute_path(kept, stored);
    AUTO_FREE char *hooks = string_format("git/%s/hooks", folder);
    AUTO_BUFFER Buffer hooks_setting = {0};
    Buffer settings[2] = {0};
    for (const KeptItem *item = kept->items; item < kept->items + kept->count; item++) {
        if (strcmp(item->repository, stored) != 0 || item->value.length == 0)
            continue;
        if (item->kind != KEPT_HOOK) {
            git_config_append(&settings[item->kind], item->name, buffer_text(&item->value));
            continue;
        }
        if (hooks_setting.length == 0) {
            AUTO_FREE char *path = string_format(SEED_FOLDER "/%s", hooks);
            git_config_append(&hooks_setting, "core.hookspath", path);
            link_persons_hooks(repository, hooks, files);
        }
        AUTO_FREE char *hook = string_format("@/%s/%s", hooks, item->name);
        seed_files_add(files, hook, 0755, &item->value);
    }
    for (KeptKind kind = KEPT_SETTING; kind <= KEPT_OVERRIDE; kind++) {
        AUTO_FREE char *name = string_format("git/%s/%s", folder, kind == KEPT_SETTING ? "config" : "overrides");
        AUTO_FREE char *path = string_format("@/%s", name);
        // A folder of hooks that the agent has named itself comes later, and so wins.
        AUTO_FREE char *text = string_format("%s%s", kind == KEPT_SETTING ? buffer_text(&hooks_setting) : "",
                                             buffer_text(&settings[kind]));
        buffer_free(&settings[kind]);
        if (!text[0])
            continue;
        seed_files_add_text(files, path, 0644, text);
        kept_append_include(&includes[kind], repository, name);
    }
}

void kept_seed(const Kept *kept, SeedFiles *files) {
    if (kept->count == 0)
        return;
    AUTO_LIST StringList repositories = {0};
    for (size_t i = 0; i < kept->count; i++)
        list_add_unique(&repositories, kept->items[i].repository);
    Buffer includes[2] = {0};
    for (size_t i = 0; i < repositories.count; i++)
        seed_repository(kept, repositories.items[i], includes, files);
    seed_files_add(files, "@/" KEPT_DEFAULTS, 0644, &includes[KEPT_SETTING]);
    seed_files_add(files, "@/" KEPT_OVERRIDES, 0644, &includes[KEPT_OVERRIDE]);
    buffer_free(&includes[KEPT_SETTING]);
    buffer_free(&includes[KEPT_OVERRIDE]);
}

void kept_free(Kept *kept) {
    for (size_t i = 0; i < kept->count; i++)
        item_free(&kept->items[i]);
    free(kept->items);
    free(kept->state_name);
    *kept = (Kept){0};
}
