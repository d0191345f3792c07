#include "tests/unit/unit.h"

#include <stdlib.h>

#include "helper/gateway/dns.h"
#include "helper/gateway/git_push.h"
#include "helper/gateway/oauth.h"
#include "helper/gateway/target.h"
#include "helper/gateway/tls.h"
#include "lib/base/text.h"
#include "lib/git/push.h"
#include "lib/policy/repository.h"
#include "lib/policy/url_path.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define OLD_ID "1111111111111111111111111111111111111111"
#define NEW_ID "2222222222222222222222222222222222222222"
#define NO_ID "0000000000000000000000000000000000000000"

static const char request[] = "POST http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\nContent-Length:  3 \r\n\r\n";
static const char query[] = "\x12\x34\1\0\0\1\0\0\0\0\0\0\3Www\4test\0\0\1\0\1";
static const char push[] =
    "006a" OLD_ID " " NEW_ID " refs/heads/a\0 atomic0063" OLD_ID " " NO_ID " refs/tags/v1\n0000PACK";

static void a_head_is_done_only_at_its_last_byte(void **state) {
    AUTO_HEAD HttpHead head = {0};
    for (size_t size = 0; size < strlen(request); size++)
        assert_int_equal(http_parse_head(request, size, &head, &(Error){0}), PARSE_MORE);
    assert_int_equal(http_parse_head(BYTES(request), &head, &(Error){0}), PARSE_DONE);
    assert_int_equal(head.size, strlen(request));
    assert_int_equal(head.length, 3);
    assert_string_equal(http_header(&head, "HOST"), "a.test");
}

static void a_head_that_two_servers_could_frame_differently_is_refused(void **state) {
    static const char *const headers[] = {
        "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding : chunked",
        "Transfer-Encoding:\vchunked",
        "Content-Length: +1",
        "Content-Length: 1, 1",
        "Content-Length: 99999999999999999999",
        "A: b\r\n folded",
        "A: b\rContent-Length: 1",
        "Host: a\r\nhost: b",
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        AUTO_HEAD HttpHead head = {0};
        AUTO_FREE char *text = string_format("POST / HTTP/1.1\r\n%s\r\n\r\n", headers[i]);
        Error error = {0};
        assert_int_equal(http_parse_head(text, strlen(text), &head, &error), PARSE_BAD);
        assert_int_equal(error.code, 400);
    }
}

static void a_chunk_line_is_hexadecimal_and_ends_in_crlf(void **state) {
    uint64_t length = 0;
    size_t used = 0;
    assert_int_equal(http_parse_chunk_line(BYTES("1aF;x=y\r\nrest"), &length, &used), PARSE_DONE);
    assert_int_equal(length, 0x1af);
    assert_int_equal(used, 9);
    static const char *const bad[] = {
        "\n", "5\n", "0x5\r\n", "-1\r\n", " 5\r\n", "5;a\rb\r\n", "10000000000000005\r\n"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(http_parse_chunk_line(bad[i], strlen(bad[i]), &length, &used), PARSE_BAD);
}

static void other_protocols_are_not_taken_for_http(void **state) {
    assert_int_equal(http_recognise(BYTES("\r\nget\t/ http/1.1\r\n")), PARSE_DONE);
    assert_int_equal(http_recognise(BYTES("GET /a HTT")), PARSE_MORE);
    assert_int_equal(http_recognise(BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\n")), PARSE_BAD);
    assert_int_equal(http_recognise(BYTES("GET key\r\n")), PARSE_BAD);
    assert_int_equal(http_recognise(BYTES("PRI * HTTP/2.0\r\n")), PARSE_BAD);
    assert_int_equal(http_recognise(BYTES("\0\0\0\x08")), PARSE_BAD);
    assert_int_equal(tls_recognise(BYTES("\x16\3\0\0\7\0")), PARSE_BAD);
}

static void a_path_has_one_spelling(void **state) {
    static const char *const cases[][2] = {
        {"", "/"},
        {"/v1//a/./b/", "/v1/a/b/"},
        {"/v1/../admin?x=/../", "/admin"},
        {"/../../a", "/a"},
        {"/v1/%2e%2E/%61", "/a"},
        {"/@scope%2fname", "/@scope%2Fname"},
        {"/a/b/..", "/a/"},
        {"/a..b/...", "/a..b/..."},
        {"/\xc3\xa9", "/%C3%A9"},
        {"/v1/..%2fa"},
        {"/v1/%252e%252e/a"},
        {"/v1/..;/a"},
        {"/v1/..\\a"},
        {"/v1/a%5c..%5c..%5cb"},
        {"/a%00"},
        {"/a%zz"},
        {"/a#b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *normal = url_path_normalise(cases[i][0]);
        assert_string_equal(normal ? normal : "refused", cases[i][1] ? cases[i][1] : "refused");
    }
}

static void a_rule_matches_the_whole_method_and_path(void **state) {
    assert_true(url_path_matches_rule("POST /v1/*", "POST", "/v1/a/b"));
    assert_true(url_path_matches_rule("* /m/*:count", "GET", "/m/a:count:count"));
    assert_true(url_path_matches_rule("/a", "PUT", "/a"));
    assert_false(url_path_matches_rule("POST /v1/*", "POS", "/v1/a"));
    assert_false(url_path_matches_rule("POST /v1/*", "POST", "/v10"));
    assert_false(url_path_matches_rule("/a", "GET", "/a/b"));
}

static void put_number(Buffer *bytes, size_t number, int width) {
    while (width-- > 0)
        buffer_append(bytes, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

// A hello that gives the name `names` times, in records of `record_size` bytes.
static void build_hello(Buffer *records, int names, size_t record_size) {
    static const char name[] = "\0\0\0\x0b\0\x09\0\0\6A.Test";
    AUTO_BUFFER Buffer hello = {0};
    size_t extensions = (size_t)names * (sizeof name - 1);
    put_number(&hello, 1 << 24 | (43 + extensions), 4);
    text_append(&hello, "\3\3%32s", "");
    buffer_append(&hello, BYTES("\0\0\2\x13\1\1\0"));
    put_number(&hello, extensions, 2);
    for (int i = 0; i < names; i++)
        buffer_append(&hello, BYTES(name));
    for (size_t at = 0; at < hello.length; at += record_size) {
        size_t size = hello.length - at < record_size ? hello.length - at : record_size;
        buffer_append(records, BYTES("\x16\3\1"));
        put_number(records, size, 2);
        buffer_append(records, hello.data + at, size);
    }
}

static void the_server_name_is_found_however_the_hello_is_split(void **state) {
    char host[HOST_SIZE];
    for (size_t record_size = 1; record_size < 70; record_size++) {
        AUTO_BUFFER Buffer records = {0};
        build_hello(&records, 1, record_size);
        for (size_t size = 0; size < records.length; size++)
            assert_int_equal(tls_parse_hello(records.data, size, host), PARSE_MORE);
        assert_int_equal(tls_recognise(records.data, records.length), PARSE_DONE);
        assert_int_equal(tls_parse_hello(records.data, records.length, host), PARSE_DONE);
        assert_string_equal(host, "a.test");
    }
}

static void a_hello_may_name_no_host_but_not_two(void **state) {
    char host[HOST_SIZE];
    AUTO_BUFFER Buffer none = {0}, two = {0};
    build_hello(&none, 0, 999);
    build_hello(&two, 2, 999);
    assert_int_equal(tls_parse_hello(none.data, none.length, host), PARSE_DONE);
    assert_string_equal(host, "");
    assert_int_equal(tls_parse_hello(two.data, two.length, host), PARSE_BAD);
}

static void a_query_is_answered_with_its_own_question(void **state) {
    static const char expected[] =
        "\x12\x34\x81\x80\0\1\0\1\0\0\0\0\3Www\4test\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\1\2\3\4";
    DnsQuery parsed;
    Address address;
    AUTO_BUFFER Buffer reply = {0};
    assert_int_equal(dns_parse_query(BYTES(query), &parsed), DNS_OK);
    assert_string_equal(parsed.name, "www.test");
    assert_true(address_parse("1.2.3.4", &address));
    dns_write_reply(&parsed, DNS_OK, &address, &reply);
    assert_int_equal(reply.length, sizeof expected - 1);
    assert_memory_equal(reply.data, expected, reply.length);
    assert_int_equal(dns_parse_query(reply.data, reply.length, &parsed), DNS_IGNORE);
}

static void a_malformed_query_names_nothing(void **state) {
    DnsQuery parsed;
    for (size_t size = 0; size < sizeof query - 1; size++)
        assert_int_equal(dns_parse_query(query, size, &parsed), size < 12 ? DNS_IGNORE : DNS_MALFORMED);
    assert_int_equal(dns_parse_query(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0\xc0\x0c\0\1\0\1"), &parsed), DNS_MALFORMED);
    assert_int_equal(dns_parse_query(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0\6a.test\0\0\1\0\1"), &parsed), DNS_NO_SUCH_NAME);
}

static void a_push_is_described_ref_by_ref(void **state) {
    AUTO_LIST StringList changes = {0}, cut = {0};
    assert_int_equal(push_read_list(BYTES(push), &changes, &(size_t){0}), PUSH_LIST_WHOLE);
    AUTO_FREE char *text = list_join(&changes, ", ");
    assert_string_equal(text, "update refs/heads/a from 111111111111 to 222222222222, delete refs/tags/v1");
    for (size_t size = 0; size < sizeof push - 1 - strlen("PACK"); size++)
        assert_int_equal(push_read_list(push, size, &cut, &(size_t){0}), PUSH_LIST_INCOMPLETE);
    assert_true(git_push_is_request("POST", "/a.git%2FGIT-receive-pack"));
    assert_true(repository_takes_request("/acme/app.git", "GET", "/acme/app/info/refs"));
    assert_false(repository_takes_request("/acme/app", "GET", "/acme/app2/info/refs"));
}

static void parse_every_way(const char *bytes, size_t size) {
    AUTO_HEAD HttpHead head = {0};
    AUTO_LIST StringList changes = {0};
    Target target;
    DnsQuery parsed;
    char host[HOST_SIZE];
    if (http_parse_head(bytes, size, &head, &(Error){0}) == PARSE_DONE && target_parse(&head, &target, &(Error){0})) {
        assert_true(head.size <= size);
        assert_int_equal(http_recognise(bytes, size), PARSE_DONE);
        AUTO_FREE char *once = url_path_normalise(target.rest), *twice = once ? url_path_normalise(once) : NULL;
        assert_string_equal(once ? once : "", twice ? twice : "");
    }
    if (dns_parse_query(bytes, size, &parsed) == DNS_OK)
        assert_true(parsed.question + parsed.question_size <= bytes + size);
    tls_parse_hello(bytes, size, host);
    push_read_list(bytes, size, &changes, &(size_t){0});
}

static void damaged_input_never_upsets_a_parser(void **state) {
    AUTO_BUFFER Buffer hello = {0};
    build_hello(&hello, 1, 40);
    const Buffer samples[] = {{(char *)buffer_text(&hello), hello.length},
                              {(char *)BYTES(request)},
                              {(char *)BYTES(query)},
                              {(char *)BYTES(push)}};
    srandom(3);
    for (size_t round = 0; round < 40000; round++) {
        const Buffer *sample = &samples[round % COUNT_OF(samples)];
        size_t size = random() % 4 ? sample->length : 1 + sample->length * (size_t)(random() % 100) / 100;
        AUTO_FREE char *bytes = memcpy(memory_allocate(size, 1), sample->data, size);
        for (long edits = random() % 4; edits > 0; edits--)
            bytes[size * (size_t)(random() % 1000) / 1000] =
                random() % 2 ? (char)random() : "/.%2e\r\n\0"[random() % 8];
        parse_every_way(bytes, size);
    }
}

static json_t *parse_token_request(const char *text) {
    AUTO_BUFFER Buffer body = {0};
    buffer_append_text(&body, text);
    return oauth_parse_request(&body);
}

static void a_token_request_is_read_only_if_it_has_one_reading(void **state) {
    AUTO_JSON *form = parse_token_request("grant_type=a+b&refresh%5Ftoken=c%22");
    assert_string_equal(json_text_at(form, "grant_type"), "a b");
    assert_string_equal(json_text_at(form, "refresh_token"), "c\"");
    AUTO_JSON *object = parse_token_request(" {\"refresh_token\": \"c\"}");
    assert_string_equal(json_text_at(object, "refresh_token"), "c");
    static const char *const unclear[] = {
        "a=1&a=2",
        "a=%zz",
        "a=%ff",
        "{\"a\":1,\"a\":2}",
        BYTE_ORDER_MARK "{\"refresh_token\":\"c=\"}",
        "[{\"refresh_token\":\"c\"}]",
        "a=1\r\n--part\r\nContent-Disposition: form-data; name=refresh_token\r\n\r\nc\r\n--part--",
    };
    for (size_t i = 0; i < COUNT_OF(unclear); i++)
        assert_null(parse_token_request(unclear[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_is_done_only_at_its_last_byte),
        cmocka_unit_test(a_head_that_two_servers_could_frame_differently_is_refused),
        cmocka_unit_test(a_chunk_line_is_hexadecimal_and_ends_in_crlf),
        cmocka_unit_test(other_protocols_are_not_taken_for_http),
        cmocka_unit_test(a_path_has_one_spelling),
        cmocka_unit_test(a_rule_matches_the_whole_method_and_path),
        cmocka_unit_test(the_server_name_is_found_however_the_hello_is_split),
        cmocka_unit_test(a_hello_may_name_no_host_but_not_two),
        cmocka_unit_test(a_query_is_answered_with_its_own_question),
        cmocka_unit_test(a_malformed_query_names_nothing),
        cmocka_unit_test(a_push_is_described_ref_by_ref),
        cmocka_unit_test(a_token_request_is_read_only_if_it_has_one_reading),
        cmocka_unit_test(damaged_input_never_upsets_a_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
