// What passes between a client and an OAuth token endpoint (RFC 6749). Nothing here does input or output.
#pragma once

#include "lib/policy/login.h"
#include "lib/proto/login_tokens.h"

// The fields of a token request, whose body is a JSON object or a form. NULL if it is neither, or repeats a field.
json_t *oauth_parse_request(const Buffer *body);
// The body of a request that refreshes these tokens.
char *oauth_write_refresh(const char *refresh_token, const char *client_id);

// Reads a reply that grants tokens, and fills all of `tokens` but its client_id. The error never quotes the reply.
bool oauth_parse_grant(const Buffer *body, const LoginRules *rules, const char *access_placeholder, uint64_t now,
                       LoginTokens *tokens, Error *error);
// The reply for a client, from a login's profile: a grant of placeholders that do not expire.
char *oauth_write_grant(const char *profile);

// The code in a reply that refuses, if it is a well-known one, and else "". The result is never the reply's own text,
// since a server may quote a token anywhere.
const char *oauth_parse_refusal(const Buffer *body);
// Whether a refresh that was refused like this will never work.
bool oauth_refusal_is_final(long status, const char *code);
