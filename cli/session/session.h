// One session, from the command line to the exit status. A command makes one with session_new, fills in what it
// chooses, and calls session_run. session.c lists the steps in their order, and steps.h says which file has each.
#pragma once

#include "cli/audit/asciicast.h"
#include "cli/carry/carry.h"
#include "cli/git/guard.h"
#include "cli/policy/current.h"
#include "cli/policy/load.h"
#include "cli/policy/masks.h"
#include "cli/project/project.h"
#include "cli/secrets/value_command.h"
#include "cli/session/options.h"
#include "cli/snapshot/capture.h"
#include "cli/snapshot/risk_scan.h"
#include "cli/tty/relay.h"
#include "lib/proto/guest_setup.h"
#include "lib/proto/launch.h"
#include "lib/proto/plan.h"

#define AUTO_SESSION AUTO(session_free)
// Follows a file's path.
#define SET_ID_EXPLANATION                                                                                             \
    "is set-ID or has capabilities, so it is read-only inside; take those off to let it be changed"

typedef struct Session Session;
typedef bool SessionStep(Session *session, Error *error);

// Keeps a session's output for one answer at the end, as `run --json` and a tool call do, in place of passing it on.
typedef struct {
    void (*begin)(const Policy *policy, void *context); // before any output
    RelayTap *take_output;
    void (*take_notice)(const char *text, void *context); // what the supervisor says to the person
} OutputCollector;

// start.c: how far the CLI has come in asking what sharing and view it can have.
typedef enum { TERMS_NOT_ASKED, TERMS_ASKED, TERMS_AGREED } TermsState;

// git_bridge.c
typedef struct {
    StringList settings;             // UserConfig's for_outside
    char *settings_fault;            // why an agent could have written those, or NULL
    StringList signing_repositories; // those of the project in which git would sign unasked
    Buffer ref_stamps;               // unsigned_commits.c: how their refs stood at the start
} GitBridge;

// git.c
typedef struct {
    Guard guard;
    bool is_guarding;          // the guard has begun, and has yet to make its last check
    bool has_ended_session;    // the guard did, and the supervisor has shown its reason
    StringList kept_worktrees; // the entries of .git/worktrees that have been seen to
    json_t *told;              // the set of notices that have been shown
    size_t inert_count, record_count;
    Kept kept;                  // what the guard has set aside, and the agent's git still has
    StringList own_hooks;       // the repositories whose hooks have a stand-in
    StringList outside_configs; // files that the project's repository includes from elsewhere
    Buffer settings;            // git_settings.c: the caller's own, once they have been read
    Buffer ignores, attributes;
    StringList lost_worktrees; // the entries of .git/worktrees whose folder will not last, or was gone at the start
    size_t worktree_warnings;
    GitBridge bridge;
} GitState;

// channel.c
typedef struct {
    int fd;               // the CLI's end; -1 if there is none
    size_t late_replies;  // to requests that are no longer waited for
    json_t *writers;      // for each watched file that has changed, who changed it
    int64_t writers_time; // when the guest said so, in nanoseconds since 1970
    StringList edits;     // the lines that say what the agent changed in its stand-ins
} GuestChannel;

// redact.c
typedef struct {
    json_t *files;    // for each redacted file, what it was when it was last judged
    StandIn *waiting; // the stand-ins that the guest has yet to get
    size_t waiting_count;
    StringList secrets; // the values that they lack
    StringList names;   // the last names of the files that have one
} Redactions;

// secret_files.c: the file of one secret.
typedef struct {
    char *name;
    char *path;  // NULL if it is relative, and there is no project
    char *value; // as it was at the start; NULL after a failure
    Error failure;
    StringList places;       // where a session looks for it: in the project, and in the worktree
    StringList first_values; // what those held at the start
    size_t noted_count;      // the values that the agent has been seen to write
    bool is_used;            // the supervisor is to get this value
    bool is_known;           // to the agent
} SecretFile;

// secret_values.c
typedef struct Renewal Renewal;
typedef struct {
    StringList values; // NAME=VALUE, for the supervisor
    Renewal *renewals; // secret_renewal.c: one for each command that has run again
    SecretFile *files;
    size_t file_count;
    StringList placeholders; // NAME=PLACEHOLDER, for stand-ins
} SecretState;

// output_limit.c
typedef struct {
    uint64_t bytes;              // for each stream; 0 if nothing is cut
    uint64_t seen[STREAM_COUNT]; // what each has had, cut or not
} OutputLimit;

// recording.c
typedef struct {
    Asciicast *cast; // NULL unless the session is being recorded
    struct winsize size;
    int64_t start_ms;
    Escapes escapes; // a recording is played on a terminal
} Recording;

// detach.c: the terminal that the CLI moves to. -1 where it is not open.
typedef struct {
    int master, slave;
} DetachedTerminal;

// simulator.c
typedef struct {
    pid_t pid; // 0 while there is no bridge
    int channel;
} SimulatorBridge;

struct Session {
    // What the command that starts it chooses.
    const Arguments *arguments; // for `options`, and for the policy's flags
    const char *folder;         // where to start; NULL for -C, or else the working directory
    const char *preset;         // such as an agent's, or NULL
    const char *own_share;      // a folder in sandvault's own state to share for writing, or NULL
    Launch launch;              // the command; the steps fill the rest
    bool for_person;            // `shell` and the agents, as opposed to `run`
    bool is_shell;              // the command is the caller's shell, with no arguments
    bool has_policy;            // the command has filled `loaded` itself
    bool is_inquiry;            // it is only planned: see session_for_inquiry
    bool without_dotfiles;      // it gets none of the caller's
    bool read_only;             // the project is; --read-only sets it, and `adjust` may

    // Hooks by which the layers above take part. Each may be NULL.
    SessionStep *adjust;              // changes the policy once it is loaded
    const OutputCollector *collector; // without one the output is passed on
    void *collector_context;
    void (*take_tool_request)(Session *session, Message *event); // without it a tool call from inside fails

    // Who runs where, and under what policy.
    SessionOptions options;
    Service service; // the connection to the helper; it has the session's ID
    Place place;
    LoadedPolicy loaded;
    Project project;    // has the account
    int throwaway_lock; // held while an ephemeral account that shares by ACL exists; else -1

    // What the sandbox is to hold.
    Plan plan;
    TermsState terms;
    StringList program_folders; // to add to PATH
    bool warned_of_share_limit;
    StringList withheld; // what is hidden in the folders that are shared for their programs
    MaskSearch masks;
    size_t mask_notice_count;
    StringList set_id_files, unsearchable_folders; // both protected: see set_id.c
    GitState git;
    GuestSetup setup; // stand-ins, devices, and the guest's end of the channel
    SecretState secrets;
    Redactions redactions;
    Carry carry;
    bool restores_logins;      // see cli/project/logouts.h
    StringList named_programs; // by the settings that are carried

    // How its changes to the project will be told.
    Capture captures[2];  // of the project, and of a worktree outside it; plan.view_kind tells of --overlay
    ScanCache listings;   // of the writable folders, by their paths, from the search for set-ID files
    RiskScan *risk_scans; // for each share that can be written and has no capture
    size_t risk_scan_count;

    // While it runs.
    bool started;
    Streams streams; // from the start until the relay takes them over
    Relay relay;
    GuestChannel channel;
    json_t *missing; // with --learn, the set of paths that it looked for in vain
    OutputLimit output_limit;
    Recording recording;
    DetachedTerminal detached;
    SimulatorBridge simulator;

    // How it ended.
    bool has_ended; // the supervisor has said so, and nothing of the agent's runs any more
    Outcome outcome;
    json_t *network; // the totals of helper/supervisor/traffic.h; NULL if the network was not used
};

// The steps point into it, so it must stay where it is once they have begun.
Session session_new(const Arguments *arguments);
// Runs every step. Returns the exit status, or COMMAND_FAILED.
int session_run(Session *session, Error *error);
void session_free(Session *session);

// One that is only planned, to say what it would do. It takes the place and the policy over.
Session session_for_inquiry(const Arguments *arguments, CurrentPolicy *here);
// Fills its plan with the shares and masks that a real start would.
bool session_draw_plan(Session *session, Error *error);

// Makes the guard's last check for each session whose sandvault was killed before it could. Every command does so
// first.
void session_finish_abandoned(void);

// The caller's shell, if it can be run inside, and else the system's.
const char *session_shell(void);
// Sets the caller's variables that say how text and time are shown, and who commits.
void session_pass_harmless(StringList *environment);
// Whether every session can read there.
bool session_sees_system_path(const char *path);
