// Makes judged requests with libcurl, which verifies the server and follows no redirect.
#pragma once

#include "helper/gateway/connection_log.h"
#include "helper/gateway/fetch.h"
#include "helper/gateway/outbound.h"

// Keeps a connection to the server from one request of a client to the next. Start one as `{0}`, and do not move it.
typedef struct {
    void *handle; // libcurl's
    int server;   // the socket of its connection, while there is a handle
    // The terms on which that connection was made.
    OutboundRequest outbound;
    bool trusts_only_system;
    bool was_asked_for_certificate;
    // Requests with no secret are logged together, as a connection is.
    ConnectionLog log;
    bool is_logging;
} Fetcher;

// Call it once, before any thread starts.
bool fetcher_prepare(Error *error);
// Sends the request and passes its reply on. False if the client's connection can carry no more. The error's code is
// then 0 if a reply has begun, and otherwise the status with which to refuse.
bool fetcher_run(Fetcher *fetcher, Fetch *fetch, Error *error);
void fetcher_free(Fetcher *fetcher);
