#include "lib/proto/session_info.h"

#include <string.h>

void session_info_put(Message *message, const SessionInfo *session) {
    wire_put_text(message, session->id);
    wire_put_text(message, session->project);
    wire_put_text(message, session->command);
    wire_put_number(message, session->started);
}

void session_info_get(Message *message, SessionInfo *session) {
    wire_copy_text(message, session->id, sizeof session->id);
    wire_copy_text(message, session->project, sizeof session->project);
    wire_copy_text(message, session->command, sizeof session->command);
    session->started = wire_get_number(message, INT64_MAX);
}

bool session_id_is_valid(const char *text) {
    return strspn(text, "0123456789abcdef") == SESSION_ID_LENGTH && !text[SESSION_ID_LENGTH];
}
