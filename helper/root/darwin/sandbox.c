// There is nothing to build: the CLI has set the ACLs, and the guest applies the profile. Root gives the guest its uid
// and a folder, and takes both back.
#include "helper/root/sandbox.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "helper/root/darwin/system_log.h"
#include "helper/root/service.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/proto/protocol.h"
#include "lib/seatbelt/names.h"

// A guest that must be killed takes the project's other sessions with it, so one that is leaving is given the time.
enum { LEAST_PATIENCE_MS = 3000, MAINTENANCE_PATIENCE_MS = 60000 };

struct Sandbox {
    const char *id;
    char *agent_root;
    uid_t account;
    pid_t guest; // 0 before it starts, and -1 once it has ended
    int lease, log_lifeline;
};

static char *locate_agent_root(const char *id) {
    return string_format("%s/%s", SEATBELT_AGENT_ROOTS, id);
}

// `ends[0]` is left open, to talk to it.
static pid_t spawn_guest(const char *argument, uid_t account, int ends[2]) {
    pid_t guest = fork();
    if (guest == 0) {
        if (account != 0 && setsid() >= 0 && process_become(account, account, &(Error){0}))
            service_execute("sandvault-guest", argument, ends[1]);
        _exit(STATUS_REFUSED);
    }
    descriptor_close(&ends[1]);
    return guest;
}

Sandbox *sandbox_prepare(const char *id, Error *error) {
    static Sandbox sandbox;
    sandbox = (Sandbox){.id = id, .agent_root = locate_agent_root(id), .lease = -1, .log_lifeline = -1};
    if (mkdir(SEATBELT_AGENT_ROOTS, 0711) == 0 || errno == EEXIST)
        return &sandbox;
    error_errno(error, "cannot make %s", SEATBELT_AGENT_ROOTS);
    return NULL;
}

bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    errno = ENOTSUP;
    return error_errno(error, "macOS shares by ACL alone");
}

static bool admit(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (sandbox->lease >= 0 || sandbox->guest != 0)
        return error_set(error, "this connection's sandbox is spent");
    errno = ENOTSUP;
    if (spec->plan->sharing != SHARING_ACL)
        return error_errno(error, "macOS shares by ACL alone");
    if (spec->plan->view_kind != PLAN_VIEW_NONE && spec->plan->view_kind != PLAN_VIEW_MOVED)
        return error_set(error, "macOS cannot put a view at the project's path; use --view apart");
    sandbox->account = spec->project->uid;
    if ((sandbox->lease = eviction_lease(sandbox->account, error)) < 0)
        return false;
    return (mkdir(sandbox->agent_root, 0700) == 0 &&
            lchown(sandbox->agent_root, sandbox->account, sandbox->account) == 0) ||
           error_errno(error, "cannot make %s", sandbox->agent_root);
}

int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (!admit(sandbox, spec, error))
        return -1;
    // The first message on the guest's socket is root's: see helper/supervisor/darwin/denials.c.
    AUTO_CLOSE int denials = system_log_follow(sandbox->id, &sandbox->log_lifeline);
    AUTO_MESSAGE Message first = {.type = WIRE_OK};
    wire_put_descriptor(&first, denials);
    int ends[2] = {-1, -1};
    if (descriptor_socket_pair(ends) && wire_send(ends[1], &first, error) &&
        (sandbox->guest = spawn_guest(NULL, sandbox->account, ends)) > 0)
        return ends[0];
    error_errno(error, "cannot start the guest");
    descriptor_close(&ends[0]);
    descriptor_close(&ends[1]);
    return -1;
}

const char *sandbox_agent_root(const Sandbox *sandbox) {
    return sandbox->agent_root;
}

// The profile holds the patterns themselves, so what has just appeared was covered before it did.
bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error) {
    return true;
}

// Root deletes nothing in a folder that an agent could write. The account does.
static void empty_as(uid_t account, const char *folder) {
    AUTO_CLOSE int lease __attribute__((unused)) = eviction_lease(account, &(Error){0});
    int ends[2];
    if (chmod(folder, 0700) != 0 || !descriptor_socket_pair(ends))
        return;
    pid_t errand = spawn_guest("errand", account, ends);
    AUTO_MESSAGE Message chore = {.type = MAINTENANCE_EMPTY};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&chore, folder);
    if (wire_send(ends[0], &chore, &(Error){0}))
        wire_await(ends[0], &reply, clock_now_ms() + MAINTENANCE_PATIENCE_MS, &(Error){0});
    descriptor_close(&ends[0]);
    eviction_await(errand, LEAST_PATIENCE_MS);
}

// The folder's owner is the one record of which account a crashed monitor had let in.
static bool clear(const char *agent_root, bool regardless) {
    struct stat status;
    if (lstat(agent_root, &status) != 0)
        return errno == ENOENT;
    if (status.st_uid != 0 && !eviction_run(status.st_uid, regardless))
        return false;
    if (status.st_uid != 0)
        empty_as(status.st_uid, agent_root);
    return rmdir(agent_root) == 0 || errno == ENOENT;
}

void sandbox_end(Sandbox *sandbox, int patience_ms) {
    if (sandbox->lease < 0)
        return;
    // A guest that ends well has killed its own session's processes. Nothing else can tell them from the others.
    bool tidy = sandbox->guest <= 0 ||
                eviction_await(sandbox->guest, patience_ms > LEAST_PATIENCE_MS ? patience_ms : LEAST_PATIENCE_MS);
    sandbox->guest = -1;
    descriptor_close(&sandbox->log_lifeline);
    descriptor_close(&sandbox->lease);
    clear(sandbox->agent_root, !tidy);
}

bool sandbox_sweep(const char *id) {
    AUTO_FREE char *agent_root = locate_agent_root(id);
    return clear(agent_root, false);
}
