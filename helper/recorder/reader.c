#include "helper/recorder/reader.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/audit/fields.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"

enum { MAX_READERS = 128, MAX_PER_USER = 16, BATCH_BYTES = 64 << 10, FOLLOW_MS = 100 };
// Where a child has its two descriptors.
enum { OUTPUT_FD = 3, FOLDER_FD = 4 };

typedef struct {
    int64_t uid;
    pid_t pid; // 0 for a free slot
    bool follows;
} Reader;

static Reader readers[MAX_READERS];
static pid_t recorder;  // a child's parent has another process ID once the recorder has gone
static pid_t forwarder; // the child that sends records to syslog

// As fork. The child keeps `output` and the log's folder, and neither another descriptor nor the signing key.
static pid_t fork_reader(Journal *journal, int output) {
    recorder = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;
    memory_wipe(journal->signer.secret, sizeof journal->signer.secret);
    loop_reset();
    // Moved out of the way first, in case it has the number that `output` is about to take.
    int folder = fcntl(journal->folder, F_DUPFD, FOLDER_FD + 1);
    if (dup2(output, OUTPUT_FD) < 0)
        _exit(1);
    if (dup2(folder, FOLDER_FD) < 0)
        _exit(1);
    platform_close_from(FOLDER_FD + 1);
    return 0;
}

// Records are sent in batches. Any other line is sent at once.
static bool send_line(Buffer *batch, char tag, const char *line, size_t size) {
    buffer_append(batch, &tag, 1);
    buffer_append(batch, line, size);
    buffer_append(batch, "\n", 1);
    if (tag == ANSWER_RECORD && batch->length < BATCH_BYTES)
        return true;
    bool sent = descriptor_write_all(OUTPUT_FD, batch->data, batch->length);
    buffer_consume(batch, batch->length);
    return sent;
}

static bool send_record(const char *line, size_t size, void *batch) {
    if (line)
        return send_line(batch, ANSWER_RECORD, line, size);
    if (!send_line(batch, ANSWER_CAUGHT_UP, "", 0))
        return false;
    if (getppid() != recorder)
        return false;
    // This is the pause before the next look. The connection becomes readable only when the other end hangs up.
    bool has_hung_up = descriptor_wait(OUTPUT_FD, POLLIN, clock_now_ms() + FOLLOW_MS);
    return !has_hung_up;
}

static void answer(const AuditLog *log, const char *head, const AuditQuery *query) {
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&reply, head);
    wire_put_number(&reply, query->uid == AUDIT_NO_USER);
    if (!wire_reply(OUTPUT_FD, &reply, NULL))
        return;
    Error error = {0};
    AUTO_BUFFER Buffer batch = {0};
    AUTO_JSON *verdict = audit_query_log(log, query, (AuditVisitor){.visit = send_record, .context = &batch}, &error);
    AUTO_FREE char *text = verdict ? audit_json_text(verdict) : string_copy(error.message);
    send_line(&batch, verdict ? ANSWER_VERDICT : ANSWER_FAILED, text, strlen(text));
}

// NULL if there is none, or this user has enough.
static Reader *find_free_slot(int64_t uid) {
    Reader *slot = NULL;
    size_t of_user = 0;
    for (size_t i = 0; i < MAX_READERS; i++) {
        if (!readers[i].pid)
            slot = &readers[i];
        else if (readers[i].uid == uid)
            of_user++;
    }
    return of_user < MAX_PER_USER ? slot : NULL;
}

bool reader_start(Journal *journal, int connection, int64_t uid, AuditQuery *query, Error *error) {
    Reader *slot = find_free_slot(uid);
    if (!slot)
        return error_set(error, "too many commands are reading the audit log (%d for one user, %d in all); end one",
                         MAX_PER_USER, MAX_READERS);
    // A log that cannot be written can still be read, up to its last written record.
    journal_checkpoint(journal, &(Error){0});
    AUTO_FREE char *head = journal_head(journal);
    AuditLog log = {.folder = FOLDER_FD, .last_size = journal->size};
    if (!audit_head_parse(head, strlen(head), &log.head, error))
        return false;
    // Unless it follows, the child stops where this head does, whatever is written meanwhile.
    if (!query->follow)
        memcpy(log.last_file, journal->file, sizeof log.last_file);
    list_add(&query->trust.keys, journal->signer.key);
    pid_t child = fork_reader(journal, connection);
    if (child < 0)
        return error_errno(error, "cannot start to read the audit log");
    if (child == 0) {
        answer(&log, head, query);
        _exit(0);
    }
    *slot = (Reader){.uid = uid, .pid = child, .follows = query->follow};
    return true;
}

typedef struct {
    uint64_t after; // the records up to this one have been sent
    bool orphaned;
} Forwarding;

static bool forward_record(const char *line, size_t size, void *context) {
    Forwarding *forwarding = context;
    if (line) {
        AuditRecord record;
        bool is_record = audit_record_parse(line, size, &record);
        if (is_record && record.point.sequence > forwarding->after)
            syslog(LOG_INFO, "%.*s", (int)size, line);
        return true;
    }
    if (forwarding->orphaned)
        return false;
    // One more pass after the recorder has gone sends its last checkpoint.
    forwarding->orphaned = getppid() != recorder;
    clock_sleep_ms(FOLLOW_MS);
    return true;
}

static _Noreturn void run_forwarder(const Journal *journal) {
    // Starting at the last checkpoint may repeat a few records after a crash, but leaves none out.
    Forwarding forwarding = {.after = journal->last_signed};
    AUTO_LIST StringList names = {0};
    store_list(FOLDER_FD, "", &names, &(Error){0});
    // Move the start up to the file that holds the first record to send, so that older files are not read.
    char first[STORE_NAME_SIZE];
    store_file_name(forwarding.after + 1, first);
    AuditLog log = {.folder = FOLDER_FD, .head.start = journal->start};
    for (size_t i = 0; i < names.count && strcmp(names.items[i], first) <= 0; i++)
        log.head.start.sequence = store_first_sequence(names.items[i]) - 1;
    openlog("sandvault", LOG_NDELAY, LOG_AUTHPRIV);
    AuditQuery query = {.selection = SELECT_ALL, .follow = true};
    AuditVisitor visitor = {.visit = forward_record, .context = &forwarding};
    AUTO_JSON *ended = audit_query_log(&log, &query, visitor, &(Error){0});
    _exit(ended ? 0 : 1);
}

void reader_forward(Journal *journal) {
    if (forwarder > 0) {
        if (!journal->settings.syslog)
            kill(forwarder, SIGKILL);
        return;
    }
    if (!journal->settings.syslog)
        return;
    // It has no output of its own, so the folder fills that place. After a failed fork, the next call tries again.
    forwarder = fork_reader(journal, journal->folder);
    if (forwarder == 0)
        run_forwarder(journal);
}

bool reader_is_verifying(void) {
    for (size_t i = 0; i < MAX_READERS; i++)
        if (readers[i].pid && !readers[i].follows)
            return true;
    return false;
}

void reader_reaped(pid_t child) {
    if (child == forwarder)
        forwarder = 0;
    for (size_t i = 0; i < MAX_READERS; i++)
        if (readers[i].pid == child)
            readers[i].pid = 0;
}
