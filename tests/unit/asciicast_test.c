#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/audit/asciicast.h"
#include "lib/base/file.h"

// Records `text` in seeded pieces of 1 to `most` bytes, and returns what a player would show.
static char *replay(const char *text, size_t most, unsigned seed) {
    FILE *file = tmpfile();
    Asciicast *cast = asciicast_begin(dup(fileno(file)), 80, 24, &(StringList){0});
    for (size_t at = 0, size = 0, length = strlen(text); at < length; at += size) {
        size = 1 + (size_t)rand_r(&seed) % most;
        asciicast_output(cast, (int64_t)at, text + at, size < length - at ? size : length - at);
    }
    char digest[AUDIT_HASH_SIZE], expected[AUDIT_HASH_SIZE];
    assert_true(asciicast_end(cast, digest, &(Error){0}));
    AUTO_BUFFER Buffer contents = {0};
    AUTO_BUFFER Buffer shown = {0};
    AUTO_LIST StringList lines = {0};
    lseek(fileno(file), 0, SEEK_SET);
    assert_true(file_read_descriptor(fileno(file), 1 << 24, &contents, &(Error){0}));
    fclose(file);
    audit_hash(contents.data, contents.length, expected);
    assert_string_equal(digest, expected);
    list_split(&lines, contents.data, '\n');
    for (size_t i = 1; i < lines.count; i++) {
        AUTO_JSON *event = json_loads(lines.items[i], 0, NULL);
        buffer_append_text(&shown, json_string_value(json_array_get(event, 2)));
    }
    return string_copy(buffer_text(&shown));
}

static void output_cut_anywhere_replays_whole_without_its_tokens(void **state) {
    const char *text = "caf\xc3\xa9 \xe2\x9c\x93\r\nkey ghp_"
                       "abcdefghijklmnopqrstuvwxyz0123456789 and PASSWORD=hunter2\r\n-----BEGIN "
                       "PRIVATE KEY-----\r\nAAAA\r\nBBBB\r\n-----END PRIVATE KEY-----\r\n\x1b[1mdone";
    for (unsigned seed = 0; seed < 200; seed++) {
        AUTO_FREE char *shown = replay(text, 1 + seed % 40, seed);
        assert_string_equal(shown, "caf\xc3\xa9 \xe2\x9c\x93\r\nkey [REDACTED] and PASSWORD=[REDACTED]\r\n"
                                   "[REDACTED]\r\n\x1b[1mdone");
    }
}

static void a_screen_without_newlines_loses_nothing(void **state) {
    AUTO_BUFFER Buffer text = {0};
    while (text.length < 60000)
        buffer_append_text(&text, "\x1b[H\xe2\x94\x80\xe2\x94\x80 ");
    for (size_t most = 1; most < 10000; most *= 9) {
        AUTO_FREE char *shown = replay(text.data, most, 1);
        assert_string_equal(shown, text.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_cut_anywhere_replays_whole_without_its_tokens),
        cmocka_unit_test(a_screen_without_newlines_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
