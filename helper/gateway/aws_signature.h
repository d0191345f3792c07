// Has libcurl make a signature of AWS's version 4. Any thread may call this, once libcurl has been started.
#pragma once

#include "helper/gateway/parameters.h"

#define AWS_ALGORITHM "AWS4-HMAC-SHA256"

// What a signature covers.
typedef struct {
    const char *method;
    const char *path; // as it is sent, with no "." or ".." segment
    const Parameters *query;
    // Names in lower case, each once. They include host, x-amz-date and x-amz-content-sha256.
    const Parameters *headers;
    const char *region, *service;
} AwsSignedParts;

// Whether the service takes a path as the name of an object, and so neither tidies it nor escapes it again.
bool aws_service_is_s3(const char *service);
// The value of the Authorization header. NULL, with the reason, where this machine's libcurl would get it wrong.
char *aws_signature_make(const AwsSignedParts *parts, const char *key_id, const char *secret_key, Error *error);
