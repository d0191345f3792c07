#include <stdlib.h>

#include "lib/audit/redact.h"
#include "tests/unit/unit.h"

// Joined at compile time, so that no scanner takes this file for a leak.
#define TAIL "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
#define PEM(edge) "-----" edge " OPENSSH PRIVATE KEY-----"

static void credentials_go_and_the_text_around_them_stays(void **state) {
    static const char *const cases[][2] = {
        {"use sk-ant-api03-" TAIL ".", "use " REDACTED "."},
        {"ghp_" TAIL " and github_pat_" TAIL, REDACTED " and " REDACTED},
        {"a\\nghp_" TAIL " q%3Dghp_" TAIL, "a\\n" REDACTED " q%3D" REDACTED},
        {"id AKIA" TAIL, "id " REDACTED},
        {"eyJ" TAIL "." TAIL ".sig end", REDACTED " end"},
        {"a\n" PEM("BEGIN") "\nabc\n" PEM("END") "\nb", "a\n" REDACTED "\nb"},
        {"SSH_KEY=" PEM("BEGIN") "\ncut off", "SSH_KEY=" REDACTED},
        {"https://me:p@ss@example.com/a@b", "https://me:" REDACTED "@example.com/a@b"},
        {"DB_PASSWORD=hunter2 make", "DB_PASSWORD=" REDACTED " make"},
        {"PASSWORD='two words' x", "PASSWORD='" REDACTED "' x"},
        {"{\"api_key\": \"abc\", \"n\": 1}", "{\"api_key\": \"" REDACTED "\", \"n\": 1}"},
        {"curl -H 'Authorization: Basic bWU6cHc=' x", "curl -H 'Authorization: Basic " REDACTED "' x"},
        {"X-Api-Key: abc\r\n", "X-Api-Key: " REDACTED "\r\n"},
        {"/v1?access_token=abc&page=2", "/v1?access_token=" REDACTED "&page=2"},
        {"login --password abc --quiet", "login --password " REDACTED " --quiet"},
        {"bearer " TAIL, "bearer " REDACTED},
        {"5\" disk PASSWORD=\"abc\"", "5\" disk PASSWORD=\"" REDACTED "\""},
        {"KEY=\"" PEM("BEGIN") "\nabc\n" PEM("END") "\" x", "KEY=\"" REDACTED "\" x"},
        {"f(password=hunter2) {token: abc}", "f(password=" REDACTED ") {token: " REDACTED "}"},
        {"PASSWORD=abc(def", "PASSWORD=" REDACTED},
        {"{\"password\" : \"abc\", \"token\":   \"abc\"}",
         "{\"password\" : \"" REDACTED "\", \"token\":   \"" REDACTED "\"}"},
        {"Password:\tabc", "Password:\t" REDACTED},
        {"password   = 'abc'", "password   = '" REDACTED "'"},
        {"aws_secret_access_key = a/" TAIL "\n", "aws_secret_access_key = " REDACTED "\n"},
        {"{\"SecretAccessKey\": \"abc\"}", "{\"SecretAccessKey\": \"" REDACTED "\"}"},
        {"PASSWORD=nullify", "PASSWORD=" REDACTED},
        {"{'password': 1234}", "{'password': '" REDACTED "'}"},
        {"{\"password\":1234,\"token\":123456789}", "{\"password\":\"" REDACTED "\",\"token\":\"" REDACTED "\"}"},
        {"{\"password\": \"a\\\"b\\\\\", \"n\": 1}", "{\"password\": \"" REDACTED "\", \"n\": 1}"},
        {"[\"TOKEN=abc\\nnext\"]", "[\"TOKEN=" REDACTED "\\nnext\"]"},
        {"[\"{\\\"token\\\":\\\"abc\\\"}\"]", "[\"{\\\"token\\\":\\\"" REDACTED "\\\"}\"]"},
        {"{\"a\":\"" PEM("BEGIN") "\\nabc\",\"b\":1}", "{\"a\":\"" REDACTED "\",\"b\":1}"},
        {"[\"" PEM("BEGIN") "\",\n\"abc\",\n\"" PEM("END") "\"]", "[\"" REDACTED "\"]"},
        {"{\"Authorization\":\"Basic bWU6cHc=\"}", "{\"Authorization\":\"Basic " REDACTED "\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = redact_text(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
        AUTO_FREE char *again = redact_text(clean);
        assert_string_equal(again, clean);
    }
}

static void ordinary_text_is_left_alone(void **state) {
    static const char *const cases[] = {
        "task-runner-for-the-whole-repository",
        "http://localhost:3000/a@b",
        "ssh://git@example.com:22/x",
        "max_tokens=100 monkey=1",
        "TOKEN=$GITHUB_TOKEN",
        "if token==other",
        "TOKEN= make; token = self.token; if secret == 'a'; b ? token : other",
        "crate::token::Token tests/test_a.py::test_secret::test_b",
        "password:   # none yet",
        "the bearer of bad news",
        "--token --help",
        "-----BEGIN CERTIFICATE-----",
        "{\"secret\": null, \"has_password\":true, \"token\": false, \"authorization\": null }",
        "{\"credentials\": {\"user\": \"ann\"}, \"api_key\": [], \"token\": 42, \"cookie\": \"\"}",
        "{\"prompt\":\"Password:\",\"query\":\"token=\",\"n\":1}",
        "{\"primary_key\": \"id\", \"nextPageToken\": \"abc\", \"public-key\": \"abc\"}",
        "def f(token: str, password=None, secret=read_secret(), api_key=os.environ['K'])",
        "secret: |\npassword: ~\n",
        "data:application/json;base64,eyJ" TAIL TAIL,
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = redact_text(cases[i]);
        assert_string_equal(clean, cases[i]);
    }
}

static void a_known_shape_is_told_from_a_guess_by_name(void **state) {
    static const char text[] = "TOKEN=ghp_" TAIL " PASSWORD=x";
    Credential found;
    assert_true(credentials_find(text, strlen(text), 0, &found));
    assert_string_equal(found.kind, "GitHub token");
    assert_false(found.by_name);
    assert_true(credentials_find(text, strlen(text), found.start + found.length, &found));
    assert_true(found.by_name);
}

static void a_command_line_loses_the_values_of_secret_options(void **state) {
    AUTO_JSON *record = json_pack("{s:[sssssss]}", "command", "x", "--token", "a", "-u", "me:pw", "-o", "out");
    redact_json(record);
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    assert_string_equal(text,
                        "{\"command\":[\"x\",\"--token\",\"" REDACTED "\",\"-u\",\"me:" REDACTED "\",\"-o\",\"out\"]}");
}

static void every_match_lies_inside_the_text(void **state) {
    static const char *const pieces[] = {"://", ":",    "@",  "token", "=",       "\"",         " ",
                                         "--",  "ghp_", TAIL, "'",     "bearer ", PEM("BEGIN"), "Authorization"};
    srandom(8);
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER Buffer text = {0};
        for (long count = 1 + random() % 7; count > 0; count--)
            buffer_append_text(&text, pieces[(size_t)random() % COUNT_OF(pieces)]);
        AUTO_FREE char *exact = memcpy(memory_allocate(text.length, 1), buffer_text(&text), text.length);
        Credential found;
        for (size_t from = 0; credentials_find(exact, text.length, from, &found); from = found.start + found.length) {
            assert_in_range(found.start, from, text.length - 1);
            assert_in_range(found.length, 1, text.length - found.start);
        }
    }
}

static json_t *make_text(void) {
    static const char *const pieces[] = {"token",    "password", "Authorization",
                                         "bearer ",  "Basic ",   "--",
                                         "=",        ":",        ": ",
                                         "\"",       "'",        "\\",
                                         "\n",       " ",        ",",
                                         "}",        "]",        "{",
                                         "null",     "12",       "://",
                                         "@",        "pm_",      "ghp_",
                                         TAIL,       "\t",       PEM("BEGIN"),
                                         PEM("END"), " = "};
    AUTO_BUFFER Buffer text = {0};
    for (long count = random() % 6; count > 0; count--)
        buffer_append_text(&text, pieces[(size_t)random() % COUNT_OF(pieces)]);
    return json_string(buffer_text(&text));
}

static json_t *make_value(int depth) {
    long kind = random() % (depth < 3 ? 7 : 4);
    if (kind < 2)
        return make_text();
    if (kind == 2)
        return json_integer(random());
    if (kind == 3)
        return json_null();
    if (kind == 4)
        return json_pack("[oo]", make_value(depth + 1), make_value(depth + 1));
    AUTO_JSON *first = make_text();
    AUTO_JSON *second = make_text();
    return json_pack("{so so}", json_string_value(first), make_value(depth + 1), json_string_value(second),
                     make_value(depth + 1));
}

static void json_stays_json(void **state) {
    static const size_t layouts[] = {JSON_COMPACT, 0, JSON_INDENT(1)};
    srandom(14);
    for (int round = 0; round < 60000; round++) {
        AUTO_JSON *value = make_value(0);
        AUTO_FREE char *text = json_dumps(value, layouts[(size_t)round % COUNT_OF(layouts)] | JSON_ENCODE_ANY);
        AUTO_FREE char *clean = redact_text(text);
        AUTO_JSON *again = json_loads(clean, JSON_DECODE_ANY, NULL);
        if (!again)
            fail_msg("%s\nbecame\n%s", text, clean);
    }
}

// At the square of their length, these would take hours.
static void a_long_run_of_near_matches_is_got_through(void **state) {
    static const char *const pieces[] = {"token=$",     "token==",  "token=[REDACTED]", "--token $", "://:", "sk-.",
                                         "token=null,", "token=f(", "token={",          "\"a",       "\\\""};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        AUTO_BUFFER Buffer text = {0};
        while (text.length < 2 << 20)
            buffer_append_text(&text, pieces[i]);
        assert_false(credentials_find(text.data, text.length, 0, &(Credential){0}));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_go_and_the_text_around_them_stays),
        cmocka_unit_test(ordinary_text_is_left_alone),
        cmocka_unit_test(a_known_shape_is_told_from_a_guess_by_name),
        cmocka_unit_test(a_command_line_loses_the_values_of_secret_options),
        cmocka_unit_test(every_match_lies_inside_the_text),
        cmocka_unit_test(json_stays_json),
        cmocka_unit_test(a_long_run_of_near_matches_is_got_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
