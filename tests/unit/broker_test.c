#include "tests/unit/unit.h"

#include "helper/gateway/credential.h"
#include "helper/gateway/scrub.h"
#include "helper/gateway/usage.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define KEY "sk-sk-real/key+0123456789"

static char *scrub_in_pieces(const char *text, size_t piece) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    AUTO_BUFFER Buffer clean = {0};
    scrubber_add(&scrubber, KEY, "X");
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        scrubber_feed(&scrubber, text + at, size - at < piece ? size - at : piece, false, &clean);
    scrubber_feed(&scrubber, "", 0, true, &clean);
    return string_copy(buffer_text(&clean));
}

static void a_key_is_scrubbed_wherever_the_stream_is_cut(void **state) {
    for (size_t piece = 1; piece < 60; piece++) {
        AUTO_FREE char *clean =
            scrub_in_pieces("sk-" KEY KEY " sk-sk-real%2Fkey%2B0123456789 sk-sk-real\\/key+0123456789 sk-sk", piece);
        assert_string_equal(clean, "sk-XX X X sk-sk");
    }
}

static void a_key_is_scrubbed_from_base64_at_any_offset(void **state) {
    for (int offset = 0; offset < 6; offset++) {
        AUTO_FREE char *text = string_format("%.*s" KEY "!", offset, "user::"), *encoded = base64_encode(text);
        AUTO_FREE char *clean = scrub_in_pieces(encoded, 5);
        assert_true(strlen(clean) <= strlen(encoded) - strlen(KEY) * 4 / 3 + 2);
    }
}

static void a_whole_event_is_never_held_back(void **state) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    AUTO_BUFFER Buffer clean = {0};
    scrubber_add(&scrubber, KEY, "X");
    scrubber_feed(&scrubber, "data: sk-\n\n", 11, false, &clean);
    assert_string_equal(buffer_text(&clean), "data: sk-\n\n");
}

static size_t count_passed_at_once(const char *guess, size_t length) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    AUTO_BUFFER Buffer clean = {0};
    AUTO_FREE char *text = string_format("%0200d%.*s", 0, (int)length, guess);
    scrubber_add(&scrubber, KEY, "X");
    scrubber_feed(&scrubber, text, strlen(text), false, &clean);
    return clean.length;
}

static void where_a_reply_is_cut_does_not_tell_a_right_guess_from_a_wrong_one(void **state) {
    for (size_t length = 1; length < strlen(KEY); length++) {
        size_t for_a_wrong_guess = count_passed_at_once("?????????????????????????", length);
        assert_true(for_a_wrong_guess > 100);
        assert_int_equal(count_passed_at_once(KEY, length), for_a_wrong_guess);
    }
}

// The search looks at one place in each stretch of the input, so it must not matter where a key starts, or its length.
static void keys_of_any_length_are_found_at_any_offset(void **state) {
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ123456789";
    for (int length = 1; length < (int)sizeof alphabet; length++) {
        for (int offset = 1; offset < 80; offset++) {
            AUTO(scrubber_free) Scrubber scrubber = {0};
            AUTO_FREE char *key = string_format("%.*s", length, alphabet);
            scrubber_add(&scrubber, key, "<1>");
            scrubber_add(&scrubber, KEY, "");
            AUTO_FREE char *text = string_format("%0*d%s0%s%s", offset, 0, key, KEY, key);
            AUTO_FREE char *expected = string_format("%0*d<1>0*************************<1>", offset, 0);
            AUTO_BUFFER Buffer clean = {0};
            scrubber_feed(&scrubber, text, strlen(text), true, &clean);
            assert_string_equal(clean.data, expected);
        }
    }
}

static void each_api_s_tokens_are_counted_once_wherever_the_stream_is_cut(void **state) {
    static const char *const replies[] = {
        "data: {\"message\":{\"usage\":{\"input_tokens\":5,\"cache_read_input_tokens\":6,\"output_tokens\":1}}}\n\n"
        "data: {\"delta\":{},\"usage\": {\"output_tokens\": 7}}\n\n",
        "data: {\"response\":{\"usage\":null}}\n\ndata: {\"response\":{\"usage\":{\"input_tokens\":11,\"x\":null,"
        "\"input_tokens_details\":{\"cached_tokens\":4},\"output_tokens\":7,\"total_tokens\":18}}}\n\n",
        "{\"text\":\"\\\"usage\\\":{\\\"prompt_tokens\\\":99}\",\"usage\" "
        ":\n{\"prompt_tokens\":11,\"tier\":\"d\\u00e9f\","
        "\"cached\":false,\"completion_tokens\":7}}",
        "[{\"usageMetadata\":{\"promptTokenCount\":11}},{\"usageMetadata\":{\"promptTokenCount\":11,"
        "\"candidatesTokenCount\":7,\"totalTokenCount\":18}}]",
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        for (size_t size = strlen(replies[i]), piece = 1; piece <= size; piece++) {
            AUTO(token_usage_free) TokenUsage usage = {0};
            for (size_t at = 0; at < size; at += piece)
                token_usage_feed(&usage, replies[i] + at, size - at < piece ? size - at : piece);
            assert_int_equal(token_usage_total(&usage), 18);
        }
    }
}

static void assert_swapped_in_basic(const char *value, const char *sent, const char *expected) {
    AUTO_FREE char *encoded = base64_encode(sent), *header = string_format("basic %s", encoded);
    AUTO_FREE char *swapped =
        credential_swap(&(BrokeredSecret){.placeholder = "HELD", .usual_placeholder = "USUAL"}, value, header);
    AUTO_FREE char *pair = http_decode_basic(swapped);
    assert_string_equal(pair ? pair : "unchanged", expected);
}

static void the_placeholder_is_swapped_within_basic_credentials(void **state) {
    assert_swapped_in_basic(KEY, "me:HELD", "me:" KEY);
    assert_swapped_in_basic(KEY, "HELD:", KEY ":");
    assert_swapped_in_basic(KEY, "me:other", "unchanged");
    assert_swapped_in_basic("me:password", "x-access-token:HELD", "me:password");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_scrubbed_wherever_the_stream_is_cut),
        cmocka_unit_test(a_key_is_scrubbed_from_base64_at_any_offset),
        cmocka_unit_test(a_whole_event_is_never_held_back),
        cmocka_unit_test(keys_of_any_length_are_found_at_any_offset),
        cmocka_unit_test(where_a_reply_is_cut_does_not_tell_a_right_guess_from_a_wrong_one),
        cmocka_unit_test(each_api_s_tokens_are_counted_once_wherever_the_stream_is_cut),
        cmocka_unit_test(the_placeholder_is_swapped_within_basic_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
