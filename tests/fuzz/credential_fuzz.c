// One text, read as a credential header, as a query, and as a rule of network.confirm with a path to hold it against.
#include <strings.h>

#include "helper/gateway/credential.h"
#include "lib/policy/request.h"
#include "tests/fuzz/fuzz.h"

static void read_as_credential(const char *text) {
    static BrokeredSecret brokered = {.placeholder = "own-shape", .usual_placeholder = "usual-one"};
    brokered_secrets = &brokered;
    brokered_secret_count = 1;
    AUTO_FREE char *swapped = credential_swap(&brokered, "the:value", text);
    fuzz_require((swapped != NULL) == credential_shows_placeholder(&brokered, text));
    // Whatever passes for harmless has a placeholder, or holds nothing that could be a key.
    bool stands_for_nothing = strstr(text, "${") || strlen(text) <= strcspn(text, " ") + 1;
    fuzz_require(credential_is_foreign(text) || swapped || stands_for_nothing || strncasecmp(text, "Basic ", 6) == 0);
    free(credential_find_in_query(text, true));
}

static void read_as_rule(char *text) {
    char *path = strchr(text, '\n');
    if (path)
        *path++ = '\0';
    WebRequest request = {.method = "DELETE", .host = "api.test", .port = HTTPS_PORT, .path = path ? path : "/"};
    bool is_held = request_needs_confirming(&(Rule){.text = text}, &request, false);
    fuzz_require(is_held || request_rule_parse(text, &(RequestRule){0}, &(Error){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = string_format("%.*s", (int)size, size ? (const char *)data : "");
    read_as_credential(text);
    read_as_rule(text);
    return 0;
}
