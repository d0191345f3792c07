// Recognising a repository by what it holds, as git does. Its name does not tell: a bare one can have any, and so can
// one to which a .git file or link leads.
#include <ctype.h>

#include "cli/git/allowlist.h"
#include "cli/git/entries.h"
#include "cli/snapshot/risk.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/text.h"

enum { HAS_HEAD = 1, HAS_OBJECTS = 2, HAS_REFS = 4, HAS_COMMONDIR = 8 };
// How far below a bare repository's folder a worktree is looked for, as in feature/login.
enum { MAX_WORK_DEPTH = 3 };

static unsigned mark_of(const char *name) {
    static const char *const names[] = {"head", "objects", "refs", "commondir"};
    if (isascii((unsigned char)name[0]) && !strchr("horcHORC", name[0]))
        return 0;
    AUTO_BUFFER Buffer folded = {0};
    risk_fold(name, &folded);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(buffer_text(&folded), names[i]) == 0)
            return 1U << i;
    return 0;
}

bool strict_marks_repository(const char *name) {
    return mark_of(name) != 0;
}

// Git asks only whether it may enter `objects` and `refs`, which it may if they are files that can be run.
static unsigned marks_in(const Listing *listing) {
    unsigned marks = 0;
    for (const Item *item = listing->items; item < listing->items + listing->count; item++) {
        unsigned mark = mark_of(item->name);
        if (mark != HAS_HEAD || !entry_is_folder(&item->entry))
            marks |= mark;
    }
    return marks;
}

bool strict_is_repository(const Listing *first, const Listing *second) {
    unsigned marks = marks_in(first) | (second == first ? 0 : marks_in(second));
    return marks & HAS_HEAD && (marks & HAS_COMMONDIR || (marks & HAS_OBJECTS && marks & HAS_REFS));
}

// Whether it has its own objects and refs, under git's own spelling.
static bool is_whole_repository(const Listing *listing) {
    return listing_find(listing, "HEAD")->kind && listing_find(listing, "objects")->kind &&
           listing_find(listing, "refs")->kind;
}

// An apply that was cut short may have left a part of a new repository. Any other file there would become part of it.
static bool holds_only_our_files(const Listing *listing) {
    static const char *const names[] = {"HEAD",    "config",      "index", "lfs",      "logs",    "modules",
                                        "objects", "packed-refs", "refs",  "reftable", "shallow", "worktrees"};
    for (const Item *item = listing->items; item < listing->items + listing->count; item++) {
        bool is_ours = text_starts_with(item->name, ".sandvault-");
        for (size_t i = 0; i < COUNT_OF(names); i++)
            is_ours |= strcmp(item->name, names[i]) == 0;
        if (!is_ours)
            return false;
    }
    return true;
}

static bool has_harmless_config(ObjectStore *store, const Entry *folder) {
    Entry file;
    if (!git_copy_find(store, folder, "config", &file, &(Error){0}))
        return false;
    if (!file.kind)
        return true;
    AUTO_BUFFER Buffer text = {0};
    if (file.kind != ENTRY_FILE || !objects_get(store, &file.hash, GIT_CONFIG_MAX_BYTES, &text, &(Error){0}))
        return false;
    // A submodule's work tree is the one setting of ours that is not safe wherever it stands.
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO_BUFFER Buffer mended = {0};
    if (file.omitted || !git_config_judge("config", &(Buffer){0}, &text, &unsafe, &mended))
        return false;
    for (size_t i = 0; i < unsafe.count; i++)
        if (strcmp(unsafe.items[i].key, "core.worktree") != 0)
            return false;
    return true;
}

bool strict_find_standing(ObjectStore *store, const Versions *folder, Standing *standing, Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(store, folder, &children, error))
        return false;
    *standing =
        (Standing){.was = strict_is_repository(&children.before, &children.before),
                   .is = is_whole_repository(&children.after) && strict_is_repository(&children.after, &children.after),
                   .is_now = strict_is_repository(&children.now, &children.now),
                   .would_be = strict_is_repository(&children.after, &children.now),
                   .is_omitted = listing_find(&children.before, "HEAD")->omitted != OMITTED_NOT};
    if (!standing->is || children.before.count > 0 || folder->before.omitted || folder->now.omitted)
        return true;
    standing->is_new =
        standing->is_now || (holds_only_our_files(&children.now) && has_harmless_config(store, &folder->now));
    return true;
}

bool strict_is_foreign_name(const char *name) {
    AUTO_BUFFER Buffer folded = {0};
    risk_fold(name, &folded);
    AUTO_FREE char *capitals = string_copy(buffer_text(&folded));
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *spellings[] = {buffer_text(&folded), capitals};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (git_entry_classify(spellings[i], S_IFDIR).kind || git_entry_classify(spellings[i], S_IFREG).kind)
            return false;
    return true;
}

static bool holds_git_file(ObjectStore *store, const Entry *folder, size_t depth) {
    AUTO_LISTING Listing listing = {0};
    if (!entry_is_folder(folder) || depth == 0 || !listing_load(store, &folder->hash, &listing, &(Error){0}))
        return false;
    if (listing_find(&listing, ".git")->kind == ENTRY_FILE)
        return true;
    for (size_t i = 0; i < listing.count; i++)
        if (holds_git_file(store, &listing.items[i].entry, depth - 1))
            return true;
    return false;
}

bool strict_is_work_folder(ObjectStore *store, const char *name, const Versions *folder) {
    if (!strict_is_foreign_name(name) || (folder->after.kind && !entry_is_folder(&folder->after)))
        return false;
    return holds_git_file(store, &folder->before, MAX_WORK_DEPTH) ||
           holds_git_file(store, &folder->after, MAX_WORK_DEPTH);
}
