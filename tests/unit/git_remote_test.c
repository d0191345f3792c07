#include "helper/supervisor/lfs_offers.h"
#include "lib/git/lfs.h"
#include "lib/policy/git_remote.h"
#include "tests/unit/unit.h"

static void a_remote_is_read_in_each_form(void **state) {
    static const struct {
        const char *text, *user, *host, *path;
        uint16_t port;
    } cases[] = {
        {"git@host:a/b.git", "git", "host", "a/b.git"},
        {"Work_2:/srv/b", "", "Work_2", "/srv/b"},
        {"git@[::1]:b", "git", "::1", "b"},
        {"ssh://a@b.com@host:2222/~ann/b", "a@b.com", "host", "~ann/b", 2222},
        {"git+ssh://[::1]:22/b", "", "::1", "/b", 22},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        GitRemote remote;
        assert_true(git_remote_parse(cases[i].text, &remote, &(Error){0}));
        assert_string_equal(remote.user, cases[i].user);
        assert_string_equal(remote.host, cases[i].host);
        assert_string_equal(remote.path, cases[i].path);
        assert_int_equal(remote.port, cases[i].port);
    }
}

static void what_a_shell_or_ssh_would_read_otherwise_is_no_remote(void **state) {
    static const char *const texts[] = {"",           "host:",        "-oX@host:a", "a@-host:a",
                                        "host:'a'",   "host:$a",      "host:a;b",   "ssh://host:0/a",
                                        "ssh://host", "ftp://host/a", "./dir:a",    "@host:a"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(git_remote_parse(texts[i], &(GitRemote){0}, &(Error){0}));
}

static void a_ticket_opens_only_whole_and_with_its_key(void **state) {
    LfsKey key = {{1}};
    AUTO_JSON *contents = json_pack("{ss}", "href", "https://host/a");
    AUTO_FREE char *ticket = lfs_ticket_seal(&key, contents);
    AUTO_JSON *opened = lfs_ticket_open(&key, ticket);
    assert_true(json_equal(opened, contents));
    assert_null(lfs_ticket_open(&(LfsKey){{2}}, ticket));
    ticket[40] = ticket[40] == 'A' ? 'B' : 'A';
    assert_null(lfs_ticket_open(&key, ticket));
}

static void offers_are_kept_apart_and_the_oldest_go(void **state) {
    lfs_offers_add("host/a", GIT_LFS_TRANSFER_DOWNLOAD, "first", "size=1");
    assert_string_equal(lfs_offers_find("host/a", GIT_LFS_TRANSFER_DOWNLOAD, "first"), "size=1");
    assert_null(lfs_offers_find("host/a", GIT_LFS_TRANSFER_UPLOAD, "first"));
    assert_null(lfs_offers_find("host/b", GIT_LFS_TRANSFER_DOWNLOAD, "first"));
    AUTO_FREE char *large = string_format("%*s", 1 << 20, "");
    for (int i = 0; i < 17; i++) {
        AUTO_FREE char *oid = string_format("%d", i);
        lfs_offers_add("host/a", GIT_LFS_TRANSFER_DOWNLOAD, oid, large);
    }
    assert_null(lfs_offers_find("host/a", GIT_LFS_TRANSFER_DOWNLOAD, "first"));
    assert_non_null(lfs_offers_find("host/a", GIT_LFS_TRANSFER_DOWNLOAD, "16"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_remote_is_read_in_each_form),
        cmocka_unit_test(what_a_shell_or_ssh_would_read_otherwise_is_no_remote),
        cmocka_unit_test(a_ticket_opens_only_whole_and_with_its_key),
        cmocka_unit_test(offers_are_kept_apart_and_the_oldest_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
