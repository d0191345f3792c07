#include "helper/supervisor/value_expiry.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/date.h"
#include "lib/base/json.h"

// The end of the year 9999.
#define MAX_SECONDS 253402300799.0

static bool read_object(const char *value, int64_t *expiry) {
    AUTO_JSON *object = json_loads(value, 0, NULL);
    return date_parse(json_text_at(object, "Expiration"), false, expiry);
}

// A JWT is three parts with dots between them, and the second has its claims. The signature is the server's to check.
static bool read_jwt(const char *value, int64_t *expiry) {
    const char *first_dot = strchr(value, '.');
    const char *second_dot = first_dot ? strchr(first_dot + 1, '.') : NULL;
    if (!second_dot)
        return false;
    const char *encoded = first_dot + 1;
    size_t encoded_length = strcspn(encoded, ".=");
    AUTO_FREE char *decoded = memory_allocate(encoded_length + 1, 1);
    size_t length = 0;
    if (sodium_base642bin((unsigned char *)decoded, encoded_length, encoded, encoded_length, NULL, &length, NULL,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING) != 0)
        return false;
    AUTO_JSON *claims = json_loadb(decoded, length, 0, NULL);
    double seconds = json_number_value(json_object_get(claims, "exp"));
    if (seconds <= 0 || seconds > MAX_SECONDS)
        return false;
    *expiry = (int64_t)(seconds * 1000);
    return true;
}

bool value_find_expiry(const char *value, int64_t *expiry) {
    return value[0] == '{' ? read_object(value, expiry) : read_jwt(value, expiry);
}
