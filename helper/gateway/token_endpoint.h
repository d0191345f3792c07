// A request to a login's token endpoint. Its reply is kept whole, and no byte of it goes to a client.
#pragma once

#include "helper/gateway/brokered_secret.h"
#include "lib/base/list.h"

typedef struct {
    const BaseUrl *url;
    const BrokeredSecret *brokered; // under whose name it is logged
    StringList headers;             // as "Name: value"
    const char *body;
    // What came back.
    long status;
    Buffer reply; // inflated
} TokenRequest;

// Sends a POST. It goes on if the client hangs up, since the reply may hold the only token that still works. An error's
// code is the status with which to refuse.
bool token_request_run(TokenRequest *request, Error *error);
void token_request_free(TokenRequest *request);
