// The small codings that several programs share: UTF-8, percent escapes, JWTs and SHA-256.
#include "lib/base/jwt.h"
#include "lib/base/percent.h"
#include "lib/base/sha256.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

// Characters of one, two, three and four bytes.
#define MIXED "a\xc3\xa9\xe2\x82\xac\xf0\x9f\x94\x91"

static void text_is_cut_between_characters(void **state) {
    static const size_t kept_for_limit[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10};
    for (size_t limit = 0; limit < COUNT_OF(kept_for_limit); limit++)
        assert_int_equal(text_fit(MIXED, strlen(MIXED), limit), kept_for_limit[limit]);
    assert_int_equal(text_count_characters(MIXED, strlen(MIXED)), 4);
}

static void bytes_that_are_not_text_lose_at_most_three_to_a_cut(void **state) {
    static const char bytes[] = "\x80\x80\x80\x80\x80\x80\x80\x80";
    assert_int_equal(text_fit(bytes, strlen(bytes), 7), 4);
    assert_int_equal(text_fit(bytes, strlen(bytes), 2), 0);
}

static void an_escape_is_decoded_once(void **state) {
    AUTO_FREE char *decoded = percent_decode("a%2Fb%2f+%2541");
    assert_string_equal(decoded, "a/b/+%41");
}

static void a_broken_escape_is_refused_or_else_kept(void **state) {
    static const char *const broken[] = {"%", "a%4", "%zz", "100% sure"};
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        AUTO_FREE char *refused = percent_decode(broken[i]);
        assert_null(refused);
        AUTO_FREE char *kept = percent_decode_leniently(broken[i]);
        assert_string_equal(kept, broken[i]);
    }
    AUTO_FREE char *with_nul = percent_decode("a%00b");
    assert_null(with_nul);
}

static void every_byte_comes_back_from_its_escape(void **state) {
    char bytes[256] = {0};
    for (int byte = 1; byte < 256; byte++)
        bytes[byte - 1] = (char)byte;
    AUTO_FREE char *encoded = percent_encode(bytes, "/");
    assert_contains(encoded, "%2C-./0123456789%3A");
    AUTO_FREE char *decoded = percent_decode(encoded);
    assert_string_equal(decoded, bytes);
}

static void a_jwt_gives_its_claims_only_if_they_are_one_clear_object(void **state) {
    AUTO_JSON *claims = jwt_read_claims("e30.eyJleHAiOjd9.signature"); // {"exp":7}
    assert_int_equal(json_integer_at(claims, "exp"), 7);
    static const char *const others[] = {
        "sk-plain-key",
        "e30.eyJleHAiOjd9",                 // two parts
        "e30.!!!.signature",                // not base64
        "e30.WzFd.signature",               // [1]
        "e30.eyJhIjoxLCJhIjoyfQ.signature", // {"a":1,"a":2}
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(jwt_read_claims(others[i]));
}

// The first example in FIPS 180-2.
static void a_digest_is_the_published_one(void **state) {
    char hex[SHA256_HEX_SIZE];
    assert_string_equal(sha256_hex("abc", 3, hex), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(bytes_that_are_not_text_lose_at_most_three_to_a_cut),
        cmocka_unit_test(an_escape_is_decoded_once),
        cmocka_unit_test(a_broken_escape_is_refused_or_else_kept),
        cmocka_unit_test(every_byte_comes_back_from_its_escape),
        cmocka_unit_test(a_jwt_gives_its_claims_only_if_they_are_one_clear_object),
        cmocka_unit_test(a_digest_is_the_published_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
