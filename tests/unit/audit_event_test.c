#include "lib/audit/event.h"

#include "lib/base/error.h"
#include "tests/unit/unit.h"

// A query from a released CLI names these by their place in this list.
static const char *const released[] = {
    "session.start",
    "session.end",
    "refused",
    "network.allowed",
    "network.denied",
    "secret.used",
    "secret.denied",
    "secret.set",
    "secret.removed",
    "approval.asked",
    "approval.answered",
    "program.run",
    "project.removed",
    "sandbox.denied",
    "session.changes",
    "guard",
    "tool.call",
    "undo",
    "apply",
    "discard",
    "policy.trusted",
    "setup",
    "verify",
    "session.recording",
    "flood",
    "session.policy",
    "log.opened",
    "log.recovered",
    "log.pruned",
    "checkpoint",
};

static void released_events_keep_their_numbers(void **state) {
    for (size_t number = 0; number < COUNT_OF(released); number++)
        assert_int_equal(audit_event_find(released[number]), number);
}

static void every_number_has_a_whole_row_and_a_name_of_its_own(void **state) {
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++) {
        const AuditEventInfo *info = audit_event_info(event);
        assert_non_null(info->name);
        assert_non_null(info->wording);
        assert_int_not_equal(info->reporter, AUDIT_BY_NOBODY);
        assert_int_equal(audit_event_find(info->name), event);
    }
}

static void nobody_may_report_an_unknown_event(void **state) {
    assert_int_equal(audit_event_info(audit_event_find("unknown"))->reporter, AUDIT_BY_NOBODY);
    assert_int_equal(audit_event_info(audit_event_find(""))->reporter, AUDIT_BY_NOBODY);
    assert_int_equal(audit_event_info(audit_event_find(NULL))->reporter, AUDIT_BY_NOBODY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(released_events_keep_their_numbers),
        cmocka_unit_test(every_number_has_a_whole_row_and_a_name_of_its_own),
        cmocka_unit_test(nobody_may_report_an_unknown_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
