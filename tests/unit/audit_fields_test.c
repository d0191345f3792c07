// What goes into a record, and how it comes out again.
#include "tests/unit/unit.h"

#include "cli/audit/render.h"
#include "helper/recorder/ratelimit.h"
#include "lib/audit/fields.h"
#include "lib/base/date.h"

static void fields_cannot_pose_as_the_recorders_own(void **state) {
    AUTO_JSON *fields = json_pack("{ss si sb ss}", "user", "root", "uid", 0, "reported", 0, "path", "a\n{\"b\"}");
    AUTO_FREE char *text = audit_fields_text(fields);
    assert_string_equal(text, "{\"path\":\"a\\n{\\\"b\\\"}\"}");
}

static void a_huge_command_line_is_cut_and_says_so(void **state) {
    AUTO_JSON *fields = json_pack("{s[sss]}", "command", "curl", "--token", "hunter2");
    for (int i = 0; i < 20000; i++)
        json_array_append_new(json_object_get(fields, "command"), json_string("\xc3\xa9\xc3\xa9\xc3\xa9"));
    AUTO_FREE char *text = audit_fields_text(fields);
    assert_true(strlen(text) <= AUDIT_LONGEST_FIELDS);
    assert_contains(text, "[\"curl\",\"--token\",\"[REDACTED]\",");
    assert_contains(text, "\"truncated\":true");
}

static void a_flood_is_counted_exactly_and_spares_other_events(void **state) {
    RateLimit limit = {0};
    json_int_t written = 0, counted = 0, sent = 0;
    for (int i = 0; i < 10000; i++) {
        AUTO_JSON *fields = json_pack("{so si}", "host", json_sprintf("h%d.example", i), "sent", 3);
        written += ratelimit_admit(&limit, AUDIT_NETWORK_ALLOWED, "", fields, 256, 5000);
    }
    assert_int_equal(written, 1024);
    assert_true(ratelimit_admit(&limit, AUDIT_NETWORK_DENIED, "", NULL, 256, 5000));
    assert_true(ratelimit_admit(&limit, AUDIT_NETWORK_ALLOWED, "", NULL, 256, 6000));
    AUTO_JSON *summary = ratelimit_take_summary(&limit);
    const json_t *groups = json_object_get(summary, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        counted += json_integer_at(json_array_get(groups, i), "count");
        sent += json_integer_at(json_array_get(groups, i), "sent");
    }
    assert_int_equal(json_array_size(groups), 65);
    assert_int_equal(json_integer_at(summary, "count"), 10000 - written);
    assert_int_equal(counted, 10000 - written);
    assert_int_equal(sent, 3 * counted);
    assert_null(ratelimit_take_summary(&limit));
}

static void a_slow_flood_that_never_ends_stops_at_64_megabytes(void **state) {
    RateLimit limit = {0};
    int64_t written = 0;
    for (int64_t hour = 0; hour < 5000; hour++)
        written += ratelimit_admit(&limit, AUDIT_NETWORK_DENIED, "", NULL, 32 << 10, hour * 3600 * 1000) ? 32 << 10 : 0;
    assert_int_equal(written, 64 << 20);
    json_decref(ratelimit_take_summary(&limit));
}

static void an_agents_text_stays_text_in_csv_and_on_a_terminal(void **state) {
    AUTO_JSON *record = json_pack("{ss ss ss}", "event", "guard", "project", " @SUM(1)", "path", "=1+1,\"\r\n\x1b[2J");
    AUTO_FREE char *csv = render_csv(record);
    AUTO_FREE char *text = render_text(record);
    assert_contains(csv, ",' @SUM(1),");
    assert_contains(csv, ",\"'=1+1,\"\"\\r\\n\\x1b[2J\",");
    assert_contains(text, "=1+1,\"\\r\\n\\x1b[2J\n");
}

static void dates_read_with_or_without_a_clock_and_a_zone(void **state) {
    static const struct {
        const char *text;
        int64_t milliseconds;
    } cases[] = {{"1970-01-02", 86400000},
                 {"1970-01-01T00:01", 60000},
                 {"1970-01-01 00:00:02.5z", 2500},
                 {"1970-01-01T02:00:00+01:30", 1800000},
                 {"1970-02-30", -1},
                 {"1970-01-01T", -1},
                 {"1970-01-01T00:00:00 PST", -1},
                 {"", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t milliseconds = 0;
        bool valid = date_parse(cases[i].text, false, &milliseconds);
        assert_int_equal(valid ? milliseconds : -1, cases[i].milliseconds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_cannot_pose_as_the_recorders_own),
        cmocka_unit_test(a_huge_command_line_is_cut_and_says_so),
        cmocka_unit_test(a_flood_is_counted_exactly_and_spares_other_events),
        cmocka_unit_test(a_slow_flood_that_never_ends_stops_at_64_megabytes),
        cmocka_unit_test(an_agents_text_stays_text_in_csv_and_on_a_terminal),
        cmocka_unit_test(dates_read_with_or_without_a_clock_and_a_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
