#include "cli/audit/evidence.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/recorder.h"
#include "cli/ui/output.h"
#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/proto/recorder_protocol.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static json_t *label(json_t *verdict, const char *source, bool everyone) {
    json_object_set_new(verdict, "source", json_from_text(source));
    json_object_set_new(verdict, "everyone", json_boolean(everyone));
    return verdict;
}

static json_t *receive_answer(int link, AuditVisitor visitor, Error *error) {
    AUTO_LINES Lines lines = {.fd = link};
    while (lines_next(&lines) && lines.size) {
        const char *text = lines.text + 1;
        if (lines.text[0] == ANSWER_FAILED) {
            error_set(error, "%.*s", (int)lines.size - 1, text);
            return NULL;
        }
        json_t *verdict = lines.text[0] == ANSWER_VERDICT ? json_loadb(text, lines.size - 1, 0, NULL) : NULL;
        if (verdict)
            return verdict;
        if (visitor.visit &&
            !visitor.visit(lines.text[0] == ANSWER_RECORD ? text : NULL, lines.size - 1, visitor.context))
            return json_object();
    }
    error_set(error, "the recorder stopped before it had answered; see: sandvault doctor");
    return NULL;
}

static bool ask_recorder(int link, const AuditQuery *query, Buffer *head, bool *everyone, Error *error) {
    AUTO_MESSAGE Message request = {.type = RECORDER_READ};
    AUTO_MESSAGE Message reply = {0};
    audit_query_put(&request, query);
    if (!wire_call(link, &request, &reply, error))
        return error_wrap(error, "cannot read the audit log");
    buffer_append_text(head, wire_get_text(&reply));
    *everyone = wire_get_number(&reply, 1);
    return wire_finish(&reply, error);
}

// Root needs no recorder, which matters when the service has been stopped to look into something.
static bool may_read_directly(const Error *error) {
    return geteuid() == 0 && error->code == ECONNREFUSED && access(AUDIT_STATE, F_OK) == 0;
}

static bool read_stored_head(Buffer *line, AuditHead *head, Error *error) {
    AUTO_CLOSE int state = open(AUDIT_STATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return audit_head_read(state, line, head, error) || error_wrap(error, AUDIT_STATE);
}

static json_t *query_files(AuditQuery query, AuditVisitor visitor, Error *error) {
    AUTO_BUFFER Buffer head = {0};
    AUTO_CLOSE int folder = open(AUDIT_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AuditLog log = {.folder = folder};
    if (!read_stored_head(&head, &log.head, error))
        return NULL;
    query.trust.keys = (StringList){(char *[]){log.head.key, NULL}, 1};
    if (query.selection == SELECT_ALL)
        visitor.visit(head.data, head.length, visitor.context);
    return label(audit_query_log(&log, &query, visitor, error), AUDIT_FOLDER, true);
}

static json_t *query_host(const AuditQuery *query, AuditVisitor visitor, Error *error) {
    AUTO_CLOSE int link = recorder_client_open(error);
    if (link < 0)
        return !query->follow && may_read_directly(error) ? query_files(*query, visitor, error) : NULL;
    AUTO_BUFFER Buffer head = {0};
    bool everyone = false;
    if (!ask_recorder(link, query, &head, &everyone, error))
        return NULL;
    if (query->selection == SELECT_ALL)
        visitor.visit(head.data, head.length, visitor.context);
    return label(receive_answer(link, visitor, error), AUDIT_FOLDER, everyone);
}

// The recorder holds the log to its own key, so the reader's keys are compared here.
static void check_host_key(json_t *verdict, const StringList *keys) {
    const char *key = json_string_value(json_object_get(verdict, "key"));
    if (!key || !keys->count || list_contains(keys, key))
        return;
    json_object_set_new(verdict, "ok", json_false());
    json_array_insert_new(json_object_get(verdict, "problems"), 0,
                          json_pack("{sO sn si ss+}", "record", json_object_get(verdict, "first"), "file", "line", 0,
                                    "text", "it is signed with another key, ", key));
}

json_t *evidence_query(const Evidence *evidence, const AuditQuery *query, AuditVisitor visitor, Error *error) {
    // This picks the fastest BLAKE2b that the processor has.
    if (sodium_init() < 0) {
        error_set(error, "cannot start libsodium");
        return NULL;
    }
    AuditQuery trusting = *query;
    trusting.trust = evidence->trust;
    if (!evidence->bundle) {
        json_t *verdict = query_host(&trusting, visitor, error);
        check_host_key(verdict, &evidence->trust.keys);
        return verdict;
    }
    bool piped = strcmp(evidence->bundle, "-") == 0;
    const char *name = piped ? "standard input" : evidence->bundle;
    AUTO_CLOSE int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return label(audit_query_bundle(fd, name, &trusting, visitor, error), name, true);
    error_errno(error, "cannot open %s", name);
    return NULL;
}

json_t *evidence_verify(const Evidence *evidence, Error *error) {
    return evidence_query(evidence, &(AuditQuery){.verify = true, .uid = AUDIT_NO_USER}, (AuditVisitor){0}, error);
}

void evidence_print_verdict(const json_t *verdict) {
    const char *source = json_text_at(verdict, "source");
    const json_t *problems = json_object_get(verdict, "problems"), *notes = json_object_get(verdict, "notes");
    if (json_array_size(problems) == 0)
        output_line(stdout, COLOUR_GREEN, "%s: intact: %lld records from %s, signed at %s", source,
                    json_integer_at(verdict, "records"), json_text_at(verdict, "host"), json_text_at(verdict, "time"));
    else
        output_line(stdout, COLOUR_RED, "%s: BROKEN", source);
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        if (json_integer_at(problem, "line"))
            output_line(stdout, COLOUR_NONE, "  %s:%lld: %s", json_text_at(problem, "file"),
                        json_integer_at(problem, "line"), json_text_at(problem, "text"));
        else
            output_line(stdout, COLOUR_NONE, "  %s", json_text_at(problem, "text"));
    }
    if (json_array_size(problems) == 0) {
        output_line(stdout, COLOUR_DIM, "  key   %s", json_text_at(verdict, "key"));
        output_line(stdout, COLOUR_DIM, "  head  %s", json_text_at(verdict, "head"));
    }
    for (size_t i = 0; i < json_array_size(notes); i++)
        output_line(stdout, COLOUR_YELLOW, "  note: %s", json_string_value(json_array_get(notes, i)));
}

static bool add_digits(const char *text, StringList *keys) {
    char key[AUDIT_KEY_SIZE] = "";
    if (strlen(text) != sizeof key - 1 || strspn(text, HEX_DIGITS) != sizeof key - 1)
        return false;
    for (size_t i = 0; text[i]; i++)
        key[i] = (char)tolower((unsigned char)text[i]);
    list_add(keys, key);
    return true;
}

bool evidence_add_key(const char *text, StringList *keys, Error *error) {
    if (add_digits(text, keys))
        return true;
    AUTO_BUFFER Buffer file = {0};
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "'%s' is neither a key of %d digits nor a file with one", text, AUDIT_KEY_SIZE - 1);
    if (!file_read_descriptor(fd, AUDIT_LONGEST_HEAD, &file, error))
        return error_wrap(error, "%s", text);
    // Dropping all but printable ASCII also reads a file with a byte-order mark, or in UTF-16.
    AUTO_BUFFER Buffer digits = {0};
    for (size_t i = 0; i < file.length; i++)
        buffer_append(&digits, file.data + i, file.data[i] > ' ' && file.data[i] <= '~');
    return add_digits(buffer_text(&digits), keys) ||
           error_set(error, "%s does not hold a public key, as `sandvault audit key` prints it", text);
}

bool evidence_host_key(char key[AUDIT_KEY_SIZE], Error *error) {
    AUTO_CLOSE int link = recorder_client_open(error);
    AUTO_BUFFER Buffer line = {0};
    AuditHead head = {0};
    bool found = link < 0 ? may_read_directly(error) && read_stored_head(&line, &head, error)
                          : ask_recorder(link, &(AuditQuery){0}, &line, &(bool){false}, error) &&
                                audit_head_parse(buffer_text(&line), line.length, &head, error);
    memcpy(key, head.key, AUDIT_KEY_SIZE);
    return found;
}
