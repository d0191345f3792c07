#include "cli/redact/fields.h"

#include "cli/redact/prose.h"
#include "tests/unit/unit.h"

// Returns what is left of `text`, or the error's message.
static char *filter(CarryFormat format, const char *rules, const char *text) {
    AUTO_JSON *entry = json_loads(rules, 0, NULL);
    assert_non_null(entry);
    AUTO_FIELD_FILTER FieldFilter fields = field_filter_new(entry);
    AUTO_BUFFER Buffer kept = {0};
    Error error = {0};
    bool is_read = settings_filter(format, text, &fields, &kept, &error);
    return string_copy(is_read ? buffer_text(&kept) : error.message);
}

static void check(CarryFormat format, const char *rules, const char *text, const char *expected) {
    AUTO_FREE char *kept = filter(format, rules, text);
    assert_string_equal(kept, expected);
}

static void the_longest_pattern_decides_and_what_none_names_is_left_out(void **state) {
    const char *rules = "{\"keep\": \"a a.b.c\", \"drop\": \"a.b\", \"harmless\": \"h\"}";
    check(CARRY_LINES, rules, "a.x=word\nA.B=word\na.b.c=word\nh.1=word\nh.2=true\nz=true\n",
          "a.x=word\na.b.c=word\nh.2=true\n");
}

static void a_field_that_is_kept_still_loses_its_credentials(void **state) {
    const char *all = "{\"keep\": \"*\"}";
    check(CARRY_LINES, all, "url=https://me:hush@host/path\npassword=hush\n", "url=https://host/path\n");
    check(CARRY_INI, all, "[g]\nurls =\n  https://hush@one/\n  # hush\n  https://two/\n",
          "[g]\nurls = \n  https://one/\n  https://two/\n");
    check(CARRY_PROPERTIES, all, "token=hu\\\nsh=1\nb: 2\n", "b=2\n");
}

static void an_ordinary_setting_passes_as_harmless_and_an_indented_one_stands_alone(void **state) {
    const char *ordinary = "release=17\nAWS_REGION=eu-west-1\nJIRA_URL=https://jira.example/\n";
    check(CARRY_LINES, "{\"harmless\": \"*\"}", ordinary, ordinary);
    check(CARRY_LINES, "{\"harmless\": \"*\"}", "PIN=4711\nHOOK_URL=https://h.example/a\nA=word\n", "");
    check(CARRY_INI, "{\"keep\": \"g.a\"}", "[g]\n  a = 1\n  proxy = hush\n", "[g]\na = 1\n");
}

static void code_loses_its_literal_secrets_and_keeps_its_variables(void **state) {
    static const char *const cases[][2] = {
        {"TOKEN=$(cat file) PWD=/a x_pwd=$y curl -u $USER:$KEY; mysql -u me", NULL},
        {"login(password=self.password, token=read_token(path)); ask(password = 'Your password')", NULL},
        {"password 'hush'; setPassword(\"hush\")", "password 'placeholder'; setPassword(\"placeholder\")"},
        {"{\"a\": \"sshpass -p \\\"hush\\\"\"}", "{\"a\": \"sshpass -p \\\"placeholder\\\"\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer clean = {0};
        text_clean(cases[i][0], strlen(cases[i][0]), CLEAN_CODE, &clean);
        assert_string_equal(buffer_text(&clean), cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void toml_keeps_its_meaning(void **state) {
    const char *text =
        "a.b = 'x\\y' # c\n\"d.e\" = [1, 2.5, true, {f = \"\\u00e9\"},]\n[[g]]\nh = \"\"\"\none\\\n  two\"\"\"\n"
        "[[g]]\n[g.i]\nj = 0x1_0\n";
    AUTO_JSON *expected = json_loads("{\"a\": {\"b\": \"x\\\\y\"}, \"d.e\": [1, 2.5, true, {\"f\": \"\\u00e9\"}], "
                                     "\"g\": [{\"h\": \"onetwo\"}, {\"i\": {\"j\": 16}}]}",
                                     0, NULL);
    AUTO_JSON *parsed = toml_parse(text, &(Error){0});
    assert_true(json_equal(parsed, expected));
    AUTO_BUFFER Buffer written = {0};
    toml_append(&written, parsed);
    AUTO_JSON *again = toml_parse(buffer_text(&written), &(Error){0});
    assert_true(json_equal(again, expected));
}

static void a_malformed_file_is_refused_with_its_line(void **state) {
    static const struct {
        CarryFormat format;
        const char *text;
    } files[] = {{CARRY_TOML, "a = 1\nb = \"hush\n"},
                 {CARRY_YAML, "a: 1\nb: }hush\n"},
                 {CARRY_XML, "<a>\n<b>hush</a>"},
                 {CARRY_JSON, "{\n\"a\" 1}"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *message = filter(files[i].format, "{\"keep\": \"*\"}", files[i].text);
        assert_contains(message, "2");
        assert_null(strstr(message, "hush"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_pattern_decides_and_what_none_names_is_left_out),
        cmocka_unit_test(a_field_that_is_kept_still_loses_its_credentials),
        cmocka_unit_test(an_ordinary_setting_passes_as_harmless_and_an_indented_one_stands_alone),
        cmocka_unit_test(code_loses_its_literal_secrets_and_keeps_its_variables),
        cmocka_unit_test(toml_keeps_its_meaning),
        cmocka_unit_test(a_malformed_file_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
