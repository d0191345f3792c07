// One request that the gateway reads, judges, and then makes itself: at the broker, or to a host that is inspected.
// judge.h decides on it, and fetcher.h makes it.
#pragma once

#include "helper/gateway/aws_state.h"
#include "helper/gateway/brokered_secret.h"
#include "helper/gateway/request_body.h"
#include "helper/gateway/target.h"
#include "lib/policy/request.h"
#include "lib/policy/route.h"

enum { FETCH_MAX_SECRETS = 8 };

// A secret whose rules and budget apply to a request.
typedef struct {
    BrokeredSecret *brokered;
    bool is_carried; // a header that may hold it has its placeholder
    char *value;     // if so, once the request has been admitted
} SecretUse;

typedef struct Fetch Fetch;

// Changes a reply on its way to the client.
typedef struct {
    char *(*edit_header)(const Fetch *fetch, const char *name, const char *value); // optional; NULL drops the header
    bool (*holds_body)(unsigned status);
    void (*edit_body)(const Fetch *fetch, Buffer *body); // gets a held body whole, before it is scrubbed
} ReplyEditor;

struct Fetch {
    const HttpHead *head;
    RequestBody body;
    Buffer body_start;    // read ahead
    bool has_read_to_end; // in reading ahead

    // Where it goes.
    Endpoint endpoint;
    bool tls;
    bool is_at_broker;  // it came to the gateway's own address
    char *written_path; // as the client wrote it
    char *path;         // normalised, which is how it is judged
    const char *query;  // with its "?", or ""

    // What the judging has found.
    Route route;
    SecretUse secrets[FETCH_MAX_SECRETS];
    size_t secret_count;
    bool is_read_only;         // network.read alone admits it
    bool is_guarded;           // the agent may bring no credential of its own
    bool has_ticket;           // an LFS server has named its address
    bool is_lfs;               // it is one of LFS's, and either changes nothing or has been approved
    const ReplyEditor *editor; // or NULL
    json_t *editor_notes;
    AwsState aws;
};

// Sets the paths and the query. `rest` is a path and a query, to go below `base`. False, with code 403, for a path
// that cannot be judged.
bool fetch_set_path(Fetch *fetch, const char *base, const char *rest, Error *error);
// The path that the server is to get: as it was written, unless a rule has admitted the normalised one.
const char *fetch_path_to_send(const Fetch *fetch);
// With the path that is sent, and the query.
char *fetch_url(const Fetch *fetch);
// It points into the Fetch.
WebRequest fetch_as_request(const Fetch *fetch);
bool fetch_is_websocket(const Fetch *fetch);
// Whether the secret's value may go into this header.
bool fetch_may_carry(const Fetch *fetch, const BrokeredSecret *brokered, const char *header);

// Tells a client that waits for it to send the body.
void fetch_invite_body(Fetch *fetch);
// Does that, and reads the start of the body, so that it can be judged, and sent again if need be.
bool fetch_read_body_start(Fetch *fetch, Error *error);
// Whether `body_start` is the whole body.
bool fetch_has_whole_body(const Fetch *fetch);
// The error for a body that cannot be read. Returns false.
bool fetch_refuse_body(Error *error);

// Tells the person and the audit log.
void fetch_report_denial(const Fetch *fetch, const char *reason);
void fetch_free(Fetch *fetch);
