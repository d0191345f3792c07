// The caller's own folders. Each path is absolute, and free of links as far as it exists.
#pragma once

#include "lib/base/error.h"

const char *caller_home(void);
// The home that the user database names, whatever $HOME says.
const char *caller_account_home(void);
// $XDG_CONFIG_HOME/sandvault and $XDG_STATE_HOME/sandvault, which may not exist yet.
const char *caller_config_folder(void);
const char *caller_state_folder(void);
// The first with its links left in, for reading by way of cli/fs/agent_paths.h.
const char *caller_config_path(void);
// Whether this program was started inside a session, from where the helper is out of reach.
bool caller_is_inside(void);
// Opens a folder below the state folder, such as "snapshots/NAME", making it and its parents with mode 0700.
int caller_open_state(const char *relative, Error *error);
// The same, and waits for a lock on it, which closing the descriptor releases.
int caller_lock_state(const char *relative, Error *error);
// Makes a folder and its parents with mode 0700.
bool caller_make_folders(const char *path, Error *error);
// `path` made absolute from "~" or the working directory, with its links left in.
char *caller_make_absolute(const char *path);
// The same with every link resolved, as far as it exists. That suits a path that is only named or compared: one that is
// to be read, written or shared goes through cli/fs/agent_paths.h.
char *caller_resolve(const char *path);
