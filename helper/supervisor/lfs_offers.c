#include "helper/supervisor/lfs_offers.h"

#include <string.h>

#include "lib/base/json.h"

enum { MAX_BYTES = 16 << 20 };

static json_t *offers; // jansson keeps them in the order in which they were added
static size_t kept_bytes;

static char *offer_key(const char *repository, GitService service, const char *oid) {
    return string_format("%s %d %s", repository, service, oid);
}

static void forget(const char *key) {
    const char *offer = json_string_value(json_object_get(offers, key));
    if (!offer)
        return;
    kept_bytes -= strlen(key) + strlen(offer);
    json_object_del(offers, key);
}

void lfs_offers_add(const char *repository, GitService service, const char *oid, const char *offer) {
    if (!offers)
        offers = json_object();
    AUTO_FREE char *key = offer_key(repository, service, oid);
    forget(key);
    json_object_set_new_nocheck(offers, key, json_string_nocheck(offer));
    kept_bytes += strlen(key) + strlen(offer);
    while (kept_bytes > MAX_BYTES)
        forget(json_object_iter_key(json_object_iter(offers)));
}

const char *lfs_offers_find(const char *repository, GitService service, const char *oid) {
    AUTO_FREE char *key = offer_key(repository, service, oid);
    return json_string_value(json_object_get(offers, key));
}
