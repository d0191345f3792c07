#include "helper/recorder/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "helper/recorder/recovery.h"
#include "lib/audit/fields.h"
#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/proto/recorder_protocol.h"

enum { MAX_PENDING = 16 << 20 };
// No session starts once the disk has less free than both this many bytes and a twentieth of its size.
enum { RESERVE_BYTES = 64 << 20, RESERVE_DIVISOR = 20 };

static const AuditSubject nobody = {.uid = AUDIT_NO_USER};

// Adds a record of the recorder's own to `pending`. Takes `fields` over.
static void queue_note(Journal *journal, AuditEvent event, json_t *fields) {
    AUTO_JSON *owned = fields;
    AUTO_FREE char *text = audit_json_text(owned);
    audit_record_format(&journal->pending, &journal->tip, event, &nobody, text);
}

static bool open_file(Journal *journal, const char *name, Error *error) {
    AUTO_CLOSE int fd = openat(journal->folder, name, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot open %s", name);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot examine %s", name);
    // Only one earlier file is kept open for a later sync, so one that is still waiting is synced now.
    if (journal->retired_fd >= 0)
        fsync(journal->retired_fd);
    descriptor_close(&journal->retired_fd);
    journal->retired_fd = journal->fd;
    journal->fd = descriptor_take(&fd);
    journal->size = (uint64_t)status.st_size;
    snprintf(journal->file, sizeof journal->file, "%s", name);
    queue_note(journal, AUDIT_LOG_OPENED,
               json_pack("{si ss so ss sO}", "format", AUDIT_FORMAT, "version", SANDVAULT_VERSION, "host",
                         json_from_text(journal->host), "key", journal->signer.key, "settings", journal->digests));
    return true;
}

static bool open_next_file(Journal *journal, Error *error) {
    char name[STORE_NAME_SIZE];
    store_file_name(journal->written.sequence + 1, name);
    return open_file(journal, name, error);
}

// Whether the current file is still under its name, and as long as we left it.
static bool is_file_untouched(const Journal *journal) {
    struct stat named, held;
    if (fstatat(journal->folder, journal->file, &named, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (fstat(journal->fd, &held) != 0)
        return false;
    return named.st_ino == held.st_ino && (uint64_t)held.st_size == journal->size;
}

// Records written to a file that has been removed or replaced would vanish, so they go to a new one.
static bool leave_changed_file(Journal *journal, Error *error) {
    if (is_file_untouched(journal))
        return true;
    AUTO_FREE char *reason = string_format("%s was changed by another program", journal->file);
    if (!open_next_file(journal, error))
        return false;
    queue_note(journal, AUDIT_LOG_RECOVERED, json_pack("{ss}", "reason", reason));
    return true;
}

static bool write_pending(Journal *journal, Error *error) {
    if (!descriptor_write_all(journal->fd, journal->pending.data, journal->pending.length)) {
        error_errno(error, "cannot write %s", journal->file);
        // Take back any part that was written. If this fails too, the size is wrong, and the next record goes to a new
        // file.
        (void)!ftruncate(journal->fd, (off_t)journal->size);
        return false;
    }
    journal->size += journal->pending.length;
    journal->written = journal->tip;
    buffer_consume(&journal->pending, journal->pending.length);
    return true;
}

static bool flush(Journal *journal, Error *error) {
    if (!leave_changed_file(journal, error))
        return false;
    if (!write_pending(journal, error))
        return false;
    if (!journal->lost)
        return true;
    AUTO_FREE char *reason = string_format("%" PRIu64 " records were lost while the log was unwritable", journal->lost);
    queue_note(journal, AUDIT_LOG_RECOVERED,
               json_pack("{ss sI}", "reason", reason, "records", (json_int_t)journal->lost));
    journal->lost = 0;
    return write_pending(journal, error);
}

// Finds where the chain ends, opens the file in which it goes on, and records whatever was amiss.
static bool resume_chain(Journal *journal, Error *error) {
    Recovery recovery = {0};
    bool is_recovered = recovery_run(journal->folder, journal->state, &journal->signer, &recovery, error);
    AUTO_JSON *findings = recovery.findings;
    if (!is_recovered)
        return false;
    journal->start = recovery.start;
    journal->written = recovery.tip;
    journal->tip = recovery.tip;
    journal->last_signed = recovery.last_signed;
    if (!open_file(journal, recovery.file, error))
        return false;
    for (size_t i = 0; i < json_array_size(findings); i++)
        queue_note(journal, AUDIT_LOG_RECOVERED, json_incref(json_array_get(findings, i)));
    // What a full disk refuses now stays in `pending`.
    flush(journal, &(Error){0});
    return true;
}

bool journal_open(Journal *journal, int folder, int state, const AuditSettings *settings, Error *error) {
    *journal = (Journal){.settings = *settings, .folder = folder, .fd = -1, .retired_fd = -1};
    journal->digests = audit_settings_digests();
    gethostname(journal->host, sizeof journal->host - 1);
    journal->state = lock_open(state, ".", O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    descriptor_close(&state);
    if (journal->state < 0)
        return error_wrap(error, "cannot lock the log");
    if (!recovery_load_signer(journal->state, &journal->signer, error))
        return false;
    return resume_chain(journal, error);
}

void journal_append(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields) {
    if (journal->pending.length > MAX_PENDING) {
        journal->lost++;
        return;
    }
    bool has_backlog = journal->pending.length > 0;
    audit_record_format(&journal->pending, &journal->tip, event, subject, fields);
    // While the disk refuses, the next checkpoint tries again, so that each record does not rewrite the backlog.
    if (!has_backlog)
        flush(journal, &(Error){0});
}

void journal_note(Journal *journal, AuditEvent event, json_t *fields) {
    AUTO_JSON *owned = fields;
    AUTO_FREE char *text = audit_json_text(owned);
    journal_append(journal, event, &nobody, text);
}

bool journal_check(Journal *journal, Error *error) {
    if (!flush(journal, error))
        return false;
    struct statvfs disk;
    if (fstatvfs(journal->fd, &disk) != 0)
        return error_errno(error, "cannot measure the log's disk");
    uint64_t left = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t all = (uint64_t)disk.f_blocks * disk.f_frsize;
    if (left < RESERVE_BYTES && left < all / RESERVE_DIVISOR)
        return error_set(error, "the disk of " AUDIT_FOLDER " has only %" PRIu64 " bytes free; make room", left);
    return true;
}

bool journal_commit(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields, Error *error) {
    if (!journal_check(journal, error))
        return false;
    audit_record_format(&journal->pending, &journal->tip, event, subject, fields);
    if (write_pending(journal, error))
        return true;
    // journal_check left nothing pending, so only this record is dropped.
    journal->tip = journal->written;
    buffer_free(&journal->pending);
    return false;
}

static void note_changed_settings(Journal *journal) {
    AUTO_JSON *before = journal->digests;
    journal->digests = audit_settings_digests();
    const char *path = NULL;
    json_t *digest = NULL;
    json_object_foreach(journal->digests, path, digest)
        if (!json_equal(digest, json_object_get(before, path)))
            queue_note(journal, AUDIT_SETUP,
                       json_pack("{ss ss sO}", "action", "changed", "path", path, "digest", digest));
}

bool journal_checkpoint(Journal *journal, Error *error) {
    note_changed_settings(journal);
    if (!flush(journal, error))
        return false;
    if (journal->tip.sequence == journal->last_signed)
        return true;
    if (journal->size >= journal->settings.file_size) {
        if (!open_next_file(journal, error))
            return false;
    }
    AUTO_FREE char *fields = audit_checkpoint_sign(&journal->signer, &journal->tip);
    audit_record_format(&journal->pending, &journal->tip, AUDIT_CHECKPOINT, &nobody, fields);
    journal->last_signed = journal->tip.sequence;
    return write_pending(journal, error);
}

char *journal_head(const Journal *journal) {
    return audit_head_sign(&journal->signer, journal->host, &journal->start, &journal->written);
}

bool journal_sync(const Journal *journal, Error *error) {
    if (journal->retired_fd >= 0) {
        if (fsync(journal->retired_fd) != 0)
            return error_errno(error, "cannot sync the file before %s", journal->file);
    }
    if (fsync(journal->fd) != 0)
        return error_errno(error, "cannot sync %s", journal->file);
    if (fsync(journal->folder) != 0)
        return error_errno(error, "cannot sync the folder of %s", journal->file);
    AUTO_FREE char *head = journal_head(journal);
    return file_replace(journal->state, AUDIT_HEAD_FILE, head, strlen(head), 0600, error);
}

// Whether every record of the file is old enough to go. `end` starts at the point before the file, and is moved to its
// last record. A file in which the chain breaks never expires, so that pruning cannot remove the evidence.
static bool has_expired(const Journal *journal, const char *name, AuditPoint *end) {
    int64_t cutoff_ms = audit_time_now() - (int64_t)journal->settings.keep_ms;
    AUTO_CLOSE int fd = store_open(journal->folder, name, &(Error){0});
    if (fd < 0)
        return false;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    // This only spares reading a young file. The records decide, since a file's time can be set.
    if ((int64_t)status.st_mtime * 1000 > cutoff_ms)
        return false;
    char cutoff[AUDIT_TIME_SIZE];
    audit_time_format(cutoff_ms, cutoff);
    AUTO_LINES Lines lines = {.fd = fd};
    while (lines_next(&lines)) {
        AuditRecord record;
        if (!audit_record_parse(lines.text, lines.size, &record))
            return false;
        if (strcmp(record.time, cutoff) > 0 || !audit_record_follows(lines.text, lines.size, end))
            return false;
        *end = record.point;
    }
    return true;
}

void journal_prune(Journal *journal) {
    if (!journal->settings.keep_ms || journal->pending.length)
        return;
    char oldest[STORE_NAME_SIZE];
    store_file_name(journal->start.sequence + 1, oldest);
    bool is_closed = strcmp(oldest, journal->file) < 0;
    if (!is_closed)
        return;
    AuditPoint before = journal->start;
    AuditPoint end = before;
    if (!has_expired(journal, oldest, &end))
        return;
    if (end.sequence == before.sequence)
        return;
    // The chain must go on in the next file, or records are missing in between.
    char next[STORE_NAME_SIZE];
    store_file_name(end.sequence + 1, next);
    if (faccessat(journal->folder, next, F_OK, 0) != 0)
        return;
    // The head is stored with its new start before the file goes, so that a crash in between does not look like a loss.
    journal->start = end;
    if (!journal_sync(journal, &(Error){0})) {
        journal->start = before;
        return;
    }
    journal_note(journal, AUDIT_LOG_PRUNED,
                 json_pack("{ss sI}", "file", oldest, "records", (json_int_t)(end.sequence - before.sequence)));
    unlinkat(journal->folder, oldest, 0);
}

void journal_close(Journal *journal) {
    descriptor_close(&journal->fd);
    descriptor_close(&journal->retired_fd);
    descriptor_close(&journal->folder);
    descriptor_close(&journal->state);
    buffer_free(&journal->pending);
    json_decref(TAKE(journal->digests));
    memory_wipe(&journal->signer, sizeof journal->signer);
}
