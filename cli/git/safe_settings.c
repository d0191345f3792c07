#include "cli/git/safe_settings.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/git/entries.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char *const free_keys[] = {
    // What `git init`, `clone`, `worktree`, `sparse-checkout` and `maintenance` write.
    "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase", "core.precomposeunicode", "core.symlinks",
    "core.sparsecheckout", "core.sparsecheckoutcone", "core.splitindex", "index.*", "extensions.relativeworktrees",
    "maintenance.strategy", "gc.autodetach", "maintenance.autodetach", "rerere.autoupdate", "log.excludedecoration",
    // What git-lfs writes as it talks to a server.
    "lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
    // Branches, remotes and submodules.
    "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.*.gh-merge-base",
    "branch.*.github-pr-owner-number", "branch.*.github-pr-base-branch", "remote.*.prune", "remote.*.tagopt",
    "remote.*.gh-resolved", "submodule.active", "submodule.*.active", "submodule.*.branch",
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

// Keys that are safe with one of a few values.
static const struct {
    const char *key, *value;
} fixed_values[] = {
    {"core.repositoryformatversion", "0"},
    {"core.repositoryformatversion", "1"},
    {"extensions.worktreeconfig", "true"},
    {"extensions.refstorage", "files"},
    {"extensions.refstorage", "reftable"},
    {"submodule.*.update", "checkout"},
    {"submodule.*.update", "rebase"},
    {"submodule.*.update", "merge"},
    {"submodule.*.update", "none"},
    // As `git lfs install --local` writes them. The program is the one on the person's own PATH.
    {"filter.lfs.clean", "git-lfs clean -- %f"},
    {"filter.lfs.smudge", "git-lfs smudge -- %f"},
    {"filter.lfs.process", "git-lfs filter-process"},
    {"filter.lfs.required", "true"},
};

// What `git clone` writes, and what would change the meaning of a repository that the person already had.
static const char *const new_repository_keys[] = {"extensions.objectformat",
                                                  "extensions.partialclone",
                                                  "remote.*.mirror",
                                                  "remote.*.promisor",
                                                  "remote.*.partialclonefilter",
                                                  "remote.*.fetch",
                                                  NULL};

static bool is(const char *pattern, const char *key) {
    return fnmatch(pattern, key, 0) == 0;
}

static bool matches(const char *const *patterns, const char *key) {
    for (; *patterns; patterns++)
        if (is(*patterns, key))
            return true;
    return false;
}

bool setting_is_free(const char *key) {
    return matches(free_keys, key) || matches(preference_keys, key);
}

static void set_add(json_t *set, const char *text) {
    json_object_set_new_nocheck(set, text, json_true());
}

static bool set_holds(const json_t *set, const char *text) {
    return json_object_get(set, text);
}

// "remote.origin" for "remote.origin.url".
static char *section_of(const char *key) {
    return string_format("%.*s", (int)(strrchr(key, '.') - key), key);
}

// "origin" for "remote.origin".
static const char *name_in(const char *section) {
    const char *dot = strchr(section, '.');
    return dot ? dot + 1 : "";
}

// A colon before the first slash makes it a URL, or SSH's HOST:PATH.
static bool is_folder_address(const char *address) {
    return text_starts_with(address, "file://") || address[strcspn(address, ":/")] != ':';
}

static const char *without_scheme(const char *address) {
    return text_starts_with(address, "file://") ? address + strlen("file://") : address;
}

const char *git_address_folder(const char *address) {
    return is_folder_address(address) ? without_scheme(address) : NULL;
}

// A push to a folder runs the hooks there. Where a relative path leads depends on the work tree in which git runs, and
// git decodes % in a URL.
static bool is_safe_folder(const GitConfigPlace *place, const char *folder) {
    if (folder[0] != '/' || strchr(folder, '%') || !place->allows_remote)
        return false;
    return place->allows_remote(folder, place->context);
}

static bool is_safe_address(const SettingRules *rules, const char *address) {
    static const char *const schemes[] = {"https://*", "http://*", "ssh://*", "git://*", NULL};
    if (is_folder_address(address))
        return is_safe_folder(rules->place, without_scheme(address));
    // For any other scheme, and for NAME::ADDRESS, git runs a program called git-remote-NAME.
    const char *colon = address + strcspn(address, ":");
    if (address[0] == '-' || text_starts_with(colon, "::"))
        return false;
    return !text_starts_with(colon, "://") || matches(schemes, address);
}

// A remote that is named like an address would capture the commands in which the person gives that address.
static bool is_safe_remote_address(const SettingRules *rules, const char *section, const char *address) {
    const char *name = name_in(section);
    if (set_holds(rules->old_sections, section) || strchr("./~-", name[0]) || strchr(name, ':'))
        return false;
    return is_safe_address(rules, address);
}

// A fetch may write only among that remote's own tracking branches.
static bool is_safe_refspec(const char *remote, const char *refspec) {
    const char *colon = strrchr(refspec, ':');
    AUTO_FREE char *own = string_format("refs/remotes/%s/", remote);
    return !colon || text_starts_with(colon + 1, own);
}

static bool is_persons_branch(const SettingRules *rules, const char *section) {
    const char *checked_out = rules->place->checked_out;
    AUTO_FREE char *ref = string_format("refs/heads/%s", name_in(section));
    if (set_holds(rules->place->refs, ref))
        return true;
    return set_holds(rules->old_sections, section) || (checked_out && strcmp(name_in(section), checked_out) == 0);
}

// For branch.*.remote, branch.*.pushRemote and remote.pushDefault, which say where a plain `git push` goes.
static bool is_safe_destination(const SettingRules *rules, const char *section, const GitSetting *setting) {
    if (set_holds(rules->old_keys, setting->key))
        return false;
    bool is_local = strcmp(setting->value, ".") == 0;
    bool is_new_branch = is("branch.*", section) && !is_persons_branch(rules, section);
    if (is_new_branch || json_object_size(rules->old_remotes) == 0)
        return is_local || set_holds(rules->working_remotes, setting->value) || is_safe_address(rules, setting->value);
    // This is `git push -u` on a branch that had no upstream.
    return is("branch.*.remote", setting->key) && (is_local || set_holds(rules->old_remotes, setting->value));
}

static bool is_in_modules(const SettingRules *rules) {
    return strstr(rules->place->path, "/modules/") || text_starts_with(rules->place->path, "modules/");
}

// A submodule's work tree is named from its folder in .git/modules, and must lie in the project.
static bool is_submodules_tree(const SettingRules *rules, const char *value) {
    const GitConfigPlace *place = rules->place;
    if (!is_in_modules(rules))
        return false;
    if (place->allows_work_tree)
        return place->allows_work_tree(value, place->context);
    // Without a look at the disk, only a path that starts from the project's top is known to lie outside .git.
    size_t depth = 0;
    for (const char *at = place->path; (at = strchr(at, '/')); at++)
        depth++;
    for (; depth > 0 && text_starts_with(value, "../"); depth--)
        value += strlen("../");
    return depth == 0 && git_path_is_plain(value);
}

static bool has_fixed_value(const GitSetting *setting) {
    for (size_t i = 0; i < COUNT_OF(fixed_values); i++)
        if (is(fixed_values[i].key, setting->key) && strcmp(fixed_values[i].value, setting->value) == 0)
            return true;
    return false;
}

// Git changes these as it turns a feature on.
static bool is_format_key(const char *key) {
    return is("extensions.*", key) || strcmp(key, "core.repositoryformatversion") == 0;
}

// Any setting makes a remote. If that has no URL, git takes its name for one, and `git fetch --all` would copy from
// whatever folder has that name.
static bool makes_remote_without_url(const SettingRules *rules, const GitSetting *setting) {
    if (strcmp(setting->key, "extensions.partialclone") == 0)
        return !setting->value || !set_holds(rules->working_remotes, setting->value);
    if (!is("remote.*.*", setting->key) || is("remote.*.url", setting->key))
        return false;
    AUTO_FREE char *section = section_of(setting->key);
    return !set_holds(rules->working_remotes, name_in(section)) && !set_holds(rules->old_sections, section);
}

bool setting_may_be_added(const SettingRules *rules, const GitSetting *setting) {
    const char *key = setting->key;
    if (makes_remote_without_url(rules, setting))
        return false;
    if (setting_is_free(key))
        return true;
    if (!setting->value)
        return false;
    if (strcmp(key, "core.worktree") == 0)
        return is_submodules_tree(rules, setting->value);
    if (rules->is_for_worktree)
        return false;
    if (has_fixed_value(setting))
        return !set_holds(rules->old_keys, key) || is_format_key(key);
    if (rules->is_new && matches(new_repository_keys, key))
        return true;
    AUTO_FREE char *section = section_of(key);
    if (is("remote.*.url", key) || is("remote.*.pushurl", key))
        return is_safe_remote_address(rules, section, setting->value);
    if (is("remote.*.fetch", key))
        return is_safe_refspec(name_in(section), setting->value);
    if (is("submodule.*.url", key))
        return !set_holds(rules->old_keys, key) && is_safe_address(rules, setting->value);
    if (is("branch.*.remote", key) || is("branch.*.pushremote", key) || strcmp(key, "remote.pushdefault") == 0)
        return is_safe_destination(rules, section, setting);
    return false;
}

bool setting_may_be_removed(const SettingRules *rules, const GitSetting *setting) {
    const char *key = setting->key;
    AUTO_FREE char *section = section_of(key);
    // A remote that was removed could be added again, with another address, in the next session.
    if (is("remote.*.fetch", key)) {
        AUTO_FREE char *url = string_format("%s.url", section);
        return set_holds(rules->now_keys, url);
    }
    // `git branch -d` and `git submodule deinit` remove a whole section.
    if ((is("branch.*", section) || is("submodule.*", section)) && !set_holds(rules->new_sections, section))
        return true;
    if (strcmp(key, "core.worktree") == 0)
        return is_in_modules(rules);
    // With no version git reads no extension, and so no config.worktree.
    if (strcmp(key, "core.repositoryformatversion") == 0)
        return set_holds(rules->now_keys, key);
    return setting_is_free(key) || is("branch.*.remote", key) || strcmp(key, "extensions.refstorage") == 0;
}

static void learn_old_setting(SettingRules *rules, const GitSetting *setting) {
    AUTO_FREE char *section = section_of(setting->key);
    set_add(rules->old_keys, setting->key);
    set_add(rules->old_sections, section);
    const char *remote = is("remote.*.url", setting->key) ? name_in(section) : NULL;
    // The remote itself may be set up in another file.
    if (is("branch.*.remote", setting->key) || is("branch.*.pushremote", setting->key) ||
        strcmp(setting->key, "remote.pushdefault") == 0)
        remote = setting->value;
    if (!remote || strcmp(remote, ".") == 0)
        return;
    AUTO_FREE char *remote_section = string_format("remote.%s", remote);
    set_add(rules->old_sections, remote_section);
    set_add(rules->old_remotes, remote);
    set_add(rules->working_remotes, remote);
}

SettingRules setting_rules_new(const GitConfigPlace *place, const GitConfig *before, const GitConfig *now) {
    SettingRules rules = {
        .place = place,
        .is_new = before->count == 0,
        .is_for_worktree = strcmp(path_name(place->path), "config.worktree") == 0,
        .old_keys = json_object(),
        .old_sections = json_object(),
        .new_sections = json_object(),
        .old_remotes = json_object(),
        .working_remotes = json_object(),
        .now_keys = json_object(),
    };
    for (size_t i = 0; i < before->count; i++)
        learn_old_setting(&rules, &before->items[i]);
    for (size_t i = 0; i < now->count; i++) {
        const GitSetting *setting = &now->items[i];
        AUTO_FREE char *section = section_of(setting->key);
        set_add(rules.now_keys, setting->key);
        set_add(rules.new_sections, section);
        if (is("remote.*.url", setting->key) && setting_may_be_added(&rules, setting))
            set_add(rules.working_remotes, name_in(section));
    }
    return rules;
}

void setting_rules_free(SettingRules *rules) {
    json_decref(rules->old_keys);
    json_decref(rules->old_sections);
    json_decref(rules->new_sections);
    json_decref(rules->old_remotes);
    json_decref(rules->working_remotes);
    json_decref(rules->now_keys);
}
