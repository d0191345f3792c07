// The macOS ACL code, against fake system calls.
#include "tests/unit/unit.h"

#include "tests/unit/linux/fake_acl.h"

#include "lib/base/tree.h"
#include "lib/confine/darwin/acl.c" // NOLINT(bugprone-suspicious-include)

enum { ACCOUNT = 601, OTHER_ACCOUNT = 602, CALLER = 501, EDIT = ACL_READ_DATA | ACL_WRITE_DATA };
enum { OWN = ACL_WRITE_SECURITY | ACL_CHANGE_OWNER };

static char top[] = "/tmp/sandvault-acl.XXXXXX";
static int share;
static const AclGrant writing = {CALLER, ACCOUNT, true};
static Error error;

static FakeList *list_at(const char *path) {
    struct stat status;
    assert_int_equal(fstatat(share, path, &status, AT_SYMLINK_NOFOLLOW), 0);
    return fake_list_of(&status);
}

static acl_permset_mask_t rights(const char *path, uid_t uid) {
    return fake_rights(list_at(path), uid);
}

// In the folder `parent`, or moved there if that is NULL.
static void make(const char *parent, const char *path, mode_t mode) {
    assert_int_equal(S_ISDIR(mode) ? mkdirat(share, path, 0) : mknodat(share, path, S_IFREG, 0), 0);
    assert_int_equal(fchmodat(share, path, mode & ACCESSPERMS, 0), 0);
    if (parent)
        fake_inherit(list_at(parent), list_at(path), S_ISDIR(mode));
}

static void add_entry(const char *path, uid_t uid, acl_tag_t tag, unsigned flags) {
    FakeList *list = list_at(path);
    list->entries[list->count] = (FakeEntry){.tag = tag, .rights = ACL_DELETE, .flags = flags};
    mbr_uid_to_uuid(uid, list->entries[list->count++].who);
}

static int begin(void **state) {
    memset(&fake, 0, sizeof fake);
    strcpy(top + strlen(top) - 6, "XXXXXX");
    return mkdtemp(top) && mkdirat(tree_open(AT_FDCWD, top), "share", 0700) == 0 && chdir(top) == 0 &&
                   (share = tree_open(AT_FDCWD, "share")) >= 0
               ? 0
               : -1;
}

static int end(void **state) {
    return tree_remove(AT_FDCWD, top, &error) ? 0 : -1;
}

static void both_sides_can_edit_what_is_made_later_and_no_new_file_is_executable(void **state) {
    assert_true(acl_grant_tree(share, &writing, &error));
    make(".", "folder", S_IFDIR | 0700);
    make("folder", "folder/file", 0600);
    const uid_t sides[] = {ACCOUNT, CALLER};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        assert_int_equal(rights("folder/file", sides[i]) & (EDIT | ACL_EXECUTE), EDIT);
        assert_int_equal(~rights("folder", sides[i]) & (EDIT | ACL_SEARCH | ACL_DELETE_CHILD), 0);
        assert_int_equal(rights(".", sides[i]) & ACL_DELETE, 0);
    }
    int writes = fake.writes;
    assert_true(acl_grant_tree(share, &writing, &error));
    assert_int_equal(fake.writes, writes);
}

static void a_repair_opens_what_was_moved_in_and_keeps_a_script_runnable(void **state) {
    assert_true(acl_grant_tree(share, &writing, &error));
    make(NULL, "script", 0700);
    make(NULL, "file", 0600);
    assert_int_equal(rights("file", ACCOUNT), 0);
    assert_true(acl_grant_tree(share, &writing, &error));
    assert_int_equal(rights("file", ACCOUNT) & (EDIT | ACL_EXECUTE), EDIT);
    assert_true(rights("script", ACCOUNT) & ACL_EXECUTE);
}

static void the_accounts_repair_gives_the_caller_even_a_file_with_no_mode(void **state) {
    make(NULL, "locked", 0);
    assert_true(acl_grant_tree(share, &(AclGrant){CALLER, geteuid(), true}, &error));
    assert_int_equal(rights("locked", CALLER) & EDIT, EDIT);
}

static void the_caller_alone_may_change_the_mode_and_owner_of_what_is_made_later(void **state) {
    assert_true(acl_grant_tree(share, &writing, &error));
    make(".", "folder", S_IFDIR | 0700);
    make("folder", "folder/file", 0600);
    const char *const paths[] = {".", "folder", "folder/file"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(rights(paths[i], CALLER) & OWN, OWN);
        assert_int_equal(rights(paths[i], ACCOUNT) & OWN, 0);
    }
}

static void the_accounts_repair_readies_a_file_that_was_moved_in_for_being_taken_over(void **state) {
    make(NULL, "script", 0700);
    assert_true(acl_grant_tree(share, &(AclGrant){CALLER, geteuid(), true}, &error));
    assert_int_equal(rights("script", CALLER) & OWN, OWN);
    assert_int_equal(rights("script", geteuid()) & (EDIT | ACL_EXECUTE), EDIT | ACL_EXECUTE);
}

static void the_account_keeps_an_owners_rights_on_what_it_made_and_hands_none_down(void **state) {
    const AclGrant repair = {CALLER, geteuid(), true};
    assert_true(acl_grant_tree(share, &repair, &error));
    make(".", "folder", S_IFDIR | 0700);
    make(".", "file", 0600);
    assert_true(acl_grant_tree(share, &repair, &error));
    assert_int_equal(rights("folder", geteuid()) & rights("file", geteuid()) & OWN, OWN);
    make("folder", "folder/callers_folder", S_IFDIR | 0700);
    make("folder", "folder/callers_file", 0600);
    assert_int_equal(rights("folder/callers_folder", geteuid()) & OWN, 0);
    assert_int_equal(rights("folder/callers_file", geteuid()) & OWN, 0);
}

static void as_an_earlier_release_set_it(const char *path) {
    FakeList *list = list_at(path);
    for (int i = 0; i < list->count; i++)
        if (list->entries[i].rights != OWN)
            list->entries[i].rights &= ~OWN;
}

static void an_earlier_releases_entries_are_widened_in_place_and_can_be_revoked(void **state) {
    const AclGrant repair = {CALLER, geteuid(), true};
    assert_true(acl_grant_tree(share, &repair, &error));
    as_an_earlier_release_set_it(".");
    make(".", "file", 0600);
    int entries = list_at(".")->count + list_at("file")->count;
    assert_true(acl_grant_tree(share, &repair, &error));
    assert_int_equal(list_at(".")->count + list_at("file")->count, entries);
    make(".", "later", 0600);
    assert_int_equal(rights("file", CALLER) & rights("later", CALLER) & OWN, OWN);
    as_an_earlier_release_set_it("file");
    assert_true(acl_revoke_tree(share, &repair, &error));
    assert_int_equal(list_at(".")->count + list_at("file")->count + list_at("later")->count, 0);
}

static void a_read_only_grant_opens_only_what_is_closed(void **state) {
    assert_int_equal(fchmod(share, 0755), 0);
    make(NULL, "program", 0755);
    make(NULL, "library", 0644);
    make(NULL, "owners_program", 0744);
    assert_true(acl_grant_tree(share, &(AclGrant){CALLER, ACCOUNT, false}, &error));
    assert_int_equal(fake.reads, 1);
    assert_true(rights("owners_program", ACCOUNT) & ACL_EXECUTE);
}

static void no_link_of_either_kind_leads_a_grant_outside(void **state) {
    make(NULL, "../outside", 0600);
    make(NULL, "../linked", 0600);
    make(NULL, "inside", 0600);
    assert_int_equal(symlinkat("../outside", share, "soft") | linkat(share, "../linked", share, "hard", 0), 0);
    assert_true(acl_grant_tree(share, &writing, &error));
    assert_false(acl_grant(share, "soft", &writing, &error));
    assert_int_equal(list_at("../outside")->count + list_at("../linked")->count, 0);
    assert_true(rights("inside", ACCOUNT));
}

static void a_read_only_grant_touches_only_what_is_closed_and_passes_nothing_on(void **state) {
    make(NULL, "public", 0644);
    make(NULL, "private", 0600);
    assert_true(acl_grant_tree(share, &(AclGrant){CALLER, ACCOUNT, false}, &error));
    make(".", "later", 0600);
    assert_int_equal(list_at("public")->count + list_at("later")->count, 0);
    assert_int_equal(rights("private", ACCOUNT) & EDIT, ACL_READ_DATA);
    assert_int_equal(rights(".", ACCOUNT) & (EDIT | ACL_SEARCH), ACL_READ_DATA | ACL_SEARCH);
}

static void a_passage_cannot_be_listed_and_goes_between_own_and_inherited_entries(void **state) {
    add_entry(".", 12, ACL_EXTENDED_DENY, 0);
    add_entry(".", 13, ACL_EXTENDED_ALLOW, ACL_ENTRY_INHERITED);
    FakeList before = *list_at(".");
    assert_true(acl_grant_passage(share, ACCOUNT, false, &error));
    assert_int_equal(list_at(".")->entries[1].rights, ACL_SEARCH | ACL_READ_ATTRIBUTES);
    assert_int_equal(list_at(".")->entries[1].flags, 0);
    assert_true(acl_revoke(share, NULL, &writing, &error));
    assert_int_equal(list_at(".")->count, 2);
    assert_memory_equal(list_at(".")->entries, before.entries, 2 * sizeof(FakeEntry));
}

static void a_passage_above_a_view_can_be_listed_and_no_more(void **state) {
    assert_true(acl_grant_passage(share, ACCOUNT, true, &error));
    assert_int_equal(rights(".", ACCOUNT), ACL_READ_DATA | ACL_SEARCH | ACL_READ_ATTRIBUTES);
}

static void revoking_leaves_other_projects_entries_and_then_nothing(void **state) {
    const AclGrant other = {CALLER, OTHER_ACCOUNT, true};
    assert_true(acl_grant_tree(share, &writing, &error) && acl_grant_tree(share, &other, &error));
    make(".", "file", 0600);
    assert_true(acl_revoke_tree(share, &writing, &error));
    assert_int_equal(rights(".", ACCOUNT) | rights("file", ACCOUNT), 0);
    assert_true(rights("file", OTHER_ACCOUNT) && rights(".", CALLER));
    assert_true(acl_revoke_tree(share, &other, &error));
    assert_int_equal(list_at(".")->count + list_at("file")->count, 0);
}

static void a_full_list_a_missing_account_or_a_disk_without_acls_fails_and_writes_nothing(void **state) {
    assert_false(acl_grant_tree(share, &(AclGrant){CALLER, FAKE_UNKNOWN_UID, true}, &error));
    fake.failure = ENOTSUP;
    assert_false(acl_grant_tree(share, &writing, &error));
    assert_true(acl_revoke_tree(share, &writing, &error));
    fake.failure = 0;
    for (uid_t uid = 1000; list_at(".")->count < ACL_MAX_ENTRIES - 1; uid++)
        add_entry(".", uid, ACL_EXTENDED_ALLOW, 0);
    assert_false(acl_grant_tree(share, &writing, &error));
    assert_contains(error.message, "128 entries");
    assert_int_equal(fake.writes, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(both_sides_can_edit_what_is_made_later_and_no_new_file_is_executable),
        TEST(a_repair_opens_what_was_moved_in_and_keeps_a_script_runnable),
        TEST(the_accounts_repair_gives_the_caller_even_a_file_with_no_mode),
        TEST(the_caller_alone_may_change_the_mode_and_owner_of_what_is_made_later),
        TEST(the_accounts_repair_readies_a_file_that_was_moved_in_for_being_taken_over),
        TEST(the_account_keeps_an_owners_rights_on_what_it_made_and_hands_none_down),
        TEST(an_earlier_releases_entries_are_widened_in_place_and_can_be_revoked),
        TEST(a_read_only_grant_opens_only_what_is_closed),
        TEST(no_link_of_either_kind_leads_a_grant_outside),
        TEST(a_read_only_grant_touches_only_what_is_closed_and_passes_nothing_on),
        TEST(a_passage_cannot_be_listed_and_goes_between_own_and_inherited_entries),
        TEST(a_passage_above_a_view_can_be_listed_and_no_more),
        TEST(revoking_leaves_other_projects_entries_and_then_nothing),
        TEST(a_full_list_a_missing_account_or_a_disk_without_acls_fails_and_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
