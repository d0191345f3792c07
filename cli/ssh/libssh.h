// libssh's headers, without the names that it keeps from before version 0.5, two of which collide with ours.
#pragma once

#define LIBSSH_LEGACY_0_4
#include <libssh/callbacks.h>
#include <libssh/libssh.h>
#include <libssh/server.h>

#include "lib/base/memory.h"

#define AUTO_SSH_TEXT AUTO(libssh_release_text)

static inline void libssh_release_text(char **text) {
    ssh_string_free_char(*text);
}
