#include "lib/base/lock.h"

#include <errno.h>

#include "lib/base/descriptor.h"
#include "tests/unit/scratch.h"

static int try_lock(int kind, Error *error) {
    return lock_open(AT_FDCWD, "lock", O_RDWR | O_CREAT, kind | LOCK_NB, error);
}

static void an_exclusive_lock_lasts_until_it_is_closed(void **state) {
    Error error = {0};
    int first = try_lock(LOCK_EX, &error);
    assert_true(first >= 0);
    assert_true(lock_is_held(AT_FDCWD, "lock"));
    assert_int_equal(try_lock(LOCK_EX, &error), -1);
    assert_int_equal(error.code, EWOULDBLOCK);
    close(first);
    assert_false(lock_is_held(AT_FDCWD, "lock"));
    AUTO_CLOSE int second = try_lock(LOCK_EX, &error);
    assert_true(second >= 0);
}

static void shared_locks_keep_out_only_an_exclusive_one(void **state) {
    Error error = {0};
    AUTO_CLOSE int first = try_lock(LOCK_SH, &error);
    AUTO_CLOSE int second = try_lock(LOCK_SH, &error);
    assert_true(first >= 0);
    assert_true(second >= 0);
    assert_false(lock_is_held(AT_FDCWD, "lock"));
    assert_int_equal(try_lock(LOCK_EX, &error), -1);
}

static void a_new_lock_is_private_and_no_program_inherits_it(void **state) {
    AUTO_CLOSE int lock = try_lock(LOCK_EX, &(Error){0});
    struct stat status;
    assert_int_equal(fstat(lock, &status), 0);
    assert_int_equal(status.st_mode & 0077, 0);
    assert_int_equal(fcntl(lock, F_GETFD), FD_CLOEXEC);
}

static void a_folder_can_be_locked(void **state) {
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, ".", O_RDONLY | O_DIRECTORY, LOCK_EX, &(Error){0});
    assert_true(lock >= 0);
    assert_true(lock_is_held(AT_FDCWD, "."));
}

static void a_missing_file_is_neither_held_nor_made(void **state) {
    Error error = {0};
    assert_false(lock_is_held(AT_FDCWD, "lock"));
    assert_int_equal(lock_open(AT_FDCWD, "lock", O_RDONLY, LOCK_EX, &error), -1);
    assert_int_equal(error.code, ENOENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_exclusive_lock_lasts_until_it_is_closed),
        scratch_test(shared_locks_keep_out_only_an_exclusive_one),
        scratch_test(a_new_lock_is_private_and_no_program_inherits_it),
        scratch_test(a_folder_can_be_locked),
        scratch_test(a_missing_file_is_neither_held_nor_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
