#include "cli/remote/transport.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/proto/remote_protocol.h"

enum { ERRORS_MAX_BYTES = 1 << 16, LINES_SHOWN = 3, BYTES_SHOWN = 900 };

// Beside the CLI in the service's own folder, and in libexec under a prefix.
static char *find_program(Error *error) {
    char folder[PATH_MAX] = "/";
    platform_executable_path(folder);
    path_go_up(folder);
    AUTO_FREE char *beside = string_format("%s/sandvault-ssh", folder);
    AUTO_FREE char *below = string_format("%s/../libexec/sandvault/sandvault-ssh", folder);
    if (access(below, X_OK) == 0)
        return TAKE(below);
    if (access(beside, X_OK) == 0)
        return TAKE(beside);
    error_set(error, "%s is missing; install sandvault again", below);
    return NULL;
}

bool transport_open(const Destination *destination, const char *command, bool is_link, Transport *transport,
                    Error *error) {
    AUTO_FREE char *program = find_program(error);
    int sockets[2], errors[2];
    if (!program)
        return false;
    if (!descriptor_socket_pair(sockets) || !descriptor_pipe(errors))
        return error_errno(error, "cannot start %s", program);
    AUTO_CLOSE int its_socket = sockets[1], its_errors = errors[1];
    AUTO_FREE char *patience = string_format("%llu", (unsigned long long)destination->patience_ms);
    signal(SIGPIPE, SIG_IGN);
    *transport = (Transport){fork(), sockets[0], errors[0]};
    if (transport->pid == 0) {
        process_reset_signals();
        if (dup2(its_socket, STDIN_FILENO) >= 0 && dup2(its_socket, STDOUT_FILENO) >= 0 &&
            process_keep_only(its_errors, STDERR_FILENO))
            execl(program, "sandvault-ssh", is_link ? "link" : "call", destination->host, destination->user,
                  destination->port, destination->identity ? destination->identity : "", patience, command, NULL);
        perror(program);
        _exit(TRANSPORT_FAILED);
    }
    return (transport->pid > 0 && descriptor_set_nonblocking(transport->socket)) ||
           error_errno(error, "cannot start %s", program);
}

static void explain(const char *said, int status, Error *error) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, said, '\n');
    size_t shown = status == TRANSPORT_FAILED ? 1 : LINES_SHOWN;
    AUTO_BUFFER Buffer last = {0};
    for (size_t i = lines.count > shown ? lines.count - shown : 0; i < lines.count; i++) {
        const char *line = lines.items[i] + (text_starts_with(lines.items[i], "sandvault: ") ? 11 : 0);
        text_append(&last, "%s%.*s", last.length ? "; " : "", (int)strcspn(line, "\r"), line);
    }
    if (status == STATUS_NOT_FOUND && !lines.count)
        error_set(error, "sandvault is not set up there; see: sandvault fleet provision --help");
    else if (lines.count)
        error_set(error, "%s", last.data + (last.length > BYTES_SHOWN ? last.length - BYTES_SHOWN : 0));
    else
        error_set(error, "it hung up, with status %d", status);
}

int transport_finish(Transport *transport, Error *error) {
    descriptor_close(&transport->socket);
    int status = transport->pid > 0 ? process_wait(transport->pid) : TRANSPORT_FAILED;
    transport->pid = 0;
    // A ProxyCommand may outlive it, and hold the pipe.
    AUTO_BUFFER Buffer said = {0};
    if (descriptor_set_nonblocking(transport->errors))
        file_read_descriptor(transport->errors, ERRORS_MAX_BYTES, &said, &(Error){0});
    descriptor_close(&transport->errors);
    explain(buffer_text(&said), status, error);
    return status;
}

void transport_close(Transport *transport) {
    // It may be waiting for a host that takes nothing more.
    if (transport->pid > 0 && kill(transport->pid, SIGKILL) == 0)
        transport_finish(transport, &(Error){0});
    descriptor_close(&transport->socket);
    descriptor_close(&transport->errors);
}
