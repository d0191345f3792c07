// Locks where flock does not work, as on a network file system whose lock service is down.
#include <errno.h>

#include "lib/base/lock.h"
#include "tests/unit/unit.h"

int flock(int fd, int operation) {
    errno = ENOLCK;
    return -1;
}

static void a_lock_that_cannot_be_tested_counts_as_held(void **state) {
    assert_true(lock_is_held(AT_FDCWD, "."));
}

static void a_lock_that_cannot_be_taken_is_an_error(void **state) {
    Error error = {0};
    assert_int_equal(lock_open(AT_FDCWD, ".", O_RDONLY, LOCK_EX, &error), -1);
    assert_int_equal(error.code, ENOLCK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lock_that_cannot_be_tested_counts_as_held),
        cmocka_unit_test(a_lock_that_cannot_be_taken_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
