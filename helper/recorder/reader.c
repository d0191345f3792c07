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

enum { MOST_READERS = 128, MOST_PER_USER = 16, BATCH_BYTES = 64 << 10, FOLLOW_MS = 100, OUTPUT_FD = 3, FOLDER_FD = 4 };

static struct {
    int64_t uid;
    pid_t pid;
    bool follows;
} readers[MOST_READERS];
static pid_t recorder, forwarder;

// The child keeps `output` and the log's folder, and nothing else.
static pid_t fork_reader(Journal *journal, int output) {
    recorder = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;
    memory_wipe(journal->signer.secret, sizeof journal->signer.secret);
    loop_reset();
    int folder = fcntl(journal->folder, F_DUPFD, FOLDER_FD + 1);
    if (dup2(output, OUTPUT_FD) < 0 || dup2(folder, FOLDER_FD) < 0)
        _exit(1);
    platform_close_from(FOLDER_FD + 1);
    return 0;
}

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
    // The link becomes readable only when the other end hangs up.
    return send_line(batch, ANSWER_CAUGHT_UP, "", 0) && getppid() == recorder &&
           !descriptor_wait(OUTPUT_FD, POLLIN, clock_now_ms() + FOLLOW_MS);
}

static void answer(const AuditLog *log, const char *head, const AuditQuery *query) {
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&reply, head);
    wire_put_number(&reply, query->uid == AUDIT_NO_USER);
    if (!wire_reply(OUTPUT_FD, &reply, NULL))
        return;
    Error error = {0};
    AUTO_BUFFER Buffer batch = {0};
    AUTO_JSON *verdict = audit_query_log(log, query, (AuditVisitor){send_record, &batch}, &error);
    AUTO_FREE char *text = verdict ? audit_json_text(verdict) : string_copy(error.message);
    send_line(&batch, verdict ? ANSWER_VERDICT : ANSWER_FAILED, text, strlen(text));
}

bool reader_start(Journal *journal, int link, int64_t reader, AuditQuery *query, Error *error) {
    size_t slot = MOST_READERS, own = 0;
    for (size_t i = 0; i < MOST_READERS; i++) {
        own += readers[i].pid && readers[i].uid == reader;
        slot = readers[i].pid ? slot : i;
    }
    if (slot == MOST_READERS || own >= MOST_PER_USER)
        return error_set(error, "too many commands are reading the audit log (%d for one user, %d in all); end one",
                         MOST_PER_USER, MOST_READERS);
    // A log that cannot be written can still be read, up to its last written record.
    journal_checkpoint(journal, &(Error){0});
    AUTO_FREE char *head = journal_head(journal);
    AuditLog log = {.folder = FOLDER_FD, .last_size = journal->size};
    if (!audit_head_parse(head, strlen(head), &log.head, error))
        return false;
    if (!query->follow)
        memcpy(log.last_file, journal->file, sizeof log.last_file);
    list_add(&query->trust.keys, journal->signer.key);
    pid_t child = fork_reader(journal, link);
    if (child == 0) {
        answer(&log, head, query);
        _exit(0);
    }
    if (child < 0)
        return error_errno(error, "cannot start to read the audit log");
    readers[slot].pid = child;
    readers[slot].uid = reader;
    readers[slot].follows = query->follow;
    return true;
}

typedef struct {
    uint64_t after;
    bool orphaned;
} Forwarding;

static bool forward_record(const char *line, size_t size, void *context) {
    Forwarding *forwarding = context;
    AuditRecord record;
    if (line && audit_record_parse(line, size, &record) && record.point.sequence > forwarding->after)
        syslog(LOG_INFO, "%.*s", (int)size, line);
    if (line || forwarding->orphaned)
        return line;
    // One more pass after the recorder has gone sends its last checkpoint.
    forwarding->orphaned = getppid() != recorder;
    clock_sleep_ms(FOLLOW_MS);
    return true;
}

void reader_forward(Journal *journal) {
    if (forwarder > 0 && !journal->settings.syslog)
        kill(forwarder, SIGKILL);
    if (forwarder > 0 || !journal->settings.syslog || (forwarder = fork_reader(journal, journal->folder)) != 0)
        return;
    // Starting at the last checkpoint may repeat a few records after a crash, but leaves none out.
    Forwarding forwarding = {journal->last_signed};
    AUTO_LIST StringList names = {0};
    char name[STORE_NAME_SIZE];
    store_file_name(forwarding.after + 1, name);
    store_list(FOLDER_FD, "", &names, &(Error){0});
    AuditLog log = {.folder = FOLDER_FD, .head.start = journal->start};
    for (size_t i = 0; i < names.count && strcmp(names.items[i], name) <= 0; i++)
        log.head.start.sequence = store_first_sequence(names.items[i]) - 1;
    openlog("sandvault", LOG_NDELAY, LOG_AUTHPRIV);
    AuditQuery query = {.selection = SELECT_ALL, .follow = true};
    AUTO_JSON *ended = audit_query_log(&log, &query, (AuditVisitor){forward_record, &forwarding}, &(Error){0});
    _exit(!ended);
}

bool reader_is_verifying(void) {
    for (size_t i = 0; i < MOST_READERS; i++)
        if (readers[i].pid && !readers[i].follows)
            return true;
    return false;
}

void reader_reaped(pid_t child) {
    forwarder = child == forwarder ? 0 : forwarder;
    for (size_t i = 0; i < MOST_READERS; i++)
        if (readers[i].pid == child)
            readers[i].pid = 0;
}
