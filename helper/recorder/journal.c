#include "helper/recorder/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "helper/recorder/recovery.h"
#include "lib/audit/fields.h"
#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/proto/recorder_protocol.h"

enum { MOST_PENDING = 16 << 20, RESERVE_BYTES = 64 << 20, RESERVE_SHARE = 20 };

static const AuditSubject nobody = {.uid = AUDIT_NO_USER};

static void queue_note(Journal *journal, AuditEvent event, json_t *fields) {
    AUTO_JSON *owned = fields;
    AUTO_FREE char *text = audit_json_text(owned);
    audit_record_format(&journal->pending, &journal->tip, event, &nobody, text);
}

static bool open_file(Journal *journal, const char *name, Error *error) {
    AUTO_CLOSE int fd = openat(journal->folder, name, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(error, "cannot open %s", name);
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

// Records written to a file that has been removed or replaced would vanish.
static bool keep_to_own_file(Journal *journal, Error *error) {
    struct stat named, held;
    if (fstatat(journal->folder, journal->file, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(journal->fd, &held) == 0 &&
        named.st_ino == held.st_ino && (uint64_t)held.st_size == journal->size)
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
        // If this fails too, the size is wrong, and the next record goes to a new file.
        (void)!ftruncate(journal->fd, (off_t)journal->size);
        return false;
    }
    journal->size += journal->pending.length;
    journal->written = journal->tip;
    buffer_consume(&journal->pending, journal->pending.length);
    return true;
}

static bool flush(Journal *journal, Error *error) {
    if (!keep_to_own_file(journal, error) || !write_pending(journal, error))
        return false;
    if (!journal->lost)
        return true;
    AUTO_FREE char *reason = string_format("%" PRIu64 " records were lost while the log was unwritable", journal->lost);
    queue_note(journal, AUDIT_LOG_RECOVERED,
               json_pack("{ss sI}", "reason", reason, "records", (json_int_t)journal->lost));
    journal->lost = 0;
    return write_pending(journal, error);
}

bool journal_open(Journal *journal, int folder, int state, const AuditSettings *settings, Error *error) {
    *journal = (Journal){.settings = *settings, .folder = folder, .state = state, .fd = -1, .retired_fd = -1};
    journal->digests = settings_digests();
    gethostname(journal->host, sizeof journal->host - 1);
    if (flock(state, LOCK_EX) != 0)
        return error_errno(error, "cannot lock the log");
    Recovery recovery = {0};
    bool recovered = recovery_load_signer(state, &journal->signer, error) &&
                     recovery_run(folder, state, &journal->signer, &recovery, error);
    AUTO_JSON *findings = recovery.findings;
    journal->start = recovery.start;
    journal->written = journal->tip = recovery.tip;
    journal->last_signed = recovery.last_signed;
    if (!recovered || !open_file(journal, recovery.file, error))
        return false;
    for (size_t i = 0; i < json_array_size(findings); i++)
        queue_note(journal, AUDIT_LOG_RECOVERED, json_incref(json_array_get(findings, i)));
    flush(journal, &(Error){0});
    return true;
}

void journal_append(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields) {
    if (journal->pending.length > MOST_PENDING) {
        journal->lost++;
        return;
    }
    bool stuck = journal->pending.length;
    audit_record_format(&journal->pending, &journal->tip, event, subject, fields);
    // While the disk refuses, the next checkpoint tries again, so that each record does not rewrite the backlog.
    if (!stuck)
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
    uint64_t left = (uint64_t)disk.f_bavail * disk.f_frsize, all = (uint64_t)disk.f_blocks * disk.f_frsize;
    return left >= RESERVE_BYTES || left >= all / RESERVE_SHARE ||
           error_set(error, "the disk of " AUDIT_FOLDER " has only %" PRIu64 " bytes free; make room", left);
}

bool journal_commit(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields, Error *error) {
    if (!journal_check(journal, error))
        return false;
    audit_record_format(&journal->pending, &journal->tip, event, subject, fields);
    if (write_pending(journal, error))
        return true;
    journal->tip = journal->written;
    buffer_free(&journal->pending);
    return false;
}

static void note_changed_settings(Journal *journal) {
    AUTO_JSON *before = journal->digests;
    journal->digests = settings_digests();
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
    if (journal->size >= journal->settings.file_size && !open_next_file(journal, error))
        return false;
    AUTO_FREE char *fields = audit_checkpoint_sign(&journal->signer, &journal->tip);
    audit_record_format(&journal->pending, &journal->tip, AUDIT_CHECKPOINT, &nobody, fields);
    journal->last_signed = journal->tip.sequence;
    return write_pending(journal, error);
}

char *journal_head(const Journal *journal) {
    return audit_head_sign(&journal->signer, journal->host, &journal->start, &journal->written);
}

bool journal_sync(const Journal *journal, Error *error) {
    if ((journal->retired_fd >= 0 && fsync(journal->retired_fd) != 0) || fsync(journal->fd) != 0 ||
        fsync(journal->folder) != 0)
        return error_errno(error, "cannot sync %s", journal->file);
    AUTO_FREE char *head = journal_head(journal);
    return file_replace(journal->state, AUDIT_HEAD_FILE, head, strlen(head), 0600, error);
}

// Age is read from the records, and only from a chain that holds: pruning must not carry damage out of sight.
static bool has_expired(const Journal *journal, const char *name, AuditPoint *end) {
    char cutoff[AUDIT_TIME_SIZE];
    audit_time_format(audit_time_now() - (int64_t)journal->settings.keep_ms, cutoff);
    AUTO_CLOSE int fd = store_open(journal->folder, name, &(Error){0});
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 ||
        (int64_t)status.st_mtime * 1000 > audit_time_now() - (int64_t)journal->settings.keep_ms)
        return false;
    AUTO_LINES Lines lines = {.fd = fd};
    for (AuditRecord record; lines_next(&lines); *end = record.point)
        if (!audit_record_parse(lines.text, lines.size, &record) || strcmp(record.time, cutoff) > 0 ||
            !audit_record_follows(lines.text, lines.size, end))
            return false;
    return true;
}

void journal_prune(Journal *journal) {
    char oldest[STORE_NAME_SIZE], next[STORE_NAME_SIZE];
    store_file_name(journal->start.sequence + 1, oldest);
    AuditPoint before = journal->start, end = before;
    if (!journal->settings.keep_ms || journal->pending.length || strcmp(oldest, journal->file) >= 0 ||
        !has_expired(journal, oldest, &end))
        return;
    store_file_name(end.sequence + 1, next);
    if (end.sequence == before.sequence || faccessat(journal->folder, next, F_OK, 0) != 0)
        return;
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
