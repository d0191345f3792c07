// Starting a session: check the caller's request, have root build the sandbox, record the start, open the network, and
// have the guest run the command.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/confinement.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/limits.h"
#include "helper/supervisor/mounts.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/trust.h"
#include "helper/supervisor/view.h"
#include "helper/supervisor/workflow.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

static bool read_request(Message *request, StringList *secret_values, Error *error) {
    // The caller may have asked for the terms before.
    plan_free(&supervisor.plan);
    launch_free(&supervisor.launch);
    guest_setup_free(&supervisor.setup);
    policy_free(&supervisor.policy);
    plan_get(request, &supervisor.plan);
    launch_get(request, &supervisor.launch);
    upstream_get(request, &supervisor.upstream);
    const char *policy = wire_get_text(request);
    wire_get_list(request, secret_values);
    guest_setup_get(request, &supervisor.setup);
    if (!wire_finish(request, error))
        return false;
    return policy_from_text(policy, &supervisor.policy, error);
}

// Every check of a start. The caller may be any program, so nothing that the CLI checks is taken on trust.
static bool accept_request(Message *request, Error *error) {
    AUTO_LIST StringList secret_values = {0};
    if (!read_request(request, &secret_values, error))
        return false;
    // The ceiling comes first. It judges the project's own paths, which view_accept may change, and the later steps
    // must see the policy as the ceiling leaves it.
    if (!session_policy_accept(&secret_values, error))
        return false;
    if (!view_accept(error))
        return false;
    if (!confinement_accept(error))
        return false;
    if (!mounts_accept_devices(error))
        return false;
    if (!limits_accept(error))
        return false;
    // Last, so that a refused request does not count as one of its workflow's calls.
    return workflow_join(error);
}

static bool build_sandbox(Error *error) {
    // Root keeps the command only as a line of text for `ps`.
    AUTO_FREE char *quoted = text_quote_words(&supervisor.launch.command);
    AUTO_FREE char *shortened = string_format("%.*s", SESSION_COMMAND_SIZE - 1, quoted);
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_START};
    plan_put(&request, &supervisor.plan);
    wire_put_text(&request, shortened);
    AUTO_MESSAGE Message built = {0};
    if (!supervisor_ask_root(&request, &built, error))
        return false;
    project_get(&built, &supervisor.project);
    supervisor.agent_root = string_copy(wire_get_text(&built));
    supervisor.guest = wire_take_descriptor(&built);
    control_serve(wire_take_descriptor(&built));
    supervisor.watch = built.fd_position < built.fd_count ? wire_take_descriptor(&built) : -1;
    // An ephemeral session's account is not that of the project in which it works.
    if (supervisor.plan.ephemeral)
        snprintf(supervisor.project.path, sizeof supervisor.project.path, "%s", supervisor.plan.project);
    if (!supervisor.launch.directory[0]) {
        free(supervisor.launch.directory);
        supervisor.launch.directory = string_copy(supervisor.project.shared);
    }
    return wire_finish(&built, error);
}

// The variables whose values the CLI could not know before the sandbox was built.
static void add_session_variables(StringList *environment) {
    const Project *project = &supervisor.project;
    AUTO_FREE char *temporary = string_format("%s/tmp", supervisor.agent_root);
    const char *const defaults[][2] = {
        {"HOME", project->home},
        {"USER", project->account},
        {"LOGNAME", project->account},
        {"TMPDIR", temporary},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (!variables_get(environment, defaults[i][0]))
            variables_set(environment, defaults[i][0], defaults[i][1]);
    variables_set(environment, "SANDVAULT_SESSION", supervisor.id);
    AUTO_FREE char *folder = view_locate(project->path[0] ? project->path : project->shared);
    variables_set(environment, "SANDVAULT_PROJECT", folder);
    variables_set(environment, "SANDVAULT_SHARED", project->shared);
    AUTO_FREE char *worktrees = string_format("%s/worktrees", project->shared);
    variables_set(environment, "SANDVAULT_WORKTREES", worktrees);
    variables_set(environment, "AGENT_ROOT", supervisor.agent_root);
    AUTO_FREE char *cache = string_format("%s/cache", supervisor.agent_root);
    if (supervisor.plan.ephemeral || supervisor.launch.is_tool)
        variables_set(environment, "XDG_CACHE_HOME", cache);
}

// The folders whose ACLs the guest repairs when the command has ended.
static void list_acl_folders(StringList *folders) {
    const Plan *plan = &supervisor.plan;
    bool shares_by_acl = plan->sharing == SHARING_ACL;
    if (!plan->ephemeral || shares_by_acl)
        list_add(folders, supervisor.project.shared);
    if (!shares_by_acl)
        return;
    for (size_t i = 0; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE)
            list_add(folders, plan->shares[i].path);
}

// The guest asks for each of its stand-ins to be mounted before it replies, and may ask for the authority.
static bool await_start(Message *started, Error *error) {
    for (;;) {
        if (wire_await(supervisor.guest, started, NO_DEADLINE, error))
            return true;
        AUTO_MESSAGE Message reply = {0};
        if (started->type == GUEST_AUTHORITY && trust_take_request(started, &reply, error)) {
            wire_free(started);
            continue;
        }
        if (started->type != GUEST_MOUNT)
            return false;
        bool is_mounted = mounts_take_stand_in(started, &reply, error);
        wire_reply(supervisor.guest, &reply, is_mounted ? NULL : error);
    }
}

// The fanotify group stays open here too. Its last close makes the kernel wait, which would otherwise delay the guest's
// exit, and so the caller's.
static void put_guests_part(Message *start) {
    wire_put_number(start, supervisor.watch >= 0);
    if (supervisor.watch >= 0)
        wire_put_descriptor(start, supervisor.watch);
    guest_setup_put(start, &supervisor.setup);
    descriptor_close(&supervisor.setup.channel);
}

// Passes the streams that the guest made on to the caller.
static bool ask_guest_to_start(Message *reply, Error *error) {
    add_session_variables(&supervisor.launch.environment);
    // Root never gets nesting: in a nested user namespace, root's own files would be the agent's.
    bool may_nest = supervisor.policy.nesting.number && supervisor.caller_uid != 0;
    AUTO_CONFINEMENT Confinement confinement = {.network = true, .programs = true, .nesting = may_nest};
    if (!confinement_for_command(&confinement, error))
        return false;
    AUTO_LIST StringList acl_folders = {0};
    list_acl_folders(&acl_folders);
    AUTO_MESSAGE Message start = {.type = GUEST_START};
    wire_put_text(&start, supervisor.upstream.certificates);
    launch_put(&start, &supervisor.launch);
    confinement_put(&start, &confinement);
    wire_put_number(&start, supervisor.caller_uid);
    wire_put_list(&start, &acl_folders);
    wire_put_number(&start, supervisor.policy.audit.programs.number);
    wire_put_number(&start, trust_has_authority());
    put_guests_part(&start);
    // A guest that could not start has said why and gone.
    if (!wire_send(supervisor.guest, &start, error) && error->code != EPIPE)
        return error_wrap(error, "the session did not start");
    AUTO_MESSAGE Message started = {0};
    if (!await_start(&started, error))
        return error_wrap(error, "the session did not start");
    AUTO(streams_close) Streams streams = NO_STREAMS;
    streams_get(&started, &streams);
    streams_put(reply, &streams);
    return wire_finish(&started, error);
}

static bool open_network_and_start(Message *reply, Error *error) {
    if (!mounts_add_devices(error))
        return false;
    if (!gateway_open(error))
        return false;
    return ask_guest_to_start(reply, error);
}

// Call it once root has built the sandbox, which a failure takes down again. Puts the command's streams in `reply`.
static bool run_command(Message *reply, Error *error) {
    // No command runs unrecorded. The guest is still loading now, so the wait for the recorder adds no time.
    if (!audit_start_session(error)) {
        session_release(true);
        return false;
    }
    if (!open_network_and_start(reply, error)) {
        audit_end_session(STATUS_REFUSED, "it did not start", NULL);
        session_release(true);
        return false;
    }
    supervisor.running = true;
    return true;
}

bool start_session(Message *request, Message *reply, Error *error) {
    if (!accept_request(request, error))
        return false;
    if (!build_sandbox(error))
        return false;
    return run_command(reply, error);
}

// view_accept turns PLAN_VIEW_APART into PLAN_VIEW_MOVED for root. The caller must get back the kind that it asked for.
static void put_terms_for_caller(Message *reply, Terms terms) {
    if (terms.view_kind == PLAN_VIEW_MOVED)
        terms.view_kind = PLAN_VIEW_APART;
    terms_put(reply, &terms);
}

static bool ask_root_for_terms(Message *reply, Error *error) {
    AUTO_MESSAGE Message question = {.type = MONITOR_SESSION_TERMS};
    plan_put(&question, &supervisor.plan);
    AUTO_MESSAGE Message answer = {0};
    if (!supervisor_ask_root(&question, &answer, error))
        return false;
    Terms terms;
    terms_get(&answer, &terms);
    put_terms_for_caller(reply, terms);
    return wire_finish(&answer, error);
}

// The request is judged as a start would be, so a caller who gets terms can prepare for them without being refused.
bool start_offer_terms(Message *request, Message *reply, Error *error) {
    bool may_start = wire_get_number(request, 1);
    if (!accept_request(request, error))
        return false;
    if (!may_start)
        return ask_root_for_terms(reply, error);
    if (build_sandbox(error)) {
        Terms terms = {.sharing = supervisor.plan.sharing, .view_kind = supervisor.plan.view_kind};
        put_terms_for_caller(reply, terms);
        return run_command(reply, error);
    }
    // Root has changed nothing if the plan only needs other terms.
    if (error->code == ENOTSUP)
        return ask_root_for_terms(reply, error);
    return false;
}
