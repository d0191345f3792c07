// `sandvault project forget`: the person vouches for a folder that agents could once write.
#include "cli/commands/project_forget.h"

#include <errno.h>

#include "cli/client/service.h"
#include "cli/fs/agent_paths.h"
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"

// A session's shares are known only to itself, so none at all may be running.
static bool check_is_unused(const char *path, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return error->code == ECONNREFUSED;
    for (size_t i = 0; i < service.projects.count; i++) {
        const Project *project = &service.projects.items[i];
        if (path_below(project->path, path) || path_below(project->shared, path))
            return error_set(error, "%s is still a project; first run: sandvault project remove %s",
                             project_label(project->path), project->account);
    }
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(&service, &sessions, error))
        return false;
    if (sessions.count)
        return error_set(error, "a session is running, and may be able to write there; see: sandvault ps");
    return true;
}

static bool forget(const Arguments *arguments, const char *path, Error *error) {
    if (!check_is_unused(path, error))
        return false;
    if (!output_confirm(arguments, error,
                        "Follow the links in %s and start its programs again? Say yes only if you have checked them.",
                        path))
        return false;
    // Again, since the person may have taken long.
    if (!check_is_unused(path, error))
        return false;
    return writable_list_forget(path, error);
}

static int run_forget(const Arguments *arguments, Error *error) {
    AUTO_FREE char *path = agent_paths_resolve(arguments_word(arguments, 0), error);
    if (!path)
        return COMMAND_FAILED;
    if (!forget(arguments, path, error))
        return COMMAND_FAILED;
    Error why;
    if (agent_paths_writers(path, &why) & WRITER_AGENT)
        output_line(stdout, COLOUR_NONE, "Forgot what was shared in %s, but an agent could still have written it: %s.",
                    path, why.message);
    else
        output_line(stdout, COLOUR_NONE, "Forgot %s.", path);
    return 0;
}

const Command command_project_forget = {
    .name = "forget",
    .usage = "[--yes] PATH",
    .summary = "stop counting a folder as one that agents could have written",
    .details = "Sandvault follows no link and starts no program in anything that was ever shared for writing. Once\n"
               "you have checked or deleted such a folder, this takes it off the list, with all that lies in it.",
    .examples = "sandvault project forget ~/.local/bin",
    .options = {yes_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = run_forget,
};
