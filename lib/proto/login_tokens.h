// A subscription login's tokens, as the gateway gets them from the vendor and the supervisor stores them.
#pragma once

#include "lib/proto/wire.h"

#define AUTO_LOGIN_TOKENS AUTO(login_tokens_free)
// Follows an agent's name in the store, and in `secret list`.
#define LOGIN_SUFFIX ".login"

enum {
    LOGIN_REQUEST_TIMEOUT_MS = 30000, // for a request to a token endpoint
    LOGIN_MAX_BODY_BYTES = 64 << 10,  // of such a request, and of its reply
    LOGIN_MAX_PROFILE_BYTES = 32 << 10,
};

// What a session is to do with the login of its agent.
typedef enum { LOGIN_TO_USE, LOGIN_TO_MAKE } LoginPurpose;

// How a refresh went.
typedef enum {
    REFRESH_DONE,
    REFRESH_FAILED,  // it may work later
    REFRESH_REFUSED, // the vendor has ended the login
} RefreshOutcome;

// Start one as {0}. Once it is filled, a text that the vendor did not give is "".
typedef struct {
    char *access, *refresh;
    char *client_id;          // which a refresh must name
    uint64_t issued, expires; // in seconds since 1970; `expires` is 0 if the vendor did not say
    // What a session may know of the login, as a JSON object: the token reply, with placeholders for its tokens, less
    // the members that the preset does not keep, and with `claims` and `scopes` added.
    char *profile;
} LoginTokens;

void login_tokens_put(Message *message, const LoginTokens *tokens);
void login_tokens_get(Message *message, LoginTokens *tokens);
void login_tokens_free(LoginTokens *tokens);
