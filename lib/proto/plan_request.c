// The part of plan.h for whoever asks for a sandbox: drawing a plan up, sending it, and reading the terms. Root does
// not link it.
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/proto/plan.h"

bool plan_add_share(Plan *plan, const char *path, int fd, ShareAccess access, Error *error) {
    AUTO_CLOSE int owned = fd;
    Share *existing = (Share *)plan_find_share(plan, path);
    if (existing && strcmp(existing->path, path) == 0) {
        if (access > existing->access)
            existing->access = access;
        return true;
    }
    if (plan->share_count == PLAN_MAX_SHARES)
        return error_set(error, "more than %d paths are shared; share a folder that holds them", PLAN_MAX_SHARES);
    plan->shares[plan->share_count++] =
        (Share){.path = string_copy(path), .fd = descriptor_take(&owned), .access = access};
    return true;
}

static void share_put(Message *message, const Share *share) {
    wire_put_text(message, share->path);
    wire_put_descriptor(message, share->fd);
    wire_put_number(message, share->access);
}

void plan_put(Message *message, const Plan *plan) {
    wire_put_text(message, plan->project);
    wire_put_number(message, plan->share_count);
    for (size_t i = 0; i < plan->share_count; i++) {
        Share share = plan->shares[i];
        // The helper needs only the path of a project whose view lies apart, and macOS may not let it touch the folder.
        if (i == 0 && plan->view_kind == PLAN_VIEW_APART && plan->view.path)
            share.fd = plan->view.fd;
        share_put(message, &share);
    }
    masks_put(message, &plan->masks);
    wire_put_number(message, plan->sharing);
    limits_put(message, &plan->limits);
    wire_put_number(message, plan->ephemeral);
    wire_put_text(message, plan->template ? plan->template : "");
    wire_put_number(message, plan->view_kind);
    if (plan->view.path)
        share_put(message, &plan->view);
}

void masks_put(Message *message, const Masks *masks) {
    for (int kind = 0; kind < MASK_KINDS; kind++)
        wire_put_list(message, &masks->paths[kind]);
}

void terms_get(Message *message, Terms *terms) {
    terms->sharing = (Sharing)wire_get_number(message, SHARING_ACL);
    terms->view_kind = (PlanView)wire_get_number(message, PLAN_VIEW_MOVED);
}
