#include "lib/base/sha256.h"

#include <sodium.h>

const char *sha256_hex(const char *bytes, size_t size, char hex[SHA256_HEX_SIZE]) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)bytes, size);
    return sodium_bin2hex(hex, SHA256_HEX_SIZE, hash, sizeof hash);
}
