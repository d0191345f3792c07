#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/snapshot/changes.h"
#include "cli/snapshot/walk.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "tests/unit/unit.h"

static char place[64];
static char *store_path;
static ObjectStore store;
static int project;
static Error error;

static int set_up(void **state) {
    snprintf(place, sizeof place, "/tmp/sandvault-store-XXXXXX");
    store_path = string_format("%s/store", mkdtemp(place));
    bool made = chdir(place) == 0 && mkdir("project", 0755) == 0 && objects_open(store_path, &store, &error);
    project = open("project", O_RDONLY);
    return made ? 0 : -1;
}

static int tear_down(void **state) {
    objects_close(&store);
    close(project);
    free(store_path);
    return tree_remove(AT_FDCWD, place, &error) ? 0 : -1;
}

static void reopen(void) {
    objects_close(&store);
    assert_true(objects_open(store_path, &store, &error));
}

static Hash put(const char *text) {
    Hash hash;
    assert_true(objects_put(&store, NULL, text, strlen(text), &hash, &error));
    return hash;
}

static void assert_holds(const Hash *hash, const char *text) {
    AUTO_BUFFER Buffer contents = {0};
    assert_true(objects_get(&store, hash, 100, &contents, &error));
    assert_string_equal(buffer_text(&contents), text);
}

static void write_file(const char *path, const char *text) {
    assert_true(file_write_text(project, path, text, 0644, &error));
}

static Snapshot snapshot(Snapshot previous) {
    Snapshot tree;
    assert_true(walk_folder(&store, project, &(WalkOptions){.previous = previous}, &tree, NULL, &error));
    return tree;
}

static Entry find(const Snapshot *tree, const char *path) {
    Entry entry;
    assert_true(snapshot_find(&store, tree, path, &entry, &error));
    return entry;
}

static void only_what_was_committed_outlives_the_process(void **state) {
    Hash committed = put("first");
    assert_true(objects_commit(&store, &error));
    Hash dropped = put("second");
    reopen();
    assert_holds(&committed, "first");
    assert_false(objects_has(&store, &dropped));
    assert_int_equal(access("store/packs/2", F_OK), -1);
}

static void a_damaged_object_is_refused_and_can_be_stored_again(void **state) {
    Hash hash = put("precious");
    assert_true(objects_commit(&store, &error));
    assert_true(file_write_text(AT_FDCWD, "store/packs/1", "P", 0, &error));
    assert_false(objects_copy_out(&store, &hash, -1, &error));
    assert_int_equal(error.code, OBJECT_DAMAGED);
    put("precious");
    assert_holds(&hash, "precious");
}

static void a_sweep_frees_what_is_not_marked_unless_someone_is_reading(void **state) {
    Hash wanted = put("wanted"), waste = put("a good deal of waste");
    assert_true(objects_commit(&store, &error));
    objects_release(&store);
    AUTO_OBJECTS ObjectStore sweeper = {0};
    assert_true(objects_open(store_path, &sweeper, &error));
    objects_mark(&sweeper, &wanted, MARK_CONTENTS);
    assert_true(objects_sweep(&sweeper, &error));
    assert_holds(&waste, "a good deal of waste");
    objects_close(&store);
    assert_true(objects_sweep(&sweeper, &error));
    objects_close(&sweeper);
    reopen();
    assert_holds(&wanted, "wanted");
    assert_false(objects_has(&store, &waste));
    assert_int_equal(access("store/packs/1", F_OK), -1);
}

static void a_write_in_the_same_tick_as_a_snapshot_is_seen_by_the_next(void **state) {
    Snapshot tree = {0};
    for (int round = 0; round < 300; round++) {
        AUTO_FREE char *text = string_format("%03d", round);
        write_file("file", text);
        tree = snapshot(tree);
        Entry entry = find(&tree, "file");
        assert_holds(&entry.hash, text);
    }
}

static void a_back_dated_write_of_the_same_size_is_seen(void **state) {
    const struct timespec long_ago[] = {{1000}, {1000}};
    write_file("file", "old");
    assert_int_equal(utimensat(project, "file", long_ago, 0), 0);
    Snapshot tree = snapshot((Snapshot){0});
    for (; !(find(&tree, "file").flags & ENTRY_SETTLED); clock_sleep_ms(5))
        tree = snapshot(tree);
    write_file("file", "new");
    assert_int_equal(utimensat(project, "file", long_ago, 0), 0);
    tree = snapshot(tree);
    Entry entry = find(&tree, "file");
    assert_holds(&entry.hash, "new");
}

static bool patch_one(const Snapshot *base, const char *path, Entry entry, Snapshot *result) {
    AUTO_CHANGES ChangeList changes = {0};
    changes_add(&changes, path, NULL, &entry);
    return changes_patch(&store, base, &changes, result, &error);
}

static void a_hostile_change_cannot_leave_the_tree_or_keep_a_setuid_bit(void **state) {
    assert_int_equal(mkdirat(project, "src", 0755) + symlinkat("/etc", project, "link"), 0);
    Snapshot base = snapshot((Snapshot){0}), result;
    Entry file = {.hash = put("text"), .size = 4, .mode = 06755, .kind = ENTRY_FILE};
    static const char *const refused[] = {"../x", "/x", "src/../../x", "src//x", "src/./x",
                                          "src/", "",   ".",           "link/x", "new/x"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(patch_one(&base, refused[i], file, &result));
    assert_false(patch_one(&base, "src/x", (Entry){.hash = hash_of("never stored", 12), .kind = ENTRY_FILE}, &result));
    assert_true(patch_one(&base, "src/x", file, &result));
    assert_int_equal(find(&result, "src/x").mode, 0755);
    assert_int_equal(find(&result, "link").kind, ENTRY_LINK);
}

static void a_tree_deeper_than_any_limit_is_cut_off_in_a_snapshot_and_can_be_removed(void **state) {
    AUTO_CLOSE int fd = dup(project);
    for (int depth = 0; depth < 3 * TREE_MAX_DEPTH; depth++) {
        assert_int_equal(mkdirat(fd, "d", 0700), 0);
        AUTO_CLOSE int outer = fd;
        fd = openat(outer, "d", O_RDONLY);
    }
    AUTO(walk_report_free) WalkReport report = {0};
    assert_true(walk_folder(&store, project, &(WalkOptions){0}, &(Snapshot){0}, &report, &error));
    assert_int_equal(report.omitted.count, 1);
    assert_contains(report.omitted.items[0], "/d/ (nested too deep)");
    assert_true(tree_remove(project, "d", &error));
    assert_int_equal(faccessat(project, "d", F_OK, 0), -1);
}

#define store_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        store_test(only_what_was_committed_outlives_the_process),
        store_test(a_damaged_object_is_refused_and_can_be_stored_again),
        store_test(a_sweep_frees_what_is_not_marked_unless_someone_is_reading),
        store_test(a_write_in_the_same_tick_as_a_snapshot_is_seen_by_the_next),
        store_test(a_back_dated_write_of_the_same_size_is_seen),
        store_test(a_hostile_change_cannot_leave_the_tree_or_keep_a_setuid_bit),
        store_test(a_tree_deeper_than_any_limit_is_cut_off_in_a_snapshot_and_can_be_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
