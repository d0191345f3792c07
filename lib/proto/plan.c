#include "lib/proto/plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

// These are the system's, with all that lies in them.
static const char *const system_trees[] = {
    "/usr",  "/bin", "/sbin",      "/lib",    "/lib32",   "/lib64",           "/libx32",
    "/boot", "/nix", "/var/spool", "/System", "/Library", LAYOUT_ROOT "/etc",
};
// Except that people keep projects in these.
static const char *const source_trees[] = {"/usr/src", "/usr/local/src"};
// These are the system's too, but not what lies in them.
static const char *const system_folders[] = {
    "/opt", "/home", "/Users", "/usr/src", "/usr/local/src", LAYOUT_ROOT "/tmp", LAYOUT_ROOT "/var/tmp",
};

static bool lies_in_any(const char *path, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (path_below(path, folders[i]))
            return true;
    return false;
}

bool share_is_system_path(const char *path) {
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        if (strcmp(path, system_folders[i]) == 0)
            return true;
    if (lies_in_any(path, source_trees, COUNT_OF(source_trees)))
        return false;
    return lies_in_any(path, system_trees, COUNT_OF(system_trees));
}

bool share_is_personal(const Share *share, uid_t caller) {
    if (share->access == SHARE_PUBLIC || share_is_system_path(share->path))
        return false;
    struct stat status;
    if (fstat(share->fd, &status) != 0)
        return false;
    return status.st_uid == caller;
}

const Share *plan_find_share(const Plan *plan, const char *path) {
    const Share *deepest = NULL;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++)
        if (path_below(path, share->path) && (!deepest || path_below(share->path, deepest->path)))
            deepest = share;
    return deepest;
}

static void share_get(Message *message, Share *share) {
    share->path = string_copy(wire_get_text(message));
    share->fd = wire_take_descriptor(message);
    share->access = (ShareAccess)wire_get_number(message, SHARE_PUBLIC);
}

void plan_get(Message *message, Plan *plan) {
    plan->project = string_copy(wire_get_text(message));
    plan->share_count = wire_get_number(message, PLAN_MAX_SHARES);
    for (size_t i = 0; i < plan->share_count; i++)
        share_get(message, &plan->shares[i]);
    masks_get(message, &plan->masks);
    plan->sharing = (Sharing)wire_get_number(message, SHARING_ACL);
    limits_get(message, &plan->limits);
    plan->ephemeral = wire_get_number(message, 1);
    plan->template = string_copy(wire_get_text(message));
    plan->view_kind = (PlanView)wire_get_number(message, PLAN_VIEW_MOVED);
    if (plan->view_kind && plan->view_kind != PLAN_VIEW_MOVED)
        share_get(message, &plan->view);
}

void plan_free(Plan *plan) {
    for (size_t i = 0; i < plan->share_count; i++) {
        free(plan->shares[i].path);
        descriptor_close(&plan->shares[i].fd);
    }
    if (plan->view.path)
        descriptor_close(&plan->view.fd);
    free(plan->view.path);
    masks_free(&plan->masks);
    free(plan->project);
    free(plan->template);
    *plan = (Plan){0};
}

void masks_get(Message *message, Masks *masks) {
    for (int kind = 0; kind < MASK_KINDS; kind++)
        wire_get_list(message, &masks->paths[kind]);
}

void masks_free(Masks *masks) {
    for (int kind = 0; kind < MASK_KINDS; kind++)
        list_free(&masks->paths[kind]);
}

void terms_put(Message *message, const Terms *terms) {
    wire_put_number(message, terms->sharing);
    wire_put_number(message, terms->view_kind);
}
