// Reads a request that a client has signed for AWS with a false key, and words a refusal as AWS would. Nothing here
// does input or output.
#pragma once

#include "helper/gateway/http.h"
#include "helper/gateway/parameters.h"

enum { AWS_MAX_KEY_ID_BYTES = 128, AWS_MAX_SCOPE_BYTES = 64 };

// From the Authorization header.
typedef struct {
    char key_id[AWS_MAX_KEY_ID_BYTES + 1];
    char region[AWS_MAX_SCOPE_BYTES + 1], service[AWS_MAX_SCOPE_BYTES + 1];
} AwsScope;

// False unless the request has one Authorization header, which holds a signature of version 4.
bool aws_request_read_scope(const HttpHead *head, AwsScope *scope);
// Refuses, with the reason, each way of signing that cannot be done again, and a request that is not signed.
bool aws_request_check_form(const HttpHead *head, const Parameters *query, Error *error);
// The one spelling of an object's path, in which an empty segment counts. It stops at a query. NULL if it is malformed,
// or has a "." or ".." segment.
char *aws_request_spell_s3_path(const char *path);
// Adds the headers that a signature must cover, with their names in lower case.
void aws_request_list_signed_headers(const HttpHead *head, Parameters *headers);
// The body of a refusal, in the form that this request's client can print. `headers` gets the lines that go with it.
char *aws_request_word_refusal(const HttpHead *head, const char *host, const char *reason, const char **headers);
