// Makes a brokered request with libcurl, which verifies the server and follows no redirect.
#pragma once

#include "helper/gateway/credential.h"
#include "helper/gateway/request_body.h"
#include "helper/gateway/target.h"

// Keeps a connection to the server from one request of a client to the next. Start one as `{0}`.
typedef struct {
    void *handle;                   // libcurl's
    const BrokeredSecret *brokered; // whose connection it is
} Fetcher;

// One brokered request.
typedef struct {
    const HttpHead *head;
    RequestBody body;
    Buffer body_start; // read ahead
    BrokeredSecret *brokered;
    char *path;        // as the server will see it
    const char *query; // with its "?", or ""
} Fetch;

// Call it once, before any thread starts.
bool fetcher_prepare(Error *error);
void fetcher_free(Fetcher *fetcher);

Endpoint fetch_endpoint(const Fetch *fetch);
// Reads the start of the body, so that it can be judged, and sent again if a kept connection turns out to be dead.
bool fetch_read_body_start(Fetch *fetch, Error *error);
// Sends the request and passes its reply on. False if the client's connection can carry no more. The error's code is
// then 0 if a reply has begun, and otherwise the status with which to refuse.
bool fetch_run(Fetch *fetch, Fetcher *fetcher, Error *error);
void fetch_free(Fetch *fetch);
