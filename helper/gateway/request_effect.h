// Whether a request may change something, where its method alone does not tell. A rule with the method WRITE asks this.
#pragma once

#include "helper/gateway/fetch.h"
#include "helper/gateway/graphql.h"

typedef struct {
    bool changes_nothing;
    bool is_push;       // exactly as git sends one
    bool is_push_probe; // with no ref: git tries its credentials so
    bool is_graphql;
    bool is_understood; // if it is GraphQL. Otherwise `problem` says why not
    Error problem;
    GraphqlRequest graphql;
} RequestEffect;

// The start of the body has been read.
void request_effect_find(const Fetch *fetch, RequestEffect *effect);
void request_effect_free(RequestEffect *effect);
