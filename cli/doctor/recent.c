// The parts of a report that tell what happened lately.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/evidence.h"
#include "cli/doctor/report.h"
#include "cli/doctor/safe_text.h"
#include "cli/verify/decoys.h"
#include "lib/base/descriptor.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define SERVICE_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

enum { MAX_LINES = 20, LOG_TAIL_BYTES = 8192, DAY_MS = 24 * 60 * 60 * 1000 };

// Who else wrote a line of the log, and about whom, is not known.
static const char *const log_writers[] = {"sandvault-helper: ", "sandvault-gateway: ", "sandvault: ", "dyld["};

typedef struct {
    json_t *lines;
    json_t *trials; // has as its keys the sessions of `doctor` and `verify`, whose denials are meant
} Denials;

// Takes `line` over. Only the last MAX_LINES that differ are kept.
static void add_line(json_t *lines, char *line) {
    AUTO_FREE char *owned = line;
    json_t *text = json_from_text(owned);
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (json_equal(json_array_get(lines, i), text))
            json_array_remove(lines, i);
    json_array_append_new(lines, text);
    if (json_array_size(lines) > MAX_LINES)
        json_array_remove(lines, 0);
}

static bool has_known_writer(const char *line) {
    for (size_t i = 0; i < COUNT_OF(log_writers); i++)
        if (text_starts_with(line, log_writers[i]))
            return true;
    return false;
}

json_t *report_helper_log(void) {
    json_t *lines = json_array();
    AUTO_CLOSE int log = open(LAYOUT_HELPER_LOG, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log < 0) {
        add_line(lines, string_format("(cannot be read: %s)", strerror(errno)));
        return lines;
    }
    // This fails for a shorter log, which is then read from its start.
    lseek(log, -LOG_TAIL_BYTES, SEEK_END);
    AUTO_BUFFER Buffer tail = {0};
    file_read_descriptor(log, 2 * (size_t)LOG_TAIL_BYTES, &tail, &(Error){0});
    AUTO_LIST StringList read = {0};
    list_split(&read, buffer_text(&tail), '\n');
    for (size_t i = 0; i < read.count; i++)
        add_line(lines, has_known_writer(read.items[i]) ? safe_text(read.items[i]) : string_copy(SAFE_TEXT_GAP));
    return lines;
}

// A host's name may be a company's own, or carry data. Those that the built-in policies name are public.
static const char *safe_host(const char *host) {
    AUTO_FREE char *quoted = string_format("\"%s\"", host);
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (text_starts_with(file->path, "policies/") && strstr(file->text, quoted))
            return host;
    return strcmp(host, "localhost") == 0 ? host : SAFE_TEXT_GAP;
}

// A process may give itself any name.
static char *safe_program(const char *name) {
    static const char *const folders[] = {"/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"};
    for (size_t i = 0; i < COUNT_OF(folders) && !strchr(name, '/'); i++) {
        AUTO_FREE char *path = path_join(folders[i], name);
        if (access(path, X_OK) == 0)
            return string_copy(name);
    }
    return safe_text(name);
}

// A path, a port, or one of Apple's services, whose name is what a new rule would need.
static char *safe_target(const char *target) {
    if (target[0] == '/')
        return safe_path(target);
    const char *colon = strrchr(target, ':');
    if (colon)
        return safe_text(colon + 1);
    if (text_starts_with(target, "com.apple.") && !target[strspn(target, SERVICE_CHARACTERS)])
        return string_copy(target);
    return safe_text(target);
}

static char *describe_sandbox_denial(const json_t *record) {
    AUTO_FREE char *program = safe_program(json_text_at(record, "program"));
    AUTO_FREE char *target = safe_target(json_text_at(record, "target"));
    // This word is the kernel's own.
    const char *operation = json_text_at(record, "operation");
    return string_format("%s: %.*s %s", program, (int)strspn(operation, LOWER_CASE "-*"), operation, target);
}

static bool visit(const char *line, size_t size, void *context) {
    Denials *denials = context;
    AUTO_JSON *record = json_loadb(line, size, 0, NULL);
    // Root and the auditors are sent everyone's records.
    if (json_integer_at(record, "uid") != getuid())
        return true;
    const char *session = json_text_at(record, "session");
    AuditEvent event = audit_event_find(json_text_at(record, "event"));
    if (event == AUDIT_SESSION_START && strstr(json_text_at(record, "project"), "/" DECOY_FOLDER))
        json_object_set_new(denials->trials, session, json_true());
    if (json_object_get(denials->trials, session))
        return true;
    if (event == AUDIT_SANDBOX_DENIED)
        add_line(denials->lines, describe_sandbox_denial(record));
    if (event == AUDIT_NETWORK_DENIED)
        add_line(denials->lines, string_format("gateway: %s port %d", safe_host(json_text_at(record, "host")),
                                               (int)json_integer_at(record, "port")));
    return true;
}

json_t *report_denials(void) {
    AuditQuery query = {
        .selection = SELECT_MATCHES,
        .uid = AUDIT_NO_USER,
        .events = AUDIT_BIT(AUDIT_SESSION_START) | AUDIT_BIT(AUDIT_SANDBOX_DENIED) | AUDIT_BIT(AUDIT_NETWORK_DENIED),
    };
    audit_time_format(audit_time_now() - DAY_MS, query.since);
    AUTO_JSON *trials = json_object();
    Denials denials = {.lines = json_array(), .trials = trials};
    AuditVisitor visitor = {.visit = visit, .context = &denials};
    AUTO_JSON *answer = evidence_query(&(Evidence){0}, &query, visitor, &(Error){0});
    if (!answer)
        add_line(denials.lines, string_copy("(the audit log cannot be read)"));
    return denials.lines;
}
