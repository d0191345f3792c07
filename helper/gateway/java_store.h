// A trust store for Java, which reads no PEM. The format is JKS, which every Java reads with or without its password.
#pragma once

#include "lib/base/buffer.h"

// Appends a store of the certificates in `pem`.
void java_store_write(const char *pem, Buffer *store);
