#include "lib/base/jwt.h"

#include <sodium.h>
#include <string.h>

// A JWT is three parts with dots between them, and the second has its claims.
json_t *jwt_read_claims(const char *token) {
    const char *first_dot = strchr(token, '.');
    if (!first_dot || !strchr(first_dot + 1, '.'))
        return NULL;
    const char *encoded = first_dot + 1;
    size_t encoded_length = strcspn(encoded, ".=");
    AUTO_FREE char *decoded = memory_allocate(encoded_length + 1, 1);
    size_t length = 0;
    if (sodium_base642bin((unsigned char *)decoded, encoded_length, encoded, encoded_length, NULL, &length, NULL,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING) != 0)
        return NULL;
    AUTO_JSON *claims = json_loadb(decoded, length, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(claims) ? TAKE(claims) : NULL;
}
