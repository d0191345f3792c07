#include "helper/gateway/client_tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <string.h>

#include "helper/gateway/authority.h"

// In ALPN's spelling: each name follows its length.
#define HTTP_1_PROTOCOLS "\x08http/1.1\x08http/1.0"
// The fastest first. The connection never leaves the machine.
#define TLS_1_3_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

enum { RECORD_BYTES = 16 << 10 };

// These never change after prepare_library. `server_context` stays NULL if that fails.
static SSL_CTX *server_context;
static BIO_METHOD *buffer_method;

static int read_from_buffer(BIO *bio, char *bytes, int capacity) {
    Client *client = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    size_t left = client->encrypted.length - client->encrypted_used;
    if (left == 0) {
        buffer_consume(&client->encrypted, client->encrypted_used);
        client->encrypted_used = 0;
        BIO_set_retry_read(bio);
        return -1;
    }
    size_t count = left < (size_t)capacity ? left : (size_t)capacity;
    memcpy(bytes, client->encrypted.data + client->encrypted_used, count);
    client->encrypted_used += count;
    return (int)count;
}

static int write_to_buffer(BIO *bio, const char *bytes, int size) {
    Client *client = BIO_get_data(bio);
    buffer_append(&client->outgoing, bytes, (size_t)size);
    return size;
}

// OpenSSL insists that a flush succeeds. It can do without the rest.
static long control_buffer(BIO *bio, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context) {
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, (const unsigned char *)HTTP_1_PROTOCOLS,
                                       sizeof HTTP_1_PROTOCOLS - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void prepare_library(void) {
    buffer_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "client");
    if (!buffer_method)
        return;
    BIO_meth_set_read(buffer_method, read_from_buffer);
    BIO_meth_set_write(buffer_method, write_to_buffer);
    BIO_meth_set_ctrl(buffer_method, control_buffer);
    server_context = SSL_CTX_new(TLS_server_method());
    if (!server_context)
        return;
    SSL_CTX_set_min_proto_version(server_context, TLS1_2_VERSION);
    SSL_CTX_set_ciphersuites(server_context, TLS_1_3_CIPHERS);
    SSL_CTX_set_alpn_select_cb(server_context, choose_protocol, NULL);
    // No connection is resumed, so each is tied to the host for which its certificate was made.
    SSL_CTX_set_options(server_context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_num_tickets(server_context, 0);
    SSL_CTX_set_session_cache_mode(server_context, SSL_SESS_CACHE_OFF);
}

bool client_tls_begin(Client *client, const char *host, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_library);
    client->tls = server_context ? SSL_new(server_context) : NULL;
    BIO *buffers = client->tls ? BIO_new(buffer_method) : NULL;
    if (!buffers)
        return error_set(error, "OpenSSL cannot start a connection");
    BIO_set_data(buffers, client);
    BIO_set_init(buffers, 1);
    SSL_set_bio(client->tls, buffers, buffers);
    client->encrypted = client->pending;
    client->pending = (Buffer){0};
    return authority_certify(client->tls, host, error);
}

HandshakeResult client_tls_shake_hands(Client *client, Error *error) {
    ERR_clear_error();
    int result = SSL_accept(client->tls);
    if (result == 1)
        return HANDSHAKE_DONE;
    if (SSL_get_error(client->tls, result) == SSL_ERROR_WANT_READ)
        return HANDSHAKE_MORE;
    unsigned long failure = ERR_peek_last_error();
    if (ERR_GET_REASON(failure) == SSL_R_NO_APPLICATION_PROTOCOL)
        return HANDSHAKE_NO_HTTP_1;
    const char *reason = ERR_reason_error_string(failure);
    error_set(error, "%s", reason ? reason : "no reason is known");
    return HANDSHAKE_FAILED;
}

bool client_tls_decrypt(Client *client) {
    ERR_clear_error();
    for (;;) {
        int count = SSL_read(client->tls, buffer_reserve(&client->pending, RECORD_BYTES), RECORD_BYTES);
        buffer_commit(&client->pending, count > 0 ? (size_t)count : 0);
        if (count > 0)
            continue;
        int state = SSL_get_error(client->tls, count);
        errno = state == SSL_ERROR_ZERO_RETURN ? 0 : EPROTO;
        return state == SSL_ERROR_WANT_READ;
    }
}

bool client_tls_encrypt(Client *client, const void *bytes, size_t size) {
    size_t written = 0;
    return size == 0 || SSL_write_ex(client->tls, bytes, size, &written);
}

void client_tls_close(Client *client) {
    if (SSL_is_init_finished(client->tls))
        SSL_shutdown(client->tls);
}

void client_tls_free(Client *client) {
    SSL_free(TAKE(client->tls));
    buffer_free(&client->encrypted);
}
