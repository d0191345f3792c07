// The arguments that git and git-lfs give their SSH command. Nothing here does input or output.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/git_protocol.h"

// Start one as {0}. `login` and `port` point into the words.
typedef struct {
    const char *login; // [USER@]HOST
    const char *port;  // or ""
    char *path;
    GitService service;
} SshWords;

// False for any other use of ssh than one of the services. Options other than the port are passed over.
bool ssh_words_parse(const StringList *words, SshWords *parsed);
void ssh_words_free(SshWords *parsed);
