#include "cli/fleet/envelope.h"
#include "cli/fleet/inventory.h"
#include "cli/remote/client.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

// "name=user@host:port" for each host, or the error.
static char *describe(const char *bytes, size_t size, const char *limit) {
    AUTO_INVENTORY Inventory inventory = {0};
    AUTO_HOSTS HostList selected = {0};
    Error error;
    if (!inventory_parse(bytes, size, &inventory, &error) || !inventory_select(&inventory, limit, &selected, &error))
        return string_copy(error.message);
    AUTO_LIST StringList hosts = {0};
    for (size_t i = 0; i < selected.count; i++) {
        const Destination *each = &selected.items[i].destination;
        list_adopt(&hosts, string_format("%s=%s@%s:%s", each->label, each->user, each->host, each->port));
    }
    return list_join(&hosts, " ");
}

static void inventories_read_as_ansible_reads_them(void **state) {
    static const char *const cases[][2] = {
        {"a\nana@b:2222\n[::1]:22\n2001:db8::1", "a=@a: ana@b=ana@b:2222 ::1=@::1:22 2001:db8::1=@2001:db8::1:"},
        {"a:1\na:2", "a=@a:1 a:2=@a:2"},
        {"[g:hosts]\na", "a=@a:"},
        {"[g]\nw[08:10]", "w08=@w08: w09=@w09: w10=@w10:"},
        {"[a:b]-[0:4:3]", "a-0=@a-0: a-3=@a-3: b-0=@b-0: b-3=@b-3:"},
        {"; x\n  # y\na ansible_host=\"h\" x='1 # 2' ansible_port=2 # ansible_user=no", "a=@h:2"},
        {"[g]\na:22\n[h]\na ansible_ssh_user=u", "a=u@a:22"},
        {"a\n[all:vars]\nansible_user = 'u'\nother={{ it's }}", "a=u@a:"},
        {"[z:vars]\nansible_user=outer\nansible_port=1\n[z:children]\ng\n[g]\na\nb ansible_user=own\n"
         "[g:vars]\nansible_user=inner\n[all:vars]\nansible_port=2",
         "a=inner@a:1 b=own@b:1"},
        {"[y]\na\n[x]\na\n[y:vars]\nansible_user=y\n[x:vars]\nansible_user=x", "a=y@a:"},
        {"\ufeff[g]\r\na ANSIBLE_USER=u\r\n[g:VARS]\r\nansible_port=3\r\n", "a=u@a:3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *found = describe(cases[i][0], strlen(cases[i][0]), NULL);
        assert_string_equal(found, cases[i][1]);
    }
    AUTO_FREE char *wide = describe("\xff\xfe"
                                    "a\0\r\0\n\0",
                                    8, NULL);
    assert_string_equal(wide, "a=@a:");
}

static void a_bad_inventory_names_its_line_and_its_fault(void **state) {
    static const char *const cases[][2] = {
        {"a\nb c", "2: 'c' is not NAME=VALUE"},
        {"w[3:1]", "1: a range"},
        {"w[1:a]", "1: a range"},
        {"a x='", "not closed"},
        {"[g:vars]\nword", "2: a line in a :vars"},
        {"[a:children]\nb\n[b:children]\na", "lies in itself"},
        {"a ansible_port=70000", "not a port"},
        {"a ansible_user='{{ who }}'", "not a user"},
        {"a/../b", "not a host"},
        {"[0:4000000000][0:4000000000]", "over the limit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *found = describe(cases[i][0], strlen(cases[i][0]), NULL);
        assert_contains(found, cases[i][1]);
    }
}

static void a_limit_picks_excludes_and_refuses_a_misspelling(void **state) {
    static const char text[] = "c\n[x]\na\nb\n[y]\nb\n[top:children]\ny";
    static const char *const cases[][2] = {
        {"top,ungrouped", "c=@c: b=@b:"},
        {"!y", "c=@c: a=@a:"},
        {"x,&y", "b=@b:"},
        {"x:!y", "a=@a:"},
        {"a, c", "c=@c: a=@a:"},
        {"[ac]", "c=@c: a=@a:"},
        {"all,!z", "--limit: '!z' matches no host"},
        {"", "--limit leaves no host"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *found = describe(text, strlen(text), cases[i][0]);
        assert_string_equal(found, cases[i][1]);
    }
    AUTO_FREE char *ported = describe("a:1\na:2", strlen("a:1\na:2"), "a:2");
    assert_string_equal(ported, "a:2=@a:2");
}

static void a_destination_is_split_at_its_last_at_sign_and_its_port(void **state) {
    static const char *const cases[][4] = {
        {"ana@corp@h:22", "ana@corp", "h", "22"},
        {"[::1]", "", "::1", ""},
        {"ana@[::1]:22", "ana", "::1", "22"},
        {"fe80::1%eth0", "", "fe80::1%eth0", ""},
    };
    Error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Destination found = {0};
        assert_true(destination_parse(cases[i][0], &found, &error));
        assert_string_equal(found.user, cases[i][1]);
        assert_string_equal(found.host, cases[i][2]);
        assert_string_equal(found.port, cases[i][3]);
    }
    static const char *const refused[] = {"", "@h", "h:", "[::1]:", "[::1]x", "-h"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(destination_parse(refused[i], &(Destination){0}, &error));
}

static void no_bit_of_an_envelope_can_change_unnoticed(void **state) {
    Signer signer;
    unsigned char key[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_seed_keypair(key, signer.secret, (unsigned char[crypto_sign_SEEDBYTES]){9});
    sodium_bin2hex(signer.key, sizeof signer.key, key, sizeof key);
    const StringList signers = {(char *[]){signer.key, NULL}, 1};
    AUTO_BUFFER Buffer bytes = {0};
    envelope_sign(&(Envelope){7, "host", {"{}", 2}, true, {"box", 3}}, &signer, &bytes);
    AUTO_ENVELOPE Envelope opened = {0};
    Error error;
    for (size_t i = 0; i < bytes.length; i++) {
        bytes.data[i] ^= 1 << i % 7;
        assert_false(envelope_open(bytes.data, bytes.length, &signers, &opened, &error));
        bytes.data[i] ^= 1 << i % 7;
        assert_false(envelope_open(bytes.data, i, &signers, &opened, &error));
    }
    assert_true(envelope_open(bytes.data, bytes.length, &signers, &opened, &error));
    assert_true(opened.serial == 7 && strcmp(opened.policy.data, "{}") == 0 && strcmp(opened.secrets.data, "box") == 0);
}

static void a_greeting_is_found_after_chatter_however_it_is_split(void **state) {
    static const char text[] = "Welcome\nsandvault-link 1 0.2.0\nframes";
    const long end = strlen(text) - strlen("frames");
    char version[32];
    for (long size = 0; size <= (long)strlen(text); size++)
        assert_int_equal(remote_read_greeting(text, size, version, &(Error){0}), size < end ? 0 : end);
    assert_string_equal(version, "0.2.0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inventories_read_as_ansible_reads_them),
        cmocka_unit_test(a_bad_inventory_names_its_line_and_its_fault),
        cmocka_unit_test(a_limit_picks_excludes_and_refuses_a_misspelling),
        cmocka_unit_test(a_destination_is_split_at_its_last_at_sign_and_its_port),
        cmocka_unit_test(no_bit_of_an_envelope_can_change_unnoticed),
        cmocka_unit_test(a_greeting_is_found_after_chatter_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
