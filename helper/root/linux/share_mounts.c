#include "helper/root/linux/share_mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "helper/root/ephemeral.h"
#include "helper/root/linux/mount.h"
#include "helper/root/linux/overlay.h"
#include "lib/base/descriptor.h"

// `source` is the share itself, or the view that stands in for it.
static int clone_share(const Share *share, int source, Error *error) {
    int clone = mount_clone(source, share->access == SHARE_WRITE, error);
    if (clone >= 0)
        return clone;
    if (error->code == EINVAL)
        error_set(error, "cannot share %s: it was opened in another mount namespace than the helper's", share->path);
    else
        error_wrap(error, "cannot share %s", share->path);
    return -1;
}

// Makes the caller's files in the clone look like the account's, and stores what the account makes as the caller's.
static bool idmap_share(int clone, const SandboxSpec *spec, Idmap *idmap, Error *error) {
    if (spec->plan->sharing == SHARING_WANT_ACL)
        return error_set(error, "ACLs were asked for, and have not been set");
    if (!idmap_write_swap(idmap, spec, error))
        return false;
    return mount_set_idmap(clone, idmap->namespace, 0, error);
}

static bool ask_for_other_terms(Error *error) {
    error->code = ENOTSUP;
    return false;
}

static bool add_share(ShareMounts *mounts, const Share *share, const SandboxSpec *spec, Idmap *idmap, Error *error) {
    // With --overlay the view is mounted at the project's path, in place of the project.
    const Plan *plan = spec->plan;
    bool has_view = share == &plan->shares[0] && plan->view.path;
    int clone = clone_share(share, has_view ? plan->view.fd : share->fd, error);
    if (clone < 0)
        return false;
    ShareMount *mount = &mounts->items[mounts->count++];
    *mount = (ShareMount){.path = share->path, .clone = clone};
    if (has_view && plan->view_kind == PLAN_VIEW_LAYERS) {
        AUTO_CLOSE int layers = clone;
        mount->clone = overlay_mount(layers, spec, error);
        if (mount->clone >= 0)
            return true;
        error_wrap(error, "overlayfs cannot be mounted here");
        return ask_for_other_terms(error);
    }
    // Only the caller's own files and folders are idmapped. In any other share the account has just its own rights.
    if (plan->sharing == SHARING_ACL || !share_is_personal(share, spec->caller))
        return true;
    if (idmap_share(clone, spec, idmap, error))
        return true;
    error_wrap(error, "cannot make an idmapped mount of %s (try --share acl)", share->path);
    return ask_for_other_terms(error);
}

// The path comes from the registry, and only root can write its parent.
static bool add_project_folder(ShareMounts *mounts, const char *path, Error *error) {
    int clone = mount_clone_path(path, true, error);
    if (clone < 0)
        return error_wrap(error, "cannot share %s", path);
    mounts->items[mounts->count++] = (ShareMount){.path = path, .clone = clone};
    return true;
}

bool share_mounts_clone(ShareMounts *mounts, const SandboxSpec *spec, Idmap *idmap, Error *error) {
    for (size_t i = 0; i < spec->plan->share_count; i++)
        if (!add_share(mounts, &spec->plan->shares[i], spec, idmap, error))
            return false;
    // A made-up account has no folders on the host: see ephemeral_mount.
    if (ephemeral_is_unlisted(spec->plan))
        return true;
    if (!add_project_folder(mounts, spec->project->home, error))
        return false;
    return add_project_folder(mounts, spec->project->shared, error);
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const ShareMount *)left)->path, ((const ShareMount *)right)->path);
}

bool share_mounts_attach(ShareMounts *mounts, Error *error) {
    // A folder sorts before all that it holds, so a share inside another ends up on top.
    qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_paths);
    for (size_t i = 0; i < mounts->count; i++)
        if (!mount_attach(mounts->items[i].clone, "/", mounts->items[i].path, error))
            return error_wrap(error, "cannot mount %s", mounts->items[i].path);
    return true;
}

void share_mounts_free(ShareMounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++)
        descriptor_close(&mounts->items[i].clone);
    mounts->count = 0;
}
