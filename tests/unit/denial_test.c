// Reading Seatbelt's denials from the system log.
#include "helper/supervisor/seatbelt_denial.h"
#include "tests/unit/unit.h"

#define EVENT(message) "{\"processID\":0,\"eventMessage\":\"" message "\\nsandvault-session-0123456789ab\"}"

static char *explain(const char *line) {
    static Plan plan = {.shares = {{"/Users/ana/app"}}, .share_count = 1};
    AUTO_DENIAL Denial denial = {0};
    assert_true(denial_parse(line, &denial));
    return denial_explain(&denial, &plan);
}

static void a_denial_is_taken_apart_whatever_its_names_hold(void **state) {
    AUTO_DENIAL Denial denial = {0};
    assert_true(denial_parse(
        EVENT("3 duplicate reports for Sandbox: my (tool)(812) deny(1) file-write-create /a b\\n) deny(1) x"),
        &denial));
    assert_string_equal(denial.program, "my (tool)");
    assert_string_equal(denial.operation, "file-write-create");
    assert_string_equal(denial.target, "/a b\n) deny(1) x");
    denial_free(&denial);
    assert_true(denial_parse(EVENT("Sandbox: open(9) deny(1) lsopen"), &denial));
    assert_string_equal(denial.target, "");
}

static void other_lines_are_passed_over(void **state) {
    const char *const lines[] = {"",
                                 "Filtering the log data using x",
                                 "[]",
                                 "{\"eventMessage\":1}",
                                 EVENT("Sandbox: sh(1) allow file-read-data /a"),
                                 EVENT("Sandbox: ) deny(")};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_false(denial_parse(lines[i], &(Denial){0}));
}

static void only_what_a_person_can_mend_is_told(void **state) {
    AUTO_FREE char *hidden = explain(EVENT("Sandbox: cat(1) deny(1) file-read-data /Users/ana/app/my key"));
    AUTO_FREE char *port = explain(EVENT("Sandbox: psql(1) deny(1) network-outbound remote:*:5432"));
    assert_contains(hidden, "sandvault why '/Users/ana/app/my key'");
    assert_contains(port, "--allow localhost:5432");
    assert_null(explain(EVENT("Sandbox: node(1) deny(1) mach-lookup com.apple.analyticsd")));
    assert_null(explain(EVENT("Sandbox: node(1) deny(1) file-read-data /Library/Preferences/x.plist")));
    assert_null(explain(EVENT("Sandbox: python3(1) deny(1) file-write-create /opt/lib/__pycache__/a.pyc.4312")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_denial_is_taken_apart_whatever_its_names_hold),
        cmocka_unit_test(other_lines_are_passed_over),
        cmocka_unit_test(only_what_a_person_can_mend_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
