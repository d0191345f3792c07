// The parsers behind a secret's command and file, and behind the registries' tokens.
#include "cli/secrets/netrc.h"
#include "cli/secrets/registries.h"
#include "cli/secrets/value_text.h"
#include "helper/supervisor/value_expiry.h"
#include "tests/unit/unit.h"

#define NONE "(none)"

static void output_becomes_one_line(void **state) {
    static const char *const cases[][2] = {
        {"key\n", "key"},
        {"\xef\xbb\xbf  key with blanks \r\n\n", "key with blanks"},
        {"{\n  \"b\": \"x\\ny\",\n  \"a\": 1\n}\n", "{\"b\":\"x\\ny\",\"a\":1}"},
        {"{not json}\n", "{not json}"},
        {"{\"a\": 1}\n{\"a\": 2}\n", NONE},
        {"key\nlogin: me\n", NONE},
        {" \n", NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer output = {0};
        buffer_append_text(&output, cases[i][0]);
        AUTO_FREE char *value = value_from_output(&output, &(Error){0});
        assert_string_equal(value ? value : NONE, cases[i][1]);
    }
}

static void a_file_has_the_name_or_only_the_value(void **state) {
    static const char *const cases[][3] = {
        {"token", "abc\n", "abc"},
        {"token", "c2VjcmV0==\n", "c2VjcmV0=="},
        {"token", "KEY=abc\n", "abc"},
        {"token", "OTHER=abc\n", NONE},
        {"/app/.env", "abc\n", NONE},
        {"/app/.env", "OTHER=\n", NONE},
        {"/app/.env", "KEY='a${b}\\c'\n", "a${b}\\c"},
        {"/app/.env", "KEY=${KEY}\n", NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *value = value_from_file(cases[i][0], cases[i][1], "KEY", &(Error){0});
        assert_string_equal(value ? value : NONE, cases[i][2]);
    }
}

static void a_value_may_say_when_it_expires(void **state) {
    static const struct {
        const char *value;
        int64_t expiry;
    } cases[] = {
        {"{\"Expiration\":\"2030-01-01T00:00:00Z\"}", 1893456000000},
        {"{\"Expiration\":\"2030-01-01T02:00:00.250000+02:00\"}", 1893456000250},
        {"e30.eyJleHAiOjE4OTM0NTYwMDB9.c2ln", 1893456000000}, // {"exp":1893456000}
        {"e30.eyJleHAiOjFlMzAwfQ.c2ln", 0},                   // {"exp":1e300}
        {"e30.eyJleHAiOiJzb29uIn0.c2ln", 0},                  // {"exp":"soon"}
        {"{\"Expiration\":null}", 0},
        {"SG.abc.def", 0},
        {"plain", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t expiry = 0;
        assert_int_equal(value_find_expiry(cases[i].value, &expiry), cases[i].expiry != 0);
        assert_int_equal(expiry, cases[i].expiry);
    }
}

static void netrc_gives_only_the_hosts_own_login(void **state) {
    static const char *const cases[][2] = {
        {"machine a.test login me password pw", "me:pw"},
        {"machine b.test login x password y\nmachine A.TEST\n\tpassword #pw\n\tlogin me\n", "me:#pw"},
        {"# machine a.test login old password old\nmachine a.test login me password \"p w\\\"\"", "me:p w\""},
        {"macdef init\nmachine a.test password in-macro\n\nmachine a.test password pw", ":pw"},
        {"machine b.test login machine password a.test password other", NONE},
        {"machine a.test login me\nmachine b.test password other", NONE},
        {"machine a.test login me\ndefault password other", NONE},
        {"default login me password other", NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *login = netrc_find(cases[i][0], "a.test");
        assert_string_equal(login ? login : NONE, cases[i][1]);
    }
}

static void a_url_gives_up_its_login(void **state) {
    static const char *const cases[][3] = {
        {"https://a.test/x/", "https://a.test/x", NONE},
        {"https://a.test/@scope", "https://a.test/@scope", NONE},
        {"https://me@corp:p%2540%41@a.test:8443/", "https://a.test:8443", "me@corp:p%40A"},
        {"https://token@a.test", "https://a.test", "token:"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *login = NULL;
        AUTO_FREE char *url = registry_split_url(cases[i][0], &login);
        assert_string_equal(url, cases[i][1]);
        assert_string_equal(login ? login : NONE, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_becomes_one_line),         cmocka_unit_test(a_file_has_the_name_or_only_the_value),
        cmocka_unit_test(a_value_may_say_when_it_expires), cmocka_unit_test(netrc_gives_only_the_hosts_own_login),
        cmocka_unit_test(a_url_gives_up_its_login),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
