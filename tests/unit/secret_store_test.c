#include "helper/supervisor/secret_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "tests/unit/unit.h"

#define URL "https://api.example.com"
#define VALUE "a-value-to-look-for"

static char folder[32];

static int open_key(Error *error) {
    return open("the.key", O_RDWR | O_CREAT, 0600);
}

static const SecretStore store = {".", "1000 alice", open_key};

static int make_store(void **state) {
    snprintf(folder, sizeof folder, "/tmp/secret-store-XXXXXX");
    return !(mkdtemp(folder) && chdir(folder) == 0 && secret_store_set(&store, "KEY", URL, VALUE, &(Error){0}));
}

static int remove_store(void **state) {
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = NULL; (name = folder_next(listing));)
        unlinkat(dirfd(listing), name, 0);
    return chdir("/") || rmdir(folder);
}

static bool opens(const SecretStore *from, const char *name) {
    AUTO_STORED_SECRET StoredSecret secret = {0};
    return secret_store_get(from, name, &secret, &(Error){0}) && strcmp(secret.value, VALUE) == 0 &&
           strcmp(secret.url, URL) == 0;
}

static void a_secret_reads_back_but_is_not_on_disk_in_the_clear(void **state) {
    AUTO_BUFFER Buffer file = {0};
    assert_true(opens(&store, "KEY"));
    assert_true(file_read(AT_FDCWD, "KEY", 4096, &file, &(Error){0}));
    assert_null(memmem(file.data, file.length, VALUE, strlen(VALUE)));
}

static void a_file_opens_for_no_other_owner_name_or_key(void **state) {
    assert_false(opens(&(SecretStore){".", "1000 bob", open_key}, "KEY"));
    assert_int_equal(link("KEY", "OTHER"), 0);
    assert_false(opens(&store, "OTHER"));
    assert_true(opens(&store, "KEY"));
    assert_true(file_write_text(AT_FDCWD, "the.key", "1123456789abcdef0123456789abcdef", 0600, &(Error){0}));
    assert_false(opens(&store, "KEY"));
}

static void any_changed_or_missing_byte_is_noticed(void **state) {
    AUTO_BUFFER Buffer file = {0};
    assert_true(file_read(AT_FDCWD, "KEY", 4096, &file, &(Error){0}));
    int fd = open("KEY", O_WRONLY);
    for (size_t i = 0; i < file.length; i++) {
        assert_int_equal(pwrite(fd, &(char){file.data[i] ^ 1}, 1, (off_t)i), 1);
        assert_false(opens(&store, "KEY"));
        assert_int_equal(pwrite(fd, &file.data[i], 1, (off_t)i), 1);
    }
    assert_true(opens(&store, "KEY"));
    for (size_t size = file.length; size-- > 0;) {
        assert_int_equal(ftruncate(fd, (off_t)size), 0);
        assert_false(opens(&store, "KEY"));
    }
    close(fd);
}

static void bad_input_leaves_the_old_secret(void **state) {
    Error error = {0};
    assert_false(secret_store_set(&store, "KEY", URL, "a\r\nHost: b", &error));
    assert_false(secret_store_set(&store, "KEY", URL, "", &error));
    assert_false(secret_store_set(&store, "KEY", "ftp://a.example", "x", &error));
    assert_false(secret_store_set(&store, "../KEY", URL, "x", &error));
    assert_false(secret_store_remove(&store, "the.key", &error));
    assert_true(opens(&store, "KEY"));
    assert_true(secret_store_remove(&store, "KEY", &error));
    assert_false(secret_store_remove(&store, "KEY", &error));
    assert_int_equal(error.code, ENOENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_secret_reads_back_but_is_not_on_disk_in_the_clear, make_store, remove_store),
        cmocka_unit_test_setup_teardown(a_file_opens_for_no_other_owner_name_or_key, make_store, remove_store),
        cmocka_unit_test_setup_teardown(any_changed_or_missing_byte_is_noticed, make_store, remove_store),
        cmocka_unit_test_setup_teardown(bad_input_leaves_the_old_secret, make_store, remove_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
