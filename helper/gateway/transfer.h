// One try at a request, and what libcurl's callbacks share meanwhile. This has the connection to the server, on which
// http_transfer.c or websocket.c then speaks.
#pragma once

#include <curl/curl.h>

#include "helper/gateway/fetcher.h"
#include "helper/gateway/reply.h"

typedef struct {
    Fetch *fetch;
    Fetcher *fetcher;
    CURL *curl;
    const UpstreamProxy *proxy; // if requests go to it in the clear
    ConnectionLog *log;
    BrokerReply reply;
    size_t body_position;
    uint64_t bytes_moved; // both ways, when on_progress last saw more
    int64_t last_moved_at;
    int64_t timeout_ms; // 0 for that of workflow.http
    bool lacks_option;  // libcurl refused one, so the request must not be made
    Error failure;      // ours, which says more than libcurl's
} Transfer;

// A macro, since an option's value may be of any type.
#define SET_OPTION(transfer, option, value)                                                                            \
    do {                                                                                                               \
        if (curl_easy_setopt((transfer)->curl, option, value) != CURLE_OK)                                             \
            (transfer)->lacks_option = true;                                                                           \
    } while (0)

// Adds the URL and the options of the connection to those that are set, and has libcurl act on them.
CURLcode transfer_perform(Transfer *transfer);
void transfer_release_lines(struct curl_slist **lines);

// http_transfer.c: sends the request, and passes its reply on.
CURLcode http_transfer_run(Transfer *transfer);
// websocket.c: the same for a WebSocket's handshake. If that succeeds, it carries the messages to their end.
CURLcode websocket_run(Transfer *transfer);
