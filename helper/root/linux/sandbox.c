// A child waits in fresh namespaces with the base root built. The monitor adds the mounts that depend on the caller,
// and the child becomes the guest. It is the first process of its pid namespace, so all else dies with it.
#include "helper/root/sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/cgroup.h"
#include "helper/root/linux/ephemeral.h"
#include "helper/root/linux/idmap.h"
#include "helper/root/linux/mounts.h"
#include "helper/root/linux/rootfs.h"
#include "helper/root/network.h"
#include "helper/root/service.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

struct Sandbox {
    const char *id;
    pid_t guest;
    int process; // a pidfd of the guest, which also names its namespaces
    int channel; // -1 once the sandbox is spent
    int host_mounts;
    Idmap idmap;
};

static bool isolate(const char *id, Error *error) {
    if (!cgroup_join(id, error))
        return false;
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) != 0)
        return error_errno(error, "cannot make namespaces (in a container, the helper needs CAP_SYS_ADMIN)");
    return rootfs_build(error);
}

static _Noreturn void await_account(const char *id) {
    Message message = {0};
    Error error = {0};
    bool isolated = setsid() >= 0 && isolate(id, &error);
    if (!wire_reply(SERVICE_CHANNEL, &message, isolated ? NULL : &error) || !isolated ||
        !wire_await(SERVICE_CHANNEL, &message, NO_DEADLINE, &error))
        _exit(0);
    uid_t account = (uid_t)wire_get_number(&message, INT32_MAX);
    // Changing user clears the death signal, so it is set afterwards.
    if (account == 0 || !process_become(account, account, &error) || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0)
        _exit(STATUS_REFUSED);
    service_execute("sandvault-guest", NULL, SERVICE_CHANNEL);
}

static bool fork_guest(Sandbox *sandbox, const char *id, Error *error) {
    AUTO_CLOSE int host_pids = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    int ends[2];
    if (host_pids < 0 || !descriptor_socket_pair(ends) || unshare(CLONE_NEWPID) != 0)
        return error_errno(error, "cannot make a pid namespace (in a container, the helper needs CAP_SYS_ADMIN)");
    sandbox->guest = fork();
    if (sandbox->guest == 0 && process_keep_only(ends[1], SERVICE_CHANNEL))
        await_account(id);
    // Our later children belong outside.
    if (sandbox->guest == 0 || setns(host_pids, CLONE_NEWPID) != 0)
        _exit(STATUS_REFUSED);
    sandbox->channel = ends[0];
    descriptor_close(&ends[1]);
    return (sandbox->guest > 0 && (sandbox->process = (int)syscall(SYS_pidfd_open, sandbox->guest, 0)) >= 0) ||
           error_errno(error, "cannot start the sandbox's first process");
}

Sandbox *sandbox_prepare(const char *id, Error *error) {
    static Sandbox sandbox = {.process = -1, .channel = -1};
    AUTO_MESSAGE Message built = {0};
    sandbox.id = id;
    sandbox.host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (fork_guest(&sandbox, id, error)) {
        idmap_prepare(&sandbox.idmap);
        if (wire_await(sandbox.channel, &built, NO_DEADLINE, error) && network_prepare(sandbox.process, error))
            return &sandbox;
    }
    descriptor_close(&sandbox.channel);
    error_wrap(error, "cannot build a sandbox");
    return NULL;
}

// Between these two nothing may load a library or read the account database: paths lead into the sandbox.
static bool enter(const Sandbox *sandbox, Error *error) {
    return setns(sandbox->process, CLONE_NEWNS) == 0 || error_errno(error, "the sandbox is gone");
}

static void leave(const Sandbox *sandbox) {
    if (setns(sandbox->host_mounts, CLONE_NEWNS) != 0)
        _exit(STATUS_REFUSED);
}

bool sandbox_try(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    AUTO(mounts_free) MountList mounts = {0};
    return mounts_clone(&mounts, spec, &sandbox->idmap, error);
}

int sandbox_start(Sandbox *sandbox, const SandboxSpec *spec, Error *error) {
    AUTO(mounts_free) MountList mounts = {0};
    if (sandbox->channel < 0 && !error_set(error, "this connection's sandbox is spent"))
        return -1;
    if (!mounts_clone(&mounts, spec, &sandbox->idmap, error))
        return -1;
    // The guest loads meanwhile. It does nothing until the supervisor has its socket, and leaves if that closes.
    AUTO_CLOSE int channel = descriptor_take(&sandbox->channel);
    AUTO_MESSAGE Message tenant = {.type = WIRE_OK};
    wire_put_number(&tenant, spec->project->uid);
    if (!wire_send(channel, &tenant, error) || !cgroup_limit(sandbox->id, &spec->plan->limits, error) ||
        !enter(sandbox, error))
        return -1;
    bool furnished = rootfs_finish(spec->project->uid, error) && mounts_attach(&mounts, error) &&
                     mounts_mask(&spec->plan->masks, error) &&
                     (!ephemeral_is_unlisted(spec->plan) || ephemeral_mount(spec, &mounts, error)) &&
                     rootfs_limit(&spec->plan->limits, error);
    leave(sandbox);
    return furnished ? descriptor_take(&channel) : -1;
}

const char *sandbox_agent_root(const Sandbox *sandbox) {
    return ROOTFS_AGENT_ROOT;
}

bool sandbox_mask(Sandbox *sandbox, const Masks *masks, Error *error) {
    if (!enter(sandbox, error))
        return false;
    bool covered = mounts_mask(masks, error);
    leave(sandbox);
    return covered;
}

void sandbox_end(Sandbox *sandbox, int patience_ms) {
    descriptor_close(&sandbox->channel);
    if (sandbox->process < 0)
        return;
    if (!descriptor_wait(sandbox->process, POLLIN, clock_now_ms() + patience_ms))
        kill(sandbox->guest, SIGKILL);
    process_wait(sandbox->guest);
    descriptor_close(&sandbox->process);
}

bool sandbox_sweep(const char *id) {
    return cgroup_remove(id);
}
