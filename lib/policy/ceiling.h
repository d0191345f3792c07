// The ceiling: the administrator's policy, which caps every caller's. The supervisor enforces it, and the CLI runs the
// same code to explain it.
#pragma once

#include "lib/policy/source.h"

// `home` is the caller's in the user database, for "~"; NULL looks up this process's. Only root's links are followed.
// A missing file leaves the ceiling empty, which caps nothing. One that anyone but root can change is an error.
bool ceiling_read(const char *path, const char *home, Policy *ceiling, Error *error);
// The same for a file that has been read, whoever owns it.
bool ceiling_from_source(const Source *source, const char *home, Policy *ceiling, Error *error);
// Clamps defaults and adds the ceiling's own rules. An explicit request above it is an error, and stays in `policy`.
// Applying it twice changes nothing.
bool ceiling_apply(const Policy *ceiling, Policy *policy, Error *error);
// Judges the real path of something to be shared, the project included.
bool ceiling_check_share(const Policy *ceiling, const char *path, bool is_folder, bool writable, Error *error);
// Judges a normalised host from outside network.allow: an approval, or a secret's URL. ANY_PORT stands for 80 or 443.
bool ceiling_check_host(const Policy *ceiling, const char *host, uint16_t port, Error *error);
// Whether it has any rule on the files or the hosts that a session may reach.
bool ceiling_limits_reach(const Policy *ceiling);
// Whether it has network.allow or network.read. Then only the hosts that it lists can be reached.
bool ceiling_lists_hosts(const Policy *ceiling);
