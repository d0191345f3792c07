#include "cli/tty/escapes.h"

#include "tests/unit/unit.h"

// Feeds `text` in pieces of every size, and checks that the result is always `expected`.
static void check(void (*filter)(Escapes *, Buffer *), const char *text, const char *expected) {
    size_t length = strlen(text);
    for (size_t piece = 1; piece <= length; piece++) {
        Escapes escapes = {0};
        AUTO_BUFFER Buffer passed = {0};
        for (size_t at = 0; at < length; at += piece) {
            AUTO_BUFFER Buffer bytes = {0};
            buffer_append(&bytes, text + at, length - at < piece ? length - at : piece);
            filter(&escapes, &bytes);
            buffer_append(&passed, bytes.data, bytes.length);
        }
        assert_string_equal(buffer_text(&passed), expected);
    }
}

static void ordinary_output_passes_unchanged(void **state) {
    const char *text = "why?\033[?25l\033]0;what?\a\033]11;?\033\\\033]52;c;aGk=\a?\033]520;?\a";
    check(escapes_filter_output, text, text);
}

static void a_clipboard_read_is_cancelled_however_it_is_spelt(void **state) {
    check(escapes_filter_output, "\033]52;c;?\a", "\033]52;c;\030\a");
    check(escapes_filter_output, "\033]0052;;?\033\\", "\033]0052;;\030\033\\");
    check(escapes_filter_output, "\033\n]5\r2;p;?\a", "\033\n]5\r2;p;\030\a");
    check(escapes_filter_output, "\302\23552;c;?\a", "\302\23552;c;\030\a");
    check(escapes_filter_output, "\033Ptmux;\033\033]52;c;?\a", "\033Ptmux;\033\033]52;c;\030\a");
    check(escapes_filter_output, "\033]5522;type=read", "\033]5522;\030ype=read");
}

static void a_terminals_answer_loses_its_contents(void **state) {
    check(escapes_filter_input, "a\033]52;c;c2VjcmV0\033\\b", "a\033]52;\033\\b");
    check(escapes_filter_input, "\033]11;rgb:0/0/0\a\033[A", "\033]11;rgb:0/0/0\a\033[A");
    check(escapes_filter_input, "\033]52;x\rls\r", "\033]52;\rls\r");
}

static void only_modes_left_changed_are_undone(void **state) {
    Escapes escapes = {0};
    AUTO_BUFFER Buffer bytes = {0};
    AUTO_BUFFER Buffer undoing = {0};
    buffer_append_text(&bytes, "\033[?1049h\033[?25l\033[?1000;2004h\033[?25h\033[?2004l");
    escapes_filter_output(&escapes, &bytes);
    assert_true(escapes_on_alternate_screen(&escapes));
    escapes_undo(&escapes, &undoing);
    assert_string_equal(buffer_text(&undoing), "\033[?1049l\033[?1000l");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_output_passes_unchanged),
        cmocka_unit_test(a_clipboard_read_is_cancelled_however_it_is_spelt),
        cmocka_unit_test(a_terminals_answer_loses_its_contents),
        cmocka_unit_test(only_modes_left_changed_are_undone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
