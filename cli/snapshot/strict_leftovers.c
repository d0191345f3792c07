// Naming what stays behind. Git's own notes, logs and caches stay behind too, but nobody needs to be told of those.
#include "cli/git/entries.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static mode_t type_of(const Entry *entry) {
    if (entry->kind == ENTRY_FILE)
        return S_IFREG;
    return entry_is_folder(entry) ? S_IFDIR : S_IFLNK;
}

// Whether another part deals with all that is at this path in the checkout's folder, and says what it leaves.
static bool is_dealt_with(const StrictRepository *repository, const Checkout *checkout, const char *inner,
                          const Versions *versions) {
    static const char *const names[] = {"HEAD", "config.worktree", "index", "refs"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(inner, names[i]) == 0)
            return true;
    bool is_folder = entry_is_folder(&versions->after) || !versions->after.kind;
    if (strcmp(inner, "modules") == 0)
        return is_folder;
    if (checkout != repository->checkouts)
        return strcmp(inner, "gitdir") == 0 || (strcmp(inner, "commondir") == 0 && !checkout->folder.before.kind);
    if (strcmp(inner, "worktrees") == 0)
        return is_folder;
    if (repository->may_hold_work && !strchr(inner, '/') && strict_is_work_folder(repository->store, inner, versions))
        return true;
    return strcmp(inner, "config") == 0;
}

// Why the person should hear of this change, or NULL.
static const char *describe(const StrictRepository *repository, const Checkout *checkout, const char *inner,
                            const Versions *versions) {
    const Entry *entry = versions->after.kind ? &versions->after : &versions->before;
    switch (git_entry_classify(inner, type_of(entry)).kind) {
    case GIT_ENTRY_UNKNOWN:
        if (!versions->after.kind)
            return NULL;
        return entry->kind == ENTRY_LINK ? "a link" : "not one of git's files";
    case GIT_ENTRY_HOOK:
        return "a hook";
    case GIT_ENTRY_CONFIG:
        return "settings";
    case GIT_ENTRY_POINTER:
        return "it sends git to another folder";
    case GIT_ENTRY_OVERRIDE:
        return "it changes how git reads the repository";
    case GIT_ENTRY_PATTERNS:
        // `git init` and `git worktree add` write these by themselves.
        return checkout->folder.before.kind ? "patterns" : NULL;
    case GIT_ENTRY_OBJECT:
    case GIT_ENTRY_LFS_OBJECT:
        // Git may write the same object again, but never with other bytes. Its marks beside a pack do change.
        if (text_starts_with(inner, "objects/pack/") && !text_ends_with(inner, ".pack"))
            return NULL;
        return versions->before.kind && versions->after.kind ? "one of your objects, overwritten" : NULL;
    default:
        return NULL;
    }
}

static bool name_below(StrictRepository *repository, const Checkout *checkout, const char *inner,
                       const Versions *folder, Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, folder, &children, error))
        return false;
    for (size_t i = 0; i < children.names.count; i++) {
        Versions child = children_find(&children, children.names.items[i]);
        AUTO_FREE char *below = path_join(inner, children.names.items[i]);
        if (!versions_may_differ(&child) || is_dealt_with(repository, checkout, below, &child))
            continue;
        const char *reason = describe(repository, checkout, below, &child);
        bool is_folder = entry_is_folder(child.after.kind ? &child.after : &child.before);
        if (reason && versions_differ(repository->store, &child)) {
            AUTO_FREE char *path = path_join(checkout->path, below);
            strict_leave(repository, path, "%s%s", reason, child.after.kind ? "" : ", deleted");
        } else if (!reason && is_folder && !name_below(repository, checkout, below, &child, error)) {
            return false;
        }
    }
    return true;
}

bool strict_name_leftovers(StrictRepository *repository, const Checkout *checkout, Error *error) {
    return name_below(repository, checkout, ".", &checkout->folder, error);
}
