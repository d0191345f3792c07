// A worktree in a temporary folder goes when the session ends, with all that was not committed. Its entry in the
// repository stays, and keeps its branch checked out.
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/git/layout.h"
#include "cli/session/steps.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

enum { MAX_WARNINGS = 5 };

static bool will_last(const Session *session, const char *path) {
    const Share *share = plan_find_share(&session->plan, path);
    if (share && share->access == SHARE_WRITE)
        return true;
    const Project *project = &session->project;
    return !session->plan.ephemeral && (path_below(path, project->shared) || path_below(path, project->home));
}

// The person may add a worktree anywhere else during a session.
static bool is_temporary(const char *path) {
    static const char *const folders[] = {LAYOUT_ROOT "/tmp", LAYOUT_ROOT "/var/tmp", "/dev/shm", "/run", LAYOUT_STATE,
                                          LAYOUT_RUN,         "/private/var/folders"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (path_below(path, folders[i]))
            return true;
    return false;
}

// Those that are there before the start are the person's, or have been told of already.
void session_check_worktree_lasts(Session *session, const char *entry) {
    StringList *lost = &session->git.lost_worktrees;
    if (list_contains(lost, entry))
        return;
    AUTO_FREE char *pointer = path_join(entry, "gitdir");
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read(pointer, PATH_MAX, &text, &(Error){0}) || buffer_text(&text)[0] != '/')
        return;
    AUTO_FREE char *tree = string_format("%.*s", (int)strcspn(text.data, "\r\n"), text.data);
    path_go_up(tree);
    if (will_last(session, tree) || (session->started && !is_temporary(tree)))
        return;
    list_add(lost, entry);
    if (!session->started || session->git.worktree_warnings++ >= MAX_WARNINGS)
        return;
    AUTO_FREE char *notice =
        string_format("warning: the worktree %s does not outlast the session, nor does what is not "
                      "committed there. One in $SANDVAULT_WORKTREES does. Afterwards, `git worktree "
                      "prune` frees its branch",
                      tree);
    relay_notice(&session->relay, notice);
}

// The session may have been too short for the guard to look.
bool session_check_worktrees_last(Session *session, Error *error) {
    const char *project = session->place.project;
    AUTO_FREE char *repository = project[0] && !session->plan.view_kind ? git_folder_of(project) : NULL;
    AUTO_LIST StringList entries = {0};
    if (repository)
        git_list_worktree_folders(repository, &entries);
    for (size_t i = 0; i < entries.count; i++)
        session_check_worktree_lasts(session, entries.items[i]);
    return true;
}
