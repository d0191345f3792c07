#include <stdlib.h>

#include "lib/base/embedded.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"
#include "lib/policy/network.h"
#include "tests/unit/policy_text.h"

#define FULL                                                                                                           \
    "{'extends': ['node'], 'files': {'read': ['/a'], 'write': ['/b'], 'hide': ['*.pem', '!a.pem'], 'show': ['.env'],"  \
    " 'protect': ['deploy']}, 'network': {'allow': ['*.example.com', 'db.internal:5432'], 'deny': ['10.0.0.0/8'],"     \
    " 'unknown': 'ask', 'publish': [3000]}, 'env': {'pass': ['EDITOR'], 'set': {'CI': '1'}}, 'secrets': {'KEY':"       \
    " {'url': 'https://a.example', 'url_env': 'URL', 'allow': ['POST /v1/*'], 'budget': {'requests': 5, 'tokens':"     \
    " 9}}}, 'limits': {'time': '2h', 'grace': '5s', 'memory': '8G', 'processes': 2048, 'cpus': 1.5, 'disk': '10G',"    \
    " 'output': '1M'}, 'snapshot': true, 'nesting': true}"

static void lists_unite_and_the_last_scalar_wins(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'network': {'allow': ['a.example', 'b.example']}, 'limits': {'time': '1h'}}");
    add_text(&policy, LAYER_FILE, "{'network': {'allow': ['B.Example.', 'c.example']}, 'limits': {'time': '2h'}}");
    assert_policy(&policy, "{'network': {'allow': ['a.example', 'b.example', 'c.example']}, 'limits': {'time': '2h'}}");
}

static void an_untrusted_file_can_only_tighten(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'limits': {'time': '1h', 'memory': '16G', 'grace': '1s'}}");
    add_text(&policy, LAYER_UNTRUSTED, FULL);
    assert_policy(&policy, "{'files': {'hide': ['*.pem', '!a.pem'], 'protect': ['deploy']}, 'network': {'deny': "
                           "['10.0.0.0/8']}, 'limits': {'time': '1h', 'grace': '1s', 'memory': '8G', 'processes': "
                           "2048, 'cpus': 1.5, 'disk': '10G', 'output': '1M'}}");
}

static void an_untrusted_file_cannot_bring_a_session_back_online(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'network': {'offline': true}}");
    add_text(&policy, LAYER_UNTRUSTED, "{'network': {'offline': false}}");
    assert_true(policy.network.offline.number);
}

static void a_policy_crosses_to_the_service_with_its_layers(void **state) {
    AUTO_POLICY Policy sent = {0}, received = {0};
    assert_true(policy_add_base(&sent, &(Error){0}));
    add_text(&sent, LAYER_USER, FULL);
    add_text(&sent, LAYER_UNTRUSTED, "{'limits': {'time': '1m'}, 'files': {'hide': ['x']}}");
    add_text(&sent, LAYER_FLAGS, "{'secrets': {'KEY': {'budget': {'tokens': 3}}, 'BARE': {}}}");
    AUTO_FREE char *text = policy_to_text(&sent);
    assert_true(policy_from_text(text, &received, &(Error){0}));
    AUTO_JSON *before = policy_to_rules(&sent), *after = policy_to_rules(&received);
    assert_true(json_equal(before, after));
    assert_int_equal(policy_find_secret(&received, "KEY")->layer.kind, LAYER_FLAGS);
    assert_non_null(policy_find_secret(&received, "BARE"));
}

static bool read_bytes(const char *bytes, size_t size, Policy *policy, Error *error) {
    AUTO_SOURCE Source source = {0};
    return source_parse("p.json", bytes, size, &source, error) &&
           source_apply(&source, policy, (Layer){LAYER_USER, "p.json"}, NULL, error);
}

static void a_file_reads_the_same_however_it_was_saved(void **state) {
    static const char *const saved[] = {
        "\xef\xbb\xbf{\r\n\"env\": {\"set\": {\"A\": \"//,]\"}}\r\n}\r\n",
        "// note\r{\"env\": /* \"x\" */ {\"set\": {\"A\": \"//,]\",},},}",
        "{\xc2\xa0\"$schema\": \"x\", \"version\": 1,\t\"env\": {\"set\": {\"A\": \"//,]\"}}} // end",
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        AUTO_POLICY Policy policy = {0};
        assert_true(read_bytes(saved[i], strlen(saved[i]), &policy, &(Error){0}));
        assert_policy(&policy, "{'env': {'set': {'A': '//,]'}}}");
    }
    static const uint16_t wide[] = u"\ufeff{\"env\": {\"set\": {\"A\": \"\u00e9\U0001F600\"}}}\r\n";
    AUTO_POLICY Policy policy = {0};
    assert_true(read_bytes((const char *)wide, sizeof wide - 2, &policy, &(Error){0}));
    assert_policy(&policy, "{'env': {'set': {'A': '\u00e9\U0001F600'}}}");
}

static void a_mistake_is_on_the_same_line_however_the_file_was_saved(void **state) {
    static const char *const saved[] = {
        "\xef\xbb\xbf{\r\n\r\n\"netwrok\": {}}\r\n",
        "{\r\r\"netwrok\": {}}\r",
        "// caf\xe9\n\xef\xbb\xbf{\xc2\xa0\n\"netwrok\": {}}",
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        AUTO_POLICY Policy policy = {0};
        Error error = {0};
        assert_false(read_bytes(saved[i], strlen(saved[i]), &policy, &error));
        assert_contains(error.message, "p.json:3: netwrok: unknown key");
    }
}

static void a_file_that_is_not_text_is_refused_with_its_line_and_the_cause(void **state) {
    AUTO_POLICY Policy policy = {0};
    Error error = {0};
    assert_false(read_bytes("{\0}\0", 4, &policy, &error));
    assert_contains(error.message, "p.json:1: it has a NUL byte, as UTF-16 with no byte-order mark does");
    assert_false(read_bytes("{\r\r\n\0}", 6, &policy, &error));
    assert_contains(error.message, "p.json:3: it has a NUL byte");
}

static void a_mistake_is_named_with_its_line_and_its_fix(void **state) {
    static const char *const cases[][2] = {
        {"{\n'netwrok': {}}", "p.json:2: netwrok: unknown key; did you mean \"network\"?"},
        {"{'network': {\n\n'alow': []}}", "p.json:3: network.alow: unknown key; did you mean \"allow\"?"},
        {"{'allow': []}", "\"allow\" belongs inside \"network\""},
        {"{'network': {'allow': ['a.example',\n'https://b.example/x']}}", "p.json:2: network.allow[1]: 'https"},
        {"{'network': {'allow': 'a.example'}}", "must be a list"},
        {"{'network': {'publish': [70000]}}", "not a port"},
        {"{'network': {'unknown': 'allow'}}", "must be deny or ask"},
        {"{'limits': {'memory': 'lots'}}", "limits.memory: 'lots'"},
        {"{'files': {'hide': ['../x']}}", "cannot hold '..'"},
        {"{'secrets': {'K': 'sk-1'}}", "a policy never holds the value"},
        {"{'secrets': {'K': {'url': 'a.example'}}}", "secrets.K.url: 'a.example' is not a URL"},
        {"{'snapshot': true,\n'snapshot': false}", "merge the two"},
        {"{'snapshot': true\n'nesting': false}", "is a comma missing"},
        {"{'version': 2}", "version 1 alone"},
        {"```json\n{}\n```", "p.json:1: a Markdown fence"},
        {"{} /* x", "never closed"},
        {"[]", "must be an object"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_POLICY Policy policy = {0};
        AUTO_FREE char *text = with_double_quotes(cases[i][0]);
        Error error = {0};
        assert_false(read_bytes(text, strlen(text), &policy, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void any_damaged_file_is_read_or_refused_by_name(void **state) {
    static const char noise[] = "{}[]\",:\\/*\n\r 0-x\xff\xef'";
    AUTO_FREE char *whole = with_double_quotes(FULL);
    unsigned seed = 1, refused = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE char *text = string_copy(whole);
        size_t size = strlen(whole);
        for (int edits = 1 + rand_r(&seed) % 3; edits > 0; edits--)
            text[rand_r(&seed) % size] = noise[rand_r(&seed) % sizeof noise];
        AUTO_POLICY Policy policy = {0};
        Error error = {0};
        if (!read_bytes(text, round % 8 ? size : rand_r(&seed) % size, &policy, &error)) {
            assert_true(text_starts_with(error.message, "p.json:"));
            refused++;
        }
    }
    assert_in_range(refused, 2000, 2999);
}

static void hosts_are_judged_as_the_manual_says(void **state) {
    static const struct {
        const char *host;
        uint16_t port;
        HostVerdict verdict;
    } cases[] = {
        {"a.example", 443, HOST_ALLOWED},       {"a.example", 80, HOST_ALLOWED},
        {"a.example", 22, HOST_UNLISTED},       {"xa.example", 443, HOST_UNLISTED},
        {"a.example.evil", 443, HOST_UNLISTED}, {"x.y.w.example", 443, HOST_ALLOWED},
        {"w.example", 443, HOST_UNLISTED},      {"bad.w.example", 443, HOST_DENIED},
        {"bad.w.example", 22, HOST_DENIED},     {"10.1.2.3", 5432, HOST_ALLOWED},
        {"10.1.2.3", 443, HOST_UNLISTED},       {"10.9.0.1", 5432, HOST_DENIED},
        {"127.0.0.1", 3000, HOST_ALLOWED},      {"localhost", 3001, HOST_UNLISTED},
    };
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER,
             "{'network': {'allow': ['a.example', '*.w.example', '10.0.0.0/8:5432', 'localhost:3000'],"
             " 'deny': ['bad.w.example', '10.9.0.0/16']}}");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (policy_judge_host(&policy, cases[i].host, cases[i].port).verdict != cases[i].verdict)
            fail_msg("%s:%u is misjudged", cases[i].host, cases[i].port);
}

// A rule is a line that holds one entry of a list.
static void every_built_in_policy_is_valid_and_gives_a_reason_beside_each_rule(void **state) {
    size_t checked = 0;
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (!path_below(file->path, SOURCE_PRESETS) && strcmp(file->path, "policies/base.json") != 0)
            continue;
        AUTO_POLICY Policy policy = {0};
        Error error = {0};
        if (!read_bytes(file->text, file->size, &policy, &error))
            fail_msg("%s: %s", file->path, error.message);
        AUTO_LIST StringList lines = {0};
        list_split(&lines, file->text, '\n');
        for (size_t i = 1; i < lines.count; i++) {
            const char *line = lines.items[i] + strspn(lines.items[i], " ");
            AUTO_FREE char *entry = string_format("%.*s", (int)strcspn(line + 1, "\""), line + 1);
            bool is_rule = rules_find(&policy.network.allow, entry) || rules_find(&policy.files.hide, entry);
            if (line[0] == '"' && is_rule && !strstr(line, " // "))
                fail_msg("%s gives no reason for %s", file->path, entry);
            checked += is_rule;
        }
    }
    assert_true(checked > 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_unite_and_the_last_scalar_wins),
        cmocka_unit_test(an_untrusted_file_can_only_tighten),
        cmocka_unit_test(an_untrusted_file_cannot_bring_a_session_back_online),
        cmocka_unit_test(a_policy_crosses_to_the_service_with_its_layers),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_mistake_is_on_the_same_line_however_the_file_was_saved),
        cmocka_unit_test(a_file_that_is_not_text_is_refused_with_its_line_and_the_cause),
        cmocka_unit_test(a_mistake_is_named_with_its_line_and_its_fix),
        cmocka_unit_test(any_damaged_file_is_read_or_refused_by_name),
        cmocka_unit_test(hosts_are_judged_as_the_manual_says),
        cmocka_unit_test(every_built_in_policy_is_valid_and_gives_a_reason_beside_each_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
