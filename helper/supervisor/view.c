#include "helper/supervisor/view.h"

#include <string.h>

#include "helper/supervisor/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

char *view_locate(const char *path) {
    const Plan *plan = &supervisor.plan;
    if (plan->view_kind != PLAN_VIEW_MOVED)
        return string_copy(path);
    const char *below = path_below(path, plan->project);
    if (!below)
        return string_copy(path);
    const char *view = plan->shares[0].path;
    return below[0] ? string_format("%s/%s", view, below) : string_copy(view);
}

static void move_paths(StringList *paths) {
    const Plan *plan = &supervisor.plan;
    StringList moved = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        list_adopt(&moved, view_locate(path));
        // Another share may still show the original, which then needs its mask too.
        if (path_below(path, plan->project) && plan_find_share(plan, path))
            list_add(&moved, path);
    }
    list_free(paths);
    *paths = moved;
}

void view_move_masks(Masks *masks) {
    if (supervisor.plan.view_kind != PLAN_VIEW_MOVED)
        return;
    for (int kind = 0; kind < MASK_KINDS; kind++)
        move_paths(&masks->paths[kind]);
}

// The ceiling does not judge a view's path, so a view must not be a way to share just any folder. It must lie where
// the CLI keeps views, and stand in for a project that the ceiling has let the caller share for writing.
static bool is_view_of_project(const Plan *plan) {
    if (!plan->view.path || !strstr(plan->view.path, "/views/"))
        return false;
    if (plan->share_count == 0)
        return false;
    const Share *first = &plan->shares[0];
    return first->access == SHARE_WRITE && strcmp(first->path, plan->project) == 0;
}

static void share_view_in_place_of_project(Plan *plan) {
    memory_release(&plan->shares[0].path);
    descriptor_close(&plan->shares[0].fd);
    plan->shares[0] = plan->view;
    plan->view = (Share){0};
    plan->view_kind = PLAN_VIEW_MOVED;
    view_move_masks(&plan->masks);
    AUTO_FREE char *directory = supervisor.launch.directory;
    supervisor.launch.directory = view_locate(directory);
}

bool view_accept(Error *error) {
    Plan *plan = &supervisor.plan;
    if (plan->view_kind == PLAN_VIEW_NONE)
        return true;
    if (!is_view_of_project(plan))
        return error_set(error, "that is no view of the project");
    if (plan->view_kind == PLAN_VIEW_APART)
        share_view_in_place_of_project(plan);
    return true;
}
