#include "lib/base/text.h"
#include "lib/policy/files.h"
#include "tests/unit/policy_text.h"

// Each expectation is a path after H for hidden, P for protected or - for neither. A folder ends with a slash.
static void expect(const Policy *policy, bool deep, const char *expectations) {
    AUTO_FILE_RULES FileRules rules = {0};
    files_compile(policy, &(FilePlaces){"/h/p", "/h", deep}, &rules);
    AUTO_LIST StringList list = {0};
    list_split(&list, expectations, ' ');
    for (size_t i = 0; i < list.count; i++) {
        const char *named = list.items[i] + 1;
        bool is_folder = text_ends_with(named, "/");
        AUTO_FREE char *path =
            string_format("%s%.*s", named[0] == '/' ? "" : "/h/p/", (int)strlen(named) - is_folder, named);
        FileVerdict verdict = files_judge(&rules, path, is_folder);
        if (list.items[i][0] != (verdict.hidden ? 'H' : verdict.protected ? 'P' : '-'))
            fail_msg("%s is misjudged", list.items[i]);
    }
}

static void the_base_hides_env_files_at_the_root_or_at_any_depth(void **state) {
    AUTO_POLICY Policy policy = {0};
    assert_true(policy_add_base(&policy, &(Error){0}));
    expect(&policy, false, "H.env H.env.local H.env.test.local -.env.example -a/.env -.env/ -.env/bin/python");
    expect(&policy, true, "H.env Ha/b/.env Ha/.env.local -a/.env/ -a/x.env -/h/other/.env");
}

static void patterns_are_those_of_gitignore(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER,
             "{'files': {'hide': ['*.pem', '!ca.pem', '/top', 'a/b', 'dir/', 'x/**/y', 'in/**', 'f?[0-9]', 'logs']}}");
    expect(&policy, false,
           "Ha.pem Hd/e/a.pem -ca.pem -d/ca.pem Htop -d/top Ha/b Ha/b/c -d/a/b Hdir/ Hd/dir/f -dir Hx/y Hx/1/2/y -y "
           "-in/ Hin/f Hfa1 -fab Hlogs/ -.git/logs/ H.git/a/logs");
}

static void a_pattern_can_name_a_place_outside_the_project(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'files': {'read': ['/s'], 'hide': ['~/notes/private', '/srv/*.key', '*.pem']}}");
    add_text(&policy, LAYER_PRESET, "{'files': {'read': ['/tools']}}");
    expect(&policy, false, "H/h/notes/private/a -/h/notes/a -notes/private H/srv/a.key H/s/d/a.pem -/tools/ca.pem");
}

static void a_pattern_can_name_the_whole_home(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'files': {'protect': ['~/']}}");
    expect(&policy, false, "P/h/notes/a Pa -/srv/a");
}

static void a_negation_undoes_only_its_own_layer(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'files': {'hide': ['a'], 'protect': ['p']}}");
    add_text(&policy, LAYER_UNTRUSTED, "{'files': {'hide': ['b*', '!a', '!b2'], 'protect': ['!p']}}");
    expect(&policy, false, "Ha Hb1 -b2 Pp Pp/q");
}

static void show_cancels_any_hide_but_the_administrators(void **state) {
    AUTO_POLICY Policy policy = {0};
    add_text(&policy, LAYER_USER, "{'files': {'hide': ['*.pem', 'vault'], 'show': ['fixtures', 'vault/open', 'a.*']}}");
    expect(&policy, false, "-fixtures/d/b.pem Hb.pem -a.pem -vault/open -vault/open/x Hvault/shut Hd/vault/a.txt");
    add_text(&policy, LAYER_CEILING, "{'files': {'hide': ['*.pem']}}");
    expect(&policy, false, "Hfixtures/d/b.pem Ha.pem -vault/open");
}

static void the_base_alone_leads_into_no_folder_under_run(void **state) {
    AUTO_POLICY Policy policy = {0};
    assert_true(policy_add_base(&policy, &(Error){0}));
    for (int deep = 0; deep < 2; deep++) {
        AUTO_FILE_RULES FileRules rules = {0};
        AUTO_FILE_CURSOR FileCursor cursor = {0};
        files_compile(&policy, &(FilePlaces){"/h/p", "/h", deep}, &rules);
        files_seek(&rules, "/h/p/src", true, &cursor);
        assert_int_equal(cursor.hides_below, deep);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_base_hides_env_files_at_the_root_or_at_any_depth),
        cmocka_unit_test(patterns_are_those_of_gitignore),
        cmocka_unit_test(a_pattern_can_name_a_place_outside_the_project),
        cmocka_unit_test(a_pattern_can_name_the_whole_home),
        cmocka_unit_test(a_negation_undoes_only_its_own_layer),
        cmocka_unit_test(show_cancels_any_hide_but_the_administrators),
        cmocka_unit_test(the_base_alone_leads_into_no_folder_under_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
