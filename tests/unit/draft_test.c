#include "lib/base/draft.h"

#include <errno.h>

#include "lib/base/descriptor.h"
#include "tests/unit/scratch.h"

static void start_draft(Draft *draft, const char *text) {
    assert_true(draft_create(draft, AT_FDCWD, "file.new", 0600));
    assert_true(descriptor_write_all(draft->fd, text, strlen(text)));
}

static void the_file_changes_only_at_the_commit(void **state) {
    write_file("file", "old");
    AUTO_DRAFT Draft draft = {0};
    start_draft(&draft, "new");
    assert_file_holds("file", "old");
    assert_true(draft_commit(&draft, "file"));
    assert_file_holds("file", "new");
    assert_false(tree_holds(".", "file.new"));
}

static void a_discarded_draft_leaves_nothing(void **state) {
    write_file("file", "old");
    Draft draft = {0};
    start_draft(&draft, "new");
    errno = ENOSPC;
    draft_discard(&draft);
    assert_int_equal(errno, ENOSPC);
    assert_false(tree_holds(".", "file.new"));
    assert_file_holds("file", "old");
}

static void a_committed_draft_spares_the_next_one_of_its_name(void **state) {
    Draft draft = {0};
    start_draft(&draft, "first");
    assert_true(draft_commit(&draft, "file"));
    write_file("file.new", "second");
    draft_discard(&draft);
    assert_file_holds("file.new", "second");
}

static void a_stale_draft_is_replaced(void **state) {
    write_file("file.new", "left by a crash");
    AUTO_DRAFT Draft draft = {0};
    start_draft(&draft, "new");
    assert_true(draft_commit(&draft, "file"));
    assert_file_holds("file", "new");
}

static void a_link_in_the_place_of_a_draft_is_not_followed(void **state) {
    write_file("other", "untouched");
    assert_int_equal(symlink("other", "file.new"), 0);
    AUTO_DRAFT Draft draft = {0};
    start_draft(&draft, "new");
    assert_file_holds("other", "untouched");
}

static void a_link_can_replace_a_file(void **state) {
    write_file("file", "old");
    write_file("other", "linked");
    AUTO_DRAFT Draft draft = {0};
    assert_true(draft_create_symlink(&draft, AT_FDCWD, "file.new", "other"));
    assert_true(draft_commit(&draft, "file"));
    assert_file_holds("file", "linked");
}

static void a_replacement_has_its_mode_whatever_the_umask(void **state) {
    mode_t previous = umask(077);
    assert_true(file_replace(AT_FDCWD, "file", "new", 3, 0644, &(Error){0}));
    umask(previous);
    struct stat status;
    assert_int_equal(stat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0644);
}

static void a_failed_replacement_leaves_no_draft(void **state) {
    assert_int_equal(mkdir("file", 0700), 0);
    Error error = {0};
    assert_false(file_replace(AT_FDCWD, "file", "new", 3, 0644, &error));
    assert_int_equal(error.code, EISDIR);
    assert_false(tree_holds(".", "file.new"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_file_changes_only_at_the_commit),
        scratch_test(a_discarded_draft_leaves_nothing),
        scratch_test(a_committed_draft_spares_the_next_one_of_its_name),
        scratch_test(a_stale_draft_is_replaced),
        scratch_test(a_link_in_the_place_of_a_draft_is_not_followed),
        scratch_test(a_link_can_replace_a_file),
        scratch_test(a_replacement_has_its_mode_whatever_the_umask),
        scratch_test(a_failed_replacement_leaves_no_draft),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
