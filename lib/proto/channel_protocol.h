// The channel between the CLI and the guest, in the notation of lib/proto/protocol.h. The supervisor only hands it
// over. The guest runs as the agent's account, so the CLI sends it nothing that the agent may not have.
#pragma once

enum { CARRIED_CHUNK_BYTES = 256 << 10 };

// Who has changed a file, as bits.
enum { WRITTEN_INSIDE = 1, WRITTEN_OUTSIDE = 2 };

// From the guest, with no reply. The first two come before the command starts.
enum {
    CHANNEL_LISTENER = 2200, // the path of a socket's stand-in, its listener
    CHANNEL_CARRY,           // a group whose digest is new, the account's home, is it the group's first time?
    CHANNEL_STOPPED,         // the command has been stopped, and waits for SIGCONT
    CHANNEL_EDITED,          // at the end: a stand-in's path, its contents before the session and after
    CHANNEL_LAST_WRITERS,    // at the end: as the reply to CHANNEL_WRITERS
};

// From the CLI, while the command runs.
enum {
    CHANNEL_WRITERS = 2220, // -> nanoseconds since 1970, (the path of a watched file, who has changed it)...
    CHANNEL_STAND_IN,       // StandIn ->
    CHANNEL_SEED,           // SeedFiles ->
    CHANNEL_FREEZE,         // -> (every process has been stopped, until SIGCONT is sent to the command)
};

// From the CLI, in answer to CHANNEL_CARRY: an offer of each file of the group, and then the end.
enum {
    CARRIED_OFFER = 2240, // path in the home, version, mode, seconds since 1970, do the agent's edits win? -> wanted?
    CARRIED_CHUNK,        // bytes of a file that is wanted; none at its end
    CARRIED_DROP,         // in place of a chunk: the file is left out after all
    CARRIED_END,          // did all go well, so that the digest holds?
};

// `sandvault exec` and the guest, on the socket of GUEST_EXEC. The guest speaks first, with a reply that has the
// Streams.
enum {
    EXEC_SIGNAL = 2260, // signal
    EXEC_EXITED,        // from the guest: exit status
};
