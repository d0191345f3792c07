// /tmp and /var/tmp. On macOS a session cannot have its own, and too many programs insist on them. So it shares this
// machine's, but for what others have there when it starts.
#pragma once

#include <sys/types.h>

#include "lib/policy/policy.h"
#include "lib/seatbelt/profile.h"

// Whether the policy or the ceiling keeps both folders closed.
bool seatbelt_temporary_is_strict(const Policy *policy, const Policy *ceiling);
// Adds the two folders' real paths.
void seatbelt_temporary_folders(StringList *folders);
// Whether a real path lies in one of them, and in nothing there that belongs to another than `account`.
bool seatbelt_temporary_is_free(const char *path, uid_t account);
// Opens each folder, and closes what others have in it. A folder that cannot be listed, or that holds too much, stays
// closed, and `warnings` gets the reason. Call it before the shares are allowed, since one may lie there.
void seatbelt_write_temporary(Seatbelt *profile, uid_t account, StringList *warnings);
