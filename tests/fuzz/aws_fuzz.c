// A request to AWS, with its body: its signature's scope, its host, its path, its query and the operation that it
// calls.
#include "helper/gateway/aws_call.h"
#include "helper/gateway/aws_hosts.h"
#include "helper/gateway/aws_request.h"
#include "tests/fuzz/fuzz.h"

static void spell_path(const char *target) {
    AUTO_FREE char *once = aws_request_spell_s3_path(target);
    if (!once)
        return;
    AUTO_FREE char *twice = aws_request_spell_s3_path(once);
    fuzz_require(twice && strcmp(once, twice) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_HEAD HttpHead head = {0};
    if (http_parse_head((const char *)data, size, &head, &(Error){0}) != PARSE_DONE)
        return 0;
    const char *host = http_header(&head, "host") ? http_header(&head, "host") : "";
    aws_host_is_service(host);
    spell_path(head.target);
    const char *query = head.target + strcspn(head.target, "?");
    AUTO(parameters_free) Parameters parameters = {0};
    parameters_parse(query[0] ? query + 1 : "", &parameters);
    Error error = {0};
    if (!aws_request_check_form(&head, &parameters, &error)) {
        const char *headers = NULL;
        AUTO_FREE char *refusal = aws_request_word_refusal(&head, host, error.message, &headers);
        fuzz_require(refusal);
        return 0;
    }
    AwsScope scope;
    fuzz_require(aws_request_read_scope(&head, &scope));
    AUTO(parameters_free) Parameters signed_headers = {0};
    aws_request_list_signed_headers(&head, &signed_headers);
    AUTO_BUFFER Buffer body = {0};
    buffer_append(&body, data + head.size, size - head.size);
    AUTO_FREE char *path = string_format("%.*s", (int)(query - head.target), head.target);
    AUTO(aws_call_free) AwsCall call = aws_call_read(scope.service, &head, path, query, &body);
    if (strcmp(scope.service, "sts") == 0 && list_contains(&call.operations, "AssumeRole"))
        fuzz_require(call.verdict == AWS_CALL_REFUSED);
    return 0;
}
