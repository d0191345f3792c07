#include "cli/snapshot/risk_rank.h"

#include "cli/git/allowlist.h"
#include "lib/base/path.h"

static bool is_harmless_config(ObjectStore *store, const char *path, const Entry *before, const Entry *after) {
    AUTO_BUFFER Buffer old = {0};
    AUTO_BUFFER Buffer new = {0};
    Error ignored;
    if (after->kind != ENTRY_FILE)
        return false;
    if (before->kind == ENTRY_FILE && !objects_get(store, &before->hash, GIT_CONFIG_MAX_BYTES, &old, &ignored))
        return false;
    if (!objects_get(store, &after->hash, GIT_CONFIG_MAX_BYTES, &new, &ignored))
        return false;
    return git_config_is_harmless(path, &old, &new);
}

Risk risk_of_change(ObjectStore *store, const char *path, const Entry *before, const Entry *after) {
    if (entry_is_folder(before) && entry_is_folder(after))
        return RISK_NONE;
    Risk risk = risk_classify(path, entry_is_folder(after->kind ? after : before));
    if (!after->kind) {
        // What is gone runs nothing, but it may have been what kept something else from running.
        bool may_have_restrained = risk == RISK_POLICY || risk == RISK_AGENT || path_below(path, ".git/hooks");
        return may_have_restrained ? risk : RISK_NONE;
    }
    if (risk == RISK_GIT_CONFIG && is_harmless_config(store, path, before, after))
        return RISK_NONE;
    return risk;
}

static char *describe_permissions(const Entry *before, const Entry *after) {
    if (after->kind != ENTRY_FILE && !entry_is_folder(after))
        return NULL;
    if (before->kind != after->kind)
        return after->mode & S_IWOTH ? string_format("mode %o", after->mode) : NULL;
    // Making a script executable is everyday work, and the diff shows it.
    mode_t watched = entry_is_folder(after) ? 077 : 066 | S_ISUID | S_ISGID;
    return after->mode & ~before->mode & watched ? string_format("mode %o to %o", before->mode, after->mode) : NULL;
}

// A file that kept its inode was written in place, and so under each of its names.
static char *describe_hard_link(const Entry *before, const Entry *after) {
    if (before->kind != ENTRY_FILE || after->kind != ENTRY_FILE)
        return NULL;
    if (before->links <= 1 || before->inode != after->inode)
        return NULL;
    return string_format("hard link, one of %u names", before->links);
}

char *risk_rank_describe(ObjectStore *store, const Change *change, RiskRank rank) {
    const Entry *before = &change->before, *after = &change->after;
    if (rank == RANK_PERMISSIONS)
        return describe_permissions(before, after);
    if (rank == RANK_HARD_LINK)
        return describe_hard_link(before, after);
    Risk risk = risk_of_change(store, change->path, before, after);
    return risk ? string_copy(risk_describe(risk)) : NULL;
}
