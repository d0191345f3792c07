// What the near CLI and the far one say to each other under --host. SSH only carries it.
//
// The far side starts with a line: REMOTE_GREETING, REMOTE_VERSION and its own version. That line never changes its
// form. Then come lib/proto/wire.h's frames. After "->" stand the fields of a request's reply. The near side believes
// nothing that it hears.
#pragma once

#define REMOTE_GREETING "sandvault-link "

enum {
    REMOTE_VERSION = 1,
    REMOTE_CHUNK = 1 << 16,
    REMOTE_MAX_MIRRORS = 16, // of one project on one host, and so its sessions there at once
    TRANSPORT_FAILED = 255,  // sandvault-ssh's own exit status
};

// Requests from the near side. Those with no "->" have no reply.
enum {
    REMOTE_HEARTBEAT = 100, // shows that the link stands
    REMOTE_TERMS,           // REMOTE_VERSION, the milliseconds of silence that end it
    REMOTE_PROJECT,         // the name of the project whose copies are meant from here on
    REMOTE_OFFER,           // whether this link's own session is over -> the ticket of a copy that has finished, or ""
    REMOTE_FETCH,           // -> (a parcel of that copy's changes follows)
    REMOTE_RELEASE,         // -> (that copy is free to use again)
    REMOTE_RESERVE,         // -> the ticket of what a free copy was last sent, or ""
    REMOTE_UPDATE,    // a new ticket, whether the parcel that follows builds on the last, policy files -> their paths
    REMOTE_RUN,       // Order -> (the streams follow, until REMOTE_EXITED)
    REMOTE_CHANGESET, // either way: bytes, and none to end it
    REMOTE_FORGET,    // -> (the copies that are free are gone, with their accounts)
};

// While a command runs. A stream is lib/proto/launch.h's number for it.
enum {
    REMOTE_DATA = 200, // stream, bytes
    REMOTE_END,        // stream: no more will come
    REMOTE_CREDIT,     // stream, how many more bytes may be sent
    REMOTE_SHUT,       // stream: no more is wanted
    REMOTE_SIGNAL,     // near to far: an index into relay_signals
    REMOTE_RESIZE,     // near to far: a size
    REMOTE_MODES,      // far to near: modes
    REMOTE_EXITED,     // far to near: the exit status
};
