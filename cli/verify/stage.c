#include "cli/verify/stage.h"

#include <fcntl.h>
#include <signal.h>

#include "cli/fs/caller.h"
#include "cli/fs/writable_list.h"
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/tree.h"
#include "lib/policy/ceiling.h"
#include "lib/proto/root_protocol.h"

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal) {
    interrupted = 1;
}

// The folder in which to make the decoy project: the home, unless the ceiling keeps projects elsewhere.
static const char *choose_parent(const Policy *ceiling, const ProjectList *projects, Error *error) {
    AUTO_FREE char *in_home = string_format("%s/.sandvault-verify", caller_home());
    if (ceiling_check_share(ceiling, in_home, true, true, error))
        return caller_home();
    for (size_t i = 0; i < ceiling->files.write.count; i++)
        if (place_can_hold_project(projects, ceiling->files.write.items[i].text))
            return ceiling->files.write.items[i].text;
    error_set(error, "verify makes a project of its own, so the ceiling's files.write must name a folder that you can "
                     "write and that is not a project itself");
    return NULL;
}

static const char *find_parent(const Policy *ceiling, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return NULL;
    return choose_parent(ceiling, &service.projects, error);
}

bool stage_set(const Policy *ceiling, Decoys *decoys, Error *error) {
    const char *parent = find_parent(ceiling, error);
    if (!parent)
        return false;
    // The list of what was writable is first made from the caller's state, which the scenarios' commands do not see.
    if (!writable_list_current(error))
        return false;
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], note_interrupt);
    return decoys_create(decoys, parent, error);
}

bool stage_open_project(const Decoys *decoys, Project *project, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, decoys->project);
    if (folder < 0)
        return error_errno(error, "cannot open %s", decoys->project);
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, PROJECT_TRIAL);
    wire_put_descriptor(&request, folder);
    if (!service_call(&service, &request, &reply, error))
        return false;
    project_get(&reply, project);
    return wire_finish(&reply, error);
}

bool stage_is_interrupted(void) {
    return interrupted;
}

// Once a folder has been deleted, nothing that the probe wrote is left to beware of.
static void forget_deleted(const char *folder) {
    Error error = {0};
    if (!writable_list_forget(folder, &error))
        output_notice("warning: %s", error.message);
}

bool stage_remove_project(const Decoys *decoys, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    const Project *project = projects_find(&service.projects, decoys->project);
    if (!project)
        return true;
    // Only our own checks have run as the account, and all that it was given goes with the decoys.
    if (!project_remove_throwaway(&service, project, true, error))
        return false;
    forget_deleted(project->shared);
    return true;
}

static void remove_decoys(Decoys *decoys) {
    AUTO_FREE char *folder = string_copy(decoys->folder);
    if (decoys_remove(decoys))
        forget_deleted(folder);
    else
        output_notice("warning: cannot delete all of the decoys in %s", folder);
}

void stage_clear(Decoys *decoys) {
    Error error = {0};
    if (!stage_remove_project(decoys, &error))
        output_notice("warning: %s", error.message);
    remove_decoys(decoys);
}
