#include "cli/fs/digest.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/memory.h"

enum { DIGEST_BYTES = 16 };

char *digest_text(const char *text) {
    unsigned char digest[DIGEST_BYTES];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)text, strlen(text), NULL, 0);
    char hex[2 * DIGEST_BYTES + 1];
    return string_copy(sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}
