// What a Fetch keeps of a request that is signed again for AWS. Start one as `{0}`.
#pragma once

#include "helper/gateway/aws_call.h"
#include "helper/gateway/aws_request.h"

// A body that is signed waits in memory, so there is a limit for one request, and one for all at a time.
enum { AWS_MAX_BODY_BYTES = 16 << 20, AWS_MAX_HELD_BYTES = 128 << 20 };

typedef struct {
    bool is_admitted; // false for every other request
    AwsScope scope;
    AwsCall call;
    HttpHead signed_head;
    size_t held; // the bytes of its body that count towards the limit for all requests
} AwsState;

// Counts more of the body. False if all requests together now hold too much.
bool aws_state_hold(AwsState *state, size_t size);
void aws_state_free(AwsState *state);
