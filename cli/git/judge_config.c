// A repository's settings: the allowlist, with what only a look at the disk can tell.
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/git/allowlist.h"
#include "cli/git/check.h"
#include "cli/git/format.h"
#include "cli/git/layout.h"
#include "cli/git/safe_settings.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/base/wildcard.h"

enum { MAX_REPORTED_KEYS = 10 };

typedef struct {
    Check *check;
    const GitFile *file;
} Judgement;

// A folder that the agent can write is guarded from now on, as follow_config queues it. One that it can only read must
// be closed to every other agent too. Any other is private, and the person's fetch would copy from it to the agent.
static bool allows_remote(const char *folder, void *context) {
    const Check *check = ((Judgement *)context)->check;
    AUTO_FREE char *real = pointer_resolve(check, "/", folder);
    if (!real)
        return false;
    if (check_is_in_reach(check, real))
        return true;
    return folders_find(&check->guard->readable, real) && !agent_could_write(real, NULL);
}

// Git checks out into that folder, so it must be the submodule's own or hold nothing.
static bool allows_work_tree(const char *value, void *context) {
    const Judgement *judgement = context;
    const Check *check = judgement->check;
    const char *repository = judgement->file->repository->path;
    // Git would take a ~ for the home folder.
    AUTO_FREE char *tree = value[0] == '~' ? NULL : pointer_resolve(check, repository, value);
    if (!tree)
        return false;
    AUTO_FREE char *back = git_folder_of(tree);
    bool points_back = back && strcmp(back, repository) == 0;
    const char *root = folders_find(&check->guard->record.roots, tree);
    // The person has checked out a submodule in a worktree of theirs elsewhere.
    if (!root)
        return points_back && !agent_could_write(tree, NULL);
    if (!git_path_is_plain(path_below(tree, root)))
        return false;
    // Git passes through other states as it moves or removes a submodule.
    if (check->pass == PASS_LIVE)
        return true;
    if (back)
        return points_back;
    AUTO_OPENED Opened opened = {.fd = -1};
    AUTO_LIST StringList names = {0};
    if (check_open(check, tree, &opened))
        tree_list_names(opened.fd, &names);
    return names.count == 0;
}

static bool names_a_remote(const char *key) {
    static const char *const keys[] = {"remote.*.url", "remote.*.pushurl", "branch.*.remote", "branch.*.pushremote",
                                       "remote.pushdefault"};
    return wildcard_any_matches(keys, COUNT_OF(keys), key, 0);
}

// Git also tries the path with ".git" after it.
static void follow_remote(Check *check, const char *repository, const char *folder) {
    AUTO_FREE char *base = string_copy(repository);
    if (strcmp(path_name(base), ".git") == 0)
        path_go_up(base);
    AUTO_FREE char *with_suffix = string_format("%s.git", folder);
    pointer_follow_remote(check, base, folder);
    pointer_follow_remote(check, base, with_suffix);
}

// Queues the folders that the settings lead to, and notes the repository's hash.
static void follow_config(Check *check, const GitFile *file, const GitConfig *config) {
    Repository *repository = file->repository;
    for (const GitSetting *setting = config->items; setting < config->items + config->count; setting++) {
        if (!setting->value)
            continue;
        const char *folder = names_a_remote(setting->key) ? git_address_folder(setting->value) : NULL;
        // In a branch's settings, a word with no slash is a remote's name.
        if (folder && (text_ends_with(setting->key, "url") || strchr(folder, '/')))
            follow_remote(check, repository->path, folder);
        if (strcmp(setting->key, "core.worktree") == 0) {
            AUTO_FREE char *tree = pointer_follow(check, repository->path, setting->value);
            visit_later(check, tree);
        }
    }
    if (repository->common || strcmp(file->name, "config") != 0)
        return;
    const char *hash = git_config_get(config, "extensions.objectformat");
    repository->id_bytes = hash && strcmp(hash, "sha256") == 0 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES;
}

static void follow_text(Check *check, const GitFile *file, const Version *version) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (version && version->is_whole && S_ISREG(version->mode))
        git_config_parse(&version->contents, &config);
    follow_config(check, file, &config);
}

static void tell_of_setting(Check *check, const char *path, const GitSetting *setting) {
    if (git_setting_was_removed(setting)) {
        AUTO_FREE char *reason = string_format("a change to your setting %.200s", setting->key);
        AUTO_FREE char *notice =
            string_format("%s: put back your setting %.200s, which was removed or moved. To change "
                          "it, wait until the session has ended",
                          path, setting->key);
        check_tell_notice(check, &(GuardFinding){.path = path, .reason = reason, .notice = notice});
        return;
    }
    // Git fetches from the first address, so a second one would not take its place.
    char *how = text_ends_with(setting->key, "url") ? "--replace-all" : "--add";
    char *words[] = {"git", "config", "--file",     (char *)path,
                     how,   "--",     setting->key, setting->value ? setting->value : "true"};
    AUTO_FREE char *restore = text_quote_words(&(StringList){words, COUNT_OF(words)});
    AUTO_FREE char *reason = string_format("the setting %.200s", setting->key);
    check_tell_of_kept(check, path, reason, restore);
}

static char *find_checked_out(const Check *check, const Repository *repository) {
    AUTO_FREE char *path = string_format("%s/HEAD", repository->old_path);
    return pointer_text(baseline_find(&check->guard->record.baseline, path), "ref: refs/heads/");
}

// The path from the root's parent where the root is itself a repository, and else from the root.
static const char *relative_path(const Check *check, const char *path) {
    const char *root = folders_find(&check->guard->record.roots, path);
    const char *below = path_below(path, root);
    return strcmp(path_name(root), ".git") == 0 ? below - strlen(".git/") : below;
}

static void set_aside_whole(Check *check, const GitFile *file, const char *reason) {
    set_aside_and_tell(check, file, reason);
    const Version *accepted = baseline_find(&check->guard->accepted, file->path);
    follow_text(check, file, accepted ? accepted : check_original(check, file));
}

static void accept_config(Check *check, const GitFile *file, const Version *version) {
    baseline_set(&check->guard->accepted, file->path, version);
    follow_text(check, file, version);
}

// First, so that there is no moment at which the agent's git lacks them.
static void keep_for_agent(const Check *check, const GitFile *file, const Buffer *before, const GitConfig *unsafe) {
    Guard *guard = check->guard;
    if (!guard->kept)
        return;
    AUTO_GIT_CONFIG GitConfig persons = {0};
    git_config_parse(before, &persons);
    kept_add_settings(guard->kept, file->repository->path, unsafe, &persons);
    guard->on_kept(guard->context);
}

void judge_config(Check *check, const GitFile *file, const Version *now) {
    if (check_is_original(check, file, now)) {
        accept_config(check, file, now);
        return;
    }
    const Version *original = check_original(check, file);
    bool is_comparable = original && original->is_whole && S_ISREG(original->mode);
    // Such as a link of the person's. What it held is not known, so no change can be shown to be safe.
    if (original && !is_comparable) {
        set_aside_whole(check, file, "a configuration in place of yours");
        return;
    }
    const Buffer *before = original ? &original->contents : &(Buffer){0};
    AUTO_FREE char *checked_out = find_checked_out(check, file->repository);
    Judgement judgement = {check, file};
    AUTO_JSON *branches = find_persons_branches(check, file->repository);
    GitConfigPlace place = {
        relative_path(check, file->path), checked_out, allows_remote, allows_work_tree, &judgement, branches};
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO_VERSION Version mended = {.mode = now->mode, .is_whole = true};
    if (!git_config_judge_at(&place, before, &now->contents, &unsafe, &mended.contents)) {
        set_aside_whole(check, file, "a configuration that is not valid");
        return;
    }
    if (unsafe.count == 0) {
        accept_config(check, file, now);
        return;
    }
    // Cutting a setting out could change how the rest is read, so the result is judged too.
    AUTO_GIT_CONFIG GitConfig still_unsafe = {0};
    AUTO_BUFFER Buffer unused = {0};
    if (!git_config_judge_at(&place, before, &mended.contents, &still_unsafe, &unused) || still_unsafe.count) {
        // The latest accepted version may rest on a folder that has changed since.
        baseline_set(&check->guard->accepted, file->path, original ? original : &(Version){0});
        AUTO_FREE char *reason = string_format("a configuration with the setting %.200s", unsafe.items[0].key);
        set_aside_whole(check, file, reason);
        return;
    }
    keep_for_agent(check, file, before, &unsafe);
    AUTO_FREE char *aside = set_aside(check, file, &mended);
    if (!aside)
        return;
    for (size_t i = 0; i < unsafe.count && i < MAX_REPORTED_KEYS; i++)
        tell_of_setting(check, file->path, &unsafe.items[i]);
    accept_config(check, file, &mended);
}
