#include "helper/supervisor/view.h"

#include <string.h>

#include "helper/supervisor/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

char *view_locate(const char *path) {
    const Plan *plan = &supervisor.plan;
    const char *below = plan->view_kind == PLAN_VIEW_MOVED ? path_below(path, plan->project) : NULL;
    return below ? string_format("%s%s%s", plan->shares[0].path, below[0] ? "/" : "", below) : string_copy(path);
}

void view_move_masks(Masks *masks) {
    for (int kind = 0; supervisor.plan.view_kind == PLAN_VIEW_MOVED && kind < MASK_KINDS; kind++) {
        StringList moved = {0};
        for (size_t i = 0; i < masks->paths[kind].count; i++) {
            const char *path = masks->paths[kind].items[i];
            list_adopt(&moved, view_locate(path));
            // Another share may still show the original.
            if (path_below(path, supervisor.plan.project) && plan_find_share(&supervisor.plan, path))
                list_add(&moved, path);
        }
        list_free(&masks->paths[kind]);
        masks->paths[kind] = moved;
    }
}

bool view_accept(Error *error) {
    Plan *plan = &supervisor.plan;
    // The ceiling does not judge a view, so it must not be a way to hand over just any folder.
    if (plan->view_kind && (!plan->view.path || !strstr(plan->view.path, "/views/") || !plan->share_count ||
                            plan->shares[0].access != SHARE_WRITE || strcmp(plan->shares[0].path, plan->project) != 0))
        return error_set(error, "that is no view of the project");
    if (plan->view_kind != PLAN_VIEW_APART)
        return true;
    memory_release(&plan->shares[0].path);
    descriptor_close(&plan->shares[0].fd);
    plan->shares[0] = plan->view;
    plan->view = (Share){0};
    plan->view_kind = PLAN_VIEW_MOVED;
    view_move_masks(&plan->masks);
    AUTO_FREE char *directory = supervisor.launch.directory;
    supervisor.launch.directory = view_locate(directory);
    return true;
}
