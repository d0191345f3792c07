#include "helper/gateway/credential.h"

#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/proto/gateway_protocol.h"

// A header holds a key once or twice. More would only make the gateway hold a great deal.
enum { MOST_SWAPS = 4 };

static char *replace(const BrokeredSecret *brokered, const char *text) {
    AUTO_BUFFER Buffer swapped = {0};
    int swaps = 0;
    for (const char *at; swaps < MOST_SWAPS && (at = strstr(text, brokered->placeholder)); swaps++) {
        text_append(&swapped, "%.*s%s", (int)(at - text), text, brokered->value);
        text = at + strlen(brokered->placeholder);
    }
    return swaps ? string_format("%s%s", buffer_text(&swapped), text) : NULL;
}

char *credential_swap(const BrokeredSecret *brokered, const char *value) {
    AUTO_FREE char *pair = http_decode_basic(value);
    if (!pair)
        return replace(brokered, value);
    // A value that is itself USER:PASSWORD takes the place of the user name that we gave git.
    bool has_user = strchr(brokered->value, ':') && text_starts_with(pair, GATEWAY_GIT_USER ":");
    AUTO_FREE char *swapped = replace(brokered, pair + (has_user ? strlen(GATEWAY_GIT_USER ":") : 0));
    AUTO_FREE char *encoded = swapped ? base64_encode(swapped) : NULL;
    return encoded ? string_format("Basic %s", encoded) : NULL;
}
