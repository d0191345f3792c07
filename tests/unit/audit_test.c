// The audit log's chain, written by the recorder's journal and read back by the verifier.
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/recorder/journal.h"
#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static char root[64];
static int folder;
static Journal journal;
static Error error;
static const AuditSubject alice = {1000, "alice", "s1", "/home/alice/app"};

static void open_journal(uint64_t file_size) {
    int logs = open(root, O_RDONLY | O_DIRECTORY), state = open(root, O_RDONLY | O_DIRECTORY);
    assert_true(journal_open(&journal, logs, state, &(AuditSettings){.file_size = file_size}, &error));
}

static int make_folder(void **state) {
    strcpy(root, "/tmp/sandvault-audit-XXXXXX");
    folder = open(mkdtemp(root), O_RDONLY | O_DIRECTORY);
    open_journal(4096);
    return 0;
}

static int remove_folder(void **state) {
    journal_close(&journal);
    AUTO_FOLDER DIR *listing = opendir(root);
    for (const char *name = NULL; (name = folder_next(listing));)
        unlinkat(folder, name, 0);
    descriptor_close(&folder);
    return rmdir(root);
}

static void seal(void) {
    assert_true(journal_checkpoint(&journal, &error) && journal_sync(&journal, &error));
}

static void write_records(int count) {
    for (int i = 1; i <= count; i++) {
        AUTO_FREE char *fields = string_format("{\"host\":\"h%d.example\",\"port\":443}", i);
        journal_append(&journal, AUDIT_NETWORK_DENIED, &alice, fields);
        if (i % 7 == 0)
            assert_true(journal_checkpoint(&journal, &error));
    }
}

static void restart(void) {
    journal_close(&journal);
    open_journal(4096);
}

static bool collect(const char *line, size_t size, void *lines) {
    list_adopt(lines, string_format("%.*s", (int)size, line));
    return true;
}

static AuditQuery query_with(char **key) {
    return (AuditQuery){.selection = SELECT_ALL, .verify = true, .trust.keys = {key, 1}};
}

// Verifies the folder against its stored head. `bundle` gets that head and the lines.
static json_t *verify_folder(StringList *bundle) {
    AUTO_BUFFER Buffer head = {0};
    AUTO_LIST StringList unwanted = {0};
    AuditLog log = {.folder = folder};
    assert_true(audit_head_read(folder, &head, &log.head, &error));
    list_add(bundle ? bundle : &unwanted, head.data);
    AuditQuery query = query_with((char *[]){journal.signer.key});
    return audit_query_log(&log, &query, (AuditVisitor){collect, bundle ? bundle : &unwanted}, &error);
}

static json_t *verify_text(const char *text, AuditPoint remembered) {
    assert_true(file_write_text(folder, "bundle", text, 0600, &error));
    AUTO_CLOSE int fd = openat(folder, "bundle", O_RDONLY);
    AuditQuery query = query_with((char *[]){journal.signer.key});
    query.selection = SELECT_NOTHING;
    query.trust.remembered = remembered;
    return audit_query_bundle(fd, "bundle", &query, (AuditVisitor){0}, &error);
}

static json_t *verify_lines(const StringList *lines) {
    AUTO_FREE char *text = list_join(lines, "\n");
    return verify_text(text, (AuditPoint){0});
}

// Takes the verdict over. `part` must be somewhere in it.
static void expect(json_t *verdict, bool ok, const char *part) {
    AUTO_JSON *owned = verdict;
    AUTO_FREE char *text = audit_json_text(owned);
    assert_contains(text, ok ? "\"ok\":true" : "\"ok\":false");
    assert_contains(text, part);
}

static void make_bundle(StringList *bundle) {
    write_records(60);
    seal();
    expect(verify_folder(bundle), true, "\"notes\":[]");
}

static void the_chain_holds_across_rotation_and_restarts(void **state) {
    for (int run = 0; run < 3; run++) {
        write_records(40);
        seal();
        restart();
    }
    seal();
    AUTO_LIST StringList files = {0};
    AUTO_LIST StringList bundle = {0};
    assert_true(store_list(folder, "", &files, &error) && files.count > 4);
    expect(verify_folder(&bundle), true, "\"notes\":[]");
    assert_int_equal(bundle.count - 1, journal.tip.sequence);
    expect(verify_lines(&bundle), true, "\"first\":1,");
}

// Gives the lines from `first` on the hashes that they would need, as a forger without the key can.
static void rehash(StringList *lines, size_t first, size_t last) {
    for (size_t i = first; i <= last; i++) {
        char *hash = lines->items[i] + strlen(lines->items[i]) - 66, fresh[AUDIT_HASH_SIZE];
        AUTO_FREE char *hashed = string_format(
            "%.64s%.*s", i > 1 ? lines->items[i - 1] + strlen(lines->items[i - 1]) - 66 : AUDIT_ORIGIN.hash,
            (int)(hash - lines->items[i] - 9), lines->items[i]);
        audit_hash(hashed, strlen(hashed), fresh);
        memcpy(hash, fresh, 64);
    }
}

enum { FLIP, DROP_BYTE, REMOVE, SWAP, REPEAT, CUT, CUT_INSIDE, REHASH_ONE, REHASH_ALL, ALTERATIONS };

// Alters line `at`, which holds record `at`; the head is line 0.
static void alter(const StringList *lines, int kind, size_t at, unsigned *seed, StringList *altered) {
    size_t later = lines->count - at - 1, other = at + 1 + (later ? (size_t)rand_r(seed) % later : 0);
    for (size_t i = 0; i < (kind == CUT ? at : kind == CUT_INSIDE ? at + 1 : lines->count); i++) {
        if (kind != REMOVE || i != at)
            list_add(altered, lines->items[kind != SWAP ? i : i == at ? other : i == other ? at : i]);
        if (kind == REPEAT && i == at)
            list_add(altered, lines->items[i]);
    }
    size_t column = (size_t)rand_r(seed) % (strlen(lines->items[at]) - 1);
    if (kind == FLIP)
        altered->items[at][column] ^= altered->items[at][column] == ' ' ? 1 : 1 << rand_r(seed) % 5;
    if (kind == DROP_BYTE)
        memmove(altered->items[at] + column, altered->items[at] + column + 1, strlen(altered->items[at] + column));
    if (kind == CUT_INSIDE)
        altered->items[at][column] = '\0';
    if (kind == REHASH_ONE || kind == REHASH_ALL) {
        strstr(altered->items[at], "\"time\":\"")[8] = '1';
        rehash(altered, at, kind == REHASH_ONE ? at : altered->count - 1);
    }
}

static void every_seeded_alteration_is_caught_and_placed(void **state) {
    AUTO_LIST StringList bundle = {0};
    make_bundle(&bundle);
    rehash(&bundle, 1, bundle.count - 1);
    expect(verify_lines(&bundle), true, "");
    unsigned seed = 20300131;
    size_t choices = bundle.count > 2 ? bundle.count - 2 : 1;
    for (int round = 0; round < 540; round++) {
        int kind = round % ALTERATIONS;
        size_t at = 1 + (size_t)rand_r(&seed) % choices;
        AUTO_LIST StringList altered = {0};
        alter(&bundle, kind, at, &seed, &altered);
        AUTO_JSON *verdict = verify_lines(&altered);
        size_t placed = (size_t)json_integer_at(json_array_get(json_object_get(verdict, "problems"), 0), "record");
        // A forger who redoes every hash is found at the next checkpoint.
        size_t slack = kind == REHASH_ALL ? 9 : kind == REHASH_ONE || kind == REPEAT;
        if (!json_is_false(json_object_get(verdict, "ok")) || placed < at || placed > at + slack)
            fail_msg("alteration %d of record %zu gave %s", kind, at, audit_json_text(verdict));
    }
}

static void no_byte_of_the_head_can_change(void **state) {
    AUTO_LIST StringList bundle = {0};
    write_records(1);
    seal();
    expect(verify_folder(&bundle), true, "");
    for (char *at = bundle.items[0]; *at; at++) {
        *at ^= 1;
        expect(verify_lines(&bundle), false, "\"line\":1,");
        *at ^= 1;
    }
}

static void a_record_added_after_the_signed_end_is_caught(void **state) {
    AUTO_LIST StringList bundle = {0};
    make_bundle(&bundle);
    AUTO_BUFFER Buffer line = {0};
    AuditPoint tip = journal.tip;
    audit_record_format(&line, &tip, AUDIT_UNDO, &alice, "{}");
    list_add(&bundle, line.data);
    expect(verify_lines(&bundle), false, "it was added");
}

static void a_log_rewritten_under_another_key_is_caught(void **state) {
    AUTO_LIST StringList bundle = {0};
    make_bundle(&bundle);
    audit_signer_from_seed(&journal.signer, (unsigned char[crypto_sign_SEEDBYTES]){1});
    expect(verify_lines(&bundle), false, "another key");
}

static void a_remembered_head_catches_even_the_key_holder(void **state) {
    AUTO_LIST StringList bundle = {0};
    make_bundle(&bundle);
    AUTO_FREE char *text = list_join(&bundle, "\n");
    AuditRecord record;
    assert_true(audit_record_parse(bundle.items[20], strlen(bundle.items[20]), &record));
    expect(verify_text(text, record.point), true, "");
    record.point.hash[0] ^= 1;
    expect(verify_text(text, record.point), false, "record 20 is not the one remembered");
    record.point.sequence = 1000;
    expect(verify_text(text, record.point), false, "cut off or replaced");
}

static void a_bundle_saved_on_windows_still_verifies(void **state) {
    AUTO_LIST StringList bundle = {0};
    make_bundle(&bundle);
    AUTO_FREE char *body = list_join(&bundle, "\r\n");
    AUTO_FREE char *text = string_format("\xef\xbb\xbf%s\r\n\r\n", body);
    expect(verify_text(text, (AuditPoint){0}), true, "");
}

static void what_is_not_a_bundle_fails_by_name(void **state) {
    AUTO_FREE char *endless = memory_allocate(1 << 20, 1);
    memset(endless, '[', (1 << 20) - 1);
    expect(verify_text(endless, (AuditPoint){0}), false, "not a whole bundle");
    expect(verify_text("", (AuditPoint){0}), false, "not a whole bundle");
    expect(verify_text("{\"format\":2}\n", (AuditPoint){0}), false, "newer sandvault");
}

static void a_torn_last_line_is_set_aside_and_the_chain_goes_on(void **state) {
    write_records(5);
    seal();
    write_records(3);
    assert_true(descriptor_write_all(journal.fd, "{\"sequence\":11,\"ti", 18));
    expect(verify_folder(NULL), true, "the last line is torn");
    restart();
    write_records(3);
    seal();
    expect(verify_folder(NULL), true, "ended in a torn line");
    expect(verify_folder(NULL), true, "before it had signed the last 3 records");
}

static void a_restart_does_not_sign_over_a_cut_log(void **state) {
    write_records(5);
    assert_true(journal_checkpoint(&journal, &error));
    uint64_t at_checkpoint = journal.size;
    write_records(2);
    seal();
    assert_int_equal(ftruncate(journal.fd, (off_t)at_checkpoint), 0);
    expect(verify_folder(NULL), false, "cut off");
    restart();
    seal();
    expect(verify_folder(NULL), false, "records 8 to 10 are missing");
}

static void a_removed_file_is_missed_and_later_records_survive(void **state) {
    write_records(3);
    assert_int_equal(unlinkat(folder, journal.file, 0), 0);
    journal_append(&journal, AUDIT_UNDO, &alice, "{}");
    seal();
    AUTO_LIST StringList lines = {0};
    expect(verify_folder(&lines), false, "records 1 to 4 are missing");
    assert_contains(lines.items[1], "\"undo\"");
}

static void a_lost_key_starts_a_new_chain_that_says_so(void **state) {
    write_records(3);
    seal();
    assert_int_equal(unlinkat(folder, "ed25519.seed", 0), 0);
    restart();
    seal();
    expect(verify_folder(NULL), true, "a new chain starts");
}

static void a_full_disk_refuses_a_start_and_loses_no_record(void **state) {
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){journal.size + 50, before.rlim_max});
    bool started = journal_commit(&journal, AUDIT_SESSION_START, &alice, "{}", &error);
    journal_append(&journal, AUDIT_UNDO, &alice, "{}");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(started);
    assert_true(journal_commit(&journal, AUDIT_SESSION_START, &alice, "{}", &error));
    seal();
    AUTO_LIST StringList lines = {0};
    expect(verify_folder(&lines), true, "\"records\":4,");
    assert_contains(lines.items[2], "\"undo\"");
}

static void prune_now(void) {
    journal.settings.keep_ms = 1;
    clock_sleep_ms(3);
    journal_prune(&journal);
    seal();
}

static void pruning_keeps_the_chain_and_never_drops_a_damaged_file(void **state) {
    write_records(80);
    prune_now();
    AUTO_LIST StringList files = {0};
    assert_true(store_list(folder, "", &files, &error) && store_first_sequence(files.items[0]) > 1);
    expect(verify_folder(NULL), true, "");
    AUTO_CLOSE int fd = openat(folder, files.items[0], O_WRONLY);
    assert_int_equal(pwrite(fd, "#", 1, 150), 1);
    prune_now();
    expect(verify_folder(NULL), false, files.items[0]);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(the_chain_holds_across_rotation_and_restarts),
        IN_A_FOLDER(every_seeded_alteration_is_caught_and_placed),
        IN_A_FOLDER(no_byte_of_the_head_can_change),
        IN_A_FOLDER(a_record_added_after_the_signed_end_is_caught),
        IN_A_FOLDER(a_log_rewritten_under_another_key_is_caught),
        IN_A_FOLDER(a_remembered_head_catches_even_the_key_holder),
        IN_A_FOLDER(a_bundle_saved_on_windows_still_verifies),
        IN_A_FOLDER(what_is_not_a_bundle_fails_by_name),
        IN_A_FOLDER(a_torn_last_line_is_set_aside_and_the_chain_goes_on),
        IN_A_FOLDER(a_restart_does_not_sign_over_a_cut_log),
        IN_A_FOLDER(a_removed_file_is_missed_and_later_records_survive),
        IN_A_FOLDER(a_lost_key_starts_a_new_chain_that_says_so),
        IN_A_FOLDER(a_full_disk_refuses_a_start_and_loses_no_record),
        IN_A_FOLDER(pruning_keeps_the_chain_and_never_drops_a_damaged_file),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
