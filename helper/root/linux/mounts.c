#include "helper/root/linux/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/ephemeral.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

enum { MAX_MASKS = 20000 };

static bool set_attributes(int tree, struct mount_attr attributes) {
    return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

static bool move_onto(int tree, int target) {
    return syscall(SYS_move_mount, tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

int mount_clone(int source, bool writable) {
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    // Private, or a mount inside would spread back to the host.
    struct mount_attr attributes = {.attr_set =
                                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY),
                                    .propagation = MS_PRIVATE};
    return tree >= 0 && set_attributes(tree, attributes) ? descriptor_take(&tree) : -1;
}

bool mount_map(int tree, int users, uint64_t flags) {
    return set_attributes(tree, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP | flags, .userns_fd = users});
}

bool mount_attach(int tree, const char *root, const char *path) {
    AUTO_CLOSE int at = open(root, O_PATH | O_CLOEXEC);
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    struct stat top, here, mounted;
    if (fstat(at, &top) != 0 || fstat(tree, &mounted) != 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        bool is_folder = i + 1 < names.count || S_ISDIR(mounted.st_mode);
        if (fstat(at, &here) == 0 && here.st_dev == top.st_dev)
            is_folder ? mkdirat(at, names.items[i], 0755) : mknodat(at, names.items[i], S_IFREG, 0);
        AUTO_CLOSE int parent = descriptor_take(&at);
        if ((at = openat(parent, names.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0))) < 0)
            return false;
    }
    return move_onto(tree, at);
}

bool mount_over(int target, const char *source) {
    AUTO_CLOSE int fd = open(source, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int tree = mount_clone(fd, false);
    return tree >= 0 && move_onto(tree, target);
}

static bool add_clone(MountList *mounts, const char *path, int source, bool writable, Error *error) {
    int tree = mount_clone(source, writable);
    mounts->items[mounts->count++] = (Mount){path, tree};
    if (tree < 0 && errno == EINVAL)
        return error_set(error, "cannot share %s: it was opened in another mount namespace than the helper's", path);
    return tree >= 0 || error_errno(error, "cannot share %s", path);
}

static bool add_own_folder(MountList *mounts, const char *path, Error *error) {
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot open %s", path) : add_clone(mounts, path, fd, true, error);
}

bool mounts_clone(MountList *mounts, const SandboxSpec *spec, Idmap *idmap, Error *error) {
    const Plan *plan = spec->plan;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++) {
        bool has_view = share == plan->shares && plan->view.path;
        if (!add_clone(mounts, share->path, has_view ? plan->view.fd : share->fd, share->access == SHARE_WRITE, error))
            return false;
        int *tree = &mounts->items[mounts->count - 1].tree;
        bool is_layered = has_view && plan->view_kind == PLAN_VIEW_LAYERS;
        if (is_layered ? !overlay_mount(tree, spec)
                       : plan->sharing != SHARING_ACL && share_is_personal(share, spec->caller) &&
                             !(plan->sharing == SHARING_IDMAP && idmap_write(idmap, spec) &&
                               mount_map(*tree, idmap->namespace, 0))) {
            errno = ENOTSUP;
            if (is_layered)
                return error_errno(error, "overlayfs cannot be mounted here");
            return error_errno(error, "cannot make an idmapped mount of %s (try --share acl)", share->path);
        }
    }
    return ephemeral_is_unlisted(plan) ||
           (add_own_folder(mounts, spec->project->home, error) && add_own_folder(mounts, spec->project->shared, error));
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const Mount *)left)->path, ((const Mount *)right)->path);
}

bool mounts_attach(MountList *mounts, Error *error) {
    // A folder sorts before all that it holds.
    qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_paths);
    for (size_t i = 0; i < mounts->count; i++)
        if (!mount_attach(mounts->items[i].tree, "/", mounts->items[i].path))
            return error_errno(error, "cannot mount %s", mounts->items[i].path);
    return true;
}

static int open_plainly(const char *path) {
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

// The kernel will not rename or remove a mount point, wherever in the namespace the mount is. So this one goes on a
// second view of the parent, out of sight: a mount in the share itself would stop files being renamed across it.
static bool pin(const char *path, const char *blank) {
    AUTO_FREE char *above = string_copy(path);
    path_go_up(above);
    AUTO_CLOSE int parent = open_plainly(above);
    AUTO_CLOSE int view = (int)syscall(SYS_open_tree, parent, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    AUTO_CLOSE int target = openat(view, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return target >= 0 && mount_attach(view, "/", ROOTFS_PINS) && mount_over(target, blank);
}

static bool mask(MaskKind kind, const char *path) {
    AUTO_CLOSE int target = open_plainly(path);
    struct stat status, root;
    if (target < 0 || fstat(target, &status) != 0 || stat("/", &root) != 0)
        return false;
    if (status.st_dev == root.st_dev)
        return true; // it is hidden already
    const char *blank = S_ISDIR(status.st_mode) ? ROOTFS_BLANK_FOLDER : ROOTFS_BLANK_FILE;
    if (kind != MASK_PROTECT)
        return kind == MASK_PIN ? pin(path, blank) : mount_over(target, blank);
    AUTO_CLOSE int tree = mount_clone(target, false);
    return tree >= 0 && move_onto(tree, target);
}

bool mounts_mask(const Masks *masks, Error *error) {
    static size_t total;
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++) {
        if ((total += masks->paths[kind].count) > MAX_MASKS)
            return error_set(error, "more than %d paths are hidden or protected; name their folders", MAX_MASKS);
        for (size_t i = 0; i < masks->paths[kind].count; i++)
            if (!mask(kind, masks->paths[kind].items[i]) && errno != ENOENT && errno != ENOTDIR)
                return error_errno(error, "cannot hide or protect %s", masks->paths[kind].items[i]);
    }
    return true;
}

void mounts_free(MountList *mounts) {
    while (mounts->count > 0)
        descriptor_close(&mounts->items[--mounts->count].tree);
}
