// Overlayfs does all its copying and deleting with the rights of whoever mounted it. So the layers are idmapped for the
// caller alone, which puts anyone else's file beyond any capability; no link leads out of them; and the mounter keeps
// only the two capabilities that it needs.
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/mounts.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

// Any two folders would do: the layers lie over them only for a moment, in a namespace that no one else is in.
#define OPTIONS                                                                                                        \
    "userxattr,index=off,lowerdir=" LAYOUT_STATE ",upperdir=" LAYOUT_RUN "/upper,workdir=" LAYOUT_RUN "/work"

static bool mount_as(uid_t account) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct all[2] = {0};
    bool done = syscall(SYS_capget, &header, all) == 0 && setfsuid(account) == 0 && setfsgid(account) == 0;
    struct __user_cap_data_struct few[] = {{1 << CAP_SYS_ADMIN | 1 << CAP_DAC_OVERRIDE, all[0].permitted},
                                           {0, all[1].permitted}};
    done = done && syscall(SYS_capset, &header, few) == 0 && mount("overlay", LAYOUT_STATE, "overlay", 0, OPTIONS) == 0;
    setfsuid(0);
    setfsgid(0);
    return syscall(SYS_capset, &header, all) == 0 && done;
}

bool overlay_mount(int *tree, const SandboxSpec *spec) {
    Idmap idmap;
    idmap_prepare(&idmap);
    AUTO_CLOSE int map = idmap.namespace, users = idmap.users, groups = idmap.groups, layers = descriptor_take(tree);
    AUTO_CLOSE int lower = mount_clone(spec->plan->shares[0].fd, false);
    AUTO_CLOSE int host = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    uid_t account = spec->project->uid;
    if (host < 0 || dprintf(users, "%u %u 1", spec->caller, account) < 0 ||
        dprintf(groups, "%u %u 1", spec->caller_group, account) < 0 || !mount_map(lower, map, 0) ||
        !mount_map(layers, map, MOUNT_ATTR_NOSYMFOLLOW) || unshare(CLONE_NEWNS) != 0)
        return false;
    bool done = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 && mount_attach(lower, LAYOUT_STATE, "") &&
                mount_attach(layers, LAYOUT_RUN, "") && mount_as(account);
    AUTO_CLOSE int top = open(LAYOUT_STATE, O_PATH | O_CLOEXEC);
    *tree = done ? mount_clone(top, true) : -1;
    if (setns(host, CLONE_NEWNS) != 0)
        _exit(1);
    return *tree >= 0;
}
