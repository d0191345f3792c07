// What the guest prepares before the command starts, beyond its seed files. It follows the other fields of a request to
// start, where the first release's CLI sends none.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"
#include "lib/proto/wire.h"

#define NO_GUEST_SETUP ((GuestSetup){.channel = -1})

// In the account's home.
#define GUEST_STATE ".local/state/sandvault"
#define STAND_IN_COPIES GUEST_STATE "/stand-ins"
// In the folder of seed files. The first has a link for each stand-in, named DEVICE-INODE, to what it started from.
#define STAND_IN_LINKS "stand-ins"
#define STAND_IN_SOCKETS "sockets"

enum { MAX_STAND_INS = 1024, MAX_DEVICES = 40 };

typedef enum {
    STAND_IN_DOTENV, // a copy of `contents`. When those change, its edits are carried over name by name
    STAND_IN_FILE,   // the same, but once it has been edited it stays as it is
    STAND_IN_HOOKS,  // a folder that starts from the one at `path`
    STAND_IN_FOLDER, // a folder that starts empty
    STAND_IN_SOCKET, // a socket whose listener goes to the CLI
} StandInKind;

// Something of the account's own, which takes the place of something of the caller's.
typedef struct {
    StandInKind kind;
    char *path; // of the caller's
    char *name; // below STAND_IN_COPIES; of a plain folder, below the home; of a socket, below STAND_IN_SOCKETS
    Buffer contents;
    mode_t mode;
    bool needs_mount; // it is to appear at `path`, and does not yet
    bool is_writable;
} StandIn;

// Start one with NO_GUEST_SETUP.
typedef struct {
    int channel; // the guest's end of a socket to the CLI: see channel_protocol.h
    StandIn *stand_ins;
    size_t stand_in_count;
    StringList watched_folders; // where the guest is to tell who writes files
    StringList watched_names;   // patterns for the names of those files
    StringList carried;         // GROUP=DIGEST for each group of the caller's files that is copied into the home
    bool notes_missing_paths;   // --learn
    // These are for the supervisor.
    StringList unredacted;  // files that files.redact matches, and that hold no secret
    StringList local_names; // NAME=ADDRESS: see lib/policy/local_names.h
    StringList devices;
    int device_fds[MAX_DEVICES]; // one for each
} GuestSetup;

void stand_in_put(Message *message, const StandIn *stand_in);
void stand_in_get(Message *message, StandIn *stand_in);
void stand_in_free(StandIn *stand_in);

// Takes over what `stand_in` points to.
void guest_setup_add(GuestSetup *setup, StandIn stand_in);
// Puts nothing if there is no channel.
void guest_setup_put(Message *message, const GuestSetup *setup);
// Leaves `setup` as it is at the end of a message.
void guest_setup_get(Message *message, GuestSetup *setup);
void guest_setup_close_devices(GuestSetup *setup);
void guest_setup_free(GuestSetup *setup);
