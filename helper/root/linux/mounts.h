// Shares and covers as mounts. The kernel clones a tree only in its own namespace, so that comes before attaching.
#pragma once

#include "helper/root/linux/idmap.h"

typedef struct {
    const char *path;
    int tree;
} Mount;

typedef struct {
    Mount items[PLAN_MAX_SHARES + 2];
    size_t count;
} MountList;

// On the host: clones the home, the shared folder and each share.
bool mounts_clone(MountList *mounts, const SandboxSpec *spec, Idmap *idmap, Error *error);
// These two inside.
bool mounts_attach(MountList *mounts, Error *error);
bool mounts_mask(const Masks *masks, Error *error);
void mounts_free(MountList *mounts);

// The steps, which set errno. A clone has all that is mounted below it, and only ever gains restrictions.
int mount_clone(int source, bool writable);
bool mount_map(int tree, int users, uint64_t flags);
// Replaces a clone of the plan's view with overlayfs, whose lower layer is the project.
bool overlay_mount(int *tree, const SandboxSpec *spec);
// Follows no link, and creates a missing mount point only on the file system of `root`.
bool mount_attach(int tree, const char *root, const char *path);
// Puts a read-only view of `source` over the open file.
bool mount_over(int target, const char *source);
