#include "helper/gateway/credential.h"

#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/proto/gateway_protocol.h"

// A header holds a key once or twice. With no limit, a header full of placeholders could use a great deal of memory.
enum { MAX_SWAPS = 4 };

// NULL if `text` has no placeholder.
static char *replace_placeholders(const BrokeredSecret *brokered, const char *text) {
    const char *found = strstr(text, brokered->placeholder);
    if (!found)
        return NULL;
    AUTO_BUFFER Buffer swapped = {0};
    for (int swaps = 0; found && swaps < MAX_SWAPS; swaps++) {
        text_append(&swapped, "%.*s%s", (int)(found - text), text, brokered->value);
        text = found + strlen(brokered->placeholder);
        found = strstr(text, brokered->placeholder);
    }
    return string_format("%s%s", buffer_text(&swapped), text);
}

char *credential_swap(const BrokeredSecret *brokered, const char *value) {
    AUTO_FREE char *pair = http_decode_basic(value);
    if (!pair)
        return replace_placeholders(brokered, value);
    // A value that is itself USER:PASSWORD takes the place of the user name that we gave git.
    bool replaces_user = strchr(brokered->value, ':') && text_starts_with(pair, GATEWAY_GIT_USER ":");
    AUTO_FREE char *swapped =
        replace_placeholders(brokered, replaces_user ? pair + strlen(GATEWAY_GIT_USER ":") : pair);
    if (!swapped)
        return NULL;
    AUTO_FREE char *encoded = base64_encode(swapped);
    return string_format("Basic %s", encoded);
}
