// Copying trees. A copy whose original is then deleted must be whole, or fail.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/tree.h"
#include "tests/unit/unit.h"

enum { NOBODY = 65534 };

static char place[64];
static Error error;

static int set_up(void **state) {
    snprintf(place, sizeof place, "/tmp/sandvault-copy-XXXXXX");
    if (!mkdtemp(place))
        return -1;
    if (chdir(place) != 0)
        return -1;
    return mkdir("from", 0755);
}

static int tear_down(void **state) {
    if (seteuid(getuid()) != 0)
        return -1;
    return tree_remove(AT_FDCWD, place, &error) ? 0 : -1;
}

static void put(const char *path, mode_t mode) {
    assert_true(file_write_text(AT_FDCWD, path, "text", 0600, &error));
    assert_int_equal(chmod(path, mode), 0);
}

static struct stat status_of(const char *path) {
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static bool copy_own(void) {
    return copy_as_own(AT_FDCWD, "from", AT_FDCWD, "own", &error);
}

static bool copy_kept(void) {
    assert_int_equal(mkdir("kept", 0700), 0);
    AUTO_CLOSE int source = tree_open(AT_FDCWD, "from");
    AUTO_CLOSE int target = tree_open(AT_FDCWD, "kept");
    return copy_tree(source, target, &error);
}

static void modes_are_kept_or_made_plain(void **state) {
    put("from/file", 04774);
    assert_true(copy_kept());
    assert_int_equal(status_of("kept/file").st_mode & 07777, 0774);
    assert_true(copy_own());
    assert_int_equal(status_of("own/file").st_mode & 07777, 0744);
}

static void links_and_times_are_kept_and_pipes_left_out(void **state) {
    put("from/file", 0644);
    assert_int_equal(symlink("nowhere", "from/link"), 0);
    assert_int_equal(mkfifo("from/pipe", 0600), 0);
    assert_true(copy_own());
    struct stat original = status_of("from/file");
    struct stat copy = status_of("own/file");
    assert_int_equal(native_modified(&copy), native_modified(&original));
    assert_true(S_ISLNK(status_of("own/link").st_mode));
    assert_false(tree_holds("own", "pipe"));
}

static void an_unreadable_file_fails_an_own_copy(void **state) {
    // Only root can make a file that is another user's.
    if (geteuid() != 0)
        skip();
    put("from/closed", 0600);
    put("from/open", 0644);
    assert_int_equal(chmod("from", 0755), 0);
    assert_int_equal(chmod(".", 0777), 0);
    assert_int_equal(seteuid(NOBODY), 0);
    assert_false(copy_own());
    assert_int_equal(error.code, EACCES);
    assert_contains(error.message, "cannot read from/closed");
    assert_true(copy_kept());
    assert_true(tree_holds("kept", "open"));
    assert_false(tree_holds("kept", "closed"));
}

static void a_missing_file_fails_an_own_copy(void **state) {
    assert_false(copy_as_own(AT_FDCWD, "missing", AT_FDCWD, "own", &error));
    assert_int_equal(error.code, ENOENT);
}

static void a_deep_tree_fails_either_copy(void **state) {
    AUTO_BUFFER Buffer path = {0};
    buffer_append_text(&path, "from");
    for (int depth = 0; depth < TREE_MAX_DEPTH; depth++) {
        buffer_append_text(&path, "/d");
        assert_int_equal(mkdir(buffer_text(&path), 0755), 0);
    }
    assert_false(copy_own());
    assert_contains(error.message, "nested more than");
    assert_false(copy_kept());
    assert_contains(error.message, "nested more than");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(modes_are_kept_or_made_plain),         TEST(links_and_times_are_kept_and_pipes_left_out),
        TEST(an_unreadable_file_fails_an_own_copy), TEST(a_missing_file_fails_an_own_copy),
        TEST(a_deep_tree_fails_either_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
