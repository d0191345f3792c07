#include <sodium.h>
#include <stdlib.h>

#include "cli/snapshot/linediff.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

enum { MOST_LINES = 24 };

static void fill(DiffText *lines, size_t count, int variety, unsigned *seed) {
    for (size_t i = 0; i < count; i++)
        text_append(&lines->bytes, "%d\n", rand_r(seed) % variety);
}

static bool same_line(const DiffLine *first, const DiffLine *second) {
    return first->length == second->length && memcmp(first->text, second->text, first->length) == 0;
}

static void assert_unmarked_lines_pair_up(const DiffText *before, const DiffText *after) {
    assert_int_equal(before->count - before->differing, after->count - after->differing);
    for (size_t old = 0, next = 0; old < before->count; old++) {
        if (before->items[old].differs)
            continue;
        while (after->items[next].differs)
            next++;
        assert_true(same_line(&before->items[old], &after->items[next++]));
    }
}

static size_t longest_common(const DiffText *before, const DiffText *after) {
    size_t best[MOST_LINES + 1][MOST_LINES + 1] = {{0}};
    for (size_t i = 1; i <= before->count; i++)
        for (size_t j = 1; j <= after->count; j++)
            best[i][j] = same_line(&before->items[i - 1], &after->items[j - 1]) ? best[i - 1][j - 1] + 1
                         : best[i - 1][j] > best[i][j - 1]                      ? best[i - 1][j]
                                                                                : best[i][j - 1];
    return best[before->count][after->count];
}

static void the_fewest_lines_are_marked_in_random_texts(void **state) {
    for (unsigned round = 0, seed = 1; round < 3000; round++) {
        AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
        fill(&before, rand_r(&seed) % MOST_LINES, 1 + round % 7, &seed);
        fill(&after, rand_r(&seed) % MOST_LINES, 1 + round % 7, &seed);
        linediff_compare(&before, &after);
        assert_unmarked_lines_pair_up(&before, &after);
        assert_int_equal(before.count - before.differing, longest_common(&before, &after));
    }
}

static void texts_too_unlike_for_the_full_search_still_get_a_true_diff(void **state) {
    AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
    unsigned seed = 2;
    fill(&before, 9000, 300, &seed);
    fill(&after, 5000, 300, &seed);
    linediff_compare(&before, &after);
    assert_unmarked_lines_pair_up(&before, &after);
    assert_in_range(after.differing, 1000, 4900);
}

static void the_search_gives_up_on_vast_unlike_texts_and_the_diff_is_still_true(void **state) {
    AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
    unsigned seed = 3;
    fill(&before, 150000, 300, &seed);
    fill(&after, 150000, 300, &seed);
    linediff_compare(&before, &after);
    assert_unmarked_lines_pair_up(&before, &after);
    for (size_t i = before.count - 10000; i < before.count; i++)
        assert_true(before.items[i].differs);
}

static void a_last_line_differs_when_it_gains_a_newline(void **state) {
    AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
    buffer_append_text(&before.bytes, "a\nb");
    buffer_append_text(&after.bytes, "a\nb\n");
    linediff_compare(&before, &after);
    assert_true(!before.items[0].differs && before.items[1].differs && after.items[1].differs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fewest_lines_are_marked_in_random_texts),
        cmocka_unit_test(texts_too_unlike_for_the_full_search_still_get_a_true_diff),
        cmocka_unit_test(the_search_gives_up_on_vast_unlike_texts_and_the_diff_is_still_true),
        cmocka_unit_test(a_last_line_differs_when_it_gains_a_newline),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
