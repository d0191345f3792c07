#include "helper/gateway/authority.h"

#include <openssl/x509v3.h>
#include <pthread.h>

#include "lib/base/address.h"

#define AUTO_CERTIFICATE AUTO(release_certificate)

enum {
    BACKDATED_DAYS = 1,    // a client's clock may be behind
    AUTHORITY_DAYS = 3650, // longer than any session; the key is gone when the session is
    SERVER_DAYS = 90,      // macOS refuses a long-lived one. Each connection gets a new one
    SERIAL_BITS = 127,
};

typedef struct {
    int id;
    const char *value; // as in openssl.cnf
} Extension;

// These never change after make_authority. `authority` stays NULL if that fails.
static X509 *authority;
static EVP_PKEY *authority_key, *server_key;

static void release_certificate(X509 **certificate) {
    X509_free(*certificate);
}

static bool set_random_serial(X509 *certificate) {
    BIGNUM *number = BN_new();
    bool is_drawn = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
    bool is_set = is_drawn && BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
    BN_free(number);
    return is_set;
}

// One that has yet to get its issuer, its extensions and its signature. NULL on failure.
static X509 *draft_certificate(const char *name, EVP_PKEY *key, int days) {
    AUTO_CERTIFICATE X509 *certificate = X509_new();
    if (!certificate || !X509_set_version(certificate, X509_VERSION_3))
        return NULL;
    if (!set_random_serial(certificate))
        return NULL;
    if (!X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL))
        return NULL;
    if (!X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL))
        return NULL;
    X509_NAME *subject = X509_get_subject_name(certificate);
    if (!X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC, (const unsigned char *)name, -1, -1, 0))
        return NULL;
    if (!X509_set_pubkey(certificate, key))
        return NULL;
    return TAKE(certificate);
}

static bool add_extension(X509 *certificate, X509 *issuer, Extension wanted) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, wanted.id, wanted.value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool sign(X509 *certificate, X509 *issuer, const Extension *extensions, size_t count) {
    if (!X509_set_issuer_name(certificate, X509_get_subject_name(issuer)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_extension(certificate, issuer, extensions[i]))
            return false;
    return X509_sign(certificate, authority_key, EVP_sha256()) > 0;
}

static void make_authority(void) {
    // Python, from 3.13, insists on the key usage and on both key identifiers.
    static const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
    };
    authority_key = EVP_EC_gen("P-256");
    server_key = EVP_EC_gen("P-256");
    if (!authority_key || !server_key)
        return;
    AUTO_CERTIFICATE X509 *draft = draft_certificate("sandvault session authority", authority_key, AUTHORITY_DAYS);
    if (draft && sign(draft, draft, extensions, COUNT_OF(extensions)))
        authority = TAKE(draft);
}

static bool ensure_authority(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_authority);
    if (!authority)
        return error_set(error, "OpenSSL cannot make the session's certificate authority");
    return true;
}

bool authority_write_certificate(Buffer *pem, Error *error) {
    if (!ensure_authority(error))
        return false;
    BIO *memory = BIO_new(BIO_s_mem());
    bool is_written = memory && PEM_write_bio_X509(memory, authority);
    if (is_written) {
        char *bytes = NULL;
        long size = BIO_get_mem_data(memory, &bytes);
        buffer_append(pem, bytes, (size_t)size);
    }
    BIO_free(memory);
    if (!is_written)
        return error_set(error, "OpenSSL cannot write the session's certificate authority");
    return true;
}

bool authority_certify(SSL *connection, const char *host, Error *error) {
    if (!ensure_authority(error))
        return false;
    // A normalised host holds no comma, so it cannot add a second name.
    AUTO_FREE char *name = string_format("%s:%s", address_parse(host, &(Address){0}) ? "IP" : "DNS", host);
    const Extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_alt_name, name},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
    };
    // Clients go by the alternative name. The common name has room for only 64 characters.
    AUTO_CERTIFICATE X509 *certificate = draft_certificate("sandvault gateway", server_key, SERVER_DAYS);
    if (!certificate || !sign(certificate, authority, extensions, COUNT_OF(extensions)))
        return error_set(error, "OpenSSL cannot make a certificate for %s", host);
    if (!SSL_use_cert_and_key(connection, certificate, server_key, NULL, 1))
        return error_set(error, "OpenSSL cannot use the certificate for %s", host);
    return true;
}
