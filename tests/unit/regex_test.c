#include "cli/tools/regex.h"

#include "cli/tools/schema.h"
#include "tests/unit/unit.h"

static RegexResult search(const char *pattern, const char *text) {
    Error error = {0};
    if (!regex_check(pattern, &error))
        fail_msg("%s: %s", pattern, error.message);
    RegexLimit limit = regex_limit_new(60000);
    return regex_search(pattern, text, strlen(text), &limit);
}

static char *repeat(char byte, size_t count, const char *end) {
    AUTO_FREE char *run = memory_allocate(count + 1, 1);
    memset(run, byte, count);
    return string_format("%s%s", run, end);
}

// In most of these PCRE2, left to itself, would give another answer or refuse the pattern.
static void a_released_pattern_keeps_its_meaning(void **state) {
    static const struct {
        const char *pattern, *matches, *does_not;
    } cases[] = {
        {"^a$", "a", "a\n"},
        {"^b", "b", "a\nb"},
        {"^a.b$", "a\vb", "a\rb"},
        {"\\sx", "\r\nx", "x"},
        {"^..$", "\u00e9", "\u00e9\u00e9"},
        {"^\\w+$", "a_1", "\u00e9"},
        {"^\\d$", "7", "\u0667"},
        {"^\\s+$", " \t\n\v\f\r", "\u00a0"},
        {"^\\D\\W\\S$", "a-b", "1-b"},
        {"^[[:alpha:]_]+$", "a_B", "a1"},
        {"^[:alpha:]$", ":", "b"},
        {"^[[.-.][=a=]]+$", "-a", "."},
        {"^[\\]\\\\]+$", "]\\", "["},
        {"^[a\\-z]$", "-", "m"},
        {"^[--9]$", "9", "5"},
        {"^[A-\\]]$", "-", "B"},
        {"^[\\w-_]$", "_", "-"},
        {"^[\\^]$", "^", "a"},
        {"^\\<a\\>$", "<a>", "a"},
        {"^a{,2}$", "aa", "a{,2}"},
        {"^a{2,}$", "aaa", "a"},
        {"^(ab){2,}$", "ababab", "ab"},
        {"^a+?a$", "aaa", "a"},
        {"^\\{a}?$", "{a}", "{a"},
        {"^a)]$", "a)]", "a"},
        {"^a #b$", "a #b", "a"},
        {"^(|a)$", "", "b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (search(cases[i].pattern, cases[i].matches) != REGEX_MATCH)
            fail_msg("%s does not match %s", cases[i].pattern, cases[i].matches);
        if (search(cases[i].pattern, cases[i].does_not) != REGEX_NO_MATCH)
            fail_msg("%s matches %s", cases[i].pattern, cases[i].does_not);
    }
    assert_int_equal(search("", "anything"), REGEX_MATCH);
}

static void only_the_listed_syntax_reaches_pcre2(void **state) {
    static const char *const cases[] = {
        "(*UTF)a",  "(*LIMIT_MATCH=1)a",
        "(*CRLF)a", "a(*ACCEPT)",
        "(?i)a",    "(?C1)",
        "(?R)",     "(?<=a)b",
        "(?>a)",    "a++",
        "a*+",      "a{2}{3}",
        "^*",       "\\bx",
        "\\Qa\\E",  "\\x41",
        "\\p{L}",   "a\\",
        "[]",       "[^]",
        "[]a]",     "[[:<:]]",
        "[\\W]",    "[z-a]",
        "a{",       "a{}",
        "a{x}",     "{1}",
        "a{3,2}",   "a{256}",
        "(a",       "[[.ab.]]",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error = {0};
        if (regex_check(cases[i], &error))
            fail_msg("%s passed", cases[i]);
        assert_contains(error.message, "not a supported pattern");
    }
}

static void a_pattern_has_at_most_512_bytes(void **state) {
    AUTO_FREE char *pattern = repeat('a', 513, "");
    assert_false(regex_check(pattern, &(Error){0}));
    assert_true(regex_check(pattern + 1, &(Error){0}));
}

static void text_with_a_nul_never_matches(void **state) {
    RegexLimit limit = regex_limit_new(60000);
    assert_int_equal(regex_search("a", "a\0b", 3, &limit), REGEX_NO_MATCH);
}

static void a_pattern_that_would_backtrack_without_end_is_answered(void **state) {
    AUTO_FREE char *text = repeat('a', 100000, "!");
    assert_int_equal(search("^(\\w+\\s?)*$", text), REGEX_NO_MATCH);
    assert_int_equal(search("^(a|aa)+b|^a*!$", text), REGEX_MATCH);
    assert_int_equal(search("^([a-z]{2,})+!$", text), REGEX_MATCH);
}

static void the_limit_ends_one_long_try_and_many_short_ones(void **state) {
    static const char *const patterns[] = {"^a*!", "^(a|b)+!", "!"};
    AUTO_FREE char *text = repeat('a', 10000, "!");
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        RegexLimit spent = regex_limit_new(0);
        assert_int_equal(regex_search(patterns[i], text, strlen(text), &spent), REGEX_OVER_LIMIT);
        assert_int_equal(search(patterns[i], text), REGEX_MATCH);
    }
}

static void the_limit_is_for_all_values_together(void **state) {
    AUTO_JSON *schema = json_pack("{s{ss}}", "items", "pattern", "^a$");
    AUTO_JSON *values = json_pack("[s]", "a");
    Error error = {0};
    assert_true(schema_validate_in_time(schema, values, "input", 0, &error));
    for (int i = 0; i < 1000; i++)
        json_array_append_new(values, json_string("a"));
    assert_true(schema_validate_in_time(schema, values, "input", 60000, &error));
    assert_false(schema_validate_in_time(schema, values, "input", 0, &error));
    assert_contains(error.message, "the input takes too long to match");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_released_pattern_keeps_its_meaning),
        cmocka_unit_test(only_the_listed_syntax_reaches_pcre2),
        cmocka_unit_test(a_pattern_has_at_most_512_bytes),
        cmocka_unit_test(text_with_a_nul_never_matches),
        cmocka_unit_test(a_pattern_that_would_backtrack_without_end_is_answered),
        cmocka_unit_test(the_limit_ends_one_long_try_and_many_short_ones),
        cmocka_unit_test(the_limit_is_for_all_values_together),
    };
    return cmocka_run_group_tests_name("regex", tests, NULL, NULL);
}
