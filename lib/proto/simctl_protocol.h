// A call of `xcrun simctl` from inside a macOS session, in lib/proto/wire.h's frames.
//
// The client, inside, sends INSIDE_SIMCTL. The supervisor records it, and passes the client's connection on in
// EVENT_SIMCTL, with a new socket to itself. The CLI hands both to the bridge, which runs the real simctl as the
// caller. The client does all the reading and writing of the agent's files, so the bridge never opens one.
#pragma once

enum { SIMCTL_CHUNK_BYTES = 64 << 10 };

// The bridge to the client. A call ends with SIMCTL_EXIT, or with WIRE_FAILED.
enum {
    SIMCTL_OUTPUT = 1600, // for standard error?, bytes
    SIMCTL_SAVE,          // a path: the standard output that follows goes there
    SIMCTL_SEND_APP,      // a path: the client is to send that app
    SIMCTL_EXIT,          // status
};

// The client to the bridge, after SIMCTL_SEND_APP. Each path starts with the app's name, and a folder comes before
// what it holds.
enum {
    SIMCTL_APP_FOLDER = 1610, // path
    SIMCTL_APP_FILE,          // path, executable?
    SIMCTL_APP_DATA,          // more bytes of that file
    SIMCTL_APP_END,
};

// The bridge to the supervisor.
enum {
    SIMCTL_ASK = 1620, // a question for the person -> (fails unless they say yes)
    SIMCTL_REFUSED,    // why, for the audit log
};
