#include "tests/unit/unit.h"

#include "helper/gateway/graphql.h"
#include "lib/base/text.h"

#define JSON "Content-Type: application/json"

// The changes with commas between, or "!" and the reason why it is not understood.
static char *verdict(bool is_understood, const GraphqlRequest *request, const Error *error) {
    if (!is_understood)
        return string_format("!%s", error->message);
    return list_join(&request->changes, ",");
}

static char *read_document(const char *document) {
    AUTO(graphql_request_free) GraphqlRequest request = {0};
    Error error = {0};
    bool is_understood = graphql_read_document(document, &request, &error);
    return verdict(is_understood, &request, &error);
}

static char *read_request(const char *headers, const char *query, const char *body_text, GraphqlRequest *request) {
    AUTO_HEAD HttpHead head = {0};
    AUTO_FREE char *text = string_format("POST /graphql HTTP/1.1\r\n%s\r\n\r\n", headers);
    assert_int_equal(http_parse_head(text, strlen(text), &head, &(Error){0}), PARSE_DONE);
    AUTO_BUFFER Buffer body = {0};
    buffer_append_text(&body, body_text);
    Error error = {0};
    bool is_understood = graphql_read_request(&head, query, &body, request, &error);
    return verdict(is_understood, request, &error);
}

static void append_repeated(Buffer *text, const char *piece, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_append_text(text, piece);
}

static void only_a_real_mutation_is_a_change(void **state) {
    static const char *const cases[][2] = {
        {"{ viewer { login } }", ""},
        {BYTE_ORDER_MARK "query {\r\n a\r\n}\r\n", ""},
        {"query Q($a: [In!] = [{b: -1.5e+3}]) @live { mutation { ...F } } fragment F on T { ... on U { a } }", ""},
        {"# mutation { a }\n{ search(q: \"} mutation { a \\\" \") }", ""},
        {"{ a(b: \"\"\" } \" \n mutation { c \"\"\") }", ""},
        {"mutation { deleteRef(input: {a: 1}) { id } }", "deleteRef"},
        {"query A { a } mutation B { b } query C { c }", "b"},
        {"{ a(b: \"#\") } mutation { c }", "c"},
        {"{ a(b: \"\\\\\") } mutation { c }", "c"},
        {"{ a # \"\n} mutation { c } # \"", "c"},
        {"mutation M($a: In = {b: 1}) { addComment # x\n : deleteRef @skip(if: false) { id }, two }", "deleteRef,two"},
        {",mutation,{,a,}", "a"},
        {"subscription { events }", "events"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *changes = read_document(cases[i][0]);
        assert_string_equal(changes, cases[i][1]);
    }
}

static void a_document_that_servers_could_read_differently_is_not_understood(void **state) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"{ a", "cut short"},
        {"query Q", "cut short"},
        {"{ a ) }", "brackets"},
        {"{ a } }", "starts no operation"},
        {"Mutation { a }", "starts no operation"},
        {"type T { a: Int }", "starts no operation"},
        {"query Q mutation { a }", "out of place"},
        {"\"about\" mutation { a }", "outside every operation"},
        {"{ a } # \rmutation { b }", "control"},
        {"{ a } # \xe2\x80\xa8 mutation { b }", "line separator"},
        {"{ a(b: \"\n\") }", "where a string ends"},
        {"{ a(b: \"\\", "where a string ends"},
        {"{ a(b: \"\"\" \\\"\"\") } mutation { c(d: \"\"\") }", "where a string ends"},
        {"{ a(b: \"\"\" \"\"\"\") }", "where a string ends"},
        {"{ a(b: 'c') }", "character"},
        {"mutation { ...F } fragment F on Mutation { a }", "from a fragment"},
        {"mutation { }", "no field"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *reason = read_document(cases[i][0]);
        assert_contains(reason, cases[i][1]);
    }
}

static void nesting_has_a_limit(void **state) {
    for (size_t depth = GRAPHQL_MAX_DEPTH; depth <= GRAPHQL_MAX_DEPTH + 1; depth++) {
        AUTO_BUFFER Buffer document = {0};
        append_repeated(&document, "{a", depth);
        append_repeated(&document, "}", depth);
        AUTO_FREE char *result = read_document(buffer_text(&document));
        assert_string_equal(result, depth == GRAPHQL_MAX_DEPTH ? "" : "!it nests more than 64 deep");
    }
}

static void a_request_is_understood_only_in_its_plain_forms(void **state) {
    static const char *const cases[][4] = {
        {JSON, "", "{\"query\":\"{a}\",\"variables\":{\"query\":\"mutation{b}\"},\"operationName\":null}", ""},
        {JSON "; charset=UTF-8", "", "[{\"query\":\"{a}\"},{\"query\":\"\\u006dutation{b}\"}]", "b"},
        {"A: b", "?query=%7Ba+b%7D&variables=%7B%7D", "", ""},
        {"A: b", "?%71uery=mutation%7Ba%7D", "", "a"},
        {"A: b", "?query={a}&query=mutation{b}", "", "!its URL has 'query' twice"},
        {"A: b", "?variables=1;query=mutation{b}&query={a}", "", "!the query of its URL is malformed"},
        {"A: b", "?query={a}%00mutation{b}", "", "!the query of its URL is malformed"},
        {"A: b", "?query={a}&_method=POST", "", "!it has '_method'"},
        {JSON, "?query=mutation{b}", "{\"query\":\"{a}\"}", "!it has both"},
        {JSON, "", "{\"query\":\"mutation{b}\",\"\\u0071uery\":\"{a}\"}", "!its JSON is malformed: duplicate"},
        {JSON, "", "{\"query\":\"{a}\\u0000mutation{b}\"}", "!its JSON is malformed"},
        {JSON, "", "{\"query\":\"{a}\"}{\"query\":\"mutation{b}\"}", "!its JSON is malformed"},
        {JSON, "", "{\"query\":\"{a}\",\"Query\":\"mutation{b}\"}", "!it has 'Query'"},
        {JSON, "", "{\"query\":\"{a}\",\"extensions\":{\"persistedQuery\":{}}}", "!it has 'extensions'"},
        {JSON, "", "{\"operationName\":\"Stored\"}", "!it has no document"},
        {JSON, "", "[[{\"query\":\"{a}\"}]]", "!it has no document"},
        {JSON, "", "[]", "!a batch must have"},
        {JSON "\r\nContent-Encoding: gzip", "", "{\"query\":\"{a}\"}", "!it has a Content-Encoding"},
        {JSON "\r\nContent-Type: application/x-www-form-urlencoded", "", "{\"query\":\"{a}\"}", "!its Content-Type"},
        {JSON "; charset=utf-7", "", "{\"query\":\"{a}\"}", "!its Content-Type"},
        {"A: b", "", "{\"query\":\"{a}\"}", "!its Content-Type"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(graphql_request_free) GraphqlRequest request = {0};
        AUTO_FREE char *result = read_request(cases[i][0], cases[i][1], cases[i][2], &request);
        if (cases[i][3][0] == '!')
            assert_contains(result, cases[i][3]);
        else
            assert_string_equal(result, cases[i][3]);
    }
}

static void padding_hides_nothing_in_the_outline(void **state) {
    AUTO_BUFFER Buffer body = {0};
    buffer_append_text(&body, "{\"variables\":{\"pad\":\"");
    append_repeated(&body, "x", 50000);
    buffer_append_text(&body, "\",\"id\":\"R_1\"},\"query\":\"#");
    append_repeated(&body, "y", 50000);
    append_repeated(&body, "\\n ,", 10000);
    buffer_append_text(&body, "mutation M($id: ID!) { drop(why: \\\"");
    append_repeated(&body, "z", 1000);
    buffer_append_text(&body, "\\\", id: $id) { ok } }\"}");
    AUTO(graphql_request_free) GraphqlRequest request = {0};
    AUTO_FREE char *changes = read_request(JSON, "", buffer_text(&body), &request);
    assert_string_equal(changes, "drop");
    assert_in_range(request.outline.length, 1, 600);
    assert_contains(buffer_text(&request.outline), "mutation M($id:ID!){drop(why:\"zzz");
    assert_contains(buffer_text(&request.outline), "z[and 800 more bytes]\" id:$id){ok}} with {\"pad\":\"xxx");
    assert_contains(buffer_text(&request.outline), "x[and 49800 more bytes]\",\"id\":\"R_1\"}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_real_mutation_is_a_change),
        cmocka_unit_test(a_document_that_servers_could_read_differently_is_not_understood),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(a_request_is_understood_only_in_its_plain_forms),
        cmocka_unit_test(padding_hides_nothing_in_the_outline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
