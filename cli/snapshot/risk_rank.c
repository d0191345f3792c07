#include "cli/snapshot/risk_rank.h"

#include "cli/git/allowlist.h"
#include "lib/base/path.h"

static bool is_harmless_config(ObjectStore *store, const char *path, const Entry *before, const Entry *after) {
    AUTO_BUFFER Buffer old = {0};
    AUTO_BUFFER Buffer new = {0};
    Error ignored;
    return after->kind == ENTRY_FILE &&
           (before->kind != ENTRY_FILE || objects_get(store, &before->hash, GIT_CONFIG_MAX_BYTES, &old, &ignored)) &&
           objects_get(store, &after->hash, GIT_CONFIG_MAX_BYTES, &new, &ignored) &&
           git_config_is_harmless(path, &old, &new);
}

Risk concern_risk(ObjectStore *store, const char *path, const Entry *before, const Entry *after) {
    if (entry_is_folder(before) && entry_is_folder(after))
        return RISK_NONE;
    Risk risk = risk_classify(path, entry_is_folder(after->kind ? after : before));
    // What is gone runs nothing, but it may have been what kept something else from running.
    if (!after->kind)
        return risk == RISK_POLICY || risk == RISK_AGENT || (risk && path_below(path, ".git/hooks")) ? risk : RISK_NONE;
    return risk == RISK_GIT_CONFIG && is_harmless_config(store, path, before, after) ? RISK_NONE : risk;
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

char *concern_describe(ObjectStore *store, const Change *change, Concern concern) {
    const Entry *before = &change->before, *after = &change->after;
    if (concern == CONCERN_PERMISSIONS)
        return describe_permissions(before, after);
    if (concern == CONCERN_HARD_LINK)
        return before->kind == ENTRY_FILE && after->kind == ENTRY_FILE && before->links > 1 &&
                       before->inode == after->inode
                   ? string_format("hard link, one of %u names", before->links)
                   : NULL;
    Risk risk = concern_risk(store, change->path, before, after);
    return risk ? string_copy(risk_describe(risk)) : NULL;
}
