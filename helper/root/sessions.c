// The requests about sessions.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "helper/root/ephemeral.h"
#include "helper/root/projects.h"
#include "helper/root/session_locks.h"
#include "helper/root/shares.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

bool session_list(Monitor *monitor, Message *request, Message *reply, Error *error) {
    AUTO_LIST StringList ids = {0};
    claims_list(monitor->caller, &ids);
    SessionInfo record;
    for (size_t i = 0; i < ids.count; i++)
        if (claim_read(ids.items[i], &record))
            session_info_put(reply, &record);
    return wire_finish(request, error);
}

bool session_connect(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *id = wire_get_text(request);
    AUTO_CLOSE int control = wire_finish(request, error) ? claim_connect(id, monitor->caller, error) : -1;
    wire_put_descriptor(reply, control);
    return control >= 0;
}

static bool check_room(const Monitor *monitor, size_t more, Error *error) {
    AUTO_LIST StringList ids = {0};
    claims_list(monitor->caller, &ids);
    if (ids.count + more <= monitor->settings.max_sessions)
        return true;
    error_set(error, "you have %d sessions, which is the limit; see `sandvault ps`, or max_sessions in %s",
              (int)monitor->settings.max_sessions, LAYOUT_SETTINGS);
    error->code = REFUSAL_SESSIONS;
    return false;
}

static bool choose_project(Monitor *monitor, Error *error) {
    AUTO_PROJECTS ProjectList projects = {0};
    if (monitor->plan.ephemeral && monitor->plan.sharing != SHARING_ACL)
        return ephemeral_choose(monitor, error);
    AUTO_FREE char *throwaway = string_format(THROWAWAY_PREFIX "%s", monitor->id);
    const Project *project =
        project_look_up(monitor, monitor->plan.ephemeral ? throwaway : monitor->plan.project, &projects, error);
    if (!project)
        return false;
    monitor->project = *project;
    if (!project->ready)
        return error_set(error, "the project is being removed; try again");
    // An earlier session may have opened the home to others.
    return chmod(project->home, 0700) == 0 || error_errno(error, "cannot open the account's home, %s", project->home);
}

static bool check_shares(const Monitor *monitor, Error *error) {
    const Plan *plan = &monitor->plan;
    bool in_place = plan->project[0];
    if (in_place && (plan->share_count == 0 ||
                     (plan->view_kind != PLAN_VIEW_MOVED && strcmp(plan->shares[0].path, plan->project) != 0)))
        return error_set(error, "the first share is not the project");
    if (plan->view.path && !share_check(monitor, &plan->view, true, error))
        return false;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++)
        if (!share_check(monitor, share,
                         (in_place && share == plan->shares) || share->access == SHARE_WRITE ||
                             strcmp(share->path, plan->template) == 0,
                         error))
            return false;
    return true;
}

static bool check_masks(const Monitor *monitor, const Masks *masks, Error *error) {
    for (int kind = 0; kind < MASK_KINDS; kind++) {
        for (size_t i = 0; i < masks->paths[kind].count; i++) {
            const char *path = masks->paths[kind].items[i];
            if (strstr(path, "/../") || strcmp(path_name(path), "..") == 0 ||
                !(plan_find_share(&monitor->plan, path) || path_below(path, monitor->project.shared)))
                return error_set(error, "cannot cover %s: it is in no share", path);
        }
    }
    return true;
}

static bool try_plan(Monitor *monitor, Error *error) {
    SandboxSpec spec = {&monitor->plan, &monitor->project, monitor->caller, monitor->caller_group};
    if (!choose_project(monitor, error))
        return false;
    return sandbox_try(monitor->sandbox, &spec, error);
}

bool session_terms(Monitor *monitor, Message *request, Message *reply, Error *error) {
    Plan *plan = &monitor->plan;
    plan_free(plan);
    plan_get(request, plan);
    *error = monitor->unprepared;
    if (!wire_finish(request, error) || !monitor->sandbox || !check_room(monitor, 1, error) ||
        !check_shares(monitor, error))
        return false;
    bool works = try_plan(monitor, error);
    if (!works && error->code == ENOTSUP && plan->view_kind == PLAN_VIEW_LAYERS) {
        plan->view_kind = PLAN_VIEW_CLONE;
        works = try_plan(monitor, error);
    }
    if (!works && error->code != ENOTSUP)
        return false;
    terms_put(reply, &(Terms){works ? plan->sharing : SHARING_ACL, plan->view_kind});
    return true;
}

bool session_start(Monitor *monitor, Message *request, Message *reply, Error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    SessionInfo record = {.started = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000};
    plan_free(&monitor->plan);
    plan_get(request, &monitor->plan);
    wire_copy_text(request, record.command, sizeof record.command);
    snprintf(record.id, sizeof record.id, "%s", monitor->id);
    snprintf(record.project, sizeof record.project, "%s", monitor->plan.project);
    *error = monitor->unprepared;
    if (!wire_finish(request, error) || !monitor->sandbox)
        return false;
    AUTO_CLOSE int control = claim_publish(monitor->claim, monitor->caller, &record, error);
    AUTO_CLOSE int guest = -1;
    SandboxSpec spec = {&monitor->plan, &monitor->project, monitor->caller, monitor->caller_group};
    if (control < 0 || !check_room(monitor, 0, error) || !check_shares(monitor, error) ||
        !choose_project(monitor, error) || !check_masks(monitor, &monitor->plan.masks, error) ||
        (guest = sandbox_start(monitor->sandbox, &spec, error)) < 0) {
        claim_withdraw(monitor->id, monitor->caller);
        return false;
    }
    monitor->phase = PHASE_RUNNING;
    project_put(reply, &monitor->project);
    wire_put_text(reply, sandbox_agent_root(monitor->sandbox));
    wire_put_descriptor(reply, guest);
    wire_put_descriptor(reply, control);
    return true;
}

bool session_mask(Monitor *monitor, Message *request, Message *reply, Error *error) {
    AUTO_MASKS Masks masks = {0};
    masks_get(request, &masks);
    return wire_finish(request, error) && check_masks(monitor, &masks, error) &&
           sandbox_mask(monitor->sandbox, &masks, error);
}

bool session_end(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool by_force = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    if (by_force)
        sandbox_end(monitor->sandbox, 0);
    claim_withdraw(monitor->id, monitor->caller);
    monitor->phase = PHASE_ENDED;
    return true;
}
