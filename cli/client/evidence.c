#include "cli/client/evidence.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/recorder.h"
#include "cli/fs/agent_paths.h"
#include "cli/ui/output.h"
#include "lib/audit/lines.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/proto/recorder_protocol.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

// `verdict` may be NULL, and is returned as it is.
static json_t *label(json_t *verdict, const char *source, bool everyone) {
    json_object_set_new(verdict, "source", json_from_text(source));
    json_object_set_new(verdict, "everyone", json_boolean(everyone));
    return verdict;
}

static json_t *receive_answer(int connection, AuditVisitor visitor, Error *error) {
    AUTO_LINES Lines lines = {.fd = connection};
    while (lines_next(&lines)) {
        if (lines.size == 0)
            break;
        char tag = lines.text[0];
        const char *text = lines.text + 1;
        size_t size = lines.size - 1;
        if (tag == ANSWER_FAILED) {
            error_set(error, "%.*s", (int)size, text);
            return NULL;
        }
        if (tag == ANSWER_VERDICT) {
            json_t *verdict = json_loadb(text, size, 0, NULL);
            if (verdict)
                return verdict;
        }
        if (!visitor.visit)
            continue;
        if (!visitor.visit(tag == ANSWER_RECORD ? text : NULL, size, visitor.context))
            return json_object();
    }
    error_set(error, "the recorder stopped before it had answered; see: sandvault doctor");
    return NULL;
}

static bool ask_recorder(int connection, const AuditQuery *query, Buffer *head, bool *everyone, Error *error) {
    AUTO_MESSAGE Message request = {.type = RECORDER_READ};
    AUTO_MESSAGE Message reply = {0};
    audit_query_put(&request, query);
    if (!wire_call(connection, &request, &reply, error))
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
    if (!audit_head_read(state, line, head, error))
        return error_wrap(error, AUDIT_STATE);
    return true;
}

static json_t *query_files(AuditQuery query, AuditVisitor visitor, Error *error) {
    AUTO_BUFFER Buffer head = {0};
    AUTO_CLOSE int folder = open(AUDIT_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AuditLog log = {.folder = folder};
    if (!read_stored_head(&head, &log.head, error))
        return NULL;
    // Only the recorder's account and root can write the stored head, so its key is taken as this host's.
    query.trust.keys = (StringList){.items = (char *[]){log.head.key, NULL}, .count = 1};
    if (query.selection == SELECT_ALL)
        visitor.visit(head.data, head.length, visitor.context);
    return label(audit_query_log(&log, &query, visitor, error), AUDIT_FOLDER, true);
}

static json_t *query_host(const AuditQuery *query, AuditVisitor visitor, Error *error) {
    AUTO_CLOSE int connection = recorder_client_open(error);
    if (connection < 0) {
        if (query->follow || !may_read_directly(error))
            return NULL;
        return query_files(*query, visitor, error);
    }
    AUTO_BUFFER Buffer head = {0};
    bool everyone = false;
    if (!ask_recorder(connection, query, &head, &everyone, error))
        return NULL;
    if (query->selection == SELECT_ALL)
        visitor.visit(head.data, head.length, visitor.context);
    return label(receive_answer(connection, visitor, error), AUDIT_FOLDER, everyone);
}

// The recorder checks the log against its own key, so any keys that the reader gave are compared here.
static void check_host_key(json_t *verdict, const StringList *keys) {
    const char *key = json_string_value(json_object_get(verdict, "key"));
    if (!key || !keys->count || list_contains(keys, key))
        return;
    json_object_set_new(verdict, "ok", json_false());
    json_array_insert_new(json_object_get(verdict, "problems"), 0,
                          json_pack("{sO sn si ss+}", "record", json_object_get(verdict, "first"), "file", "line", 0,
                                    "text", "it is signed with another key, ", key));
}

static json_t *query_bundle(const char *path, const AuditQuery *query, AuditVisitor visitor, Error *error) {
    const char *name = path;
    AUTO_CLOSE int fd = -1;
    if (strcmp(path, "-") == 0) {
        name = "standard input";
        fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
        if (fd < 0)
            error_errno(error, "cannot open %s", name);
    } else {
        fd = agent_paths_open_input(path, error);
    }
    if (fd < 0)
        return NULL;
    return label(audit_query_bundle(fd, name, query, visitor, error), name, true);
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
    return query_bundle(evidence->bundle, &trusting, visitor, error);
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
    // Not encoding_read_file, which would refuse a pipe such as <(ssh host sandvault audit key).
    AUTO_CLOSE int fd = agent_paths_open_input(text, error);
    if (fd < 0)
        return error_wrap(error, "'%s' is neither a key of %d digits nor a file with one", text, AUDIT_KEY_SIZE - 1);
    AUTO_BUFFER Buffer file = {0};
    if (!file_read_descriptor(fd, AUDIT_LONGEST_HEAD, &file, error))
        return error_wrap(error, "%s", text);
    AUTO_BUFFER Buffer decoded = {0};
    if (!encoding_decode(buffer_text(&file), file.length, &decoded, error))
        return error_wrap(error, "%s does not hold a public key", text);
    AUTO_BUFFER Buffer digits = {0};
    for (const char *at = buffer_text(&decoded); *at; at++)
        if (!isspace((unsigned char)*at))
            buffer_append(&digits, at, 1);
    if (!add_digits(buffer_text(&digits), keys))
        return error_set(error, "%s does not hold a public key, as `sandvault audit key` prints it", text);
    return true;
}

static bool read_host_head(AuditHead *head, Error *error) {
    AUTO_CLOSE int connection = recorder_client_open(error);
    AUTO_BUFFER Buffer line = {0};
    if (connection < 0) {
        if (!may_read_directly(error))
            return false;
        return read_stored_head(&line, head, error);
    }
    // The reply to a query that selects nothing still carries the head.
    if (!ask_recorder(connection, &(AuditQuery){0}, &line, &(bool){false}, error))
        return false;
    return audit_head_parse(buffer_text(&line), line.length, head, error);
}

bool evidence_host_key(char key[AUDIT_KEY_SIZE], Error *error) {
    AuditHead head = {0};
    bool is_found = read_host_head(&head, error);
    memcpy(key, head.key, AUDIT_KEY_SIZE);
    return is_found;
}
