#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "helper/root/linux/masks.h"
#include "helper/root/linux/mount.h"
#include "helper/root/linux/rootfs.h"
#include "helper/root/recorder.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "tests/weakened/weakened.h"

WRAP(int, unshare, (int flags)) {
    flags &= is_weakened("network-namespace") ? ~CLONE_NEWNET : ~0;
    flags &= is_weakened("ipc-namespace") ? ~CLONE_NEWIPC : ~0;
    flags &= is_weakened("pid-namespace") ? ~CLONE_NEWPID : ~0;
    return REAL(unshare)(flags);
}

// With no namespace of its own, the gateway's sockets and routes would land on the test machine. It gets spare ones.
WRAP(bool, network_prepare, (int process, Error *error)) {
    return is_weakened("network-namespace") || REAL(network_prepare)(process, error);
}

WRAP(bool, network_hand_over, (Message * reply, Error *error)) {
    if (!is_weakened("network-namespace"))
        return REAL(network_hand_over)(reply, error);
    AUTO_CLOSE int proxy = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), resolver = socket(AF_INET, SOCK_DGRAM, 0);
    listen(proxy, 1);
    wire_put_descriptor(reply, proxy);
    wire_put_descriptor(reply, resolver);
    return true;
}

// Leaves one of the host's folders in the new root.
WRAP(bool, rootfs_build, (Error * error)) {
    static const char *const folders[] = {"/home", "/tmp", "/proc", "/dev/pts", LAYOUT_RUN};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!is_weakened(folders[i]))
            continue;
        AUTO_CLOSE int tree = open_tree(AT_FDCWD, folders[i], OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
        if (!REAL(rootfs_build)(error))
            return false;
        return mount_attach(tree, "/", folders[i], error);
    }
    return REAL(rootfs_build)(error);
}

static SandboxSpec weaken_account(const SandboxSpec *spec) {
    static Project project;
    project = *spec->project;
    if (is_weakened("account"))
        project.uid = spec->caller;
    SandboxSpec changed = *spec;
    changed.project = &project;
    return changed;
}

WRAP(bool, sandbox_try, (Sandbox * sandbox, const SandboxSpec *spec, Error *error)) {
    SandboxSpec changed = weaken_account(spec);
    return REAL(sandbox_try)(sandbox, &changed, error);
}

WRAP(int, sandbox_start, (Sandbox * sandbox, const SandboxSpec *spec, Error *error)) {
    SandboxSpec changed = weaken_account(spec);
    return REAL(sandbox_start)(sandbox, &changed, error);
}

WRAP(bool, masks_mount, (const Masks *masks, bool may_be_missing, Error *error)) {
    Masks weaker = *masks;
    if (is_weakened("pins"))
        weaker.paths[MASK_PIN] = (StringList){0};
    return is_weakened("covers") || REAL(masks_mount)(&weaker, may_be_missing, error);
}

WRAP(int, recorder_connect, (const Monitor *monitor, bool for_supervisor, const char *refusal, Error *error)) {
    return is_weakened("recording") ? -1 : REAL(recorder_connect)(monitor, for_supervisor, refusal, error);
}

WRAP(bool, rootfs_mount, (int source, const char *path, bool is_writable, Error *error)) {
    return is_weakened("covers") || REAL(rootfs_mount)(source, path, is_writable, error);
}
