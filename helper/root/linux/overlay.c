#include "helper/root/linux/overlay.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/idmap.h"
#include "helper/root/linux/mount.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/status.h"

// Overlayfs takes its layers by path, so they are attached for a moment, in a mount namespace that nobody else is in.
// Any two folders that exist would do as mount points. What they hold is not touched.
#define LOWER LAYOUT_STATE
#define LAYERS LAYOUT_RUN
#define OPTIONS "userxattr,index=off,lowerdir=" LOWER ",upperdir=" LAYERS "/upper,workdir=" LAYERS "/work"

// The kernel has each set as two words of 32 bits.
typedef struct {
    struct __user_cap_data_struct words[2];
} Capabilities;

static struct __user_cap_header_struct this_process = {.version = _LINUX_CAPABILITY_VERSION_3};

// These calls report no failure, but an invalid ID makes them return the one in force.
static bool use_files_as(uid_t id) {
    setfsuid(id);
    setfsgid(id);
    return (uid_t)setfsuid((uid_t)-1) == id && (gid_t)setfsgid((gid_t)-1) == id;
}

// Leaves this process with those rights, whether it succeeds or not.
static bool mount_with_few_rights(uid_t account, const Capabilities *usual, Error *error) {
    if (!use_files_as(account))
        return error_set(error, "cannot use files as uid %u", account);
    // The permitted set is kept, so that the others can be taken up again.
    Capabilities few = {{
        {.effective = 1 << CAP_SYS_ADMIN | 1 << CAP_DAC_OVERRIDE, .permitted = usual->words[0].permitted},
        {.effective = 0, .permitted = usual->words[1].permitted},
    }};
    if (syscall(SYS_capset, &this_process, few.words) != 0)
        return error_errno(error, "cannot drop capabilities");
    if (mount("overlay", LOWER, "overlay", 0, OPTIONS) != 0)
        return error_errno(error, "the kernel refuses the layers");
    return true;
}

static bool mount_as_account(uid_t account, Error *error) {
    Capabilities usual = {0};
    if (syscall(SYS_capget, &this_process, usual.words) != 0)
        return error_errno(error, "cannot read the helper's capabilities");
    bool is_mounted = mount_with_few_rights(account, &usual, error);
    // A monitor that is not itself again cannot go on.
    if (!use_files_as(0))
        _exit(STATUS_REFUSED);
    if (syscall(SYS_capset, &this_process, usual.words) != 0)
        _exit(STATUS_REFUSED);
    return is_mounted;
}

// In the short-lived namespace. Returns a clone of the overlay, which outlasts it, or -1.
static int assemble(int lower, int layers, uid_t account, Error *error) {
    // Otherwise the mounts below would spread to the host.
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0) {
        error_errno(error, "cannot make the mounts private");
        return -1;
    }
    if (!mount_attach(lower, LOWER, "", error))
        return -1;
    if (!mount_attach(layers, LAYERS, "", error))
        return -1;
    if (!mount_as_account(account, error))
        return -1;
    return mount_clone_path(LOWER, true, error);
}

static bool idmap_layers(int lower, int layers, const SandboxSpec *spec, Error *error) {
    AUTO(idmap_close) Idmap idmap = idmap_create();
    if (!idmap_write_caller_only(&idmap, spec, error))
        return false;
    if (!mount_set_idmap(lower, idmap.namespace, 0, error))
        return false;
    return mount_set_idmap(layers, idmap.namespace, MOUNT_ATTR_NOSYMFOLLOW, error);
}

int overlay_mount(int layers, const SandboxSpec *spec, Error *error) {
    AUTO_CLOSE int lower = mount_clone(spec->plan->shares[0].fd, false, error);
    if (lower < 0)
        return -1;
    if (!idmap_layers(lower, layers, spec, error))
        return -1;
    AUTO_CLOSE int host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (host_mounts < 0) {
        error_errno(error, "cannot open the host's mount namespace");
        return -1;
    }
    if (unshare(CLONE_NEWNS) != 0) {
        error_errno(error, "cannot make a mount namespace");
        return -1;
    }
    int overlay = assemble(lower, layers, spec->project->uid, error);
    // Here sandvault's own paths lead into the caller's folders, so root must not stay.
    if (setns(host_mounts, CLONE_NEWNS) != 0)
        _exit(STATUS_REFUSED);
    return overlay;
}
