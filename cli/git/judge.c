// What becomes of one file, by its kind.
#include <string.h>

#include "cli/git/check.h"
#include "cli/git/stored.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// The person's unknown files are kept so that they can be put back, but only small ones, up to a total.
enum { MAX_UNKNOWN_FILE_BYTES = 64 << 10, MAX_UNKNOWN_BYTES = 2 << 20 };

static bool read_obeyed(const GitFile *file, Version *now) {
    return version_read(file->folder, file->name, &file->status, GIT_CONFIG_MAX_BYTES, now);
}

void judge_as_unsafe(Check *check, const GitFile *file, const char *reason) {
    AUTO_VERSION Version now = {0};
    if (read_obeyed(file, &now) && !check_is_original(check, file, &now))
        set_aside_and_tell(check, file, reason);
}

// `git init` makes such a link for a moment, to learn whether it can.
static bool is_gits_trial_link(const GitFile *file, const Version *now) {
    return file->name[0] == 't' && strlen(file->inner) == strlen("tXXXXXX") &&
           strcmp(buffer_text(&now->contents), "testing") == 0;
}

static void judge_special(Check *check, const GitFile *file) {
    // The person's own monitor of the file system listens there. An agent's ends with the session.
    if (S_ISSOCK(file->status.st_mode) && strcmp(file->inner, "fsmonitor--daemon.ipc") == 0)
        return;
    AUTO_VERSION Version now = {0};
    if (!read_obeyed(file, &now))
        return;
    // A hook of the person's may be a link.
    if (text_starts_with(file->inner, "hooks/"))
        now.repository_length = strlen(file->repository->path);
    if (check_is_original(check, file, &now) || (check->pass == PASS_LIVE && is_gits_trial_link(file, &now)))
        return;
    set_aside_and_tell(check, file, S_ISLNK(now.mode) ? "a link" : "something that is neither a file nor a folder");
}

static bool is_named_by_a_setting(const Check *check, const GitFile *file) {
    const Repository *repository = file->repository->common ? file->repository->common : file->repository;
    AUTO_FREE char *path = string_format("%s/config", repository->old_path);
    const Version *text = baseline_find(&check->guard->record.baseline, path);
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (text && (!text->is_whole || !git_config_parse(&text->contents, &config)))
        return true;
    AUTO_FREE char *top = string_format("%.*s", (int)strcspn(file->inner, "/"), file->inner);
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        AUTO_LIST StringList names = {0};
        list_split(&names, setting->value ? setting->value : "", '/');
        if (list_contains(&names, top))
            return true;
    }
    return false;
}

// Such as another tool's database. It cannot be put back, and to take it away would break that tool.
static bool is_persons_large_data(const Check *check, const GitFile *file, const Version *original) {
    if (!original || !S_ISREG(original->mode) || version_size(original) <= MAX_UNKNOWN_FILE_BYTES)
        return false;
    return !((original->mode | file->status.st_mode) & S_IXUSR) && !is_named_by_a_setting(check, file);
}

// Git does not read it, and it may be a newer git's or another tool's work in progress. So it waits until the end.
static void judge_unknown(Check *check, const GitFile *file) {
    if (check->pass == PASS_LIVE)
        return;
    const Version *original = check_original(check, file);
    bool is_kept =
        check->pass == PASS_LEARN ? check->unknown_bytes < MAX_UNKNOWN_BYTES : original && original->is_whole;
    AUTO_VERSION Version now = {0};
    if (!is_kept)
        version_stamp(&file->status, &now);
    else if (!version_read(file->folder, file->name, &file->status, MAX_UNKNOWN_FILE_BYTES, &now))
        return;
    check->unknown_bytes += now.contents.capacity;
    if (check_is_original(check, file, &now))
        return;
    if (!is_persons_large_data(check, file, original)) {
        set_aside_and_tell(check, file, NULL);
        return;
    }
    AUTO_FREE char *notice = string_format(
        "%s: this file of yours was changed during the session. It is too large to be put back, so it stays",
        file->path);
    check_tell_notice(check,
                      &(GuardFinding){file->path, "changed, and too large to put back", notice, .is_inert = true});
}

static void judge_hook(Check *check, const GitFile *file, const Version *now) {
    // A file is empty for a moment while it is written. An empty hook does nothing, but it would silence the person's.
    bool is_blank = now->contents.length == 0 && check->pass == PASS_LIVE;
    // Nor does git run one that its installer has yet to make executable.
    bool is_inert = !(now->mode & (S_IXUSR | S_IXGRP | S_IXOTH)) && check->pass == PASS_LIVE;
    bool is_harmless = is_blank || is_inert || git_hook_is_lfs(file->inner + strlen("hooks/"), &now->contents);
    if (is_harmless && !check_original(check, file))
        return;
    Guard *guard = check->guard;
    if (guard->kept && now->mode & S_IXUSR && !strchr(file->inner + strlen("hooks/"), '/')) {
        kept_add_hook(guard->kept, file->repository->path, file->name, &now->contents);
        guard->on_kept(guard->context);
    }
    set_aside_and_tell(check, file, "a hook");
}

static void judge_todo(Check *check, const GitFile *file, const Version *now) {
    const Version *original = check_original(check, file);
    const Buffer *before = original && original->is_whole ? &original->contents : &(Buffer){0};
    AUTO_VERSION Version mended = {.mode = now->mode, .is_whole = true};
    size_t count = git_todo_filter(before, &now->contents, &mended.contents);
    if (count == 0)
        return;
    AUTO_FREE char *aside = set_aside(check, file, &mended);
    if (!aside)
        return;
    AUTO_FREE char *reason = string_format("%zu exec line%s", count, count == 1 ? "" : "s");
    AUTO_FREE char *restore = text_quote_words(&(StringList){(char *[]){"mv", aside, (char *)file->path}, 3});
    check_tell(check, file->path, reason, restore);
}

static void judge_commands(Check *check, const GitFile *file, const Version *now) {
    AUTO_LIST StringList paths = {0};
    if (git_stored_is_todo(file->inner))
        judge_todo(check, file, now);
    else if (!git_stored_is_safe(file->inner, &now->contents, &paths))
        set_aside_and_tell(check, file, "stored options");
}

static void judge_override(Check *check, const GitFile *file, const Version *now) {
    if (now->contents.length == 0 && !check_original(check, file))
        return;
    const char *reason = "a remote in git's old format";
    if (strcmp(file->inner, "info/attributes") == 0)
        reason = "attributes";
    else if (text_starts_with(file->inner, "info/") || text_starts_with(file->inner, "refs/"))
        reason = "a replacement for a part of the history";
    set_aside_and_tell(check, file, reason);
}

// What a session needs for its own rebase or rewrite waits until the end.
static bool waits_until_the_end(const GitFile *file) {
    return file->kind == GIT_ENTRY_COMMANDS || text_starts_with(file->inner, "refs/replace/");
}

// Without its commondir, a worktree's folder would be a repository with remotes of its own.
static bool must_come_back(const GitFile *file) {
    return file->kind == GIT_ENTRY_CONFIG || file->kind == GIT_ENTRY_HOOK || strcmp(file->inner, "commondir") == 0 ||
           strcmp(file->inner, "info/attributes") == 0;
}

static void judge_obeyed(Check *check, const GitFile *file) {
    if (check->pass == PASS_LIVE && waits_until_the_end(file))
        return;
    check_watch(check, file->path, false);
    AUTO_VERSION Version now = {0};
    if (!read_obeyed(file, &now))
        return;
    if (must_come_back(file))
        now.repository_length = strlen(file->repository->path);
    // These two have something to do even for what is the person's.
    if (now.is_whole && file->kind == GIT_ENTRY_CONFIG)
        judge_config(check, file, &now);
    else if (now.is_whole && file->kind == GIT_ENTRY_POINTER)
        judge_pointer(check, file, &now);
    else if (check_is_original(check, file, &now))
        return;
    else if (!now.is_whole)
        set_aside_and_tell(check, file, "a file that is too large or cannot be read");
    else if (file->kind == GIT_ENTRY_HOOK)
        judge_hook(check, file, &now);
    else if (file->kind == GIT_ENTRY_OVERRIDE)
        judge_override(check, file, &now);
    else
        judge_commands(check, file, &now);
}

// It is kept so that it can be put back in place of a link.
static void remember_head(Check *check, const GitFile *file) {
    AUTO_VERSION Version now = {0};
    if (!version_read(file->folder, file->name, &file->status, MAX_UNKNOWN_FILE_BYTES, &now) || !now.is_whole)
        return;
    if (check->pass == PASS_LEARN)
        check_is_original(check, file, &now);
    else
        baseline_set(&check->guard->accepted, file->path, &now);
}

void judge_file(Check *check, const GitFile *file) {
    if (!S_ISREG(file->status.st_mode))
        judge_special(check, file);
    else if (file->kind == GIT_ENTRY_UNKNOWN)
        judge_unknown(check, file);
    else if (file->kind == GIT_ENTRY_HEAD)
        remember_head(check, file);
    else if (file->kind == GIT_ENTRY_PACKED_REFS)
        judge_packed_refs(check, file);
    else if (file->kind == GIT_ENTRY_INDEX && strcmp(file->name, "index") != 0)
        file->repository->has_shared_index = true;
    else if (file->kind == GIT_ENTRY_REFTABLE && strcmp(file->name, "tables.list") == 0)
        judge_reftable(check, file);
    else if (!git_entry_is_data(file->kind))
        judge_obeyed(check, file);
}
