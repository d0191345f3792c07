// Which operation a request to AWS calls, and whether its reply would bring a credential into the session. Nothing here
// does input or output.
#pragma once

#include "helper/gateway/http.h"

// From the mildest.
typedef enum {
    AWS_CALL_PASSES,
    AWS_CALL_WAITS,   // it may hand out a secret or lasting access, so the person decides
    AWS_CALL_REFUSED, // it exists to hand out a key
} AwsVerdict;

typedef struct {
    // Every operation that some server might take it for, such as "AssumeRole". A REST call names none.
    StringList operations;
    AwsVerdict verdict;
    bool changes_nothing; // by its method, or by the names of its operations
} AwsCall;

// `service` is the one in the signature's scope, which AWS holds a request to. `query` has its "?", or is "". `body` is
// the whole body, and is not read for S3.
AwsCall aws_call_read(const char *service, const HttpHead *head, const char *path, const char *query,
                      const Buffer *body);
void aws_call_free(AwsCall *call);
