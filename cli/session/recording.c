// With audit.terminal, the session's output is kept as an asciicast.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/asciicast.h"
#include "cli/client/audit_report.h"
#include "cli/fs/caller.h"
#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

#define FOLDER "recordings"

static Asciicast *cast;
static struct winsize size = {.ws_row = 24, .ws_col = 80};
static int64_t start_ms;

static bool measure_terminal(void) {
    struct winsize now = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &now) != 0 || !now.ws_col ||
        (now.ws_col == size.ws_col && now.ws_row == size.ws_row))
        return false;
    size = now;
    return true;
}

static void record(int stream, Buffer *bytes, void *context) {
    if (stream == STREAM_INPUT || !cast)
        return;
    int64_t elapsed = clock_now_ms() - start_ms;
    if (stream == STREAM_TERMINAL) {
        if (measure_terminal())
            asciicast_resize(cast, elapsed, size.ws_col, size.ws_row);
        asciicast_output(cast, elapsed, bytes->data, bytes->length);
        return;
    }
    // A player is a terminal, where a bare newline keeps its column.
    AUTO_BUFFER Buffer lines = {0};
    for (size_t i = 0; i < bytes->length; i++)
        buffer_append(&lines, bytes->data[i] == '\n' ? "\r\n" : bytes->data + i, bytes->data[i] == '\n' ? 2 : 1);
    asciicast_output(cast, elapsed, lines.data, lines.length);
}

bool session_begin_recording(Session *session, Error *error) {
    if (!session->loaded.policy.audit.terminal.number)
        return true;
    AUTO_CLOSE int folder = caller_open_state(FOLDER, error);
    AUTO_FREE char *name = string_format("%s.cast", session->service.id);
    int fd = folder < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot record the session in %s/" FOLDER, caller_state_folder());
    measure_terminal();
    start_ms = clock_now_ms();
    cast = asciicast_begin(fd, size.ws_col, size.ws_row, &session->launch.command);
    relay_add_tap(&session->relay, record, NULL);
    return true;
}

bool session_end_recording(Session *session, Error *error) {
    if (!cast)
        return true;
    char digest[AUDIT_HASH_SIZE];
    AUTO_FREE char *path = string_format("%s/" FOLDER "/%s.cast", caller_state_folder(), session->service.id);
    if (!asciicast_end(TAKE(cast), digest, error))
        return error_wrap(error, "%s", path);
    audit_report(AUDIT_RECORDING, session->service.id, session->place.project,
                 json_pack("{so ss}", "path", json_from_text(path), "digest", digest));
    if (!session_is_quiet(session))
        output_notice("recorded in %s", path);
    return true;
}
