// Makes a brokered request with libcurl, which verifies the server and follows no redirect.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/target.h"

// Keeps a connection to the server from one request of a peer to the next. Start one as `{0}`.
typedef struct {
    void *handle;
    const BrokeredSecret *brokered; // whose connection it is
} Fetcher;

typedef struct {
    const HttpHead *head;
    RequestBody body;
    Buffer start; // of the body, read ahead
    BrokeredSecret *brokered;
    char *path;        // as the server will see it
    const char *query; // with its "?", or ""
} Fetch;

// Once, before any thread starts.
bool fetcher_prepare(Error *error);
void fetcher_free(Fetcher *fetcher);

Endpoint fetch_endpoint(const Fetch *fetch);
// Reads the start of the body, so that it can be judged, and sent again if a kept connection turns out to be dead.
bool fetch_read_start(Fetch *fetch, Error *error);
// False if the peer's connection can carry no more. The error's code is 0 if a reply has begun.
bool fetch_run(Fetch *fetch, Fetcher *fetcher, Error *error);
void fetch_free(Fetch *fetch);
