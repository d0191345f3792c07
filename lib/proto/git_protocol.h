// A call of git's SSH command or signing program from inside a session, in lib/proto/wire.h's frames.
//
// The stub, inside, sends INSIDE_GIT. The supervisor passes the stub's connection on in EVENT_GIT, with a new socket to
// itself. The CLI starts a bridge for that one call, which runs the caller's ssh or signing program as the caller. The
// bridge opens no file of the agent's, and the stub has no say in what is run.
#pragma once

#include <errno.h>

// What INSIDE_GIT asks for.
typedef enum { GIT_CALL_SSH, GIT_CALL_SIGN } GitCallKind;

// The programs that the bridge runs on a server.
typedef enum {
    GIT_UPLOAD_PACK,
    GIT_RECEIVE_PACK,
    GIT_LFS_AUTHENTICATE_DOWNLOAD,
    GIT_LFS_AUTHENTICATE_UPLOAD,
    GIT_LFS_TRANSFER_DOWNLOAD,
    GIT_LFS_TRANSFER_UPLOAD,
    GIT_SERVICE_COUNT,
} GitService;

// What waits for the person. With `approve --for`, a yes to a push covers both kinds, and a yes to LFS only LFS.
typedef enum { GIT_CHANGE_PUSH, GIT_CHANGE_LFS } GitChange;

enum {
    GIT_CHUNK_BYTES = 64 << 10,
    GIT_NOT_LISTED = ENXIO, // the error code for a remote that is not in git.remotes
};

// The stub to the bridge.
enum {
    GIT_CONNECT = 1700, // [USER@]HOST, port or "", path, GitService, protocol version 2? -> then the streams
    GIT_SIGN,           // a commit or tag -> its signature
    GIT_INPUT,          // bytes for the server; none at the end of the input
};

// The bridge to the stub, after GIT_CONNECT. A call ends with GIT_EXIT, or with WIRE_FAILED.
enum {
    GIT_OUTPUT = 1710, // for standard error?, bytes
    GIT_EXIT,          // status
};

// The bridge to the supervisor.
enum {
    GIT_BEGIN = 1720, // -> git.sign, the gateway's port, LfsKey, each entry of git.remotes...
    GIT_OPEN,         // an entry of git.remotes, GitService, the host and port that it leads to -> (fails if denied)
    GIT_ASK,          // GitChange, a question about that remote -> (fails unless the person says yes)
    GIT_OFFER,        // an LFS object's ID, its offer: the arguments of its transfer, with blanks between them ->
    GIT_FIND_OFFER,   // an LFS object's ID -> its offer, for the same remote and GitService
    GIT_SIGNED,       // type, target, name, author, subject, format, key, the payload's SHA-256 ->
    GIT_DENIED,       // why, for the audit log ->
};

// `operation` is the argument that follows the path, or NULL.
typedef struct {
    const char *program, *operation;
} GitServiceName;

extern const GitServiceName git_service_names[GIT_SERVICE_COUNT];
