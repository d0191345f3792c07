#include "lib/git/lfs.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/units.h"

#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define MAX_OBJECT_BYTES (UINT64_C(1) << 50)

enum { OID_DIGITS = 64, SHOWN_IDS = 3, NONCE_BYTES = crypto_secretbox_NONCEBYTES };
enum { OVERHEAD_BYTES = NONCE_BYTES + crypto_secretbox_MACBYTES };

_Static_assert(sizeof(LfsKey) == crypto_secretbox_KEYBYTES, "a ticket is a secret box");

bool lfs_batch_add(LfsBatch *batch, const char *oid, uint64_t size) {
    if (strspn(oid, "0123456789abcdef") != OID_DIGITS || oid[OID_DIGITS])
        return false;
    if (size > MAX_OBJECT_BYTES || batch->count == LFS_MAX_BATCH_OBJECTS)
        return false;
    size_t used = strlen(batch->first_ids);
    if (batch->count < SHOWN_IDS)
        snprintf(batch->first_ids + used, sizeof batch->first_ids - used, "%s%.12s", used ? ", " : "", oid);
    batch->count++;
    batch->bytes += size;
    return true;
}

char *lfs_upload_question(const char *repository, const LfsBatch *batch) {
    AUTO_FREE char *size = units_format_size(batch->bytes);
    return string_format("upload to %s: %zu LFS object%s of %s (%s%s)", repository, batch->count,
                         batch->count == 1 ? "" : "s", size, batch->first_ids, batch->count > SHOWN_IDS ? ", ..." : "");
}

char *lfs_lock_question(const char *repository, const char *path) {
    return string_format("take an LFS lock in %s: %s", repository, path);
}

char *lfs_unlock_question(const char *repository, const char *id, bool by_force) {
    return string_format("%s an LFS lock in %s: %s", by_force ? "break" : "release", repository, id);
}

char *lfs_ticket_seal(const LfsKey *key, const json_t *contents) {
    AUTO_FREE char *text = json_dumps(contents, JSON_COMPACT);
    if (!text || sodium_init() < 0)
        return NULL;
    size_t size = OVERHEAD_BYTES + strlen(text);
    size_t encoded_size = sodium_base64_encoded_len(size, BASE64);
    if (encoded_size > LFS_MAX_TICKET_BYTES)
        return NULL;
    AUTO_FREE unsigned char *sealed = memory_allocate(size, 1);
    randombytes_buf(sealed, NONCE_BYTES);
    crypto_secretbox_easy(sealed + NONCE_BYTES, (const unsigned char *)text, strlen(text), sealed, key->bytes);
    return sodium_bin2base64(memory_allocate(encoded_size, 1), encoded_size, sealed, size, BASE64);
}

json_t *lfs_ticket_open(const LfsKey *key, const char *ticket) {
    size_t length = strlen(ticket);
    if (length > LFS_MAX_TICKET_BYTES || sodium_init() < 0)
        return NULL;
    AUTO_FREE unsigned char *sealed = memory_allocate(length + 1, 1);
    size_t size = 0;
    if (sodium_base642bin(sealed, length, ticket, length, NULL, &size, NULL, BASE64) != 0 || size < OVERHEAD_BYTES)
        return NULL;
    AUTO_BUFFER Buffer text = {0};
    unsigned char *room = (unsigned char *)buffer_reserve(&text, size);
    if (crypto_secretbox_open_easy(room, sealed + NONCE_BYTES, size - NONCE_BYTES, sealed, key->bytes) != 0)
        return NULL;
    buffer_commit(&text, size - OVERHEAD_BYTES);
    return json_loadb(text.data, text.length, 0, NULL);
}

json_t *lfs_seal_action(const LfsKey *key, const json_t *action, const json_t *claims, uint16_t port,
                        const char *label) {
    static const char *const expiries[] = {"expires_in", "expires_at"};
    json_t *href = json_object_get(action, "href");
    if (!json_is_string(href))
        return NULL;
    AUTO_JSON *contents = json_deep_copy(claims);
    json_object_set(contents, "href", href);
    json_object_set(contents, "header", json_object_get(action, "header"));
    AUTO_FREE char *ticket = lfs_ticket_seal(key, contents);
    if (!ticket)
        return NULL;
    AUTO_FREE char *url = string_format("http://127.0.0.1:%u" LFS_TICKET_PATH "%s", port, label);
    json_t *sealed = json_pack("{ss s{ss+}}", "href", url, "header", "Authorization", LFS_TICKET_SCHEME, ticket);
    for (size_t i = 0; i < COUNT_OF(expiries); i++)
        json_object_set(sealed, expiries[i], json_object_get(action, expiries[i]));
    return sealed;
}
