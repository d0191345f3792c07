// What the service knows of a running session, as it is stored and sent to the CLI.
#pragma once

#include <limits.h>

#include "lib/proto/root_protocol.h"
#include "lib/proto/wire.h"

enum { SESSION_COMMAND_SIZE = 1024 };

typedef struct {
    char id[SESSION_ID_LENGTH + 1];
    char project[PATH_MAX];
    char command[SESSION_COMMAND_SIZE];
    uint64_t started; // milliseconds since 1970
} SessionInfo;

void session_info_put(Message *message, const SessionInfo *session);
void session_info_get(Message *message, SessionInfo *session);
// Whether it is SESSION_ID_LENGTH hexadecimal digits and nothing else, which makes it safe as part of a path.
bool session_id_is_valid(const char *text);
