#include "cli/snapshot/risk_rank.h"

static char *describe_permissions(const Entry *before, const Entry *after) {
    if (after->kind != ENTRY_FILE && !entry_is_folder(after))
        return NULL;
    // A folder inherits its setgid bit. A file that got one during the session was not protected from it.
    mode_t alarming = entry_is_folder(after) ? S_IWOTH : S_IWOTH | S_ISUID | S_ISGID;
    if (before->kind != after->kind)
        return after->mode & alarming ? string_format("mode %o", after->mode) : NULL;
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

char *risk_rank_describe(const Change *change, Risk risk, RiskRank rank) {
    const Entry *before = &change->before, *after = &change->after;
    if (rank == RANK_PERMISSIONS)
        return describe_permissions(before, after);
    if (rank == RANK_HARD_LINK)
        return describe_hard_link(before, after);
    return risk ? string_copy(risk_describe(risk)) : NULL;
}
