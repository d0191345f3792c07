// Finding the entry of git.remotes that git inside means, and the caller's ssh command for it. That command is made of
// the entry and the caller's own settings alone. What git inside said only chooses among the entries.
#pragma once

#include "cli/git_bridge/call.h"
#include "lib/policy/git_remote.h"

typedef struct {
    const char *entry;  // in the call's remotes
    GitRemote listed;   // as the entry has it
    GitRemote resolved; // with the user, host and port that the caller's SSH configuration makes of those
} RemoteMatch;

// If no entry is `asked`, the error's code is GIT_NOT_LISTED.
bool git_remote_match(const GitCall *call, const GitRemote *asked, RemoteMatch *match, Error *error);
// Adds the words that run a service for a listed remote.
bool git_remote_ssh_words(const GitCall *call, const GitRemote *listed, GitService service, StringList *words,
                          Error *error);
