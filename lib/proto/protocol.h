// Every message type but root's, with its fields. After "->" stand the fields of its WIRE_OK reply. lib/proto/wire.h
// has the framing. Each pair of programs has a range of its own. A number keeps its meaning for as long as WIRE_VERSION
// stands.
#pragma once

#include "lib/proto/root_protocol.h"

enum { APPROVAL_ID_LENGTH = 6, APPROVAL_MAX_BYTES = 4096 };

// Error codes for a start that a workflow refuses.
enum { REFUSAL_DEPTH = REFUSAL_SESSIONS + 1, REFUSAL_FUSE, REFUSAL_CALLS, REFUSAL_PARALLEL };

// The CLI to its supervisor. The supervisor speaks first, with a reply that is either a refusal or
// version, the ID that a session on this connection will have, Project...
enum {
    REQUEST_CHECK = 100,      // -> (fails if no sandbox can be built)
    REQUEST_PROJECT_OPEN,     // ProjectKind, the folder if in place, or the path if by path -> Project
    REQUEST_PROJECT_CLOSE,    // path -> (no session can start; the next two are about this project)
    REQUEST_PROJECT_REPAIR,   // a folder shared by ACL -> (the caller can reach all that the account made there)
    REQUEST_PROJECT_REMOVE,   // may its account be used again? (optional) ->
    REQUEST_SESSION_LIST,     // -> SessionInfo...
    REQUEST_SESSION_CONNECT,  // ID -> a socket that takes CONTROL messages
    REQUEST_SESSION_START,    // Plan, Launch, Upstream, policy, secrets' values, GuestSetup -> Streams
    REQUEST_POLICY_CHECK,     // Plan, policy -> (fails if either is above the ceiling)
    REQUEST_SECRET_SET,       // name, URL, value ->
    REQUEST_SECRET_LIST,      // -> (name, URL or "" if it cannot be opened, when it was saved)...
    REQUEST_SECRET_REMOVE,    // name ->
    REQUEST_RECORDER_CONNECT, // -> a socket that takes RECORDER messages
    REQUEST_SESSION_TERMS,    // may it start at once?, as REQUEST_SESSION_START -> Terms, Streams if it has started
    REQUEST_LOGIN_CHOOSE,     // agent, LoginPurpose -> (for the session that this connection starts)
    REQUEST_LOGIN_MAKER,      // agent -> the ID of the session that made its stored login, or ""
    REQUEST_LOGIN_REMOVE,     // agent ->
};

// While a session runs, the CLI sends CALLER messages and the supervisor sends events. Neither has a reply.
enum {
    CALLER_SIGNAL = 200, // signal
    CALLER_MASK,         // Masks
    CALLER_FAIL,         // why the session cannot safely go on
    CALLER_SECRET_VALUE, // after EVENT_SECRET_WANTED: the name, the value or "", why there is none or ""
};
enum {
    EVENT_ENDED = 300,   // Outcome
    EVENT_NOTICE,        // a line for the person
    EVENT_QUESTION,      // its ID, kind, text
    EVENT_TRAFFIC,       // before the end, if there was any: the totals of helper/supervisor/traffic.h, as JSON
    EVENT_TOOL,          // a socket on which a program inside asks for a tool
    EVENT_OPEN,          // a URL that the person has approved, for their browser
    EVENT_SIMCTL,        // simctl's words, the socket of the program that asks, a socket to the supervisor
    EVENT_MISSING,       // with --learn: a path that the session looked for in vain
    EVENT_GIT,           // the socket of git's stub, a socket to the supervisor
    EVENT_SECRET_WANTED, // the name of a secret whose command is to run again
};

// Another CLI of the same caller, to a running session's supervisor.
enum {
    CONTROL_STOP = 400,     // -> (the connection closes when the session is gone)
    CONTROL_APPROVALS,      // -> (ID, kind, text, milliseconds left)...
    CONTROL_ANSWER,         // ID, approved?, for how many milliseconds or 0 ->
    CONTROL_RENEW,          // -> the lease, in milliseconds
    CONTROL_WORKFLOW_PLACE, // -> the ID of its workflow's first session, its own depth
    CONTROL_WORKFLOW_ADMIT, // a call's depth -> when the fuse blows, a socket to hold while the call runs
    CONTROL_OPEN_FILES,     // -> a socket on which the guest answers GUEST_OPEN_FILES
    CONTROL_EXEC,           // Launch -> a socket that takes EXEC messages
};

// The supervisor and the guest.
enum {
    GUEST_START = 600, // CAs, Launch, Confinement, the caller's uid, folders shared by ACL, audit.programs,
                       // is there an authority?, whether a fanotify group follows, that group, GuestSetup -> Streams
    GUEST_SIGNAL,      // signal, for the command
    GUEST_SIGNAL_ALL,  // signal, for every process
    GUEST_EXITED,      // from the guest, once all else is dead: exit status, processor ms, the largest process's bytes
    GUEST_NOTICE,      // from the guest: a line for the person
    GUEST_LISTENING,   // from the guest: the listener for INSIDE messages
    GUEST_LIMIT,       // from the guest: of files rather than of bytes?, must the session end?
    GUEST_PROGRAM,     // from the guest: a program about to be executed, its arguments
    GUEST_USAGE,       // from the guest, on macOS: processor ms, bytes of memory, processes
    GUEST_OPEN_FILES,  // a socket -> on that socket, (device, inode)... of the files that its processes can write to
    GUEST_CONNECTION,  // two ports of 127.0.0.1; back from the guest: did the session connect the first to the second?
    GUEST_MOUNT,       // from the guest: a stand-in, its path, writable? Before the command starts, it gets a reply
    GUEST_MISSING,     // from the guest, with --learn: a path that was looked for in vain
    GUEST_EXEC,        // a socket that takes EXEC messages, Launch
    GUEST_AUTHORITY,   // from the guest, once: a socket, which gets the reply to GATEWAY_AUTHORITY
};

// The supervisor or root, to a guest that does chores as the account and runs no command.
enum {
    MAINTENANCE_REPAIR = 700, // the caller's uid, a folder ->
    MAINTENANCE_EMPTY,        // the path of a folder ->
    MAINTENANCE_EMPTY_TMP,    // -> (macOS: fails if the account still owns something at the top of /tmp or /var/tmp)
    MAINTENANCE_EMPTY_CACHES, // -> (macOS: its folder under /var/folders)
};

// A program inside to its supervisor, one request to a connection, on this socket in AGENT_ROOT.
#define INSIDE_SOCKET ".supervisor"
enum {
    INSIDE_ASK = 1500, // text, HOST[:PORT] or "" -> approved?, why not
    INSIDE_TOOL,       // -> then the connection takes one more INSIDE_TOOL (a call?, name, input), and gives JSON
    INSIDE_LIMITS,     // -> processes killed for memory, forks refused, the grace in milliseconds, limits.output
    INSIDE_OPEN,       // URL -> opened?, why not
    INSIDE_SIMCTL,     // simctl's words -> then the connection is the bridge's: see simctl_protocol.h
    INSIDE_GIT,        // GitCallKind -> then the connection is the bridge's: see git_protocol.h
};
