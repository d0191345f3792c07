#include "helper/recorder/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"

// The name carries the format: the 32 bytes of an Ed25519 seed.
#define SEED_FILE "ed25519.seed"

// The end of the last record that is known to be good.
typedef struct {
    bool reached_head; // the record that the head signs has been found; until then the other two mean nothing
    size_t file;       // an index into the list of files
    uint64_t offset;
} GoodEnd;

static bool read_or_create_seed(int state, Buffer *seed, Error *error) {
    if (file_read(state, SEED_FILE, crypto_sign_SEEDBYTES, seed, error))
        return true;
    if (error->code != ENOENT)
        return false;
    randombytes_buf(buffer_reserve(seed, crypto_sign_SEEDBYTES), crypto_sign_SEEDBYTES);
    buffer_commit(seed, crypto_sign_SEEDBYTES);
    return file_replace(state, SEED_FILE, seed->data, seed->length, 0600, error);
}

bool recovery_load_signer(int state, AuditSigner *signer, Error *error) {
    AUTO_BUFFER Buffer seed = {0};
    if (!read_or_create_seed(state, &seed, error))
        return false;
    if (seed.length != crypto_sign_SEEDBYTES)
        return error_set(error,
                         "the signing key " SEED_FILE " is damaged; restore it, or remove it to start a new log");
    audit_signer_from_seed(signer, (const unsigned char *)seed.data);
    return true;
}

// Takes `reason` over.
static void add_finding(Recovery *recovery, char *reason, const char *unit, uint64_t amount) {
    AUTO_FREE char *owned = reason;
    json_array_append_new(recovery->findings, json_pack("{ss sI}", "reason", owned, unit, (json_int_t)amount));
}

static char *aside_name(const char *name) {
    return string_format("%s.aside-%" PRId64, name, audit_time_now());
}

static bool set_files_aside(int folder, const StringList *names, size_t first, Error *error) {
    for (size_t i = first; i < names->count; i++) {
        AUTO_FREE char *aside = aside_name(names->items[i]);
        if (renameat(folder, names->items[i], folder, aside) != 0)
            return error_errno(error, "cannot set %s aside", names->items[i]);
    }
    return true;
}

// Moves what follows `offset` into a file of its own.
static bool set_tail_aside(int folder, const char *name, uint64_t offset, Recovery *recovery, Error *error) {
    AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", name);
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return error_errno(error, "cannot seek in %s", name);
    AUTO_BUFFER Buffer tail = {0};
    if (!file_read_descriptor(fd, INT32_MAX, &tail, error))
        return error_wrap(error, "%s", name);
    if (!tail.length)
        return true;
    AUTO_FREE char *aside = aside_name(name);
    add_finding(recovery, string_format("the log ended in a torn line, which is now in %s", aside), "bytes",
                tail.length);
    // The copy is on the disk before the original is cut, so a crash loses neither.
    if (!file_replace(folder, aside, tail.data, tail.length, 0600, error))
        return false;
    if (ftruncate(fd, (off_t)offset) != 0)
        return error_errno(error, "cannot mend %s", name);
    return true;
}

// Looks for the head's record, which `tip` is at first, and then moves `tip` along the chain. False once the chain
// breaks.
static bool follow_chain(int fd, size_t file, AuditPoint *tip, GoodEnd *good) {
    AUTO_LINES Lines lines = {.fd = fd};
    if (good->reached_head)
        *good = (GoodEnd){.reached_head = true, .file = file, .offset = 0};
    while (lines_next(&lines)) {
        AuditRecord record;
        bool is_record = audit_record_parse(lines.text, lines.size, &record);
        if (good->reached_head) {
            bool is_next = is_record && record.point.sequence == tip->sequence + 1;
            if (!is_next || !audit_record_follows(lines.text, lines.size, tip))
                return false;
        } else if (!is_record || strcmp(record.point.hash, tip->hash) != 0) {
            continue;
        }
        *tip = record.point;
        *good = (GoodEnd){.reached_head = true, .file = file, .offset = lines.offset};
    }
    if (!good->reached_head)
        return true;
    bool has_torn_line = lines_rest(&lines);
    return !has_torn_line;
}

static bool find_good_end(int folder, const StringList *names, const AuditHead *head, AuditPoint *tip, GoodEnd *good,
                          Error *error) {
    // A head that signs no record is reached from the start.
    *good = (GoodEnd){.reached_head = head->end.sequence == head->start.sequence};
    char name_at_head[STORE_NAME_SIZE];
    store_file_name(head->end.sequence, name_at_head);
    for (size_t i = 0; i < names->count; i++) {
        bool ends_before_head = i + 1 < names->count && strcmp(names->items[i + 1], name_at_head) <= 0;
        if (ends_before_head)
            continue;
        AUTO_CLOSE int fd = store_open(folder, names->items[i], error);
        if (fd < 0)
            return false;
        if (!follow_chain(fd, i, tip, good))
            break;
    }
    return true;
}

static bool resume(int folder, const StringList *names, const AuditHead *head, Recovery *recovery, Error *error) {
    recovery->start = head->start;
    recovery->tip = head->end;
    recovery->last_signed = head->end.sequence;
    GoodEnd good;
    if (!find_good_end(folder, names, head, &recovery->tip, &good, error))
        return false;
    store_file_name(recovery->tip.sequence + 1, recovery->file);
    if (!good.reached_head) {
        add_finding(recovery, string_copy("the last signed record was not in the log"), "record", head->end.sequence);
        return true;
    }
    if (!names->count)
        return true;
    uint64_t unsigned_count = recovery->tip.sequence - head->end.sequence;
    if (unsigned_count)
        add_finding(
            recovery,
            string_format("the recorder stopped before it had signed the last %" PRIu64 " records", unsigned_count),
            "records", unsigned_count);
    if (good.file + 1 < names->count)
        add_finding(recovery, string_copy("files that did not follow the chain were set aside"), "files",
                    names->count - good.file - 1);
    snprintf(recovery->file, sizeof recovery->file, "%s", names->items[good.file]);
    if (!set_files_aside(folder, names, good.file + 1, error))
        return false;
    return set_tail_aside(folder, recovery->file, good.offset, recovery, error);
}

static bool start_new_chain(int folder, int state, const StringList *names, const AuditSigner *signer,
                            Recovery *recovery, Error *error) {
    store_file_name(1, recovery->file);
    if (!set_files_aside(folder, names, 0, error))
        return false;
    // A head comes before the first record, or a crash now would look like a lost head.
    AUTO_FREE char *head = audit_head_sign(signer, "", &recovery->start, &recovery->tip);
    return file_replace(state, AUDIT_HEAD_FILE, head, strlen(head), 0600, error);
}

bool recovery_run(int folder, int state, const AuditSigner *signer, Recovery *recovery, Error *error) {
    *recovery = (Recovery){.start = AUDIT_ORIGIN, .tip = AUDIT_ORIGIN, .findings = json_array()};
    AUTO_LIST StringList names = {0};
    if (!store_list(folder, "", &names, error))
        return false;
    AUTO_BUFFER Buffer line = {0};
    AuditHead head = {0};
    if (!audit_head_read(state, &line, &head, error)) {
        // A head that is missing or malformed is lost. One that merely cannot be read now may still be good.
        bool is_lost = error->code == 0 || error->code == ENOENT;
        if (!is_lost)
            return false;
    }
    if (head.genuine && strcmp(head.key, signer->key) == 0)
        return resume(folder, &names, &head, recovery, error);
    if (names.count || line.length)
        add_finding(recovery,
                    string_copy("the signed head or its key was lost, so a new chain starts; old files were set aside"),
                    "files", names.count);
    return start_new_chain(folder, state, &names, signer, recovery, error);
}
