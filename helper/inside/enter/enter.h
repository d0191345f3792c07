// sandvault-enter runs inside, as the account. It writes an agent's settings, and then becomes the agent. The CLI
// cannot do this: it does not know which keys the gateway brokers, and must not read what an agent left in its home.
#pragma once

#include "lib/base/json.h"

// expand.c: a copy of `value` in which each ${NAME}, in strings and in members' names, is replaced by that variable.
// ${NAME|quoted} gives it as a JSON string, and ${NAME|last20} gives its last 20 bytes.
json_t *expand_variables(const json_t *value);

// settings.c. `always` and `for_now` each map a file in the home to an object to merge into it. What `for_now` merged
// at this agent's last start is removed first.
// Before those, what has changed in the caller's own version of each file in `carried` is merged in.
void settings_apply(const char *program, const StringList *carried, json_t *always, json_t *for_now);
// Adds the note about the sandbox at the top of a file in the home, or updates the note where it stands.
void settings_add_note(const char *name);
// The whole path of a file in the home.
char *settings_path(const char *path);
// A JSON object. A missing file reads as an empty one.
json_t *settings_read_json(const char *path, Error *error);
// For the account alone.
bool settings_write(const char *path, const json_t *object, Error *error);

// credentials.c: puts the stored login's placeholders in the agent's credentials file, or takes them out after a
// logout. `login` is the preset's agent.login.
void credentials_apply(const json_t *login);
// Takes them out, whichever session this is.
void credentials_restore(const json_t *login);

// main.c: prints a line for the person. A failure to write settings is only printed, and the agent starts anyway.
void enter_print(const char *message);
