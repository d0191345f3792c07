// The messages that root takes and sends, in the notation of lib/proto/protocol.h.
#pragma once

enum {
    SESSION_ID_LENGTH = 12, // hexadecimal digits
    SERVICE_CHANNEL = 3,    // the descriptor on which a program that root starts finds its socket
    GATEWAY_PORT = 61080,   // inside a Linux session; above the ports that the kernel hands out
};

// A throwaway project serves one ephemeral session. In place of a path it has this prefix and the session's ID.
#define THROWAWAY_PREFIX "ephemeral-"
typedef enum {
    PROJECT_SCRATCH,
    PROJECT_IN_PLACE,
    PROJECT_THROWAWAY,
    PROJECT_THROWAWAY_UNCONFINED, // for a session with no sandbox, whose account must never have been used
    PROJECT_BY_PATH,              // in place, where the helper may not touch the folder
    PROJECT_TRIAL,                // in place, among the decoys of `verify` or `doctor`, which remove it at their end
    PROJECT_MOVED,                // a known project's old path, and then a project of the kind in place or by path
} ProjectKind;

// A supervisor to root. Root speaks first, with two replies. The first holds the caller's connection. The second is
// either a refusal or: ID, the caller's uid, name and home, a connection to the recorder if one answers, Project...
enum {
    MONITOR_CHECK = 500,      // -> how many spare accounts wait, is a uid left? (fails if no sandbox can be built)
    MONITOR_PROJECT_OPEN,     // ProjectKind, the folder if it is in place or the path if PROJECT_BY_PATH -> Project
    MONITOR_PROJECT_CLOSE,    // path -> Project, a socket that takes MAINTENANCE messages
    MONITOR_PROJECT_REMOVE,   // path, may its account be used again? ->
    MONITOR_SESSION_LIST,     // -> SessionInfo...
    MONITOR_SESSION_CONNECT,  // ID -> a socket that takes CONTROL messages
    MONITOR_SESSION_START,    // Plan, the command as text -> Project, AGENT_ROOT, the guest's socket, control listener,
                              // and perhaps a fanotify group
    MONITOR_SESSION_MASK,     // Masks ->
    MONITOR_SESSION_END,      // whether the guest must be killed ->
    MONITOR_SECRET_KEY,       // -> the file with the key to the caller's stored secrets
    MONITOR_RECORDER_CONNECT, // whether it is for the supervisor itself -> a socket that takes RECORDER messages
    MONITOR_NETWORK_OPEN,     // capture at once? -> the gateway's listener; then on Linux the resolver's socket,
                              // and on macOS perhaps a listener on ::1, and the TCP and UDP ports that are in use
    MONITOR_NETWORK_SOCKET,   // IPv6? -> a TCP socket of the session's network
    MONITOR_GATEWAY_START,    // -> a socket that takes GATEWAY messages, why nothing is captured or ""
    MONITOR_SESSION_TERMS,    // Plan -> Terms
    MONITOR_SESSION_MOUNT,    // what to mount, the path inside, writable? ->
};

// Root to the recorder. lib/proto/recorder_protocol.h has what follows.
enum { RECORDER_HELLO = 1800 }; // for a supervisor?, for an auditor?, uid, name, ID, why the caller was refused or ""

enum { REFUSAL_SESSIONS = 10000 }; // the error code, beyond errno's, for a caller who is at max_sessions
