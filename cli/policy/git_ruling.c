#include "cli/policy/git_ruling.h"

#include <string.h>

#include "lib/policy/git_remote.h"

bool ruling_for_git_remote(const LoadedPolicy *loaded, const char *target, Ruling *ruling) {
    GitRemote remote;
    if (!git_remote_parse(target, &remote, &(Error){0}))
        return false;
    const Rule *entry = git_remotes_find(&loaded->policy.git.remotes, target);
    if (!entry && !remote.user[0] && !strstr(target, "://"))
        return false;
    *ruling = (Ruling){.rule = entry};
    Error refusal;
    if (!git_remote_check_host(&loaded->policy, &loaded->ceiling, remote.host, git_remote_port(&remote), &refusal)) {
        ruling->explanation = string_copy(refusal.message);
        return true;
    }
    if (!entry) {
        ruling->explanation =
            string_format("%s is not in git.remotes; to have git reach it with your own ssh, add it there", target);
        return true;
    }
    ruling->allowed = true;
    ruling->explanation = string_format("%s can be fetched with your own ssh, by \"%s\" in git.remotes (%s); a push "
                                        "waits for your approval",
                                        target, entry->text, entry->layer.name);
    return true;
}
