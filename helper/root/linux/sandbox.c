// A sandbox on Linux is a set of namespaces and a control group, built in two stages.
//
// Ahead of time, a child of the monitor enters new namespaces, builds the root that every session has, and waits.
// At the start, the monitor mounts there what depends on the caller, while the child gives up root and becomes the
// guest. The guest is the first process of its pid namespace, so the kernel kills all the others when it exits.
#include "helper/root/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/fanotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/ephemeral.h"
#include "helper/root/linux/cgroup.h"
#include "helper/root/linux/ephemeral.h"
#include "helper/root/linux/masks.h"
#include "helper/root/linux/rootfs.h"
#include "helper/root/linux/share_mounts.h"
#include "helper/root/network.h"
#include "helper/root/program.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/proto/root_protocol.h"

struct Sandbox {
    const char *id;
    pid_t guest;
    int process;     // a pidfd of the guest, which also names its namespaces
    int channel;     // the socket to the guest; -1 once the sandbox has been used
    int host_mounts; // the way back from the sandbox's mount namespace
    Idmap idmap;
};

static bool isolate(const char *id, Error *error) {
    if (setsid() < 0)
        return error_errno(error, "cannot leave the helper's process group");
    // First, so that the new cgroup namespace has the session's group as its root.
    if (!cgroup_join(id, error))
        return false;
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) != 0)
        return error_errno(error, "cannot make namespaces (in a container, the helper needs CAP_SYS_ADMIN)");
    return rootfs_build(error);
}

// The child's whole life as root. Until it has given that up, only the monitor holds the other end of its socket.
static _Noreturn void run_child(const char *id, int channel) {
    if (!process_keep_only(channel, SERVICE_CHANNEL))
        _exit(STATUS_REFUSED);
    Message message = {0};
    Error error = {0};
    if (!isolate(id, &error)) {
        wire_reply(SERVICE_CHANNEL, &message, &error);
        _exit(0);
    }
    if (!wire_reply(SERVICE_CHANNEL, &message, NULL))
        _exit(0);
    // The socket just closes if the connection starts no session.
    if (!wire_await(SERVICE_CHANNEL, &message, NO_DEADLINE, &error))
        _exit(0);
    uid_t account = (uid_t)wire_get_number(&message, INT32_MAX);
    if (!process_become(account, account, &error))
        _exit(STATUS_REFUSED);
    // The session must die with its monitor. Changing user clears this setting, so it comes afterwards.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0)
        _exit(STATUS_REFUSED);
    program_become("sandvault-guest", SERVICE_CHANNEL);
}

static bool fork_child(Sandbox *sandbox, Error *error) {
    AUTO_CLOSE int host_pids = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    if (host_pids < 0)
        return error_errno(error, "cannot open the host's pid namespace");
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    sandbox->channel = ends[0];
    AUTO_CLOSE int its_end = ends[1];
    // A new pid namespace is not for this process, but for the children that it forks from now on.
    if (unshare(CLONE_NEWPID) != 0)
        return error_errno(error, "cannot make a pid namespace (in a container, the helper needs CAP_SYS_ADMIN)");
    sandbox->guest = fork();
    if (sandbox->guest == 0)
        run_child(sandbox->id, its_end);
    // Later children, such as the gateway, must not be born inside.
    if (setns(host_pids, CLONE_NEWPID) != 0)
        _exit(STATUS_REFUSED);
    if (sandbox->guest < 0)
        return error_errno(error, "cannot start the sandbox's first process");
    sandbox->process = (int)syscall(SYS_pidfd_open, sandbox->guest, 0);
    if (sandbox->process < 0)
        return error_errno(error, "cannot open a pidfd of the sandbox's first process");
    return true;
}

static bool prepare(Sandbox *sandbox, Error *error) {
    sandbox->host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (sandbox->host_mounts < 0)
        return error_errno(error, "cannot open the host's mount namespace");
    if (!fork_child(sandbox, error))
        return false;
    sandbox->idmap = idmap_create();
    AUTO_MESSAGE Message isolated = {0};
    if (!wire_await(sandbox->channel, &isolated, NO_DEADLINE, error))
        return false;
    return network_prepare(sandbox->process, error);
}

Sandbox *sandbox_prepare(const char *id, Error *error) {
    static Sandbox sandbox; // a monitor has one
    sandbox = (Sandbox){.id = id, .process = -1, .channel = -1};
    if (prepare(&sandbox, error))
        return &sandbox;
    descriptor_close(&sandbox.channel);
    error_wrap(error, "cannot build a sandbox");
    return NULL;
}

// Between these two, the monitor's paths lead into the sandbox, where the agent may have written. So nothing that runs
// between them may load a library or read the account database.
static bool enter_mounts(const Sandbox *sandbox, Error *error) {
    if (setns(sandbox->process, CLONE_NEWNS) != 0)
        return error_errno(error, "the sandbox is gone");
    return true;
}

static void leave_mounts(const Sandbox *sandbox) {
    if (setns(sandbox->host_mounts, CLONE_NEWNS) != 0)
        _exit(STATUS_REFUSED);
}

static bool mount_inside(const SandboxSpec *spec, ShareMounts *mounts, Error *error) {
    if (!rootfs_finish(spec->project->uid, error))
        return false;
    if (!share_mounts_attach(mounts, error))
        return false;
    if (ephemeral_is_unlisted(spec->plan) && !ephemeral_mount(spec, mounts, error))
        return false;
    // A path that is missing may have been moved by another session, to where it would be open. But a view lacks some
    // of what the project has, such as what is mounted in it.
    bool has_view = spec->plan->view_kind != PLAN_VIEW_NONE;
    if (!masks_mount(&spec->plan->masks, has_view, error))
        return false;
    // Last, so that what root has put on the tmpfs does not count against the agent.
    return rootfs_limit(&spec->plan->limits, error);
}

bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    AUTO_SHARE_MOUNTS ShareMounts mounts = {0};
    return share_mounts_clone(&mounts, spec, &sandbox->idmap, error);
}

int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    if (sandbox->channel < 0) {
        error_set(error, "this connection's sandbox is spent");
        return -1;
    }
    AUTO_SHARE_MOUNTS ShareMounts mounts = {0};
    if (!share_mounts_clone(&mounts, spec, &sandbox->idmap, error))
        return -1;
    // The child becomes the guest now, so that it loads while the mounts are made. That is safe because the guest runs
    // nothing until the supervisor writes to this socket. Any failure below closes the socket, and the guest exits.
    AUTO_CLOSE int channel = descriptor_take(&sandbox->channel);
    AUTO_MESSAGE Message account = {.type = WIRE_OK};
    wire_put_number(&account, spec->project->uid);
    if (!wire_send(channel, &account, error))
        return -1;
    if (!cgroup_limit(sandbox->id, &spec->plan->limits, error))
        return -1;
    if (!enter_mounts(sandbox, error))
        return -1;
    bool is_mounted = mount_inside(spec, &mounts, error);
    leave_mounts(sandbox);
    return is_mounted ? descriptor_take(&channel) : -1;
}

const char *sandbox_agent_root(const Sandbox *sandbox) {
    return ROOTFS_AGENT_ROOT;
}

bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error) {
    // If the guest has exited, so has all else inside, and nothing needs a mask.
    if (!enter_mounts(sandbox, error))
        return error->code == ESRCH;
    // The CLI's watch, which found these, also sees where a missing one has gone.
    bool is_masked = masks_mount(masks, true, error);
    leave_mounts(sandbox);
    return is_masked;
}

bool sandbox_mount(Sandbox *sandbox, int source, const char *path, bool is_writable, Error *error) {
    if (!enter_mounts(sandbox, error))
        return false;
    bool is_mounted = rootfs_mount(source, path, is_writable, error);
    leave_mounts(sandbox);
    return is_mounted;
}

// Its events name files by their handles, and never open one. Whoever gets it can mark only what they may read.
void sandbox_offer_watch(Message *reply) {
    AUTO_CLOSE int group = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_DFID_NAME | FAN_NONBLOCK | FAN_CLOEXEC, O_RDONLY);
    if (group >= 0)
        wire_put_descriptor(reply, group);
}

void sandbox_end(Sandbox *sandbox, int timeout_ms) {
    descriptor_close(&sandbox->channel);
    if (sandbox->process < 0)
        return;
    // The guest is our child and has not been reaped, so its process ID cannot be another's yet.
    bool has_exited = descriptor_wait(sandbox->process, POLLIN, clock_now_ms() + timeout_ms);
    if (!has_exited)
        kill(sandbox->guest, SIGKILL);
    process_wait(sandbox->guest);
    descriptor_close(&sandbox->process);
}

// The namespaces and their mounts go with their last process.
bool sandbox_sweep(const char *id) {
    return cgroup_remove(id);
}

bool sandbox_read_claimed_path(Message *request, char path[PATH_MAX], Error *error) {
    return error_set(error, "the project must come as an open folder");
}
