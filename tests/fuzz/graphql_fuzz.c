// A GraphQL request: as a document, as a body in JSON, and as the query of a URL.
#include "helper/gateway/graphql.h"
#include "tests/fuzz/fuzz.h"

static void read_document(const char *document) {
    AUTO(graphql_request_free) GraphqlRequest alone = {0};
    if (!graphql_read_document(document, &alone, &(Error){0}))
        return;
    // Nothing that is understood can hide a mutation that comes after it.
    AUTO_FREE char *longer = string_format("%s\nmutation{planted}", document);
    AUTO(graphql_request_free) GraphqlRequest followed = {0};
    fuzz_require(graphql_read_document(longer, &followed, &(Error){0}));
    fuzz_require(followed.changes.count == alone.changes.count + 1);
}

static void read_request(const char *query, const Buffer *body) {
    static const char text[] = "POST /graphql HTTP/1.1\r\nContent-Type: application/json\r\n\r\n";
    AUTO_HEAD HttpHead head = {0};
    fuzz_require(http_parse_head(text, strlen(text), &head, &(Error){0}) == PARSE_DONE);
    AUTO(graphql_request_free) GraphqlRequest request = {0};
    if (!graphql_read_request(&head, query, body, &request, &(Error){0}))
        return;
    for (size_t i = 0; i < request.changes.count; i++)
        fuzz_require(strstr(buffer_text(&request.outline), request.changes.items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer input = {0};
    buffer_append(&input, data, size);
    read_document(buffer_text(&input));
    read_request("", &input);
    AUTO_FREE char *query = string_format("?%s", buffer_text(&input));
    read_request(query, &(Buffer){0});
    return 0;
}
