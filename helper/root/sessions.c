// The requests about sessions.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "helper/root/accounts.h"
#include "helper/root/ephemeral.h"
#include "helper/root/projects.h"
#include "helper/root/session_locks.h"
#include "helper/root/shares.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/proto/registry.h"

static bool check_sandbox_is_prepared(const Monitor *monitor, Error *error) {
    if (monitor->sandbox)
        return true;
    *error = monitor->no_sandbox;
    return false;
}

// For `doctor` and `setup`: says why no sandbox could be built on this host, if none could.
bool handle_check(Monitor *monitor, Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    wire_put_number(reply, accounts_count_spare(&monitor->settings));
    wire_put_number(reply, registry_find_uid(&monitor->settings, &(uid_t){0}, error));
    return check_sandbox_is_prepared(monitor, error);
}

// Lists the caller's own running sessions.
bool handle_session_list(Monitor *monitor, Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    AUTO_LIST StringList ids = {0};
    session_locks_list(monitor->caller, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        SessionInfo session;
        if (session_lock_read(ids.items[i], &session))
            session_info_put(reply, &session);
    }
    return true;
}

// Connects the caller to the supervisor of one of their own sessions, as for `stop` or `approve`.
bool handle_session_connect(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *id = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int control = session_lock_connect(id, monitor->caller, error);
    if (control < 0)
        return false;
    wire_put_descriptor(reply, control);
    return true;
}

// `unpublished` is 1 if this connection's own session is not among those listed yet, and else 0.
static bool check_session_limit(const Monitor *monitor, size_t unpublished, Error *error) {
    AUTO_LIST StringList ids = {0};
    session_locks_list(monitor->caller, &ids);
    if (ids.count + unpublished <= monitor->settings.max_sessions)
        return true;
    error_set(error, "you have %d sessions, which is the limit; see `sandvault ps`, or max_sessions in %s",
              (int)monitor->settings.max_sessions, LAYOUT_SETTINGS);
    error->code = REFUSAL_SESSIONS;
    return false;
}

// Fills in monitor->project. The account comes from the caller's registry or is made up here; no request names a uid.
static bool choose_account(Monitor *monitor, Error *error) {
    const Plan *plan = &monitor->plan;
    if (ephemeral_is_unlisted(plan))
        return ephemeral_choose(monitor, error);
    AUTO_FREE char *throwaway = string_format("%s%s", THROWAWAY_PREFIX, monitor->id);
    AUTO_PROJECTS ProjectList projects = {0};
    const Project *project = project_look_up(monitor, plan->ephemeral ? throwaway : plan->project, &projects, error);
    if (!project)
        return false;
    if (!project->ready)
        return error_set(error, "the project is being removed; try again");
    // An earlier session may have opened the home to others. Only root can write its parent, so it is no link.
    platform_unlock(AT_FDCWD, project->home);
    if (chmod(project->home, 0700) != 0)
        return error_errno(error, "cannot open the account's home, %s", project->home);
    monitor->project = *project;
    return true;
}

// A mask only takes access away. Even so, root mounts one nowhere but in a share or in the project's shared folder.
static bool check_masks(const Monitor *monitor, const Masks *masks, Error *error) {
    for (int kind = 0; kind < MASK_KINDS; kind++) {
        for (size_t i = 0; i < masks->paths[kind].count; i++) {
            const char *path = masks->paths[kind].items[i];
            bool is_shared = plan_find_share(&monitor->plan, path) || path_below(path, monitor->project.shared);
            if (!path_is_plain(path) || !is_shared)
                return error_set(error, "cannot cover %s: it is in no share", path);
        }
    }
    return true;
}

static SandboxSpec specify_sandbox(const Monitor *monitor) {
    return (SandboxSpec){.plan = &monitor->plan,
                         .project = &monitor->project,
                         .caller = monitor->caller,
                         .caller_group = monitor->caller_group};
}

typedef enum { PLAN_WORKS, PLAN_NEEDS_OTHER_TERMS, PLAN_FAILS } Trial;

// Throughout root, the error code ENOTSUP means that this host could have the plan on other terms.
static Trial classify_failure(const Error *error) {
    return error->code == ENOTSUP ? PLAN_NEEDS_OTHER_TERMS : PLAN_FAILS;
}

static Trial try_plan(Monitor *monitor, Error *error) {
    if (!choose_account(monitor, error))
        return classify_failure(error);
    SandboxSpec spec = specify_sandbox(monitor);
    if (!sandbox_try(monitor->sandbox, &spec, error))
        return classify_failure(error);
    return PLAN_WORKS;
}

// Says how a plan could be shared here, so that the CLI can prepare for that. Its shares are checked as a start's are;
// masks come only with the start. Its mounts are made where no other process sees them, and dropped. The account is
// chosen and the idmap written, as a start would, and a start that follows checks everything again.
bool handle_session_terms(Monitor *monitor, Message *request, Message *reply, Error *error) {
    Plan *plan = &monitor->plan;
    plan_free(plan);
    plan_get(request, plan);
    if (!wire_finish(request, error))
        return false;
    if (!check_sandbox_is_prepared(monitor, error))
        return false;
    if (!check_session_limit(monitor, 1, error))
        return false;
    if (!shares_check_plan(monitor, error))
        return false;
    Trial trial = try_plan(monitor, error);
    if (trial == PLAN_NEEDS_OTHER_TERMS && plan->view_kind == PLAN_VIEW_LAYERS) {
        plan->view_kind = PLAN_VIEW_CLONE;
        trial = try_plan(monitor, error);
    }
    if (trial == PLAN_FAILS)
        return false;
    // ACLs ask nothing of root, so they are what is left.
    Sharing sharing = trial == PLAN_WORKS ? plan->sharing : SHARING_ACL;
    terms_put(reply, &(Terms){.sharing = sharing, .view_kind = plan->view_kind});
    return true;
}

// Checks monitor->plan, builds it, and starts the guest. Returns the guest's socket, or -1.
static int start_guest(Monitor *monitor, Error *error) {
    if (!check_session_limit(monitor, 0, error))
        return -1;
    if (!shares_check_plan(monitor, error))
        return -1;
    if (!choose_account(monitor, error))
        return -1;
    if (!check_masks(monitor, &monitor->plan.masks, error))
        return -1;
    SandboxSpec spec = specify_sandbox(monitor);
    return sandbox_start(monitor->sandbox, &spec, error);
}

static uint64_t unix_time_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

// Builds the sandbox, and starts the guest in it as the project's account. Root does not run the command: the text of
// it here is only stored, for `ps`. The supervisor gives the real one to the guest.
bool handle_session_start(Monitor *monitor, Message *request, Message *reply, Error *error) {
    SessionInfo session = {.started = unix_time_ms()};
    plan_free(&monitor->plan);
    plan_get(request, &monitor->plan);
    wire_copy_text(request, session.command, sizeof session.command);
    if (!wire_finish(request, error))
        return false;
    if (!check_sandbox_is_prepared(monitor, error))
        return false;
    snprintf(session.id, sizeof session.id, "%s", monitor->id);
    snprintf(session.project, sizeof session.project, "%s", monitor->plan.project);
    // The session is published before it is checked. So two starts at once count each other against the limit, and a
    // start and handle_project_close cannot miss each other.
    AUTO_CLOSE int control = session_lock_publish(monitor->lock, monitor->caller, &session, error);
    if (control < 0)
        return false;
    AUTO_CLOSE int guest = start_guest(monitor, error);
    if (guest < 0) {
        session_lock_withdraw(monitor->id, monitor->caller);
        return false;
    }
    monitor->phase = PHASE_RUNNING;
    project_put(reply, &monitor->project);
    wire_put_text(reply, sandbox_agent_root(monitor->sandbox));
    wire_put_descriptor(reply, guest);
    wire_put_descriptor(reply, control);
    sandbox_offer_watch(reply);
    return true;
}

// Adds masks to the running session, as when the caller's editor has replaced a hidden file. None is ever removed.
bool handle_session_mask(Monitor *monitor, Message *request, Message *reply, Error *error) {
    AUTO_MASKS Masks masks = {0};
    masks_get(request, &masks);
    if (!wire_finish(request, error))
        return false;
    if (!check_masks(monitor, &masks, error))
        return false;
    return sandbox_mask(monitor->sandbox, &masks, error);
}

// Shows something at a path of the running sandbox. That is either what the guest has opened there, such as its own
// copy of a masked file, or a device that the caller has opened.
bool handle_session_mount(Monitor *monitor, Message *request, Message *reply, Error *error) {
    int source = wire_get_descriptor(request);
    const char *path = wire_get_text(request);
    bool is_writable = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    return sandbox_mount(monitor->sandbox, source, path, is_writable, error);
}

// Takes the session off the list. Usually the guest has killed all else already, and the sandbox is taken down when the
// supervisor leaves, so that the caller does not wait for that.
bool handle_session_end(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool must_kill_guest = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    if (must_kill_guest)
        sandbox_end(monitor->sandbox, 0);
    session_lock_withdraw(monitor->id, monitor->caller);
    monitor->phase = PHASE_ENDED;
    return true;
}
