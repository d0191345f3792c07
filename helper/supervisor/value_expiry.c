#include "helper/supervisor/value_expiry.h"

#include "lib/base/date.h"
#include "lib/base/jwt.h"

// The end of the year 9999.
#define MAX_SECONDS 253402300799.0

static bool read_object(const char *value, int64_t *expiry) {
    AUTO_JSON *object = json_loads(value, 0, NULL);
    return date_parse(json_text_at(object, "Expiration"), false, expiry);
}

static bool read_jwt(const char *value, int64_t *expiry) {
    AUTO_JSON *claims = jwt_read_claims(value);
    double seconds = json_number_value(json_object_get(claims, "exp"));
    if (seconds <= 0 || seconds > MAX_SECONDS)
        return false;
    *expiry = (int64_t)(seconds * 1000);
    return true;
}

bool value_find_expiry(const char *value, int64_t *expiry) {
    return value[0] == '{' ? read_object(value, expiry) : read_jwt(value, expiry);
}
