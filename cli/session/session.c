#include "cli/session/session.h"

#include <unistd.h>

#include "cli/move/move.h"
#include "cli/project/acl_share.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/policy/local_names.h"
#include "lib/policy/source.h"

bool session_is_quiet(const Session *session) {
    return !session->for_person || session->options.quiet;
}

const char *session_work_tree(const Session *session) {
    return session->place.worktree ? session->place.worktree : session->place.project;
}

static bool read_options(Session *session, Error *error) {
    if (!session_options_read(session->arguments, &session->options, error))
        return false;
    if (session->options.read_only)
        session->read_only = true;
    return true;
}

// Root takes a moment to look the caller up. What needs nothing of its answer is done meanwhile.
static bool connect_to_helper(Session *session, Error *error) {
    if (!service_dial(&session->service, error))
        return false;
    if (!session->has_policy)
        source_read_ahead();
    local_names_read(&session->setup.local_names);
    return service_await_greeting(&session->service, error);
}

static bool find_project(Session *session, Error *error) {
    if (session->options.clone)
        return session_enter_clone(session, error);
    const char *folder = session->folder ? session->folder : session->options.directory;
    if (!place_find(&session->service.projects, folder, &session->place, error))
        return false;
    return project_follow_move(&session->service, &session->place, error);
}

static bool load_policy(Session *session, Error *error) {
    if (session->has_policy)
        return true;
    const char *project = session->place.project;
    PolicyRequest request = {
        .project = project[0] ? project : NULL,
        .arguments = session->arguments,
        .preset = session->preset,
    };
    bool is_loaded = policy_load(&request, &session->loaded, error);
    policy_warn(&session->loaded);
    // A policy above the ceiling goes on to session_check_ceiling, where the supervisor refuses it on the record.
    return is_loaded || session->loaded.above_ceiling;
}

static bool adjust_policy(Session *session, Error *error) {
    // The deadline is for unattended work: a model's reply to a person may stream for minutes.
    if (session->for_person)
        session->loaded.policy.workflow.http = (Setting){0};
    if (!session->adjust)
        return true;
    return session->adjust(session, error);
}

// The service names an ephemeral account and its folders only when it starts the session.
static void stand_in_for_account(Session *session) {
    session->project = (Project){.account = "a one-off account", .home = "/nonexistent", .shared = "/nonexistent"};
    snprintf(session->project.path, sizeof session->project.path, "%s", session->place.project);
    session->launch.directory = string_copy(session->place.directory ? session->place.directory : "");
}

static bool find_or_make_account(Session *session, Error *error) {
    const Project *known = session->place.known;
    if (known && known->ready) {
        session->project = *known;
        return true;
    }
    int folder = session->place.project[0] ? session->plan.shares[0].fd : -1;
    return project_provide(&session->service, folder, &session->project, error);
}

static bool provide_account(Session *session, Error *error) {
    // A detached session's log is kept with the project, so that one needs the project's own account too.
    if (session->plan.ephemeral && !session->options.detach) {
        stand_in_for_account(session);
        return true;
    }
    if (!find_or_make_account(session, error))
        return false;
    const char *directory = session->place.directory;
    session->launch.directory = string_copy(directory ? directory : session->project.shared);
    if (!directory)
        output_notice("this folder is too wide to share, so the session starts in %s", session->project.shared);
    return acl_share_open_shared_folder(&session->project, error);
}

static void list_hosts(const char *heading, const RuleList *rules) {
    AUTO_LIST StringList hosts = {0};
    for (size_t i = 0; i < rules->count; i++)
        list_add(&hosts, rules->items[i].text);
    AUTO_FREE char *listed = list_join(&hosts, " ");
    output_notice("%s: %s", heading, listed);
}

static bool list_shares_and_hosts(Session *session, Error *error) {
    if (!session->options.verbose)
        return true;
    for (size_t i = 0; i < session->plan.share_count; i++) {
        const Share *share = &session->plan.shares[i];
        output_notice("shared %s: %s", share->access == SHARE_WRITE ? "for writing" : "read-only", share->path);
    }
    const Policy *policy = &session->loaded.policy;
    bool is_offline = policy->network.offline.number;
    if (is_offline || policy->network.allow.count == 0)
        output_notice("allowed: no host");
    else
        list_hosts("allowed", &policy->network.allow);
    if (!is_offline && policy->network.read.count > 0)
        list_hosts("allowed for reading", &policy->network.read);
    return true;
}

// A script that was written for sv takes all that comes for the command's own output.
static bool has_audience(const Session *session) {
    return !session_is_quiet(session) && (isatty(STDERR_FILENO) || session->options.verbose);
}

static bool show_banner(Session *session, Error *error) {
    if (session->loaded.policy.unconfined.number)
        output_notice("there is no sandbox, only the account %s: it can read what any user can and reach any host, and "
                      "files.hide and files.protect do not apply",
                      session->project.account);
    // The ceiling takes a preset's setting away without an error, and MLX would then fail with no word of the cause.
    if (session->loaded.policy.gpu.layer.kind == LAYER_CEILING && !session->loaded.policy.gpu.number)
        output_notice("the administrator's ceiling has \"gpu\": false, so this session cannot use the GPU");
    if (has_audience(session))
        output_notice("session %s in %s, as %s%s", session->service.id, project_label(session->project.path),
                      session->project.account, session->plan.sharing == SHARING_ACL ? ", shared by ACL" : "");
    for (size_t i = 0; i < COUNT_OF(session->captures); i++)
        capture_warn(&session->captures[i]);
    return true;
}

static bool explain_exit_reason(Session *session, Error *error) {
    const char *explanation = exit_reasons[session->outcome.reason].explanation;
    if (session->outcome.reason == EXIT_REASON_FAILED && session->git.has_ended_session) {
        session->outcome.status = STATUS_REFUSED;
        return true;
    }
    if (session->outcome.reason == EXIT_REASON_FAILED)
        return error_set(error, "%s", explanation);
    if (explanation && !session->collector)
        output_notice("%s", explanation);
    return true;
}

// The first of these to fail is the last to run.
static SessionStep *const steps[] = {
    // The project and its policy.
    read_options,
    connect_to_helper,
    session_record_known_projects,
    find_project,
    load_policy,
    adjust_policy,
    session_take_carry_rules,

    // The account, the shares, and the masks that do not come from the policy.
    session_add_git_folders,
    session_open_shares,
    session_check_ceiling, // before anything is made
    session_choose_ephemeral,
    provide_account,
    session_record_shares, // before the agent can write anything
    session_read_secret_files,
    session_find_secret_values, // after that, so that no command comes from a share
    session_broker_registries,
    session_share_git_data,
    session_read_git_settings, // before the toolchains, since they name programs
    session_share_toolchains,
    session_prepare_guard,
    session_hide_host_sockets,
    session_mask_git_paths,
    session_build_environment,
    session_clamp_shares, // after every step that adds a share

    // The service works out what sharing and view it can offer while the CLI does the next steps.
    session_choose_view,
    session_ask_for_terms,
    session_take_snapshot_early,
    session_protect_set_id_files,
    session_find_masks,
    session_seed_git, // after the masks: git is told to ignore hidden files
    session_seed_home,
    session_seed_dotfiles,
    session_seed_git_bridge, // after the dotfiles, which may ask git to sign
    session_find_carried,
    session_seed_stand_ins,
    session_open_sockets,
    session_await_terms,
    session_check_secret_files, // after the masks, and with no question to the service under way

    // What those terms call for, and the project's state before the session.
    session_make_view,
    session_grant_acls,
    session_begin_guard,   // after the ACLs, as the snapshot is
    session_take_snapshot, // after the ACLs: setting one moves a file's times, which is not the session's work
    session_scan_risks,
    session_stamp_refs,

    // The start.
    session_begin_recording,
    session_lay_out_streams,
    session_open_devices,
    session_recheck_masks, // as late as can be
    session_add_stand_ins,
    session_open_channel,
    session_start,
    session_clear_logouts,
    show_banner,
    session_name_simulator,
    session_name_masks,
    session_name_set_id_files,
    list_shares_and_hosts,
    session_detach, // after all that the caller should see

    // While the command runs.
    session_watch_channel,
    session_watch_masks,
    session_start_guard,
    session_limit_output,
    session_run_loop,
};

// Once the command has started, all of these run, whatever happened.
static SessionStep *const closing_steps[] = {
    session_end_guard,     // session_run_loop has done it, unless a step failed before that
    session_end_simulator, // before the changes are counted, since an app can make more
    session_unwatch_masks,
    session_report_cut_output,
    session_end_recording,
    explain_exit_reason,
    session_explain_git_failure,
    session_explain_set_id_failure,
    session_report_network,
    session_remember_agents_files,
    session_report_changes,
    session_report_edits,
    session_report_missing,
    session_record_written_values,
    session_name_unsigned_commits,
};

// Those of `steps` that decide what is shared and masked, and change nothing.
static SessionStep *const planning_steps[] = {
    read_options,           session_add_git_folders,      session_open_shares,
    session_share_git_data, session_share_toolchains,     session_prepare_guard,
    session_clamp_shares,   session_protect_set_id_files, session_find_masks,
};

static bool run_steps(SessionStep *const *list, size_t count, Session *session, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!list[i](session, error))
            return false;
    return true;
}

// `error` is left with the first failure among them.
static bool run_closing_steps(Session *session, Error *error) {
    bool succeeded = true;
    for (size_t i = 0; i < COUNT_OF(closing_steps); i++) {
        Error later;
        if (!closing_steps[i](session, succeeded ? error : &later))
            succeeded = false;
    }
    return succeeded;
}

Session session_new(const Arguments *arguments) {
    return (Session){
        .arguments = arguments,
        .service = NO_SERVICE,
        .throwaway_lock = -1,
        .setup = NO_GUEST_SETUP,
        .channel = {.fd = -1},
        .streams = NO_STREAMS,
        .relay = relay_new(),
        .detached = {.master = -1, .slave = -1},
    };
}

int session_run(Session *session, Error *error) {
    bool ran = run_steps(steps, COUNT_OF(steps), session, error);
    bool closed = true;
    if (session->started) {
        Error later;
        closed = run_closing_steps(session, ran ? error : &later);
    }
    // For a session that never started. Another may have left its last check to this one.
    session_end_guard(session, &(Error){0});
    session_close_throwaway(session);
    return ran && closed ? session->outcome.status : COMMAND_FAILED;
}

static void git_state_free(GitState *git) {
    guard_free(&git->guard);
    list_free(&git->kept_worktrees);
    json_decref(git->told);
    kept_free(&git->kept);
    git_bridge_free(&git->bridge);
    list_free(&git->own_hooks);
    list_free(&git->outside_configs);
    list_free(&git->lost_worktrees);
    buffer_free(&git->settings);
    buffer_free(&git->ignores);
    buffer_free(&git->attributes);
}

void session_free(Session *session) {
    for (size_t i = 0; i < COUNT_OF(session->captures); i++)
        capture_free(&session->captures[i]);
    for (size_t i = 0; i < session->risk_scan_count; i++)
        risk_scan_free(&session->risk_scans[i]);
    free(session->risk_scans);
    scan_cache_free(&session->listings);
    launch_free(&session->launch);
    service_close(&session->service);
    place_free(&session->place);
    mask_search_free(&session->masks);
    list_free(&session->set_id_files);
    list_free(&session->unsearchable_folders);
    git_state_free(&session->git);
    guest_setup_free(&session->setup);
    secret_state_free(&session->secrets);
    redactions_free(&session->redactions);
    carry_free(&session->carry);
    list_free(&session->named_programs);
    descriptor_close(&session->channel.fd);
    json_decref(session->channel.writers);
    list_free(&session->channel.edits);
    json_decref(session->missing);
    loaded_policy_free(&session->loaded);
    list_free(&session->program_folders);
    list_free(&session->withheld);
    plan_free(&session->plan);
    json_decref(session->network);
    streams_close(&session->streams);
    session_abandon_recording(session);
    descriptor_close(&session->detached.master);
    descriptor_close(&session->detached.slave);
}

Session session_for_inquiry(const Arguments *arguments, CurrentPolicy *here) {
    Session session = session_new(arguments);
    session.for_person = true;
    session.is_inquiry = true;
    session.place = here->place;
    session.loaded = here->loaded;
    *here = (CurrentPolicy){.projects = here->projects};
    return session;
}

bool session_draw_plan(Session *session, Error *error) {
    if (!run_steps(planning_steps, COUNT_OF(planning_steps), session, error))
        return false;
    // On every platform: a Seatbelt profile can be shown anywhere, and on Linux the guard undoes such a change.
    session_mask_future_git_paths(session);
    return true;
}
