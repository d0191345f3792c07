// --ephemeral and --template. Where shares are idmapped, root makes the account up and there is nothing to remove.
// ACLs name a uid on disk, so with them the account is a project's, made for the session and dissolved after it.
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/project/acl_share.h"
#include "cli/project/template.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/policy/ceiling.h"

// Holds a file for each throwaway project, locked for as long as its CLI lives.
#define LOCKS_FOLDER "ephemeral"

static int held_lock = -1;

static bool share_template(Session *session, const char *name, Error *error) {
    AUTO_JSON *record = template_read(name, error);
    const char *path = json_text_at(record, "path");
    if (!record || !ceiling_check_share(&session->loaded.ceiling, path, true, false, error))
        return false;
    int fd = tree_open(AT_FDCWD, path);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    session->plan.template = string_copy(path);
    return plan_add_share(&session->plan, path, fd, SHARE_READ, error);
}

bool session_choose_ephemeral(Session *session, Error *error) {
    const char *template = arguments_value(session->arguments, "template");
    session->plan.ephemeral = template || arguments_has(session->arguments, "ephemeral");
    if (session->plan.ephemeral && arguments_has(session->arguments, "clone"))
        return error_set(
            error, "a clone lives in the project's shared folder, which an ephemeral session lacks; use --overlay");
    if (session->plan.ephemeral && !session->place.project[0])
        session->loaded.policy.snapshot = (Setting){true, false, NULL, {LAYER_BASE, "base"}}; // nothing there will last
    return !template || share_template(session, template, error);
}

static int lock(int folder, const char *key) {
    AUTO_CLOSE int fd = openat(folder, key, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? descriptor_take(&fd) : -1;
}

// This session's, and any that a killed CLI left.
static void dissolve_unused(void) {
    AUTO_SERVICE Service service = NO_SERVICE;
    Error error = {0};
    AUTO_CLOSE int locks = caller_open_state(LOCKS_FOLDER, &error);
    if (locks < 0 || !service_connect(&service, &error))
        output_notice("an ephemeral account remains until the next such session: %s", error.message);
    for (size_t i = 0; i < service.projects.count; i++) {
        const Project *project = &service.projects.items[i];
        AUTO_CLOSE int unused = text_starts_with(project->path, THROWAWAY_PREFIX) ? lock(locks, project->path) : -1;
        if (unused < 0)
            continue;
        AUTO_CLOSE int shared = tree_open(AT_FDCWD, project->shared);
        if (shared >= 0)
            tree_empty(shared, &error);
        if (project_remove_all(&service, project, &error) || access(project->home, F_OK) != 0)
            unlinkat(locks, project->path, 0);
        else
            output_notice("%s", error.message);
    }
}

// With no overlay to lay over the template, the account copies it: as clones, where the file system has them.
static void copy_template_first(Session *session) {
    StringList command = {0};
    list_split(&command, LAYOUT_PROGRAMS "/sandvault template unpack --", ' ');
    list_add(&command, session->plan.template);
    list_extend(&command, &session->launch.command);
    list_free(&session->launch.command);
    session->launch.command = command;
}

bool session_open_throwaway(Session *session, Project *account, Error *error) {
    AUTO_FREE char *key = string_format(THROWAWAY_PREFIX "%s", session->service.id);
    AUTO_CLOSE int locks = caller_open_state(LOCKS_FOLDER, error);
    if (locks < 0 || ((held_lock = lock(locks, key)) < 0 && !error_errno(error, "cannot lock %s", key)))
        return false;
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, PROJECT_THROWAWAY);
    if (!service_call(&session->service, &request, &reply, error))
        return false;
    project_get(&reply, account);
    if (session->plan.template)
        copy_template_first(session);
    return wire_finish(&reply, error) && acl_share_open_shared_folder(account, error);
}

void session_close_throwaway(void) {
    if (held_lock < 0)
        return;
    descriptor_close(&held_lock);
    dissolve_unused();
}
