// Turning what installation_scan.h finds into shares and masks. The owner's rights go with as little as will do.
#include <stdlib.h>
#include <string.h>

#include "cli/session/installation.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"

enum {
    MAX_SHARES = PLAN_MAX_SHARES - 60, // the rest of the plan's room is for worktrees and views
    // The parts of an open folder are shared one by one only if they are this few.
    MAX_SINGLE_PARTS = 16,
    MAX_HIDDEN = 8000,
};

// What the account sees of a path by way of the shares above it.
typedef enum { COVER_NONE, COVER_PUBLIC, COVER_OWNER } Cover;

typedef struct {
    Session *session;
    StringList whole; // the folders that are shown whole
} Exposure;

static Cover cover_for(const Part *part) {
    return part->is_open ? COVER_PUBLIC : COVER_OWNER;
}

static void leave_out(Session *session, const char *path, const char *reason) {
    if (!session->warned_of_share_limit)
        output_notice("%s, so %s and perhaps others on PATH are left out; share what you need with --read", reason,
                      path);
    session->warned_of_share_limit = true;
}

static bool share(Session *session, const char *path, Cover cover) {
    if (session->plan.share_count < MAX_SHARES)
        return session_try_share(session, path, cover == COVER_OWNER ? SHARE_READ : SHARE_PUBLIC);
    AUTO_FREE char *reason = string_format("more than %d folders are shared", MAX_SHARES);
    leave_out(session, path, reason);
    return false;
}

static void hide(Session *session, const char *path) {
    list_add(&session->plan.masks.paths[MASK_HIDE], path);
    list_add(&session->withheld, path);
}

// Parts that are shared one by one may fill half of the plan.
static bool has_room(const Session *session, size_t more_shares) {
    return session->plan.share_count + more_shares <= MAX_SHARES / 2;
}

// A folder that is not itself shared also keeps to itself whatever is put there during the session.
static bool is_shared_part_by_part(const Session *session, const Part *folder) {
    if (folder->has_links)
        return false;
    if (folder->count == 0)
        return true;
    if (!has_room(session, folder->count))
        return false;
    // A closed folder's own share would carry the owner's rights, which open any file that is put there.
    if (!folder->is_open)
        return true;
    return folder->count <= MAX_SINGLE_PARTS && folder->hidden.count > folder->count;
}

// An open folder needs the owner's rights too if it has more closed programs than can be shared one by one.
static Cover choose_cover(const Session *session, const Part *folder) {
    size_t closed = 0;
    for (size_t i = 0; i < folder->count; i++)
        if (!folder->parts[i].is_open)
            closed++;
    return closed > MAX_SINGLE_PARTS && !has_room(session, closed) ? COVER_OWNER : cover_for(folder);
}

static void expose(Exposure *exposure, const Part *part, Cover cover);

// False if it could not be given the share that it needs.
static bool expose_folder(Exposure *exposure, const Part *folder, Cover cover) {
    Session *session = exposure->session;
    if (cover != COVER_NONE || !is_shared_part_by_part(session, folder)) {
        if (session->withheld.count + folder->hidden.count > MAX_HIDDEN) {
            leave_out(session, folder->path, "too many other files lie among the programs");
            return false;
        }
        Cover needed = choose_cover(session, folder);
        if (needed > cover) {
            if (!share(session, folder->path, needed))
                return false;
            cover = needed;
        }
        for (size_t i = 0; i < folder->hidden.count; i++)
            hide(session, folder->hidden.items[i]);
    }
    for (size_t i = 0; i < folder->count; i++)
        expose(exposure, &folder->parts[i], cover);
    return true;
}

static bool try_to_expose(Exposure *exposure, const Part *part, Cover cover) {
    if (!part->is_folder)
        return cover >= cover_for(part) || share(exposure->session, part->path, cover_for(part));
    if (!part->is_whole)
        return expose_folder(exposure, part, cover);
    list_add(&exposure->whole, part->path);
    // An open one gets a share of its own even under the owner's, so that what is closed in it stays closed.
    return cover == cover_for(part) || share(exposure->session, part->path, cover_for(part));
}

static void expose(Exposure *exposure, const Part *part, Cover cover) {
    if (!try_to_expose(exposure, part, cover) && cover != COVER_NONE)
        hide(exposure->session, part->path);
}

static bool lies_in_any(const char *path, const StringList *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i]))
            return true;
    return false;
}

static void hide_exceptions(Exposure *exposure, const Root *root, const StringList *others) {
    AUTO_LIST StringList found = {0};
    installation_find_exceptions(root->path, &found);
    for (size_t i = 0; i < found.count; i++)
        if (lies_in_any(found.items[i], &exposure->whole) && !list_contains(others, found.items[i]))
            hide(exposure->session, found.items[i]);
}

static void expose_root(Exposure *exposure, const Root *root, const StringList *others) {
    if (lies_in_any(root->path, &exposure->whole))
        return;
    const Share *above = plan_find_share(&exposure->session->plan, root->path);
    Cover cover = COVER_NONE;
    if (above)
        cover = above->access == SHARE_PUBLIC ? COVER_PUBLIC : COVER_OWNER;
    AUTO_PART Part part = {0};
    if (installation_scan(root, others, &part))
        expose(exposure, &part, cover);
    else if (cover != COVER_NONE)
        hide(exposure->session, root->path);
    else if (part.is_folder)
        leave_out(exposure->session, root->path, "a folder is too large to look through");
    if (root->role == ROLE_LISTED)
        hide_exceptions(exposure, root, others);
}

static int compare_roots(const void *left, const void *right) {
    return strcmp(((const Root *)left)->path, ((const Root *)right)->path);
}

void session_expose(Session *session, Root *roots, size_t count) {
    if (count == 0)
        return;
    // A folder sorts before all that it holds, so each root finds the shares above it in the plan.
    qsort(roots, count, sizeof *roots, compare_roots);
    AUTO_LIST StringList others = {0};
    for (size_t i = 0; i < session->plan.share_count; i++)
        list_add(&others, session->plan.shares[i].path);
    for (size_t i = 0; i < count; i++)
        list_add(&others, roots[i].path);
    Exposure exposure = {.session = session};
    for (size_t i = 0; i < count; i++)
        expose_root(&exposure, &roots[i], &others);
    list_free(&exposure.whole);
}
