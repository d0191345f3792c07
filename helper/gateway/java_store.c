#include "helper/gateway/java_store.h"

#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdint.h>
#include <string.h>

#define JKS_MAGIC 0xfeedfeed
// The password that Java's own store has. It protects nothing.
#define JKS_PASSWORD "changeit"
// The format hashes these words after the password.
#define JKS_SALT "Mighty Aphrodite"

enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2 };

// Big-endian.
static void append_number(Buffer *bytes, uint64_t number, size_t width) {
    while (width > 0) {
        width--;
        unsigned char byte = (unsigned char)(number >> 8 * width);
        buffer_append(bytes, &byte, 1);
    }
}

static void append_string(Buffer *bytes, const char *text) {
    append_number(bytes, strlen(text), 2);
    buffer_append_text(bytes, text);
}

static void append_entry(Buffer *entries, size_t index, const unsigned char *certificate, size_t size) {
    AUTO_FREE char *alias = string_format("%zu", index);
    append_number(entries, JKS_TRUSTED_CERTIFICATE, 4);
    append_string(entries, alias);
    append_number(entries, 0, 8); // when it was added
    append_string(entries, "X.509");
    append_number(entries, size, 4);
    buffer_append(entries, certificate, size);
}

// Returns how many there are.
static size_t append_entries(Buffer *entries, const char *pem) {
    BIO *input = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    unsigned char *certificate = NULL;
    long size = 0;
    while (input && PEM_bytes_read_bio(&certificate, &size, NULL, PEM_STRING_X509, input, NULL, NULL)) {
        append_entry(entries, count++, certificate, (size_t)size);
        OPENSSL_free(certificate);
    }
    BIO_free(input);
    return count;
}

static void append_checksum(Buffer *store) {
    AUTO_BUFFER Buffer hashed = {0};
    // In UTF-16.
    for (const char *at = JKS_PASSWORD; *at; at++)
        append_number(&hashed, (unsigned char)*at, 2);
    buffer_append_text(&hashed, JKS_SALT);
    buffer_append(&hashed, store->data, store->length);
    unsigned char checksum[SHA_DIGEST_LENGTH] = {0};
    SHA1((const unsigned char *)hashed.data, hashed.length, checksum);
    buffer_append(store, checksum, sizeof checksum);
}

void java_store_write(const char *pem, Buffer *store) {
    AUTO_BUFFER Buffer entries = {0};
    size_t count = append_entries(&entries, pem);
    append_number(store, JKS_MAGIC, 4);
    append_number(store, JKS_VERSION, 4);
    append_number(store, count, 4);
    buffer_append(store, entries.data, entries.length);
    append_checksum(store);
}
