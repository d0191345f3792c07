// The session's certificate authority. It is made on first use, and its key exists only in this process's memory. Only
// programs in the session are told to trust it. Any thread may call these.
#pragma once

#include <openssl/ssl.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

// Appends the authority's certificate, in PEM.
bool authority_write_certificate(Buffer *pem, Error *error);
// Gives a server's connection a new certificate for a normalised host, and its key.
bool authority_certify(SSL *connection, const char *host, Error *error);
