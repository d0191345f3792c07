// What a session may not see or change in its shares: finding it, keeping it masked, and telling the person.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/policy/mask_watch.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_NOTICES = 5, MAX_INDEX_SEARCHES = 100, MAX_INDEX_BYTES = 64 << 20, GIT_FATAL_STATUS = 128 };
enum { MAX_WALKS = 3 };

static void add_found_to_plan(Session *session) {
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++)
        list_extend(&session->plan.masks.paths[kind], &session->masks.found.paths[kind]);
}

bool session_find_masks(Session *session, Error *error) {
    const char *project = session->plan.project;
    FilePlaces places = {project[0] ? project : NULL, caller_home(), session->for_person};
    if (!mask_search_start(&session->masks, &session->loaded.policy, &places, &session->plan, session_redactor(session),
                           error))
        return false;
    add_found_to_plan(session);
    return true;
}

static bool is_missing(const char *path) {
    return lstat(path, &(struct stat){0}) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

// What the search has just seen stays in the plan. If that is missing now, root must refuse it.
static void drop_missing(Session *session, MaskKind kind) {
    StringList *paths = &session->plan.masks.paths[kind];
    StringList kept = {0};
    for (size_t i = 0; i < paths->count; i++)
        if (mask_search_has(&session->masks, kind, paths->items[i]) || !is_missing(paths->items[i]))
            list_add(&kept, paths->items[i]);
    list_free(paths);
    *paths = kept;
}

// A snapshot may have taken seconds since the search, in which you or another session could have moved a masked file.
// Root refuses to start if a path is missing, which covers the moment that remains.
bool session_recheck_masks(Session *session, Error *error) {
    // Seatbelt goes by patterns and paths, whether or not a file is there.
    if (!native_can_mount())
        return true;
    for (int walks = 0; mask_search_forget_moved(&session->masks); walks++) {
        if (walks == MAX_WALKS)
            return error_set(error, "files that must be hidden or protected keep moving; stop what moves them, and "
                                    "try again (`sandvault ps` lists your sessions)");
        masks_free(&session->masks.found);
        if (!mask_search_all(&session->masks, error))
            return false;
        add_found_to_plan(session);
    }
    // A clone was made earlier, and may still have the file at its old path.
    if (session->plan.view_kind)
        return true;
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++)
        drop_missing(session, kind);
    return true;
}

// In git's index a name follows the low byte of its length and ends with a NUL. That is enough for a hint. An entry
// marked skip-worktree has two more bytes between them, so it is not found.
static bool is_in_index(const Buffer *index, const char *name) {
    AUTO_FREE char *entry = string_format("%c%s", (char)strlen(name), name);
    return memmem(index->data, index->length, entry, strlen(name) + 2) != NULL;
}

// The agent may have replaced either name, so no link is followed and no FIFO is waited on.
static bool read_index(int project, Buffer *index) {
    AUTO_CLOSE int repository = openat(project, ".git", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (repository < 0)
        return false;
    AUTO_CLOSE int fd = openat(repository, "index", O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    if (!file_read_descriptor(fd, MAX_INDEX_BYTES, index, &(Error){0}))
        return false;
    return index->length > 0;
}

static bool has_stand_in(const Session *session, const char *path) {
    return native_can_mount() && list_contains(&session->masks.redacted, path);
}

static void warn_of_tracked_masks(const Session *session) {
    const StringList *hidden = &session->plan.masks.paths[MASK_HIDE];
    const char *project = session->plan.project;
    if (!project[0] || hidden->count == 0)
        return;
    AUTO_BUFFER Buffer index = {0};
    if (!read_index(session->plan.shares[0].fd, &index))
        return;
    size_t told = 0;
    for (size_t i = 0; i < hidden->count && i < MAX_INDEX_SEARCHES && told < MAX_NOTICES; i++) {
        const char *name = path_below(hidden->items[i], project);
        if (!name || has_stand_in(session, hidden->items[i]) || !is_in_index(&index, name))
            continue;
        AUTO_FREE char *word = text_quote_word(name);
        output_notice("%s is hidden but git tracks it, so `git add -A` fails inside; add it to files.show, or run: "
                      "git update-index --skip-worktree -- %s",
                      name, word);
        told++;
    }
}

// NULL if there are none.
static char *join_names(const Session *session, bool of_redacted) {
    const StringList *hidden = &session->masks.fresh;
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < hidden->count && names.count <= MAX_NOTICES; i++) {
        const char *name = path_below(hidden->items[i], session->plan.project);
        if (name && list_contains(&session->masks.redacted, hidden->items[i]) == of_redacted)
            list_add(&names, names.count < MAX_NOTICES ? name : "and more");
    }
    return names.count ? list_join(&names, ", ") : NULL;
}

static void list_hidden_files(const Session *session) {
    AUTO_FREE char *hidden = join_names(session, false);
    if (hidden)
        output_notice("hidden from it: %s; `sandvault why PATH` names the rule", hidden);
    AUTO_FREE char *redacted = join_names(session, true);
    if (redacted)
        output_notice("it gets %s with placeholders for secrets%s; --show NAME gives it the real one", redacted,
                      native_can_mount() ? "" : ", as variables");
}

bool session_name_masks(Session *session, Error *error) {
    if (!session->for_person || !session->plan.project[0])
        return true;
    if (!session_is_quiet(session) && !session->loaded.policy.unconfined.number)
        list_hidden_files(session);
    warn_of_tracked_masks(session);
    return true;
}

// A script is told of hidden files that git tracks only when that may be why it failed.
bool session_explain_git_failure(Session *session, Error *error) {
    if (!session->for_person && session->outcome.status == GIT_FATAL_STATUS)
        warn_of_tracked_masks(session);
    return true;
}

static bool has_any(const Masks *masks) {
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++)
        if (masks->paths[kind].count > 0)
            return true;
    return false;
}

static void on_new_masks(const MaskSearch *search, const Error *failure, void *context) {
    Session *session = context;
    if (failure)
        session_send_failure(session, failure);
    else if (has_any(&search->found))
        session_send_masks(session, &search->found);
    session_send_stand_ins(session);
    session_mount_hooks_again(session, &search->found.paths[MASK_PROTECT]);
    for (size_t i = 0; i < search->fresh.count && session->mask_notice_count < MAX_NOTICES; i++) {
        AUTO_FREE char *notice = string_format(
            "%s has appeared, and is now %s the session; `sandvault why` names the rule", search->fresh.items[i],
            has_stand_in(session, search->fresh.items[i]) ? "redacted for" : "hidden from");
        relay_notice(&session->relay, notice);
        session->mask_notice_count++;
    }
}

bool session_watch_masks(Session *session, Error *error) {
    mask_watch_start(&session->masks, on_new_masks, session);
    return true;
}

bool session_unwatch_masks(Session *session, Error *error) {
    mask_watch_stop();
    return true;
}
