// Tells GraphQL queries from mutations, and shows a request in few words. It reads only the outline of a document, and
// refuses whatever two servers might read differently. Nothing here does input or output.
#pragma once

#include "helper/gateway/http.h"

enum { GRAPHQL_MAX_BYTES = 256 << 10, GRAPHQL_MAX_DEPTH = 64, GRAPHQL_MAX_BATCH = 32 };

// Start one as `{0}`.
typedef struct {
    StringList changes; // the top fields of each mutation and subscription, so empty if there are only queries
    Buffer outline;     // the documents and their variables, with no comment or padding, and with long strings cut
} GraphqlRequest;

// Whether a normalised path is one at which servers take GraphQL and nothing else.
bool graphql_is_endpoint(const char *path);
// Each is false, with the reason, unless all of the input is understood.
bool graphql_read_document(const char *document, GraphqlRequest *request, Error *error);
// `query` is the URL's, with its "?", or "". `body` is the whole body.
bool graphql_read_request(const HttpHead *head, const char *query, const Buffer *body, GraphqlRequest *request,
                          Error *error);
void graphql_request_free(GraphqlRequest *request);
