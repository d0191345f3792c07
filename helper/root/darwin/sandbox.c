// On macOS root has little to build: the CLI has set the ACLs, and the guest applies the Seatbelt profile to itself.
// Root gives the guest its uid and a folder. At the end it kills what is left under that uid, and removes the folder.
#include "helper/root/sandbox.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "helper/root/darwin/leftovers.h"
#include "helper/root/darwin/system_log.h"
#include "helper/root/program.h"
#include "helper/root/session_locks.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/proto/protocol.h"
#include "lib/seatbelt/names.h"

// Killing a guest takes the project's other sessions with it, so one that is leaving gets at least this long.
enum { MIN_END_TIMEOUT_MS = 3000 };

struct Sandbox {
    const char *id;
    char *agent_root;
    pid_t guest; // 0 before it starts, and -1 once it has ended
    uid_t account;
    int lease; // see kill_uid.h
    int log_lifeline;
};

static char *agent_root_path(const char *id) {
    return string_format("%s/%s", SEATBELT_AGENT_ROOTS, id);
}

Sandbox *sandbox_prepare(const char *id, Error *error) {
    if (mkdir(SEATBELT_AGENT_ROOTS, 0711) != 0 && errno != EEXIST) {
        error_errno(error, "cannot make %s", SEATBELT_AGENT_ROOTS);
        return NULL;
    }
    static Sandbox sandbox; // a monitor has one
    sandbox = (Sandbox){.id = id, .agent_root = agent_root_path(id), .lease = -1, .log_lifeline = -1};
    return &sandbox;
}

bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (spec->plan->view_kind != PLAN_VIEW_NONE && spec->plan->view_kind != PLAN_VIEW_MOVED)
        return error_set(error, "macOS cannot put a view at the project's path; use --view apart");
    if (spec->plan->sharing != SHARING_ACL) {
        errno = ENOTSUP;
        return error_errno(error, "macOS shares by ACL alone");
    }
    return true;
}

static bool let_account_in(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (sandbox->lease >= 0 || sandbox->guest != 0)
        return error_set(error, "this connection's sandbox is spent");
    if (!sandbox_try(sandbox, spec, error))
        return false;
    uid_t account = spec->project->uid;
    sandbox->account = account;
    sandbox->lease = kill_uid_lease(account, error);
    if (sandbox->lease < 0)
        return false;
    // Only root can write the parent, so the path cannot have been swapped for a link.
    if (mkdir(sandbox->agent_root, 0700) != 0)
        return error_errno(error, "cannot make %s", sandbox->agent_root);
    if (lchown(sandbox->agent_root, account, account) != 0)
        return error_errno(error, "cannot give %s to the account", sandbox->agent_root);
    return true;
}

// The first message that the supervisor reads from the guest's socket is root's: see
// helper/supervisor/darwin/denials.c.
static bool send_denials(Sandbox *sandbox, int guests_end, Error *error) {
    AUTO_CLOSE int denials = system_log_follow(sandbox->id, &sandbox->log_lifeline, error);
    if (denials < 0)
        return false;
    AUTO_MESSAGE Message first = {.type = WIRE_OK};
    wire_put_descriptor(&first, denials);
    return wire_send(guests_end, &first, error);
}

int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (!let_account_in(sandbox, spec, error))
        return -1;
    int ends[2];
    if (!descriptor_socket_pair(ends)) {
        error_errno(error, "cannot make a socket to the guest");
        return -1;
    }
    AUTO_CLOSE int channel = ends[0];
    AUTO_CLOSE int guests_end = ends[1];
    if (!send_denials(sandbox, guests_end, error))
        return -1;
    uid_t account = spec->project->uid;
    Program guest = {.name = "sandvault-guest", .uid = account, .gid = account, .new_session = true};
    sandbox->guest = program_spawn(&guest, guests_end, error);
    return sandbox->guest < 0 ? -1 : descriptor_take(&channel);
}

const char *sandbox_agent_root(const Sandbox *sandbox) {
    return sandbox->agent_root;
}

// The profile holds the patterns themselves, so a file that has just appeared was masked before it existed.
bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error) {
    return true;
}

bool sandbox_mount(Sandbox *sandbox, int source, const char *path, bool is_writable, Error *error) {
    return error_set(error, "macOS cannot show a file at another path");
}

void sandbox_offer_watch(Message *reply) {
}

// Removes the session's folder, and all else of the account's if no session is left. False if something remains.
static bool clear(const char *agent_root) {
    struct stat status;
    if (lstat(agent_root, &status) != 0)
        return errno == ENOENT;
    // After a monitor's crash, the folder's owner is all that says which account was let in. If it is root, none was.
    if (status.st_uid != 0 && !leftovers_clear_session(status.st_uid, agent_root))
        return false;
    if (rmdir(agent_root) != 0)
        return errno == ENOENT;
    return true;
}

void sandbox_end(Sandbox *sandbox, int timeout_ms) {
    if (sandbox->lease < 0)
        return;
    // A guest that exits well has killed its own session's processes. Root cannot tell those from the processes of the
    // project's other sessions, so if the guest has not, all of them must go.
    if (timeout_ms < MIN_END_TIMEOUT_MS)
        timeout_ms = MIN_END_TIMEOUT_MS;
    if (sandbox->guest > 0 && !kill_child_after(sandbox->guest, timeout_ms))
        kill_uid(sandbox->account);
    sandbox->guest = -1;
    descriptor_close(&sandbox->log_lifeline);
    descriptor_close(&sandbox->lease);
    clear(sandbox->agent_root);
}

// Clearing can take minutes, and the listener has callers to serve. So a child does it, and then removes the session's
// lock itself.
bool sandbox_sweep(const char *id) {
    AUTO_FREE char *agent_root = agent_root_path(id);
    if (access(agent_root, F_OK) != 0)
        return errno == ENOENT;
    if (fork() != 0)
        return false;
    platform_close_from(STDERR_FILENO + 1);
    if (clear(agent_root))
        session_lock_remove(id);
    // Any other status would make the listener sweep again at once.
    _exit(0);
}

// macOS keeps the helper out of folders such as Documents, so root takes the caller's word for such a project's path.
// That gives no access: it is only a key in their own registry, and whatever a session shares is checked as it starts.
bool sandbox_read_claimed_path(Message *request, char path[PATH_MAX], Error *error) {
    wire_copy_text(request, path, PATH_MAX);
    if (!wire_finish(request, error))
        return false;
    if (path[0] != '/')
        return error_set(error, "a project's path must be absolute");
    return true;
}
