// One call from git inside, as the bridge sees it, and what the bridge can ask of the supervisor meanwhile.
// lib/proto/git_protocol.h has the whole path.
#pragma once

#include "lib/git/lfs.h"
#include "lib/proto/git_protocol.h"
#include "lib/proto/wire.h"

typedef struct {
    int stub, supervisor;
    // KEY=VALUE for the caller's global git settings, as they were when the session started.
    const StringList *settings;
    const char *settings_fault; // why an agent could have written those, or NULL
    // From the supervisor.
    StringList remotes;
    bool may_sign;
    uint16_t gateway_port;
    LfsKey lfs_key;
    // Once a remote is open, its name for a question.
    char *repository;
} GitCall;

// Fills in what comes from the supervisor.
bool git_call_begin(GitCall *call, Error *error);
// Sends a request, and waits for the reply for as long as the stub is there.
bool git_call_request(const GitCall *call, const Message *request, Error *error);
// Whether the person allows a change to the open remote. `what` names it in the error, such as "the push".
bool git_call_ask(const GitCall *call, GitChange change, const char *question, const char *what, Error *error);
// Puts a refusal in the audit log.
void git_call_record_denial(const GitCall *call, const Error *error);
// The last value of a setting, or NULL if it has none or is empty.
const char *git_call_setting(const GitCall *call, const char *key);
// Fails if an agent could have written the settings.
bool git_call_check_settings(const GitCall *call, Error *error);
// Sets the error for a stub or a supervisor that has gone. Its code is EPIPE. Returns false.
bool git_call_hung_up(Error *error);
void git_call_free(GitCall *call);
