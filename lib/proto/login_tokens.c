#include "lib/proto/login_tokens.h"

#include <string.h>

void login_tokens_put(Message *message, const LoginTokens *tokens) {
    wire_put_text(message, tokens->access);
    wire_put_text(message, tokens->refresh);
    wire_put_text(message, tokens->client_id);
    wire_put_number(message, tokens->issued);
    wire_put_number(message, tokens->expires);
    wire_put_text(message, tokens->profile);
}

void login_tokens_get(Message *message, LoginTokens *tokens) {
    tokens->access = string_copy(wire_get_text(message));
    tokens->refresh = string_copy(wire_get_text(message));
    tokens->client_id = string_copy(wire_get_text(message));
    tokens->issued = wire_get_number(message, INT64_MAX / 2);
    tokens->expires = wire_get_number(message, INT64_MAX / 2);
    tokens->profile = string_copy(wire_get_text(message));
    if (strlen(tokens->profile) > LOGIN_MAX_PROFILE_BYTES)
        message->malformed = true;
}

static void wipe_and_release(char **token) {
    if (*token)
        memory_wipe(*token, strlen(*token));
    memory_release(token);
}

void login_tokens_free(LoginTokens *tokens) {
    wipe_and_release(&tokens->access);
    wipe_and_release(&tokens->refresh);
    memory_release(&tokens->client_id);
    memory_release(&tokens->profile);
}
