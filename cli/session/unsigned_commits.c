// The notice for a session that lacks git.sign, and has made a commit or a tag where git would have signed it.
#include <stdint.h>

#include "cli/fs/native.h"
#include "cli/git/layout.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// A new commit or tag changes one of these, in a repository or in a worktree's folder there.
static const char *const ref_places[] = {"logs/HEAD", "refs/heads", "refs/tags", "reftable"};

static void append_stamps(const char *folder, Buffer *stamps) {
    for (size_t i = 0; i < COUNT_OF(ref_places); i++) {
        AUTO_FREE char *path = path_join(folder, ref_places[i]);
        struct stat status;
        if (lstat(path, &status) == 0)
            text_append(stamps, "%jd %jd\n", (intmax_t)native_changed(&status), (intmax_t)status.st_size);
    }
}

static void stamp_refs(const StringList *repositories, Buffer *stamps) {
    AUTO_LIST StringList folders = {0};
    list_extend(&folders, repositories);
    for (size_t i = 0; i < repositories->count; i++)
        git_list_worktree_folders(repositories->items[i], &folders);
    list_sort(&folders);
    for (size_t i = 0; i < folders.count; i++)
        append_stamps(folders.items[i], stamps);
}

static bool may_need_notice(const Session *session) {
    const Setting *sign = &session->loaded.policy.git.sign;
    // Whoever has written "sign": false knows.
    bool is_declined = sign->present && sign->layer.kind != LAYER_CEILING && sign->layer.kind != LAYER_UNTRUSTED;
    if (sign->number || is_declined || session->read_only || session->collector || session->options.quiet)
        return false;
    return session->git.bridge.signing_repositories.count > 0;
}

bool session_stamp_refs(Session *session, Error *error) {
    GitBridge *bridge = &session->git.bridge;
    if (may_need_notice(session))
        stamp_refs(&bridge->signing_repositories, &bridge->ref_stamps);
    return true;
}

bool session_name_unsigned_commits(Session *session, Error *error) {
    const GitBridge *bridge = &session->git.bridge;
    if (!may_need_notice(session))
        return true;
    AUTO_BUFFER Buffer stamps = {0};
    stamp_refs(&bridge->signing_repositories, &stamps);
    // What is committed in a view does not show in the project.
    if (text_buffers_equal(&stamps, &bridge->ref_stamps) && !session->plan.view_kind)
        return true;
    const Setting *cap = &session->loaded.ceiling.git.sign;
    output_notice("git's settings ask for signing, but commits and tags made inside are unsigned; %s",
                  cap->present && !cap->number ? "the administrator's ceiling forbids git.sign"
                                               : "to have them signed outside, set git.sign in the policy");
    return true;
}
