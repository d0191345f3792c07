#include "lib/base/base64.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/memory.h"

char *base64_encode(const char *text) {
    size_t size = sodium_base64_ENCODED_LEN(strlen(text), sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(memory_allocate(size, 1), size, (const unsigned char *)text, strlen(text),
                             sodium_base64_VARIANT_ORIGINAL);
}

char *base64_decode(const char *encoded) {
    size_t size = strcspn(encoded, "=");
    size_t length = 0;
    AUTO_FREE char *text = memory_allocate(size + 1, 1);
    int failed = sodium_base642bin((unsigned char *)text, size, encoded, size, NULL, &length, NULL,
                                   sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
    if (failed || strlen(text) != length)
        return NULL;
    return TAKE(text);
}
