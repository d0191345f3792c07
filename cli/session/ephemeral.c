// --ephemeral and --template. Where shares are idmapped, root makes the account up and there is nothing to remove.
// ACLs name a uid on disk, so with them the account is that of a throwaway project, which is made for the session and
// removed after it.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/project/acl_share.h"
#include "cli/project/template.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/policy/ceiling.h"

// Holds a file for each throwaway project, locked for as long as its CLI lives.
#define LOCKS_FOLDER "ephemeral"

static bool share_template(Session *session, const char *name, Error *error) {
    AUTO_JSON *template = template_read(name, error);
    if (!template)
        return false;
    const char *path = json_text_at(template, "path");
    if (!ceiling_check_share(&session->loaded.ceiling, path, true, false, error))
        return false;
    int fd = tree_open(AT_FDCWD, path);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    session->plan.template = string_copy(path);
    return plan_add_share(&session->plan, path, fd, SHARE_READ, error);
}

bool session_choose_ephemeral(Session *session, Error *error) {
    const SessionOptions *options = &session->options;
    session->plan.ephemeral = options->ephemeral || options->template;
    if (!session->plan.ephemeral)
        return true;
    if (options->clone)
        return error_set(
            error, "a clone lives in the project's shared folder, which an ephemeral session lacks; use --overlay");
    // With no project, nothing that it writes will last, so there is nothing to take a snapshot of.
    if (!session->place.project[0])
        session->loaded.policy.snapshot = (Setting){.present = true, .number = false, .layer = {LAYER_BASE, "base"}};
    if (!options->template)
        return true;
    return share_template(session, options->template, error);
}

// `key` is what a throwaway project has in place of a path. Fails while another CLI holds the lock.
static int lock_throwaway(int locks, const char *key, Error *error) {
    return lock_open(locks, key, O_WRONLY | O_CREAT, LOCK_EX | LOCK_NB, error);
}

static void remove_if_unused(const Service *service, int locks, const Project *project, bool is_reusable) {
    Error error = {0};
    AUTO_CLOSE int lock = lock_throwaway(locks, project->path, &error);
    if (lock < 0)
        return;
    // Removing a project keeps what is in its shared folder, but none of this is meant to last.
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, project->shared);
    if (shared >= 0)
        tree_empty(shared, &error);
    bool is_removed = project_remove_throwaway(service, project, is_reusable, &error);
    // If its home has gone all the same, another CLI removed it after our list was made.
    if (is_removed || access(project->home, F_OK) != 0)
        unlinkat(locks, project->path, 0);
    else
        output_notice("%s", error.message);
}

static bool is_in_place(const Share *share) {
    char path[PATH_MAX];
    if (!platform_descriptor_path(share->fd, path) || strcmp(path, share->path) != 0)
        return false;
    // macOS goes on naming a file that was deleted.
    struct stat opened, named;
    if (fstat(share->fd, &opened) != 0 || lstat(path, &named) != 0)
        return false;
    return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// Shares are taken back by their paths, so one that has moved keeps the account's files and ACL entries. And with no
// sandbox the account could have left anything anywhere, such as a crontab.
static bool leaves_account_reusable(const Session *session) {
    if (session->loaded.policy.unconfined.number)
        return false;
    for (size_t i = 0; i < session->plan.share_count; i++)
        if (!is_in_place(&session->plan.shares[i]))
            return false;
    return true;
}

// This session's, and any that a killed CLI left.
static bool remove_unused_throwaways(const Session *session, Error *error) {
    AUTO_CLOSE int locks = caller_open_state(LOCKS_FOLDER, error);
    if (locks < 0)
        return false;
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    for (size_t i = 0; i < service.projects.count; i++) {
        const Project *project = &service.projects.items[i];
        if (!text_starts_with(project->path, THROWAWAY_PREFIX))
            continue;
        bool is_this_sessions = strcmp(project->path + strlen(THROWAWAY_PREFIX), session->service.id) == 0;
        remove_if_unused(&service, locks, project, is_this_sessions && leaves_account_reusable(session));
    }
    return true;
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
    if (locks < 0)
        return false;
    // Before the project exists, so that no other CLI can take it for one that was left behind.
    session->throwaway_lock = lock_throwaway(locks, key, error);
    if (session->throwaway_lock < 0)
        return false;
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request,
                    session->loaded.policy.unconfined.number ? PROJECT_THROWAWAY_UNCONFINED : PROJECT_THROWAWAY);
    if (!service_call(&session->service, &request, &reply, error))
        return false;
    project_get(&reply, account);
    if (!wire_finish(&reply, error))
        return false;
    if (session->plan.template)
        copy_template_first(session);
    return acl_share_open_shared_folder(account, error);
}

void session_close_throwaway(Session *session) {
    if (session->throwaway_lock < 0)
        return;
    descriptor_close(&session->throwaway_lock);
    // After a start that failed, the service holds on to the account for as long as this connection lasts.
    descriptor_close(&session->service.fd);
    Error error = {0};
    if (!remove_unused_throwaways(session, &error))
        output_notice("an ephemeral account remains until the next such session: %s", error.message);
}
