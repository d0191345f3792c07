#include "lib/base/encoding.h"
#include "tests/unit/unit.h"

#define BYTES(literal) literal, sizeof literal - 1

static void a_mark_says_how_the_bytes_are_read(void **state) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *text;
    } cases[] = {
        {BYTES(""), ""},
        {BYTES("plain \u00e9"), "plain \u00e9"},
        {BYTES("Latin-1 \xe9"), "Latin-1 \xe9"},
        {BYTES("\xef\xbb\xbf"), ""},
        {BYTES("\xef\xbb\xbfx"), "x"},
        {BYTES("\xff\xfe"), ""},
        {BYTES("\xff\xfex\0\xac\x20\x3d\xd8\x00\xde"), "x\u20ac\U0001F600"},
        {BYTES("\xfe\xff\0x\x20\xac\xd8\x3d\xde\x00"), "x\u20ac\U0001F600"},
        {BYTES("\xff\xfe\0\0x\0\0\0"), "x"},
        {BYTES("\0\0\xfe\xff\0\0\0x"), "x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer text = {0};
        assert_true(encoding_decode(cases[i].bytes, cases[i].size, &text, &(Error){0}));
        assert_string_equal(buffer_text(&text), cases[i].text);
    }
}

static void what_is_not_text_is_refused_with_its_cause(void **state) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } cases[] = {
        {BYTES("{\0}\0"), "UTF-16 with no byte-order mark"},
        {BYTES("\0{\0}"), "UTF-16 with no byte-order mark"},
        {BYTES("\xff\xfex\0\0\0"), "NUL"},
        {BYTES("\xff\xfex\0y"), "UTF-16LE, but is damaged or cut short"},
        {BYTES("\xfe\xff\xde\x00"), "UTF-16BE, but is damaged or cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer text = {0};
        Error error = {0};
        assert_false(encoding_decode(cases[i].bytes, cases[i].size, &text, &error));
        assert_contains(error.message, cases[i].cause);
    }
}

static void the_text_after_damage_is_still_decoded(void **state) {
    AUTO_BUFFER Buffer text = {0};
    assert_false(encoding_decode(BYTES("\xff\xfex\0\x00\xdey\0"), &text, &(Error){0}));
    assert_int_equal(text.length, 3);
    assert_memory_equal(text.data, "x\0y", 3);
}

static void every_line_ending_becomes_one_newline(void **state) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, "a\r\nb\rc\n\r\r\nd\r");
    encoding_unify_line_ends(&text);
    assert_string_equal(text.data, "a\nb\nc\n\n\nd\n");
    assert_int_equal(text.length, strlen(text.data));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_says_how_the_bytes_are_read),
        cmocka_unit_test(what_is_not_text_is_refused_with_its_cause),
        cmocka_unit_test(the_text_after_damage_is_still_decoded),
        cmocka_unit_test(every_line_ending_becomes_one_newline),
    };
    return cmocka_run_group_tests_name("encoding", tests, NULL, NULL);
}
