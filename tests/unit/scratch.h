// cmocka fixtures that run a test in an empty folder of its own.
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/tree.h"
#include "tests/unit/unit.h"

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

static inline int scratch_enter(void **state) {
    char *path = string_copy("/tmp/sandvault-unit-XXXXXX");
    *state = path;
    if (!mkdtemp(path))
        return -1;
    return chdir(path);
}

static inline int scratch_leave(void **state) {
    AUTO_FREE char *path = *state;
    if (chdir("/") != 0)
        return -1;
    return tree_remove(AT_FDCWD, path, &(Error){0}) ? 0 : -1;
}

static inline void write_file(const char *path, const char *text) {
    assert_true(file_write_text(AT_FDCWD, path, text, 0600, &(Error){0}));
}

static inline void assert_file_holds(const char *path, const char *text) {
    AUTO_BUFFER Buffer contents = {0};
    assert_true(file_read(AT_FDCWD, path, 1 << 16, &contents, &(Error){0}));
    assert_string_equal(buffer_text(&contents), text);
}
