// The gateway as the TLS server of a client. Nothing here does input or output: it works on the Client's buffers, and
// client.c moves their bytes.
#pragma once

#include "helper/gateway/client.h"

typedef enum {
    HANDSHAKE_DONE,
    HANDSHAKE_MORE,      // it needs more bytes from the client
    HANDSHAKE_NO_HTTP_1, // the client offers only other protocols, such as HTTP/2
    HANDSHAKE_FAILED,
} HandshakeResult;

// From now on the client's bytes are encrypted, those that are pending too.
bool client_tls_begin(Client *client, const char *host, Error *error);
// Goes as far as `encrypted` allows, and adds to `outgoing`. After HANDSHAKE_FAILED the error has OpenSSL's reason.
HandshakeResult client_tls_shake_hands(Client *client, Error *error);
// Moves every whole record from `encrypted` to `pending`. False, with errno as for client_read_more, if no more can
// come.
bool client_tls_decrypt(Client *client);
// Adds to `outgoing`.
bool client_tls_encrypt(Client *client, const void *bytes, size_t size);
// Adds to `outgoing` the record that says that nothing was cut off.
void client_tls_close(Client *client);
void client_tls_free(Client *client);
