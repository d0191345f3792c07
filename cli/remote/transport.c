#include "cli/remote/transport.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/remote/ssh_files.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/remote_protocol.h"

#define NOTICE_PREFIX "sandvault: "

enum { ERRORS_MAX_BYTES = 1 << 16, LINES_SHOWN = 3, BYTES_SHOWN = 900 };

// sandvault-ssh does not run in our working directory. It expands "~" itself.
static char *locate_identity(const char *identity) {
    if (!identity)
        return string_copy("");
    return strchr("~%", identity[0]) ? string_copy(identity) : caller_make_absolute(identity);
}

bool transport_open(const Destination *destination, const char *command, TransportMode mode, Transport *transport,
                    Error *error) {
    if (!ssh_files_check(destination, error))
        return false;
    AUTO_FREE char *program = program_find_own("sandvault-ssh", error);
    if (!program)
        return false;
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket to %s", program);
    transport->socket = ends[0];
    AUTO_CLOSE int its_socket = ends[1];
    if (!descriptor_set_nonblocking(transport->socket))
        return error_errno(error, "cannot set up the socket to %s", program);
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot make a pipe to %s", program);
    transport->errors = ends[0];
    AUTO_CLOSE int its_errors = ends[1];

    // cli/ssh/main.c reads these by their position.
    AUTO_FREE char *timeout = string_format("%llu", (unsigned long long)destination->timeout_ms);
    AUTO_FREE char *identity = locate_identity(destination->identity);
    const char *const words[] = {
        "sandvault-ssh",
        mode == TRANSPORT_FRAMES ? "link" : "call",
        destination->host,
        destination->user,
        destination->port,
        identity,
        timeout,
        command,
        NULL,
    };
    Spawn spawn = spawn_new(words);
    spawn.program = program;
    spawn.fds[STDIN_FILENO] = its_socket;
    spawn.fds[STDOUT_FILENO] = its_socket;
    spawn.fds[STDERR_FILENO] = its_errors;
    // A write after it has ended must fail, and not kill us, so that we can say why it ended.
    signal(SIGPIPE, SIG_IGN);
    pid_t pid = program_start(&spawn, error);
    if (pid < 0)
        return false;
    transport->pid = pid;
    return true;
}

// Joins the last `count` lines into one, each without a CR or the CLI's own prefix.
static void join_last_lines(const StringList *lines, size_t count, Buffer *joined) {
    size_t first = lines->count > count ? lines->count - count : 0;
    for (size_t i = first; i < lines->count; i++) {
        const char *line = lines->items[i];
        if (text_starts_with(line, NOTICE_PREFIX))
            line += strlen(NOTICE_PREFIX);
        text_append(joined, "%s%.*s", joined->length ? "; " : "", (int)strcspn(line, "\r"), line);
    }
}

static void explain_exit(const char *errors, int status, Error *error) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, errors, '\n');
    if (lines.count == 0) {
        // TRANSPORT_SANDVAULT exits so, in silence, if it finds no CLI.
        if (status == STATUS_NOT_FOUND)
            error_set(error, "sandvault is not set up there; see: sandvault fleet provision --help");
        else
            error_set(error, "it hung up, with status %d", status);
        return;
    }
    // When sandvault-ssh itself fails, its last line is the whole reason.
    AUTO_BUFFER Buffer joined = {0};
    join_last_lines(&lines, status == TRANSPORT_FAILED ? 1 : LINES_SHOWN, &joined);
    size_t skipped = joined.length > BYTES_SHOWN ? joined.length - BYTES_SHOWN : 0;
    error_set(error, "%s", buffer_text(&joined) + skipped);
}

int transport_finish(Transport *transport, Error *error) {
    descriptor_close(&transport->socket);
    int status = TRANSPORT_FAILED;
    if (transport->pid > 0)
        status = process_wait(transport->pid);
    transport->pid = 0;
    // Only what is in the pipe now is read, since a ProxyCommand may outlive sandvault-ssh and keep it open.
    AUTO_BUFFER Buffer errors = {0};
    if (descriptor_set_nonblocking(transport->errors))
        file_read_descriptor(transport->errors, ERRORS_MAX_BYTES, &errors, &(Error){0});
    descriptor_close(&transport->errors);
    explain_exit(buffer_text(&errors), status, error);
    return status;
}

void transport_close(Transport *transport) {
    if (transport->pid > 0) {
        // It is killed, since it may be waiting for a host that takes nothing more.
        if (kill(transport->pid, SIGKILL) == 0)
            process_wait(transport->pid);
        transport->pid = 0;
    }
    descriptor_close(&transport->socket);
    descriptor_close(&transport->errors);
}
