// The body of a token request, and of a token endpoint's reply.
#include <string.h>

#include "helper/gateway/oauth.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "real-token"

static void read_as_grant(const Buffer *body) {
    AUTO_JSON *kept = json_pack("[s, s]", "account", "access_token");
    LoginRules rules = {.refresh_placeholder = "refresh-placeholder", .keep = kept, .claims = kept};
    AUTO_LOGIN_TOKENS LoginTokens tokens = {0};
    Error error = {0};
    if (!oauth_parse_grant(body, &rules, "access-placeholder", 1000, &tokens, &error)) {
        fuzz_require(!strstr(error.message, TOKEN));
        return;
    }
    fuzz_require(tokens.expires == 0 || tokens.expires >= tokens.issued);
    AUTO_FREE char *grant = oauth_write_grant(tokens.profile);
    fuzz_require(strstr(grant, "access-placeholder") != NULL);
    if (strcmp(tokens.access, TOKEN) == 0 || strcmp(tokens.refresh, TOKEN) == 0)
        fuzz_require(!strstr(tokens.profile, TOKEN));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer body = {0};
    buffer_append(&body, data, size);
    AUTO_JSON *fields = oauth_parse_request(&body);
    fuzz_require(!fields || json_is_object(fields));
    fuzz_require(!strstr(oauth_parse_refusal(&body), TOKEN));
    read_as_grant(&body);
    return 0;
}
