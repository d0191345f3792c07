#include "cli/tty/escapes.h"

#include "cli/tty/clipboard.h"
#include "tests/unit/unit.h"

#define REPLACEMENT "\357\277\275"

// Feeds `text` in pieces of every size, and checks that the result is always `expected`.
static void check_with(Escapes initial, const char *text, const char *expected) {
    size_t length = strlen(text);
    for (size_t piece = 1; piece <= length; piece++) {
        AUTO(escapes_free) Escapes escapes = initial;
        AUTO_BUFFER Buffer passed = {0};
        for (size_t at = 0; at < length; at += piece) {
            AUTO_BUFFER Buffer bytes = {0};
            buffer_append(&bytes, text + at, length - at < piece ? length - at : piece);
            escapes_filter(&escapes, &bytes);
            buffer_append(&passed, bytes.data, bytes.length);
        }
        assert_string_equal(buffer_text(&passed), expected);
    }
}

static void check(const char *text, const char *expected) {
    check_with((Escapes){.is_interactive = true}, text, expected);
}

static void what_real_programs_write_passes_unchanged(void **state) {
    static const char *const cases[] = {
        "why?\a\b\t\r\n\016q\017 na\303\257ve \342\234\263 \360\237\230\200 \303\233 \335\235",
        "\033[m\033[0;1;38;5;196m\033[38:2::1:2:3m\033[4:3m\033[H\033[12;40H\033[2J\033[3J\033[K\033[5b\033[1;24r\033["
        "r",
        "\0337\0338\033M\033=\033>\033(0\033(B\033)0\033c\033[!p\033[s\033[u\033[2 q\033[4h\033[4l",
        "\033[?1049h\033[?25l\033[?1006;1000h\033[?2004h\033[?2026h\033[?2031h\033[?1004l\033[?12l",
        "\033[>1u\033[<u\033[=5;1u\033[?u\033[>4;2m\033[>4;m\033[?4m",
        "\033[c\033[>c\033[>0q\033[6n\033[?996n\033[?2026$p\033[14t\033[22;0;0t\033[23;2t",
        "\033]0;\342\234\263 Claude "
        "Code\a\033]2;\033\\\033]10;?\a\033]11;?\033\\\033]4;0;?;1;?\a\033]12;#eeeeee\a\033]112\a",
        "\033]8;id=1;https://example.com/?a=b\033\\link\033]8;;\033\\\033]52;c;aGkK\a\033]52;;aGk\a\033]22;\a",
        "\033]9;done\a\033]9;4;1;50\a\033]777;notify;a;b\a\033]99;i=1:d=0:p=title;a\033\\\033]133;D;0\a",
        "\033P$q q\033\\\033P+q4D73\033\\",
        "\033Ptmux;\033\033]52;c;aGk=\a\033\\\033Ptmux;\033\033]11;?\033\033\\\033\\",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i], cases[i]);
}

static void everything_else_is_dropped_whole(void **state) {
    static const char *const cases[] = {
        // The clipboard: reading it, and writing what is not text.
        "\033]52;c;?\a", "\033]052;;?\033\\", "\033]0052;c;aGk=\a", "\033]5522;type=read;\033\\",
        "\033]52;c;G1syMDF+bHMK\a", "\033]52;c;aGk=;?\a",
        // Remote control, files and pictures.
        "\033P@kitty-cmd{\"cmd\":\"ls\"}\033\\", "\033]5113;ac=send\033\\", "\033_Gt=f;L2V0Yw==\033\\",
        "\033]1337;File=name=eA==:eA==\a", "\033]1337;RequestUpload=format=tgz\a", "\033P1000p\033\\",
        "\033Pq#0~\033\\", "\033^private\033\\", "\033Xstring\033\\", "\033ktitle\033\\", "\033]7;file:///tmp\a",
        "\033]9;7;calc\a", "\033]9; 7;calc\a", "\033]777;other;x\a", "\033]633;E;ls\a", "\033]133;C;cmdline=ls\a",
        "\033]46;log\a", "\033]3;A=b\a", "\033[5i", "\033[?5i",
        // Answers that the asker words, or that tell what is on the screen.
        "\033[21t", "\033[20t", "\033[021t", "\033[21;0t", "\033[14;21t", "\033]50;?\a", "\033P$q;ls\033\\",
        "\033P+q6c73\033\\", "\033]99;i=ls:p=?;\033\\", "\033]99;i=ls:a=report;x\033\\", "\033]22;?ls\a",
        "\033]21;ls=?\a", "\033]4;1;?ls\a", "\033[1;1;1;1;9;9*y", "\005", "\033Z",
        // The window, the keyboard and the encoding.
        "\033[8;1;1t", "\033[2t", "\033[3;0;0t", "\033[?3h", "\033[?2l", "\033[?38h", "\033[2h", "\033[12l",
        "\033[?1049r", "\033P0;1|17/6c73\033\\", "\033[0;59;108p", "\033%@", "\033 G", "\033(K", "\033n",
        "\033]P0000000", "\033]R", "\033[1;2;3;4;5T", "\033[123456A", "\033[1?m", "\033[1:2H", "\033[1 !m",
        // Links.
        "\033]8;;file:///a.command\a", "\033]8;;ssh://-oProxyCommand=x\a", "\033]8;;x-man-page://x\a",
        "\033]8;; https://a\a",
        // In C1 controls, of both forms.
        "\23552;c;?\a", "\302\23552;c;?\302\234", "\23321t", "\302\23321t", "\220$q;x\234", "\302\237G\033\\",
        "\033]0;a\23321t\a", "\033]0;a\302\23321t\a",
        // Through tmux.
        "\033Ptmux;\033\033]52;c;?\a\033\\", "\033Ptmux;\033\033[21t\033\\", "\033Ptmux;\033\033]11;#000\a\033\\",
        "\033Ptmux;\033\033]0;a\a\033\033[21t\033\\", "\033Ptmux;ls\033\\",
        "\033Ptmux;\033\033Ptmux;\033\033\033\033]52;c;?\a\033\033\\\033\\", "\033P\033]52;c;?\a\033\\"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = string_format("<%s>", cases[i]);
        check(text, "<>");
    }
}

static void a_sequence_is_written_afresh(void **state) {
    check("\033[3\n1\177m", "\n\033[31m");
    check("\033\r]5\r2;c;?\a", "\r");
    check("\033]0;a\r\nb\a", "\033]0;ab\a");
    check("\302\2331m", "\033[1m");
    check("\033[?3;25;38;1000l", "\033[?25;1000l");
}

static void a_sequence_that_is_broken_off_is_dropped(void **state) {
    check("\033[2\0301t", "1t");
    check("\033]52;c;\032?\a", "?\a");
    check("\033]0;title\033[1m", "\033[1m");
    check("\033[2\303\251", "\303\251");
    check("a\033]0;never ends\n", "a");
    check("\033\033[21t[21t", "[21t");
}

static void text_in_another_encoding_is_not_lost(void **state) {
    check("caf\351 \222s\n", "caf\351 " REPLACEMENT "s\n");
    check("\303\242\302\235 he said\n", "\303\242" REPLACEMENT " he said\n");
    // Nothing that is dropped joins two bytes into a control, and neither does an overlong form hide one.
    check("\302\033[21t\23321t", "\302");
    check("\300\23321t \340\202\23321t", "\300 \340" REPLACEMENT);
}

static void on_an_eight_bit_terminal_no_character_hides_a_control(void **state) {
    check_with((Escapes){.is_eight_bit = true}, "\303\23321t\351", "\303\351");
}

static void a_command_with_no_terminal_of_its_own_only_draws(void **state) {
    check_with((Escapes){0}, "\033[1m\033[6n\033]52;c;aGk=\a\033]11;?\a\033P$qm\033\\.", "\033[1m.");
}

static void a_huge_string_is_dropped_in_bounded_memory(void **state) {
    AUTO(escapes_free) Escapes escapes = {.is_interactive = true};
    AUTO_BUFFER Buffer bytes = {0};
    buffer_append_text(&bytes, "\033]52;c;");
    for (int i = 0; i < 1 << 20; i++)
        buffer_append_text(&bytes, "YWFh");
    buffer_append_text(&bytes, "\aafter");
    escapes_filter(&escapes, &bytes);
    assert_string_equal(buffer_text(&bytes), "after");
    assert_in_range(escapes.body.capacity, 0, 3 << 20);
}

static void check_resets(const char *text, const char *before_a_notice, const char *at_the_end) {
    Escapes escapes = {0};
    escapes_follow(&escapes, text, strlen(text));
    AUTO_BUFFER Buffer legible = {0};
    AUTO_BUFFER Buffer ending = {0};
    Display copy = escapes.display;
    display_make_legible(&copy, &legible);
    escapes_end(&escapes, &ending);
    assert_string_equal(buffer_text(&legible), before_a_notice);
    assert_string_equal(buffer_text(&ending), at_the_end);
}

static void what_was_changed_is_put_back(void **state) {
    check_resets("plain\033[2J\033]11;?\a", "", "");
    check_resets("\033[?1049h\033[?25l\033[?1000;2004h\033[?25h\033[?2004l", "", "\033[?1049l\033[?1000l");
    check_resets("\033[>1u\033[?1049h", "", "\033[<99u\033[?1049l\033[<99u");
    static const char *const obscuring[][2] = {
        {"\033[30;40m", "\033[0m"},
        {"\033[8m\0337\033[m\0338", "\033[0m"},
        {"\033]4;7;#000\a\033]10;#000;#000\a", "\033]104;7\a\033]110\a\033]111\a"},
        {"\033(0", "\033(B\017"},
        {"\033)0\016", "\033(B\017"},
        {"\033[1;2r", "\0337\033[r\0338"},
        {"\033[?69h\033[1;2s\033[?7l\033[?2026h", "\033[?69l\033[?2026l\033[?7h"},
        {"\033]8;;https://a\a", "\033]8;;\033\\"},
    };
    for (size_t i = 0; i < COUNT_OF(obscuring); i++)
        check_resets(obscuring[i][0], obscuring[i][1], obscuring[i][1]);
}

static void check_keys(const char *text, const char *expected) {
    ClipboardFilter filter = {0};
    AUTO_BUFFER Buffer passed = {0};
    for (; *text; text++) {
        AUTO_BUFFER Buffer key = {0};
        buffer_append(&key, text, 1);
        clipboard_filter(&filter, &key);
        buffer_append(&passed, key.data, key.length);
    }
    assert_string_equal(buffer_text(&passed), expected);
}

static void a_terminals_answer_loses_its_contents(void **state) {
    check_keys("a\033]52;c;c2VjcmV0\033\\b", "a\033]52;\033\\b");
    check_keys("\033]11;rgb:0/0/0\a\033[A", "\033]11;rgb:0/0/0\a\033[A");
    check_keys("\033]52;x\rls\r", "\033]52;\rls\r");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_real_programs_write_passes_unchanged),
        cmocka_unit_test(everything_else_is_dropped_whole),
        cmocka_unit_test(a_sequence_is_written_afresh),
        cmocka_unit_test(a_sequence_that_is_broken_off_is_dropped),
        cmocka_unit_test(text_in_another_encoding_is_not_lost),
        cmocka_unit_test(on_an_eight_bit_terminal_no_character_hides_a_control),
        cmocka_unit_test(a_command_with_no_terminal_of_its_own_only_draws),
        cmocka_unit_test(a_huge_string_is_dropped_in_bounded_memory),
        cmocka_unit_test(what_was_changed_is_put_back),
        cmocka_unit_test(a_terminals_answer_loses_its_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
