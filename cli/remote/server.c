#include "cli/remote/server.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/policy_file.h"
#include "cli/project/project.h"
#include "cli/remote/changeset.h"
#include "cli/remote/launch_wire.h"
#include "cli/remote/mirror.h"
#include "cli/remote/run_loop.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { FIRST_PATIENCE_MS = 60000 };

static struct {
    Connection link;
    char project[NAME_MAX - 20];
    Mirror own, other; // the one that this link updated, and one that an earlier link left
    Mirror *offered;
    int outgoing; // a parcel that is to follow the reply
    bool has_answered;
} far;

static bool take_terms(Message *request, Message *reply, Error *error) {
    request->malformed |= wire_get_number(request, UINT64_MAX) != REMOTE_VERSION;
    far.link.patience_ms = (int64_t)wire_get_number(request, INT64_MAX / 2);
    return wire_finish(request, error);
}

static bool take_project(Message *request, Message *reply, Error *error) {
    wire_copy_text(request, far.project, sizeof far.project);
    request->malformed |= !far.project[0] || strpbrk(far.project, "./");
    return wire_finish(request, error);
}

static bool has_session(const char *path) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    Error error;
    // Sessions outlive the listener, so with no answer one may be running.
    if (!service_connect(&service, &error) || !service_list_sessions(&service, &sessions, &error))
        return true;
    for (size_t i = 0; i < sessions.count; i++)
        if (path_below(sessions.items[i].project, path))
            return true;
    return false;
}

static bool offer(Message *request, Message *reply, Error *error) {
    bool own_is_over = wire_get_number(request, 1);
    far.offered = far.own.has_changes && own_is_over ? &far.own : NULL;
    for (int number = 0; !far.offered && number < REMOTE_MAX_MIRRORS; number++) {
        if (mirror_take(far.project, number, false, &far.other, error))
            far.offered = far.other.has_changes && !has_session(far.other.path) ? &far.other : NULL;
        else if (error->code != EBUSY)
            return false;
    }
    if (far.offered != &far.other)
        mirror_release(&far.other);
    wire_put_text(reply, far.offered ? far.offered->ticket : "");
    return true;
}

static bool fetch(Message *request, Message *reply, Error *error) {
    if (!far.offered)
        return error_set(error, "no copy was offered");
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0 || !mirror_pack(far.offered, changeset, error))
        return false;
    far.outgoing = descriptor_take(&changeset);
    return true;
}

static bool release(Message *request, Message *reply, Error *error) {
    if (!far.offered)
        return error_set(error, "no copy was offered");
    bool marked = mirror_mark_fetched(far.offered, error);
    mirror_release(TAKE(far.offered));
    return marked;
}

static bool reserve(Message *request, Message *reply, Error *error) {
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++) {
        bool taken = mirror_take(far.project, number, true, &far.own, error);
        if (taken && !far.own.has_changes) {
            wire_put_text(reply, far.own.ticket);
            return true;
        }
        mirror_release(&far.own);
        if (!taken && error->code != EBUSY)
            return false;
    }
    return error_set(error, "%d sessions of this project run there already, which is the limit", REMOTE_MAX_MIRRORS);
}

static bool forget(Message *request, Message *reply, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++) {
        AUTO_MIRROR Mirror copy = NO_MIRROR;
        bool taken = mirror_take(far.project, number, false, &copy, error);
        if (!taken && error->code != EBUSY)
            return false;
        if (!taken || copy.has_changes)
            continue;
        const Project *project = projects_find(&service.projects, copy.path);
        if ((project && !project_remove_all(&service, project, error)) || !mirror_remove(&copy, error))
            return false;
    }
    return true;
}

// Without this, a session that starts in a subfolder of a copy with no .git would take that for the project.
static bool make_known(const char *path, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return projects_find(&service.projects, path) ||
           (folder >= 0 ? project_provide(&service, folder, &(Project){0}, error)
                        : error_errno(error, "cannot open %s", path));
}

// Returns the file's path here.
static char *keep_policy(const char *text, Error *error) {
    Hash hash = hash_of(text, strlen(text));
    AUTO_FREE char *name = string_format("%.16s.json", hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}));
    AUTO_CLOSE int folder = caller_lock_state("link/policies", error);
    bool kept = folder >= 0 && file_replace(folder, name, text, strlen(text), 0600, error);
    return kept ? string_format("%s/link/policies/%s", caller_state_folder(), name) : NULL;
}

// A file of the copy's is trusted here exactly when the same bytes are trusted on the near side.
static char *mirror_trust(const char *relative, const char *hash, Error *error) {
    AUTO_FREE char *path = string_format("%s/%s", far.own.path, relative);
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, far.own.path, &file, error))
        return error->code == ENOENT ? TAKE(path) : NULL;
    bool is_trusted = file.trust == TRUST_GIVEN, should_be = hash[0] && strcmp(hash, file.hash) == 0;
    return is_trusted == should_be || (should_be ? policy_file_trust(&file, error) : policy_file_distrust(path, error))
               ? TAKE(path)
               : NULL;
}

static bool update(Message *request, Message *reply, Error *error) {
    const char *ticket = wire_get_text(request);
    bool builds_on_last = wire_get_number(request, 1);
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0 || !connection_receive_file(&far.link, changeset, CHANGESET_MAX_BYTES, error) ||
        !(far.own.path || error_set(error, "no copy was reserved")) || !make_known(far.own.path, error) ||
        !mirror_update(&far.own, ticket, builds_on_last, changeset, error))
        return false;
    while (wire_has_more(request)) {
        const char *relative = wire_get_text(request), *text = wire_get_text(request);
        AUTO_FREE char *path = relative[0] ? mirror_trust(relative, text, error) : keep_policy(text, error);
        if (!path)
            return false;
        wire_put_text(reply, path);
    }
    return wire_finish(request, error);
}

// For a command that only visits: a copy in which a session runs, or else the first. NULL if there is none.
static char *choose_copy(void) {
    if (far.own.path)
        return string_copy(far.own.path);
    AUTO_FREE char *chosen = NULL;
    for (int number = 0; far.project[0] && number < REMOTE_MAX_MIRRORS; number++) {
        AUTO_FREE char *path = mirror_path(far.project, number);
        if (access(path, F_OK) == 0 && (!chosen || has_session(path))) {
            free(chosen);
            chosen = TAKE(path);
        }
    }
    return TAKE(chosen);
}

static bool run(Message *request, Message *reply, Error *error) {
    AUTO_LAUNCH Launch order = {0};
    launch_wire_get(request, &order);
    if (!wire_finish(request, error))
        return false;
    AUTO_FREE char *copy = choose_copy();
    // In the home, the command would take the scratch project for this one.
    if (!copy && far.project[0] && order.directory[0])
        return error_set(error,
                         "it has no copy of this project; name another project or a session, or a folder with -C");
    return far.has_answered = remote_server_loop(&far.link, &order, copy ? copy : caller_home(), error);
}

static const struct {
    unsigned type;
    bool (*handle)(Message *request, Message *reply, Error *error);
    bool has_reply, needs_project;
} requests[] = {
    {REMOTE_TERMS, take_terms},
    {REMOTE_PROJECT, take_project},
    {REMOTE_OFFER, offer, true, true},
    {REMOTE_FETCH, fetch, true, true},
    {REMOTE_RELEASE, release, true, true},
    {REMOTE_RESERVE, reserve, true, true},
    {REMOTE_UPDATE, update, true, true},
    {REMOTE_RUN, run, true},
    {REMOTE_FORGET, forget, true, true},
};

// What is not a request is left over from a command's streams, or from a parcel that was refused.
static bool answer(Message *request, Error *error) {
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (requests[i].type != request->type)
            continue;
        if (requests[i].needs_project && !far.project[0])
            return error_set(error, "no project was named");
        AUTO_MESSAGE Message reply = {0};
        far.has_answered = false;
        bool handled = requests[i].handle(request, &reply, error);
        if (!requests[i].has_reply || far.has_answered)
            return handled;
        AUTO_CLOSE int changeset = descriptor_take(&far.outgoing);
        return connection_reply(&far.link, &reply, handled ? NULL : error) &&
               (changeset < 0 || connection_send_file(&far.link, changeset, error));
    }
    return true;
}

// sshd reads no profile for a command, so the places where people install agents are added.
static void widen_path(void) {
    AUTO_LIST StringList folders = {0};
    const char *given = getenv("PATH");
    list_split(&folders, given ? given : "/usr/bin:/bin", ':');
    AUTO_FREE char *own = caller_resolve("~/.local/bin");
    const char *const more[] = {own, "/opt/homebrew/bin", "/usr/local/bin"};
    for (size_t i = 0; i < COUNT_OF(more); i++)
        if (access(more[i], F_OK) == 0)
            list_add_unique(&folders, more[i]);
    AUTO_FREE char *path = list_join(&folders, ":");
    setenv("PATH", path, 1);
}

bool remote_serve(Error *error) {
    if (isatty(STDIN_FILENO))
        return error_set(error, "this is the far end of --host, and is not for a terminal");
    signal(SIGPIPE, SIG_IGN);
    widen_path();
    far.link = (Connection){STDIN_FILENO, STDOUT_FILENO, FIRST_PATIENCE_MS, clock_now_ms()};
    far.own = far.other = NO_MIRROR;
    far.outgoing = -1;
    descriptor_set_nonblocking(STDIN_FILENO);
    descriptor_set_nonblocking(STDOUT_FILENO);
    text_append(&far.link.output, REMOTE_GREETING "%d " SANDVAULT_VERSION "\n", REMOTE_VERSION);
    AUTO_MESSAGE Message request = {0};
    while (connection_receive(&far.link, &request, error) && answer(&request, error))
        continue;
    return far.link.is_lost;
}
