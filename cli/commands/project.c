// `sandvault project`: listing, showing, moving and removing projects.
#include "cli/project/project.h"

#include <string.h>

#include "cli/commands/project_forget.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/move/move.h"
#include "cli/ui/output.h"

static json_t *describe(const Project *project) {
    return json_pack("{s:o, s:s, s:I, s:o, s:o}", "path", json_from_text(project_label(project->path)), "account",
                     project->account, "uid", (json_int_t)project->uid, "home", json_from_text(project->home), "shared",
                     json_from_text(project->shared));
}

// By its account, as "scratch", by the path that it had, or by any folder in it.
static const Project *find_project(Service *service, const Arguments *arguments, Error *error) {
    if (!service_connect(service, error))
        return NULL;
    const char *typed = arguments_word(arguments, 0);
    if (!typed)
        typed = arguments_value(arguments, "directory");
    AUTO_FREE char *path = caller_resolve(typed ? typed : ".");
    for (size_t i = 0; typed && i < service->projects.count; i++) {
        const Project *project = &service->projects.items[i];
        if (strcmp(typed, project->account) == 0 || strcmp(typed, project_label(project->path)) == 0 ||
            strcmp(path, project->path) == 0)
            return project;
    }
    AUTO_PLACE Place place = {0};
    if (!place_find(&service->projects, typed, &place, error))
        return NULL;
    if (!place.known)
        error_set(error,
                  "you have no project at %s yet; a first session makes one, and `sandvault project list` shows "
                  "those that you have",
                  path);
    return place.known;
}

static int list(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = json_array();
    for (size_t i = 0; i < service.projects.count; i++)
        json_array_append_new(rows, describe(&service.projects.items[i]));
    output_rows(arguments, rows, (const char *[]){"account", "path", NULL},
                "You have no projects. Run `sandvault shell` in a folder to make one.");
    return 0;
}

static int info(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    const Project *project = find_project(&service, arguments, error);
    if (!project)
        return COMMAND_FAILED;
    AUTO_JSON *fields = describe(project);
    output_fields(arguments, fields);
    return 0;
}

static int remove_project(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    const Project *project = find_project(&service, arguments, error);
    if (!project)
        return COMMAND_FAILED;
    if (!project_remove(&service, project, arguments, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "Removed %s.", project->account);
    return 0;
}

// Only by its path or its account, since any folder in it would be too easy a slip.
static const Project *find_exact_project(const Service *service, const char *typed, Error *error) {
    AUTO_FREE char *path = caller_resolve(typed);
    for (size_t i = 0; i < service->projects.count; i++) {
        const Project *project = &service->projects.items[i];
        if (strcmp(typed, project->account) == 0 || strcmp(path, project->path) == 0)
            return project;
    }
    error_set(error, "you have no project at %s; see: sandvault project list", path);
    return NULL;
}

static int move(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    const Project *project = find_exact_project(&service, arguments_word(arguments, 0), error);
    if (!project)
        return COMMAND_FAILED;
    AUTO_FREE char *to = agent_paths_resolve(arguments_word(arguments, 1), error);
    if (!to || !project_move(&service, project, to, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "The project of %s is now at %s.", project->account, to);
    return 0;
}

static const Option folder_options[] = {{"directory", 'C', "DIR", "the same as naming DIR"}, {0}};

static const Command command_list = {
    .name = "list",
    .usage = "[--json]",
    .summary = "list your projects",
    .examples = "sandvault project list",
    .options = {json_options},
    .run = list,
};

static const Command command_info = {
    .name = "info",
    .usage = "[--json] [DIR|ACCOUNT]",
    .summary = "show a project's account and folders",
    .examples = "sandvault project info\nsandvault project info ~/code/app --json",
    .options = {json_options, folder_options},
    .maximum_words = 1,
    .run = info,
};

static const Command command_move = {
    .name = "move",
    .usage = "OLD NEW",
    .summary = "let a project's account, snapshots and pending changes follow its folder",
    .details = "A folder that you have renamed is noticed without this. Use it after a copy, or a move to another\n"
               "disk. If NEW does not exist, the folder is renamed too. OLD may be the project's account.",
    .examples = "sandvault project move ~/code/app /mnt/work/app",
    .minimum_words = 2,
    .maximum_words = 2,
    .run = move,
};

static const Command command_remove = {
    .name = "remove",
    .usage = "[--yes] [DIR|ACCOUNT]",
    .summary = "remove a project's account, and keep the work",
    .details = "Files that the account owns in your folders become yours, and its ACL entries go.\n"
               "If the shared folder holds anything, that is copied to your home first.",
    .examples = "sandvault project remove\nsandvault project remove --yes scratch",
    .options = {yes_options, folder_options},
    .maximum_words = 1,
    .run = remove_project,
};

const Command command_project = {
    .name = "project",
    .usage = "COMMAND",
    .summary = "list, show, move or remove your projects",
    .examples = "sandvault project list\nsandvault project info\nsandvault project remove",
    .subcommands = (const Command *const[]){&command_list, &command_info, &command_move, &command_remove,
                                            &command_project_forget, NULL},
};
