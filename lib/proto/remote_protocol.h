// What two CLIs say to each other under --host. The client is the one that the person ran, and the server is the one
// that sshd starts on the host. SSH only carries the bytes.
//
// The server starts with one line: REMOTE_GREETING, REMOTE_VERSION and its release. That line never changes its form,
// so any two releases can tell whether they work together. Then come lib/proto/wire.h's frames. The client trusts
// nothing that the server sends.
//
// A mirror is the host's copy of a project (cli/remote/mirror.h). A sync is one push of the project to a mirror and the
// later pull of what changed there (cli/remote/sync.h). Both are sent as a changeset (cli/remote/changeset.h).
#pragma once

#define REMOTE_GREETING "sandvault-link "

enum {
    REMOTE_VERSION = 1,
    REMOTE_CHUNK = 1 << 16,  // the most bytes of a stream or a changeset in one message
    REMOTE_MAX_MIRRORS = 16, // of one project on one host, and so the most sessions that it can have there at once
    TRANSPORT_FAILED = 255,  // sandvault-ssh's own exit status
};

// The client's requests, with their fields. After "->" stand the fields of the reply; with no "->" there is no reply.
enum {
    REMOTE_HEARTBEAT = 100, // (sent by sandvault-ssh, to show that the client is still there)
    REMOTE_TERMS,           // REMOTE_VERSION, the milliseconds of silence that end the connection
    REMOTE_PROJECT,         // the name of the project whose mirrors are meant from here on
    REMOTE_OFFER,           // whether this connection's session is over -> the ID of a sync that can be pulled, or ""
    REMOTE_FETCH,           // -> (a changeset follows, of the mirror that was offered)
    REMOTE_RELEASE,         // -> (that mirror is free to use again)
    REMOTE_RESERVE,         // -> the ID of a free mirror's last sync, or ""
    REMOTE_UPDATE,    // a new sync's ID, whether the changeset that follows builds on the last, policies -> their paths
    REMOTE_RUN,       // a Launch -> (the streams follow, until REMOTE_EXITED)
    REMOTE_CHANGESET, // either way: a part of a changeset, or no bytes to end it
    REMOTE_FORGET,    // -> (the mirrors that were free are gone, with their accounts)
};

// While a command runs. A stream is given by lib/proto/launch.h's number for it.
enum {
    REMOTE_DATA = 200, // stream, bytes
    REMOTE_END,        // stream: no more will come
    REMOTE_CREDIT,     // stream, how many more bytes may be sent
    REMOTE_SHUT,       // stream: no more is wanted
    REMOTE_SIGNAL,     // to the server: an index into relay_signals
    REMOTE_RESIZE,     // to the server: the terminal's size
    REMOTE_MODES,      // to the client: the terminal's modes
    REMOTE_EXITED,     // to the client: the exit status
};
