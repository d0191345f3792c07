// What a session may not see or change in its shares: finding it, keeping it covered, and telling the person.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/policy/mask_watch.h"
#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MOST_MASK_NOTICES = 5, MOST_INDEX_SEARCHES = 100, INDEX_MAX_BYTES = 64 << 20, GIT_FATAL_STATUS = 128 };

bool session_find_masks(Session *session, Error *error) {
    const char *project = session->plan.project;
    FilePlaces places = {project[0] ? project : NULL, caller_home(), session->for_person};
    if (!mask_search_start(&session->masks, &session->loaded.policy, &places, &session->plan, error))
        return false;
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++)
        list_extend(&session->plan.masks.paths[kind], &session->masks.found.paths[kind]);
    return true;
}

void session_mask_git_ahead(Session *session) {
    static const char *const planted[] = {"hooks", "commondir"};
    Plan *plan = &session->plan;
    AUTO_FREE char *git = string_format("%s/.git", plan->project);
    struct stat status;
    if (!plan->project[0] || lstat(git, &status) != 0 || !S_ISDIR(status.st_mode))
        return;
    for (size_t i = 0; i < COUNT_OF(planted); i++)
        list_adopt(&plan->masks.paths[MASK_PROTECT], string_format("%s/%s", git, planted[i]));
}

static void mask_again(const MaskSearch *search, const Error *failure, void *context) {
    Session *session = context;
    AUTO_MESSAGE Message order = {.type = failure ? CALLER_FAIL : CALLER_MASK};
    if (failure)
        wire_put_text(&order, failure->message);
    else
        masks_put(&order, &search->found);
    session_order(context, &order);
    static size_t told;
    for (size_t i = 0; i < search->fresh.count && told++ < MOST_MASK_NOTICES; i++) {
        AUTO_FREE char *notice =
            string_format("%s has appeared, and is now hidden from the session; `sandvault why` names the rule",
                          search->fresh.items[i]);
        relay_notice(&session->relay, notice);
    }
}

// In git's index a name follows the low byte of its length and ends with a NUL. That is enough for a hint. An entry
// marked skip-worktree has two more bytes between them, so it is not found.
static bool is_in_index(const Buffer *index, const char *name) {
    AUTO_FREE char *entry = string_format("%c%s", (char)strlen(name), name);
    return memmem(index->data, index->length, entry, strlen(name) + 2) != NULL;
}

static void warn_of_tracked_masks(const Session *session) {
    const StringList *hidden = &session->plan.masks.paths[MASK_HIDE];
    const char *project = session->plan.project;
    if (!project[0] || hidden->count == 0)
        return;
    AUTO_CLOSE int root = openat(session->plan.shares[0].fd, ".git", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int fd = openat(root, "index", O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    AUTO_BUFFER Buffer index = {0};
    if (fd < 0 || !file_read_descriptor(fd, INDEX_MAX_BYTES, &index, &(Error){0}) || index.length == 0)
        return;
    for (size_t i = 0, told = 0; i < hidden->count && i < MOST_INDEX_SEARCHES && told < MOST_MASK_NOTICES; i++) {
        const char *name = path_below(hidden->items[i], project);
        if (!name || !is_in_index(&index, name))
            continue;
        AUTO_FREE char *word = text_quote_word(name);
        output_notice("%s is hidden but git tracks it, so `git add -A` fails inside; add it to files.show, or run: "
                      "git update-index --skip-worktree -- %s",
                      name, word);
        told++;
    }
}

bool session_name_masks(Session *session, Error *error) {
    const StringList *hidden = &session->masks.fresh;
    if (!session->for_person || !session->plan.project[0])
        return true;
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < hidden->count && names.count <= MOST_MASK_NOTICES; i++) {
        const char *name = path_below(hidden->items[i], session->plan.project);
        if (name)
            list_add(&names, names.count < MOST_MASK_NOTICES ? name : "and more");
    }
    AUTO_FREE char *listed = list_join(&names, ", ");
    if (names.count && !session_is_quiet(session) && !session->loaded.policy.unconfined.number)
        output_notice("hidden from it: %s; `sandvault why PATH` names the rule", listed);
    warn_of_tracked_masks(session);
    return true;
}

// A script is told only when that may be why it failed.
bool session_explain_git_failure(Session *session, Error *error) {
    if (!session->for_person && session->outcome.status == GIT_FATAL_STATUS)
        warn_of_tracked_masks(session);
    return true;
}

bool session_watch_masks(Session *session, Error *error) {
    mask_watch_start(&session->masks, mask_again, session);
    return true;
}

bool session_unwatch_masks(Session *session, Error *error) {
    mask_watch_stop();
    return true;
}
