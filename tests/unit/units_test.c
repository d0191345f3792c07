#include "lib/base/memory.h"
#include "lib/base/units.h"
#include "tests/unit/unit.h"

typedef struct {
    const char *text;
    uint64_t value;
} Case;

static void times_read_as_people_write_them(void **state) {
    static const Case cases[] = {{"30", 30000}, {"0.3s", 300}, {"500ms", 500}, {"2H", 7200000}, {"1h 30m", 5400000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 0;
        assert_true(units_parse_duration(cases[i].text, &value, &(Error){0}));
        assert_int_equal(value, cases[i].value);
    }
}

static void sizes_are_binary(void **state) {
    static const Case cases[] = {{"512", 512}, {"64K", 65536}, {"1.5m", 1572864}, {"2GiB", 2ULL << 30}, {"1 kb", 1024}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 0;
        assert_true(units_parse_size(cases[i].text, &value, &(Error){0}));
        assert_int_equal(value, cases[i].value);
    }
}

static void anything_else_is_refused_by_name(void **state) {
    static const char *const bad[] = {"", "0", "-1", "1e3", "inf", "5x", "1,5m", "1h30", "99999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        Error error;
        assert_false(units_parse_duration(bad[i], &(uint64_t){0}, &error));
        assert_false(units_parse_count(bad[i], 1, 100, &(uint64_t){0}, &error));
        assert_false(units_parse_size(bad[i], &(uint64_t){0}, &error));
        assert_contains(error.message, bad[i]);
    }
}

static void quantities_print_short(void **state) {
    AUTO_FREE char *duration = units_format_duration(90000), *size = units_format_size(2ULL << 30);
    AUTO_FREE char *when = units_format_time(86400);
    assert_string_equal(duration, "1.5m");
    assert_string_equal(size, "2G");
    assert_string_equal(when, "1970-01-02T00:00:00Z");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_read_as_people_write_them),
        cmocka_unit_test(sizes_are_binary),
        cmocka_unit_test(anything_else_is_refused_by_name),
        cmocka_unit_test(quantities_print_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
