// The order of a transaction's steps, and the functions that delete and replace in one.
#include "cli/fs/transaction.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/tree.h"
#include "tests/unit/scratch.h"

static Error error;

// Notes each step by a letter, and fails at one of them.
typedef struct {
    char trace[16];
    char failing;
} Probe;

static bool note(Probe *probe, char step) {
    probe->trace[strlen(probe->trace)] = step;
    return step != probe->failing;
}

static bool plan(void *probe, Error *failure) {
    return note(probe, 'p');
}

static bool check(void *probe, Error *failure) {
    return note(probe, 'c');
}

static bool save(void *probe, Transaction *transaction, Error *failure) {
    assert_false(transaction->is_acting);
    return note(probe, 's');
}

static void abandon(void *probe) {
    note(probe, '-');
}

static bool act(void *probe, Transaction *transaction, Error *failure) {
    assert_true(transaction->is_acting);
    return note(probe, 'a');
}

static bool record(void *probe, Error *failure) {
    return note(probe, 'r');
}

static void a_failed_step_stops_all_that_follow(void **state) {
    static const TransactionSteps steps = {
        .plan = plan, .check = check, .save = save, .abandon = abandon, .act = act, .record = record};
    static const struct {
        char failing;
        const char *trace;
    } cases[] = {{'p', "p"}, {'c', "pc"}, {'s', "pcs-"}, {'a', "pcsa"}, {'r', "pcsar"}, {0, "pcsar"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Probe probe = {.failing = cases[i].failing};
        assert_int_equal(transaction_run(&steps, &probe, NULL, &error), !cases[i].failing);
        assert_string_equal(probe.trace, cases[i].trace);
    }
}

static void make_tree(const char *name, const char *file) {
    assert_int_equal(mkdir(name, 0755), 0);
    AUTO_FREE char *path = string_format("%s/%s", name, file);
    assert_true(file_write_text(AT_FDCWD, path, "", 0644, &error));
}

static bool replace(const char *draft, const char *name) {
    int folder = tree_open(AT_FDCWD, ".");
    Transaction transaction = {.is_acting = true};
    bool is_replaced = transaction_replace(&transaction, folder, draft, name, "old", &error);
    close(folder);
    return is_replaced;
}

static void replacing_a_tree_deletes_the_old_one_and_nothing_else(void **state) {
    make_tree("first", "1");
    make_tree("second", "2");
    make_tree("old", "another's");
    assert_true(replace("second", "first"));
    assert_true(tree_holds("first", "2"));
    assert_false(tree_holds("first", "1"));
    assert_false(tree_holds(".", "second"));
    assert_true(tree_holds("old", "another's"));
}

static void a_failed_replacement_leaves_the_old_tree_in_place(void **state) {
    make_tree("first", "1");
    assert_false(replace("missing", "first"));
    assert_true(tree_holds("first", "1"));
}

static void recovery_gives_back_only_a_name_that_is_free(void **state) {
    make_tree("old", "1");
    make_tree("taken", "2");
    assert_true(transaction_recover(AT_FDCWD, "taken", "old"));
    assert_true(tree_holds("taken", "2"));
    assert_true(transaction_recover(AT_FDCWD, "free", "old"));
    assert_true(tree_holds("free", "1"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_failed_step_stops_all_that_follow),
        scratch_test(replacing_a_tree_deletes_the_old_one_and_nothing_else),
        scratch_test(a_failed_replacement_leaves_the_old_tree_in_place),
        scratch_test(recovery_gives_back_only_a_name_that_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
