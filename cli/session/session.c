#include "cli/session/session.h"

#include "cli/project/acl_share.h"
#include "cli/session/detach.h"
#include "cli/ui/output.h"

const Option session_options[] = {
    {"directory", 'C', "DIR", "start in this folder, and in its project"},
    {"read-only", 0, NULL, "share the project read-only"},
    {"share", 0, "idmap|acl", "how to share; by default idmap, and acl where that cannot be done"},
    {"overlay", 0, NULL, "work on a copy-on-write view, and leave the project as it is until `sandvault apply`"},
    {"view", 0, "overlayfs|clone|apart", "the same, with this kind of view"},
    {"detach", 'd', NULL, "run in the background, and print the session's ID"},
    {"ephemeral", 0, NULL, "use a one-off account and home, gone at the end"},
    {"template", 0, "NAME", "the same, with a home that starts from a template"},
    {"clone", 'c', "URL_OR_PATH", "work on a clone in the shared folder, and leave the original out"},
    {"verbose", 'v', NULL, "list what is shared and allowed"},
    {"no-terminal", 'T', NULL, "give the command pipes alone, and leave your terminal to others"},
    {"quiet", 'q', NULL, "print no banner or summary"},
    {0},
};

bool session_is_quiet(const Session *session) {
    return !session->for_person || arguments_has(session->arguments, "quiet");
}

bool session_is_overlaid(const Session *session) {
    return arguments_has(session->arguments, "overlay") || arguments_has(session->arguments, "view");
}

static bool connect_to_helper(Session *session, Error *error) {
    return service_connect(&session->service, error);
}

static bool find_project(Session *session, Error *error) {
    if (arguments_has(session->arguments, "clone"))
        return session_enter_clone(session, error);
    const char *folder = session->folder ? session->folder : arguments_value(session->arguments, "directory");
    return place_find(&session->service.projects, folder, &session->place, error);
}

static bool load_policy(Session *session, Error *error) {
    if (session->has_policy)
        return true;
    const char *project = session->place.project;
    PolicyRequest request = {project[0] ? project : NULL, session->arguments, session->preset};
    bool loaded = policy_load(&request, &session->loaded, error);
    policy_warn(&session->loaded);
    return loaded || session->loaded.above_ceiling; // which session_check_ceiling refuses
}

static bool adjust_policy(Session *session, Error *error) {
    // The deadline is for unattended work: a model's reply to a person may stream for minutes.
    if (session->for_person)
        session->loaded.policy.workflow.http = (Setting){0};
    return !session->adjust || session->adjust(session, error);
}

// The service names an ephemeral account and its folders only when it starts the session.
static bool stand_in_for_account(Session *session) {
    session->project = (Project){.account = "a one-off account", .home = "/nonexistent", .shared = "/nonexistent"};
    snprintf(session->project.path, sizeof session->project.path, "%s", session->place.project);
    session->launch.directory = string_copy(session->place.directory ? session->place.directory : "");
    return true;
}

static bool provide_account(Session *session, Error *error) {
    // What a detached session leaves is kept under the project's own account.
    if (session->plan.ephemeral && !arguments_has(session->arguments, "detach"))
        return stand_in_for_account(session);
    const Project *known = session->place.known;
    if (known && known->ready)
        session->project = *known;
    else if (!project_provide(&session->service, session->place.project[0] ? session->plan.shares[0].fd : -1,
                              &session->project, error))
        return false;
    const char *directory = session->place.directory;
    session->launch.directory = string_copy(directory ? directory : session->project.shared);
    if (!directory)
        output_notice("this folder is too wide to share, so the session starts in %s", session->project.shared);
    return acl_share_open_shared_folder(&session->project, error);
}

static bool list_grants(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    const RuleList *hosts = &session->loaded.policy.network.allow;
    if (!arguments_has(session->arguments, "verbose"))
        return true;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++)
        output_notice("shared %s: %s", share->access == SHARE_WRITE ? "for writing" : "read-only", share->path);
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < hosts->count && !session->loaded.policy.network.offline.number; i++)
        list_add(&names, hosts->items[i].text);
    AUTO_FREE char *listed = list_join(&names, " ");
    output_notice("allowed: %s", names.count ? listed : "no host");
    return true;
}

static bool show_banner(Session *session, Error *error) {
    if (session->loaded.policy.unconfined.number)
        output_notice("there is no sandbox, only the account %s: it can read what any user can and reach any host, and "
                      "files.hide and files.protect do not apply",
                      session->project.account);
    if (!session_is_quiet(session))
        output_notice("session %s in %s, as %s%s", session->service.id, project_label(session->project.path),
                      session->project.account, session->plan.sharing == SHARING_ACL ? ", shared by ACL" : "");
    for (size_t i = 0; i < COUNT_OF(session->captures); i++)
        capture_warn(&session->captures[i]);
    return true;
}

static bool explain_ending(Session *session, Error *error) {
    const char *explanation = exit_reasons[session->outcome.reason].explanation;
    if (session->outcome.reason == EXIT_REASON_FAILED)
        return error_set(error, "%s", explanation);
    if (explanation && !session->collector)
        output_notice("%s", explanation);
    return true;
}

// The first of these to fail ends the matter.
static SessionStep *const steps[] = {
    connect_to_helper,
    find_project,
    load_policy,
    adjust_policy,
    session_add_git_folders,
    session_open_shares,
    session_check_ceiling,
    session_choose_ephemeral,
    provide_account,
    session_share_toolchains,
    session_prepare_guard,
    session_hide_host_sockets,
    session_build_environment,
    session_clamp_shares,
    session_choose_view,
    session_ask_for_terms,
    session_find_masks,
    session_seed_home,
    session_await_terms,
    session_make_view,
    session_grant_acls,
    session_take_snapshot, // after the ACLs: setting one moves a file's times, which is not the session's work
    session_scan_risks,
    session_begin_recording,
    detach_lay_out,
    session_start,
    show_banner,
    session_name_masks,
    list_grants,
    detach_leave,
    session_watch_masks,
    session_start_guard,
    session_limit_output,
    session_run_loop,
};

// Once the command has started, all of these run, whatever happened.
static SessionStep *const closing_steps[] = {
    session_end_guard, session_unwatch_masks,       session_report_cut_output, session_end_recording,
    explain_ending,    session_explain_git_failure, session_report_network,    session_report_changes,
};

Session session_new(const Arguments *arguments) {
    return (Session){.arguments = arguments,
                     .read_only = arguments_has(arguments, "read-only"),
                     .service = NO_SERVICE,
                     .relay = relay_new(),
                     .streams = NO_STREAMS};
}

Session session_for_inquiry(const Arguments *arguments, CurrentPolicy *here) {
    Session session = session_new(arguments);
    session.for_person = true;
    session.place = here->place;
    session.loaded = here->loaded;
    *here = (CurrentPolicy){.projects = here->projects};
    return session;
}

bool session_draw_plan(Session *session, Error *error) {
    static SessionStep *const planning[] = {session_add_git_folders, session_open_shares,  session_share_toolchains,
                                            session_prepare_guard,   session_clamp_shares, session_find_masks};
    for (size_t i = 0; i < COUNT_OF(planning); i++)
        if (!planning[i](session, error))
            return false;
    session_mask_git_ahead(session);
    return true;
}

int session_run(Session *session, Error *error) {
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < COUNT_OF(steps); i++)
        succeeded = steps[i](session, error);
    for (size_t i = 0; session->started && i < COUNT_OF(closing_steps); i++) {
        Error later;
        succeeded &= closing_steps[i](session, succeeded ? error : &later);
    }
    session_close_throwaway();
    return succeeded ? session->outcome.status : COMMAND_FAILED;
}

void session_free(Session *session) {
    for (size_t i = 0; i < COUNT_OF(session->captures); i++)
        capture_free(&session->captures[i]);
    risk_scan_free(&session->risk_scan);
    launch_free(&session->launch);
    service_close(&session->service);
    place_free(&session->place);
    mask_search_free(&session->masks);
    loaded_policy_free(&session->loaded);
    list_free(&session->program_folders);
    plan_free(&session->plan);
    json_decref(session->network);
    streams_close(&session->streams);
}
