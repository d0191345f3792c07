#include "cli/remote/server.h"

#include <errno.h>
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

// In the state folder.
#define POLICIES_FOLDER "link/policies"

enum {
    FIRST_TIMEOUT_MS = 60000,          // until the client sends its own
    PROJECT_NAME_SIZE = NAME_MAX - 20, // leaves room for what mirror.c adds to it
};

typedef struct {
    Connection connection;
    char project[PROJECT_NAME_SIZE]; // "" until the client has named one
    Mirror own;                      // the mirror that this connection has reserved
    Mirror earlier;                  // one that an earlier connection left to be pulled
    Mirror *offered;                 // one of those two, or NULL
    int changeset_to_send;           // follows the reply to the current request; or -1
    bool has_replied;                // the current request's handler has sent the reply itself
} Server;

typedef bool RequestHandler(Server *server, Message *request, Message *reply, Error *error);

static bool handle_terms(Server *server, Message *request, Message *reply, Error *error) {
    if (wire_get_number(request, UINT64_MAX) != REMOTE_VERSION)
        request->malformed = true;
    server->connection.timeout_ms = (int64_t)wire_get_number(request, INT64_MAX / 2);
    return wire_finish(request, error);
}

static bool handle_project(Server *server, Message *request, Message *reply, Error *error) {
    wire_copy_text(request, server->project, sizeof server->project);
    // It becomes a folder's name. With a dot it could be "..", or pass for another project's numbered mirror.
    if (!server->project[0] || strpbrk(server->project, "./"))
        request->malformed = true;
    return wire_finish(request, error);
}

// Sessions outlive the helper's listener. So if the helper does not answer, one may still be running.
static bool may_have_session(const char *mirror) {
    Error ignored = {0};
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &ignored))
        return true;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(&service, &sessions, &ignored))
        return true;
    for (size_t i = 0; i < sessions.count; i++)
        if (path_below(sessions.items[i].project, mirror))
            return true;
    return false;
}

// Offers the first mirror that an earlier connection left, and whose session has ended. There may be none.
static bool offer_earlier_mirror(Server *server, Error *error) {
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++) {
        if (!mirror_take(server->project, number, false, &server->earlier, error)) {
            if (error->code != EBUSY)
                return false;
        } else if (server->earlier.awaits_pull && !may_have_session(server->earlier.path)) {
            server->offered = &server->earlier;
            break;
        }
    }
    return true;
}

static bool handle_offer(Server *server, Message *request, Message *reply, Error *error) {
    bool own_is_over = wire_get_number(request, 1);
    server->offered = NULL;
    if (server->own.awaits_pull && own_is_over)
        server->offered = &server->own;
    else if (!offer_earlier_mirror(server, error))
        return false;
    if (server->offered != &server->earlier)
        mirror_release(&server->earlier);
    wire_put_text(reply, server->offered ? server->offered->sync_id : "");
    return true;
}

static bool handle_fetch(Server *server, Message *request, Message *reply, Error *error) {
    if (!server->offered)
        return error_set(error, "no copy was offered");
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0)
        return false;
    if (!mirror_pack(server->offered, changeset, error))
        return false;
    server->changeset_to_send = descriptor_take(&changeset);
    return true;
}

static bool handle_release(Server *server, Message *request, Message *reply, Error *error) {
    if (!server->offered)
        return error_set(error, "no copy was offered");
    bool marked = mirror_mark_pulled(server->offered, error);
    mirror_release(server->offered);
    server->offered = NULL;
    return marked;
}

static bool handle_reserve(Server *server, Message *request, Message *reply, Error *error) {
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++) {
        bool is_taken = mirror_take(server->project, number, true, &server->own, error);
        // A push would destroy changes that have not been pulled.
        if (is_taken && !server->own.awaits_pull) {
            wire_put_text(reply, server->own.sync_id);
            return true;
        }
        mirror_release(&server->own);
        if (!is_taken && error->code != EBUSY)
            return false;
    }
    return error_set(error, "%d sessions of this project run there already, which is the limit", REMOTE_MAX_MIRRORS);
}

// Leaves alone a mirror that is in use, or whose changes have not been pulled.
static bool remove_if_free(Service *service, const char *name, int number, Error *error) {
    AUTO_MIRROR Mirror mirror = NO_MIRROR;
    if (!mirror_take(name, number, false, &mirror, error))
        return error->code == EBUSY;
    if (mirror.awaits_pull)
        return true;
    const Project *project = projects_find(&service->projects, mirror.path);
    if (project && !project_remove_all(service, project, error))
        return false;
    return mirror_remove(&mirror, error);
}

static bool handle_forget(Server *server, Message *request, Message *reply, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++)
        if (!remove_if_free(&service, server->project, number, error))
            return false;
    return true;
}

// Without this, a session that starts in a subfolder of a mirror with no .git would take that for the project.
static bool register_as_project(const char *mirror, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    if (projects_find(&service.projects, mirror))
        return true;
    AUTO_CLOSE int folder = open(mirror, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return error_errno(error, "cannot open %s", mirror);
    return project_provide(&service, folder, &(Project){0}, error);
}

// For a policy file from outside the project. Returns the path at which it is kept here, which its contents decide.
static char *store_policy(const char *text, Error *error) {
    Hash hash = hash_of(text, strlen(text));
    char hash_text[HASH_TEXT_BYTES];
    AUTO_FREE char *name = string_format("%.16s.json", hash_to_text(&hash, hash_text));
    AUTO_CLOSE int folder = caller_lock_state(POLICIES_FOLDER, error);
    if (folder < 0)
        return NULL;
    if (!file_replace(folder, name, text, strlen(text), 0600, error))
        return NULL;
    return string_format("%s/" POLICIES_FOLDER "/%s", caller_state_folder(), name);
}

// For a policy file in the mirror. It is trusted here exactly when the client trusts the same bytes. `trusted_hash` is
// of those, or "" if the client does not trust the file.
static bool match_client_trust(const Mirror *mirror, const char *path, const char *trusted_hash, Error *error) {
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, mirror->path, &file, error))
        return error->code == ENOENT;
    bool is_trusted = file.trust == TRUST_GIVEN;
    bool should_be_trusted = trusted_hash[0] && strcmp(trusted_hash, file.hash) == 0;
    if (is_trusted == should_be_trusted)
        return true;
    if (should_be_trusted)
        return policy_file_trust(&file, error);
    return policy_file_distrust(path, error);
}

// Reads one policy of a REMOTE_UPDATE: a path in the project and a hash, or "" and a whole file. Returns its path here.
static char *receive_policy(const Mirror *mirror, Message *request, Error *error) {
    const char *relative = wire_get_text(request);
    const char *hash_or_text = wire_get_text(request);
    if (!relative[0])
        return store_policy(hash_or_text, error);
    AUTO_FREE char *path = string_format("%s/%s", mirror->path, relative);
    if (!match_client_trust(mirror, path, hash_or_text, error))
        return NULL;
    return TAKE(path);
}

static bool handle_update(Server *server, Message *request, Message *reply, Error *error) {
    const char *sync_id = wire_get_text(request);
    bool builds_on_last = wire_get_number(request, 1);
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0)
        return false;
    if (!connection_receive_file(&server->connection, changeset, CHANGESET_MAX_BYTES, error))
        return false;
    Mirror *mirror = &server->own;
    if (!mirror->path)
        return error_set(error, "no copy was reserved");
    if (!register_as_project(mirror->path, error))
        return false;
    if (!mirror_update(mirror, sync_id, builds_on_last, changeset, error))
        return false;
    // The policies come after the update, which brings those that lie in the project.
    while (wire_has_more(request)) {
        AUTO_FREE char *path = receive_policy(mirror, request, error);
        if (!path)
            return false;
        wire_put_text(reply, path);
    }
    return wire_finish(request, error);
}

// The mirror that was just pushed to. Failing that, one in which a session runs, or else the first. NULL if there is
// none.
static char *choose_mirror(const Server *server) {
    if (server->own.path)
        return string_copy(server->own.path);
    if (!server->project[0])
        return NULL;
    char *chosen = NULL;
    for (int number = 0; number < REMOTE_MAX_MIRRORS; number++) {
        AUTO_FREE char *path = mirror_path(server->project, number);
        if (access(path, F_OK) != 0)
            continue;
        if (!chosen || may_have_session(path)) {
            free(chosen);
            chosen = TAKE(path);
        }
    }
    return chosen;
}

static bool handle_run(Server *server, Message *request, Message *reply, Error *error) {
    AUTO_LAUNCH Launch launch = {0};
    launch_wire_get(request, &launch);
    if (!wire_finish(request, error))
        return false;
    AUTO_FREE char *mirror = choose_mirror(server);
    // If it ran in the home instead, the command would take the scratch project for the one that was meant.
    bool needs_mirror = server->project[0] && launch.directory[0];
    if (needs_mirror && !mirror)
        return error_set(error,
                         "it has no copy of this project; name another project or a session, or a folder with -C");
    if (!remote_server_loop(&server->connection, &launch, mirror ? mirror : caller_home(), error))
        return false;
    server->has_replied = true;
    return true;
}

typedef struct {
    unsigned type;
    RequestHandler *handle;
    bool has_reply; // with none to carry it, a failure ends the server
    bool needs_project;
} RequestKind;

static const RequestKind request_kinds[] = {
    {REMOTE_TERMS, handle_terms},
    {REMOTE_PROJECT, handle_project},
    {REMOTE_OFFER, handle_offer, .has_reply = true, .needs_project = true},
    {REMOTE_FETCH, handle_fetch, .has_reply = true, .needs_project = true},
    {REMOTE_RELEASE, handle_release, .has_reply = true, .needs_project = true},
    {REMOTE_RESERVE, handle_reserve, .has_reply = true, .needs_project = true},
    {REMOTE_UPDATE, handle_update, .has_reply = true, .needs_project = true},
    {REMOTE_RUN, handle_run, .has_reply = true},
    {REMOTE_FORGET, handle_forget, .has_reply = true, .needs_project = true},
};

static const RequestKind *find_request_kind(unsigned type) {
    for (size_t i = 0; i < COUNT_OF(request_kinds); i++)
        if (request_kinds[i].type == type)
            return &request_kinds[i];
    return NULL;
}

// False if the server cannot go on.
static bool answer(Server *server, Message *request, Error *error) {
    const RequestKind *kind = find_request_kind(request->type);
    // Anything else is left over from a command's streams, or from a changeset that was refused.
    if (!kind)
        return true;
    if (kind->needs_project && !server->project[0])
        return error_set(error, "no project was named");
    AUTO_MESSAGE Message reply = {0};
    server->has_replied = false;
    bool handled = kind->handle(server, request, &reply, error);
    if (!kind->has_reply || server->has_replied)
        return handled;
    AUTO_CLOSE int changeset = descriptor_take(&server->changeset_to_send);
    if (!connection_reply(&server->connection, &reply, handled ? NULL : error))
        return false;
    if (changeset < 0)
        return true;
    return connection_send_file(&server->connection, changeset, error);
}

// sshd reads no profile for a command, so the places where people install agents are added.
static void extend_path(void) {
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

static void server_free(Server *server) {
    connection_free(&server->connection);
    mirror_release(&server->own);
    mirror_release(&server->earlier);
}

bool remote_serve(Error *error) {
    if (isatty(STDIN_FILENO))
        return error_set(error, "this is the far end of --host, and is not for a terminal");
    signal(SIGPIPE, SIG_IGN);
    extend_path();
    descriptor_set_nonblocking(STDIN_FILENO);
    descriptor_set_nonblocking(STDOUT_FILENO);
    AUTO(server_free) Server server = {.own = NO_MIRROR, .earlier = NO_MIRROR, .changeset_to_send = -1};
    server.connection = (Connection){
        .from = STDIN_FILENO,
        .to = STDOUT_FILENO,
        .timeout_ms = FIRST_TIMEOUT_MS,
        .last_heard = clock_now_ms(),
    };
    text_append(&server.connection.output, REMOTE_GREETING "%d " SANDVAULT_VERSION "\n", REMOTE_VERSION);
    AUTO_MESSAGE Message request = {0};
    while (connection_receive(&server.connection, &request, error))
        if (!answer(&server, &request, error))
            break;
    // The client's going is the usual end, and no failure.
    return server.connection.is_lost;
}
