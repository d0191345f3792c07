#include "cli/git/allowlist.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

static const char *const safe_keys[] = {
    // What `git init`, `clone`, `worktree` and `sparse-checkout` write.
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.precomposeunicode", "core.symlinks", "core.sparsecheckout", "core.sparsecheckoutcone", "index.*",
    "extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
    "lfs.repositoryformatversion",
    // Branches, remotes and submodules.
    "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.*.gh-merge-base",
    "remote.*.fetch", "remote.*.prune", "remote.*.tagopt", "remote.*.gh-resolved", "submodule.active",
    "submodule.*.active", "submodule.*.branch",
    // Signing, with the caller's own program and key.
    "commit.gpgsign", "tag.gpgsign", NULL};

static const char *const preference_keys[] = {"user.name",
                                              "user.email",
                                              "init.defaultbranch",
                                              "core.autocrlf",
                                              "core.eol",
                                              "core.safecrlf",
                                              "core.quotepath",
                                              "core.longpaths",
                                              "core.abbrev",
                                              "core.whitespace",
                                              "core.untrackedcache",
                                              "pull.rebase",
                                              "pull.ff",
                                              "push.default",
                                              "push.autosetupremote",
                                              "fetch.prune",
                                              "merge.ff",
                                              "merge.conflictstyle",
                                              "rebase.autostash",
                                              "rebase.autosquash",
                                              "rerere.enabled",
                                              "diff.algorithm",
                                              "diff.renames",
                                              "gc.auto",
                                              "maintenance.auto",
                                              "advice.*",
                                              "color.*",
                                              NULL};

static const char *const address_keys[] = {"remote.*.url",
                                           "remote.*.pushurl",
                                           "remote.pushdefault",
                                           "branch.*.remote",
                                           "submodule.*.url",
                                           "branch.*.pushremote",
                                           NULL};

static bool matches(const char *const *patterns, const char *key) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, key, 0) == 0)
            return true;
    return false;
}

bool git_key_is_preference(const char *key) {
    return matches(preference_keys, key);
}

// For any other scheme, and for NAME::ADDRESS, git runs a program called git-remote-NAME.
static bool is_plain_address(const char *address) {
    static const char *const schemes[] = {"https://*", "http://*", "ssh://*", "git://*", "file://*", NULL};
    size_t name = strcspn(address, ":/");
    if (address[0] == '-' || text_starts_with(address + name, "::"))
        return false;
    return !text_starts_with(address + name, "://") || matches(schemes, address);
}

// A submodule's work tree is named from its folder in .git/modules, and must lie in the project.
static bool is_submodules_tree(const char *path, const char *tree) {
    size_t depth = 0;
    for (const char *at = path; (at = strchr(at, '/')); at++)
        depth++;
    for (; depth > 0 && text_starts_with(tree, "../"); depth--)
        tree += strlen("../");
    return strstr(path, "/modules/") && tree[0] != '/' && tree[0] != '~' && !strstr(tree, "..");
}

static bool is_safe(const char *path, const GitSetting *setting) {
    if (strcmp(setting->key, "core.worktree") == 0)
        return setting->value && is_submodules_tree(path, setting->value);
    if (matches(safe_keys, setting->key) || git_key_is_preference(setting->key))
        return true;
    return setting->value && matches(address_keys, setting->key) && is_plain_address(setting->value);
}

// One string for a key and its value. No key holds a line break, so two settings never share one.
static char *setting_to_text(const GitSetting *setting) {
    return string_format("%s%s%s", setting->key, setting->value ? "\n" : "", setting->value ? setting->value : "");
}

static json_t *make_set(const GitConfig *config) {
    json_t *set = json_object();
    for (size_t i = 0; i < config->count; i++) {
        AUTO_FREE char *text = setting_to_text(&config->items[i]);
        json_object_set_new_nocheck(set, text, json_true());
    }
    return set;
}

static bool holds(const json_t *set, const GitSetting *setting) {
    AUTO_FREE char *text = setting_to_text(setting);
    return json_object_get(set, text);
}

static void cut_out(const Buffer *text, const GitConfig *unsafe, Buffer *mended) {
    size_t from = 0;
    for (const GitSetting *setting = unsafe->items; setting < unsafe->items + unsafe->count; setting++) {
        size_t to = setting->start;
        while (to > from && strchr(" \t", text->data[to - 1]))
            to--;
        buffer_append(mended, text->data + from, to - from);
        // It may have stood on its section's line.
        if (to > 0 && text->data[to - 1] != '\n')
            buffer_append_text(mended, "\n");
        from = setting->end;
    }
    buffer_append(mended, text->data + from, text->length - from);
}

bool git_config_judge(const char *path, const Buffer *before, const Buffer *now, GitConfig *unsafe, Buffer *mended) {
    AUTO_GIT_CONFIG GitConfig old = {0};
    AUTO_GIT_CONFIG GitConfig new = {0};
    git_config_parse(before, &old);
    if (!git_config_parse(now, &new))
        return false;
    AUTO_JSON *old_set = make_set(&old);
    AUTO_JSON *new_set = make_set(&new);
    AUTO_JSON *unsafe_keys = json_object();
    unsafe->items = memory_allocate(new.count + 1, sizeof *unsafe->items);
    for (size_t i = 0; i < new.count; i++) {
        GitSetting *setting = &new.items[i];
        if (is_safe(path, setting) || holds(old_set, setting))
            continue;
        json_object_set_new_nocheck(unsafe_keys, setting->key, json_true());
        unsafe->items[unsafe->count++] =
            (GitSetting){TAKE(setting->key), TAKE(setting->value), setting->start, setting->end};
    }
    if (unsafe->count)
        cut_out(now, unsafe, mended);
    // Put back each of the caller's values that an unsafe one replaced.
    for (size_t i = 0; i < old.count; i++) {
        if (!json_object_get(unsafe_keys, old.items[i].key) || holds(new_set, &old.items[i]))
            continue;
        // Two line breaks, since the last line may lack its own and end with a backslash, which swallows one.
        if (!text_ends_with(buffer_text(mended), "\"\n"))
            buffer_append_text(mended, "\n\n");
        git_config_append(mended, old.items[i].key, old.items[i].value);
    }
    return true;
}

bool git_config_is_harmless(const char *path, const Buffer *before, const Buffer *now) {
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO_BUFFER Buffer mended = {0};
    if (!git_config_judge(path, before, now, &unsafe, &mended))
        return false;
    return unsafe.count == 0;
}
