// With audit.terminal, the session's output is kept as an asciicast.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/fs/caller.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

// In the caller's state folder.
#define FOLDER "recordings"

// Returns whether the size has changed.
static bool measure_terminal(struct winsize *size) {
    struct winsize now = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &now) != 0)
        return false;
    bool is_same = now.ws_col == size->ws_col && now.ws_row == size->ws_row;
    if (now.ws_col == 0 || is_same)
        return false;
    *size = now;
    return true;
}

// A player is a terminal, where a bare newline keeps its column.
static void append_lines(Buffer *lines, const Buffer *bytes) {
    for (size_t i = 0; i < bytes->length; i++) {
        if (bytes->data[i] == '\n')
            buffer_append_text(lines, "\r");
        buffer_append(lines, &bytes->data[i], 1);
    }
}

static void add_output(int stream, Buffer *bytes, void *context) {
    Recording *recording = context;
    if (stream == STREAM_INPUT)
        return;
    int64_t elapsed_ms = clock_now_ms() - recording->start_ms;
    AUTO_BUFFER Buffer shown = {0};
    if (stream == STREAM_TERMINAL)
        buffer_append(&shown, bytes->data, bytes->length);
    else
        append_lines(&shown, bytes);
    escapes_filter(&recording->escapes, &shown);
    if (stream == STREAM_TERMINAL && measure_terminal(&recording->size))
        asciicast_resize(recording->cast, elapsed_ms, recording->size.ws_col, recording->size.ws_row);
    asciicast_output(recording->cast, elapsed_ms, buffer_text(&shown), shown.length);
}

static int create_file(const Session *session, Error *error) {
    AUTO_CLOSE int folder = caller_open_state(FOLDER, error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *name = string_format("%s.cast", session->service.id);
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool session_begin_recording(Session *session, Error *error) {
    if (!session->loaded.policy.audit.terminal.number)
        return true;
    int fd = create_file(session, error);
    if (fd < 0)
        return error_errno(error, "cannot record the session in %s/" FOLDER, caller_state_folder());
    Recording *recording = &session->recording;
    recording->size = (struct winsize){.ws_row = 24, .ws_col = 80};
    measure_terminal(&recording->size);
    recording->start_ms = clock_now_ms();
    recording->cast = asciicast_begin(fd, recording->size.ws_col, recording->size.ws_row, &session->launch.command);
    relay_add_tap(&session->relay, add_output, recording);
    return true;
}

bool session_end_recording(Session *session, Error *error) {
    if (!session->recording.cast)
        return true;
    Recording *recording = &session->recording;
    AUTO_BUFFER Buffer rest = {0};
    escapes_end(&recording->escapes, &rest);
    if (rest.length)
        asciicast_output(recording->cast, clock_now_ms() - recording->start_ms, rest.data, rest.length);
    char digest[AUDIT_HASH_SIZE];
    AUTO_FREE char *path = string_format("%s/" FOLDER "/%s.cast", caller_state_folder(), session->service.id);
    if (!asciicast_end(TAKE(session->recording.cast), digest, error))
        return error_wrap(error, "%s", path);
    audit_report(AUDIT_RECORDING, session->service.id, session->place.project,
                 json_pack("{so ss}", "path", json_from_text(path), "digest", digest));
    if (!session_is_quiet(session))
        output_notice("recorded in %s", path);
    return true;
}

void session_abandon_recording(Session *session) {
    char digest[AUDIT_HASH_SIZE];
    escapes_free(&session->recording.escapes);
    if (session->recording.cast)
        asciicast_end(TAKE(session->recording.cast), digest, &(Error){0});
}
