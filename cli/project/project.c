#include "cli/project/project.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "cli/project/acl_parents.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

enum { MAX_NESTING = 16 };

// The project whose shared folder holds `directory`, or else the innermost whose own folder does. NULL if none.
static const Project *find_enclosing(const ProjectList *projects, const char *directory) {
    const Project *deepest = NULL;
    for (size_t i = 0; i < projects->count; i++) {
        const Project *project = &projects->items[i];
        if (path_below(directory, project->shared))
            return project;
        if (!project->path[0] || !path_below(directory, project->path))
            continue;
        if (!deepest || path_below(project->path, deepest->path))
            deepest = project;
    }
    return deepest;
}

static bool is_too_wide(const char *folder) {
    return strcmp(folder, "/") == 0 || strcmp(folder, caller_home()) == 0;
}

static char *find_root(const char *directory) {
    AUTO_FREE char *folder = string_copy(directory);
    for (; !is_too_wide(folder); path_go_up(folder))
        if (tree_holds(folder, ".git") || tree_holds(folder, ".sandvault.json"))
            return TAKE(folder);
    return string_copy(directory);
}

// A linked worktree or a submodule belongs to the project of the repository that owns it. That may take several steps:
// a submodule may lie in a worktree, and a worktree may be a submodule's.
static void join_owner(const ProjectList *projects, Place *place) {
    for (int depth = 0; depth < MAX_NESTING && !place->known; depth++) {
        AUTO_FREE char *owner = git_owner_of(place->project);
        if (!owner || is_too_wide(owner))
            break;
        // The agent can write all of a shared folder, so a repository there cannot vouch for anything.
        const Project *known = find_enclosing(projects, owner);
        if (known && path_below(owner, known->shared))
            break;
        AUTO_FREE char *member = place->project;
        place->project = known ? string_copy(known->path) : TAKE(owner);
        place->known = known;
        if (path_below(place->directory, member)) {
            free(place->worktree);
            place->worktree = TAKE(member);
        }
    }
    if (place->worktree && path_below(place->worktree, place->project))
        memory_release(&place->worktree);
}

// The shell has followed any links to the working directory, and keeps the way that it took in PWD.
static char *spell_folder(const char *folder) {
    if (folder && folder[0] == '/')
        return string_copy(folder);
    const char *remembered = getenv("PWD");
    AUTO_FREE char *by_memory = remembered && remembered[0] == '/' ? realpath(remembered, NULL) : NULL;
    AUTO_FREE char *working = caller_resolve(".");
    bool is_current = by_memory && strcmp(by_memory, working) == 0;
    return string_format("%s/%s", is_current ? remembered : working, folder ? folder : ".");
}

// The project that holds the first link on the way that an agent could have made.
static char *find_project_of_link(const ProjectList *projects, const char *spelled) {
    AUTO_FREE char *above = string_copy(spelled);
    while (path_go_up(above)) {
        AUTO_FREE char *folder = agent_paths_resolve(above, &(Error){0});
        if (!folder)
            continue;
        const Project *known = find_enclosing(projects, folder);
        if (!known)
            return find_root(folder);
        return string_copy(path_below(folder, known->shared) ? known->shared : known->path);
    }
    return string_copy("/");
}

char *place_resolve(const ProjectList *projects, const char *folder, Error *error) {
    const char *label = folder ? folder : "the working directory";
    AUTO_FREE char *real = realpath(folder ? folder : ".", NULL);
    if (!real) {
        error_errno(error, "cannot find %s", label);
        return NULL;
    }
    AUTO_FREE char *spelled = spell_folder(folder);
    char *by_sound_links = agent_paths_resolve(spelled, error);
    if (by_sound_links)
        return by_sound_links;
    // A link that stays in its project, as those in node_modules do, leads to nothing new.
    AUTO_FREE char *project = find_project_of_link(projects, spelled);
    if (path_below(real, project) && (agent_paths_writers(project, NULL) & WRITER_AGENT))
        return TAKE(real);
    error_wrap(error, "will not work in %s", real);
    return NULL;
}

bool place_find(const ProjectList *projects, const char *folder, Place *place, Error *error) {
    const char *label = folder ? folder : "the working directory";
    AUTO_FREE char *directory = place_resolve(projects, folder, error);
    if (!directory)
        return false;
    struct stat status;
    if (stat(directory, &status) != 0)
        return error_errno(error, "cannot find %s", label);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a folder; a command goes after --", directory);
    if (is_too_wide(directory)) {
        *place = (Place){.project = string_copy(""), .known = projects_find(projects, "")};
        return true;
    }
    const Project *known = find_enclosing(projects, directory);
    *place = (Place){
        .project = known ? string_copy(known->path) : find_root(directory),
        .directory = string_copy(directory),
        .known = known,
    };
    join_owner(projects, place);
    return true;
}

void place_free(Place *place) {
    free(place->project);
    free(place->directory);
    free(place->worktree);
    *place = (Place){0};
}

bool place_can_hold_project(const ProjectList *projects, const char *folder) {
    return !find_enclosing(projects, folder) && access(folder, W_OK | X_OK) == 0;
}

const char *project_label(const char *path) {
    return path[0] ? path : "scratch";
}

char *project_state_name(const Project *project) {
    return string_format("projects/%s", project->account);
}

static void put_folder(Message *request, int folder) {
    char path[PATH_MAX];
    if (folder < 0) {
        wire_put_number(request, PROJECT_SCRATCH);
    } else if (platform_descriptor_path(folder, path) && !acl_parents_check(path, &(Error){0})) {
        wire_put_number(request, PROJECT_BY_PATH);
        wire_put_text(request, path);
    } else {
        wire_put_number(request, PROJECT_IN_PLACE);
        wire_put_descriptor(request, folder);
    }
}

static bool open_project(const Service *service, Message *request, int folder, Project *project, Error *error) {
    AUTO_MESSAGE Message reply = {0};
    put_folder(request, folder);
    if (!service_call(service, request, &reply, error))
        return false;
    project_get(&reply, project);
    return wire_finish(&reply, error);
}

bool project_provide(const Service *service, int folder, Project *project, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_OPEN};
    return open_project(service, &request, folder, project, error);
}

bool project_provide_moved(const Service *service, const char *from, int folder, Project *project, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_OPEN};
    wire_put_number(&request, PROJECT_MOVED);
    wire_put_text(&request, from);
    return open_project(service, &request, folder, project, error);
}
