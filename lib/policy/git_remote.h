// The repositories of git.remotes, which git reaches over SSH. Nothing here reads an SSH configuration.
#pragma once

#include "lib/policy/network.h"

enum { SSH_PORT = 22, GIT_REMOTE_MAX_BYTES = 1024 };

// Each part has only plain characters, and none starts with a dash, so it is safe in a command line and in a shell.
typedef struct {
    char user[256];       // "" if it names none
    char host[HOST_SIZE]; // as written, since it may be an alias
    uint16_t port;        // ANY_PORT if it names none
    char path[GIT_REMOTE_MAX_BYTES];
} GitRemote;

// Reads [USER@]HOST:PATH or ssh://[USER@]HOST[:PORT]/PATH.
bool git_remote_parse(const char *text, GitRemote *remote, Error *error);
// The same from what git gives ssh. `port` may be "".
bool git_remote_from_parts(const char *user_and_host, const char *port, const char *path, GitRemote *remote);
// 22 if it names none.
uint16_t git_remote_port(const GitRemote *remote);
// Whether the paths are equal but for a leading "/" or "~/", a final "/" and ".git".
bool git_remote_same_path(const GitRemote *first, const GitRemote *second);
// Whether user, host and port are equal. No port means 22, and no user matches any.
bool git_remote_same_login(const GitRemote *first, const GitRemote *second);
// As a question names it: "github.com/acme/app.git".
char *git_remote_name(const GitRemote *remote);
// The entry that is this remote in any spelling, or NULL. It follows no alias.
const Rule *git_remotes_find(const RuleList *remotes, const char *text);

// The check of an entry of git.remotes.
bool git_remote_check_entry(const char *text, const json_t *value, Error *error);
// Whether a host that needs no allow rule may be reached: it must pass --offline, network.deny and the ceiling.
bool git_remote_check_host(const Policy *policy, const Policy *ceiling, const char *host, uint16_t port, Error *error);
