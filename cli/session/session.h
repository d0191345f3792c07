// One session, from the command line to the exit status. session.c lists its steps.
#pragma once

#include "cli/policy/current.h"
#include "cli/policy/load.h"
#include "cli/policy/masks.h"
#include "cli/project/project.h"
#include "cli/snapshot/capture.h"
#include "cli/snapshot/risk_scan.h"
#include "cli/tty/relay.h"
#include "lib/proto/launch.h"
#include "lib/proto/plan.h"

#define AUTO_SESSION AUTO(session_free)

// With policy_options, the options of every command that starts a session.
extern const Option session_options[];

typedef struct Session Session;
typedef bool SessionStep(Session *session, Error *error);

// Keeps a session's output for one answer at the end, as `run --json` and a tool call do, in place of passing it on.
typedef struct {
    void (*begin)(const Policy *policy, void *context); // before any output
    RelayTap *take_output;
    void (*take_notice)(const char *text, void *context); // what the supervisor says to the person
} OutputCollector;

struct Session {
    // What the command that starts it chooses.
    const Arguments *arguments;
    bool for_person;    // `shell` and the agents, as opposed to `run`
    bool has_policy;    // it has filled `loaded` itself
    const char *folder; // NULL for -C, or else the working directory
    const char *preset; // or NULL
    Launch launch;      // its command; the steps fill the rest
    bool read_only;
    SessionStep *adjust;              // changes the policy once it is loaded, or NULL
    const char *own_share;            // a folder in sandvault's own state to share for writing, or NULL
    bool is_shell;                    // the command is the caller's shell, with no arguments
    const OutputCollector *collector; // NULL to pass the output on
    void *collector_context;
    // Serves a tool call from inside, which comes as EVENT_TOOL. If it is NULL, such a call fails.
    void (*take_tool_request)(Session *session, Message *event);
    // What the steps find out.
    Service service; // has the session's ID
    Place place;
    LoadedPolicy loaded;
    Plan plan;
    MaskSearch masks;
    StringList program_folders; // to add to PATH
    Project project;
    Capture captures[2]; // of the project, and of a worktree outside it; plan.view_kind tells of --overlay
    RiskScan risk_scan;  // where there is no capture
    enum { TERMS_NOT_ASKED, TERMS_ASKED, TERMS_AGREED } terms; // see start.c
    Streams streams;
    bool started;
    Outcome outcome;
    Relay relay;
    json_t *network; // the totals of helper/supervisor/traffic.h; NULL if the network was not used
};

Session session_new(const Arguments *arguments);
// One that is only planned, to say what it would do. It takes the place and the policy over.
Session session_for_inquiry(const Arguments *arguments, CurrentPolicy *here);
// Fills its plan with the shares and covers that a real start would.
bool session_draw_plan(Session *session, Error *error);
// Runs every step. Returns the exit status, or COMMAND_FAILED.
int session_run(Session *session, Error *error);
void session_free(Session *session);

// Whether it says only what is a warning.
bool session_is_quiet(const Session *session);
bool session_is_overlaid(const Session *session);

// shares.c. session_clamp_shares comes after every step that adds a share.
SessionStep session_open_shares, session_check_ceiling, session_clamp_shares;
// Shares a real path that nobody asked for. False, with no error, where it cannot be shared.
bool session_offer(Session *session, const char *path, ShareAccess access);
// Whether this session, or one of another of the caller's projects, could have written there.
bool session_agents_can_write(const Session *session, const char *path);
// The real path of something that exists. NULL if the way there is through a link that an agent could have made.
char *session_resolve(const char *path, const void *session);
// Whether every session can read there.
bool session_sees_system_path(const char *path);

// covers.c
SessionStep session_find_masks, session_name_masks, session_explain_git_failure, session_watch_masks,
    session_unwatch_masks;
// For Seatbelt, which can cover a path that does not exist yet: adds those by which git would run the agent's code.
void session_mask_git_ahead(Session *session);

// environment.c
SessionStep session_build_environment;
// The caller's shell, if it can be run inside, and else the system's.
const char *session_shell(void);
// Sets the caller's variables that say how text and time are shown.
void session_pass_harmless(StringList *environment);

// ephemeral.c
SessionStep session_choose_ephemeral;
// For an ephemeral session that shares by ACL: makes its account, and later removes it if there is one.
bool session_open_throwaway(Session *session, Project *account, Error *error);
void session_close_throwaway(void);

// attend.c
SessionStep session_run_loop;
// Sends an ORDER to the running session.
void session_order(const Session *session, const Message *order);

// browser.c
void session_take_page(Session *session, Message *event);
// clone.c: takes the place of finding the project.
SessionStep session_enter_clone;
// git.c
SessionStep session_add_git_folders, session_prepare_guard, session_start_guard, session_end_guard;
// output_limit.c
SessionStep session_limit_output, session_report_cut_output;
// recording.c
SessionStep session_begin_recording, session_end_recording;
// snapshot.c
bool session_wants_snapshot(const Session *session);
// An empty view, for the service to try.
bool session_open_trial_view(Session *session, Error *error);
void session_remove_trial_view(Session *session);
SessionStep session_choose_view, session_make_view, session_take_snapshot, session_scan_risks, session_report_changes;
// start.c
SessionStep session_ask_for_terms, session_await_terms, session_grant_acls, session_start;
// home.c, host_sockets.c, network_summary.c and toolchains.c
SessionStep session_seed_home, session_hide_host_sockets, session_report_network, session_share_toolchains;
