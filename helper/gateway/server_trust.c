#include "helper/gateway/server_trust.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <string.h>

#include "helper/gateway/settings.h"

// NULL on failure.
static X509_STORE *load_store(const char *pem) {
    X509_STORE *store = X509_STORE_new();
    BIO *input = BIO_new_mem_buf(pem, -1);
    STACK_OF(X509_INFO) *entries = store && input ? PEM_X509_INFO_read_bio(input, NULL, NULL, NULL) : NULL;
    BIO_free(input);
    if (!entries) {
        X509_STORE_free(store);
        return NULL;
    }
    for (int i = 0; i < sk_X509_INFO_num(entries); i++)
        X509_STORE_add_cert(store, sk_X509_INFO_value(entries, i)->x509);
    sk_X509_INFO_pop_free(entries, X509_INFO_free);
    // Both are as libcurl would have it.
    X509_STORE_load_path(store, X509_get_default_cert_dir());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    return store;
}

// libcurl would parse every root again for each connection, which takes many times as long as the handshake.
static X509_STORE *shared_store(bool only_system) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static X509_STORE *systems, *callers;
    pthread_mutex_lock(&lock);
    if (only_system && !systems) {
        AUTO_BUFFER Buffer bundle = {0};
        upstream_read_system_bundle(&bundle);
        systems = load_store(buffer_text(&bundle));
    }
    if (!only_system && !callers)
        callers = load_store(gateway_settings.upstream.certificates);
    X509_STORE *store = only_system ? systems : callers;
    pthread_mutex_unlock(&lock);
    return store;
}

// The gateway has no certificate to give.
static int on_certificate_request(SSL *connection, X509 **certificate, EVP_PKEY **key) {
    bool *was_asked = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    *was_asked = true;
    return 0;
}

static CURLcode prepare_context(SSL_CTX *context, bool only_system, bool *asked_for_certificate) {
    X509_STORE *store = shared_store(only_system);
    if (!store)
        return CURLE_SSL_CACERT_BADFILE;
    SSL_CTX_set1_cert_store(context, store);
    SSL_CTX_set_app_data(context, asked_for_certificate);
    SSL_CTX_set_client_cert_cb(context, on_certificate_request);
    return CURLE_OK;
}

static CURLcode prepare_for_system(CURL *curl, void *context, void *asked_for_certificate) {
    return prepare_context(context, true, asked_for_certificate);
}

static CURLcode prepare_for_caller(CURL *curl, void *context, void *asked_for_certificate) {
    return prepare_context(context, false, asked_for_certificate);
}

// On macOS it has Apple's library instead, which must not be given our objects.
static bool curl_has_our_openssl(void) {
    const char *version = curl_version_info(CURLVERSION_NOW)->ssl_version;
    AUTO_FREE char *ours = string_format("OpenSSL/%s", OpenSSL_version(OPENSSL_VERSION_STRING));
    return version && strcmp(version, ours) == 0;
}

static bool share_store(CURL *curl, bool only_system, bool *asked_for_certificate) {
    if (curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) != CURLE_OK)
        return false;
    if (curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) != CURLE_OK)
        return false;
    if (curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, asked_for_certificate) != CURLE_OK)
        return false;
    curl_ssl_ctx_callback prepare = only_system ? prepare_for_system : prepare_for_caller;
    return curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, prepare) == CURLE_OK;
}

bool server_trust_set(CURL *curl, bool only_system, bool *asked_for_certificate) {
    char *certificates = gateway_settings.upstream.certificates;
    if (!certificates[0])
        only_system = true;
    if (curl_has_our_openssl())
        return share_store(curl, only_system, asked_for_certificate);
    if (only_system)
        return true;
    struct curl_blob blob = {.data = certificates, .len = strlen(certificates), .flags = CURL_BLOB_NOCOPY};
    return curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob) == CURLE_OK;
}
