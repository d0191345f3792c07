#include "cli/redact/stand_in.h"

#include "lib/base/memory.h"
#include "lib/dotenv/dotenv.h"
#include "tests/unit/unit.h"

static void check_redaction(const char *real, const char *expected) {
    AUTO(redaction_free) Redaction redaction = {0};
    redact_dotenv(real, &redaction);
    assert_string_equal(buffer_text(&redaction.text), expected);
}

static void what_is_plainly_harmless_is_kept(void **state) {
    static const char *const lines[] = {
        "PORT=3000\n",
        "export DEBUG='true'\n",
        "NODE_ENV=\"production\"\n",
        "EMPTY=\n",
        "HOST=127.0.0.1\n",
        "POOL_SIZE=10\n",
        "URL=http://localhost:3000/api/v1\n",
        "CACHE=redis://[::1]:6379/0\n",
        "DB=sqlite:./dev.db\n",
        "API=http://localhost:${PORT}/api\n",
        "DB=postgres://postgres@localhost/app\n",
        "A=on\nB=${A}\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        check_redaction(lines[i], lines[i]);
}

static void all_else_becomes_a_placeholder_of_its_shape(void **state) {
    static const char *const cases[][2] = {
        {"A=hunter2", "A=placeholder\n"},
        {"DB_PASSWORD=postgres", "DB_PASSWORD=placeholder\n"},
        {"PIN=4711", "PIN=1000\n"},
        {"REDIS_DB=2", "REDIS_DB=1\n"},
        {"A=redis://hush@localhost", "A=redis://placeholder@localhost\n"},
        {"A=http://localhost/hook/hush-Xk29-dk3L", "A=http://localhost/hook/placeholder\n"},
        {"PORT=70000", "PORT=1000\n"},
        {"A=me@corp.example", "A=placeholder@example.com\n"},
        {"A=10.1.2.3", "A=192.0.2.1\n"},
        {"A=deadbeefdeadbeef00", "A=0123456789abcdef01\n"},
        {"A=123e4567-e89b-12d3-a456-426614174000", "A=00000000-0000-4000-8000-000000000000\n"},
        {"A={\"key\": 1}", "A={}\n"},
        {"A=https://hooks.corp.example/T0/abc?x=y", "A=https://placeholder.invalid/placeholder/placeholder\n"},
        {"A=mysql://root:p@ss/word@localhost/app", "A=mysql://root:placeholder@localhost/app\n"},
        {"A=http://localhost/?token=abc&debug=1", "A=http://localhost/?debug=1\n"},
        {"A=http://localhost.corp.example", "A=http://placeholder.invalid\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_redaction(cases[i][0], cases[i][1]);
}

static void no_comment_and_no_line_of_a_pasted_key_is_kept(void **state) {
    check_redaction("# OLD=hush\nPORT=1 # hush\n", "PORT=1\n");
    check_redaction("A=-----BEGIN KEY-----\nhush/hush\naHVzaA==\n-----END KEY-----\nB=1\n", "A=placeholder\nB=1\n");
    check_redaction("A='one\nHUSH=1\n'\nB=1\n", "A='placeholder'\nB=1\n");
}

static void a_value_or_a_comment_that_the_agent_has_seen_is_kept(void **state) {
    AUTO(redaction_free) Redaction redaction = {0};
    list_add(&redaction.known, "# Your name\nA=example\nB=example\n");
    redact_dotenv("# Your name\nA=example\nB=hush\n", &redaction);
    assert_string_equal(buffer_text(&redaction.text), "# Your name\nA=example\nB=placeholder\n");
    assert_int_equal(redaction.secrets.count, 1);
    assert_string_equal(redaction.secrets.items[0], "hush");
}

static void edits_are_carried_over_name_by_name(void **state) {
    AUTO_BUFFER Buffer merged = {0};
    dotenv_merge("A=1\nB=1\nC=1\nD=1\n", "A=mine\nC=1\nD=1\nE=mine\n", "A=2\nB=2\nC=2\nF=2\n", &merged);
    assert_string_equal(buffer_text(&merged), "A=mine\nC=2\nF=2\nE=mine\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_plainly_harmless_is_kept),
        cmocka_unit_test(all_else_becomes_a_placeholder_of_its_shape),
        cmocka_unit_test(no_comment_and_no_line_of_a_pasted_key_is_kept),
        cmocka_unit_test(a_value_or_a_comment_that_the_agent_has_seen_is_kept),
        cmocka_unit_test(edits_are_carried_over_name_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
