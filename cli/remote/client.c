#include "cli/remote/client.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/remote/run_loop.h"
#include "cli/remote/sync.h"
#include "cli/remote/transport.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/status.h"
#include "lib/base/units.h"

// How much a login script may print before the greeting.
enum { LOGIN_OUTPUT_MAX_BYTES = 1 << 16 };

// A command may have an option of its own by the same name, which is then not ours.
static bool has_remote_option(const Arguments *arguments, const char *name) {
    return arguments_has(arguments, name) && !command_find_option(arguments->command, name);
}

bool remote_is_wanted(const Arguments *arguments) {
    for (const Option *option = remote_options; option->name; option++)
        if (has_remote_option(arguments, option->name))
            return true;
    return false;
}

static bool refuse_stranger(Error *error) {
    return error_set(error, "what answered is not sandvault; see what a login there prints");
}

static bool check_greeting(const char *line, char version[SERVER_VERSION_SIZE], Error *error) {
    char digits[10];
    if (sscanf(line, REMOTE_GREETING "%9s %31s", digits, version) != 2)
        return refuse_stranger(error);
    uint64_t protocol = 0;
    if (!units_parse_count(digits, 1, UINT32_MAX, &protocol, error))
        return refuse_stranger(error);
    if (protocol != REMOTE_VERSION)
        return error_set(error, "it has sandvault %s, which cannot work with this " SANDVAULT_VERSION "; upgrade %s",
                         version, protocol < REMOTE_VERSION ? "that host" : "this machine");
    return true;
}

long remote_read_greeting(const char *bytes, size_t size, char version[SERVER_VERSION_SIZE], Error *error) {
    const char *start = memmem(bytes, size, REMOTE_GREETING, strlen(REMOTE_GREETING));
    const char *end = start ? memchr(start, '\n', size - (size_t)(start - bytes)) : NULL;
    if (!end) {
        if (size <= LOGIN_OUTPUT_MAX_BYTES)
            return 0;
        refuse_stranger(error);
        return -1;
    }
    AUTO_FREE char *line = string_format("%.*s", (int)(end - start), start);
    if (!check_greeting(line, version, error))
        return -1;
    return end + 1 - bytes;
}

static bool await_greeting(Connection *connection, char version[SERVER_VERSION_SIZE], Error *error) {
    Buffer *input = &connection->input;
    for (;;) {
        long end = remote_read_greeting(buffer_text(input), input->length, version, error);
        if (end < 0)
            return false;
        if (end > 0) {
            buffer_consume(input, (size_t)end);
            return true;
        }
        if (!connection_wait(connection, error))
            return false;
    }
}

static bool send_terms(Connection *connection, const Destination *destination, Error *error) {
    AUTO_MESSAGE Message terms = {.type = REMOTE_TERMS};
    wire_put_number(&terms, REMOTE_VERSION);
    wire_put_number(&terms, destination->timeout_ms);
    return connection_send(connection, &terms, error);
}

// Reads the next number of a version such as "1.2.3", and moves past it. A missing one is 0.
static unsigned long next_version_number(const char **version) {
    if (**version == '.')
        *version += 1;
    char *end = NULL;
    unsigned long number = strtoul(*version, &end, 10);
    *version = end;
    return number;
}

// Negative if `first` is the older.
static int compare_versions(const char *first, const char *second) {
    for (int part = 0; part < 3; part++) {
        unsigned long one = next_version_number(&first);
        unsigned long other = next_version_number(&second);
        if (one != other)
            return one < other ? -1 : 1;
    }
    return 0;
}

// For a command that the server refused: one release may lack a flag that the other has.
static void mention_other_version(const char *host, const char *version) {
    int order = compare_versions(version, SANDVAULT_VERSION);
    if (order != 0)
        output_notice("%s has sandvault %s, and this is " SANDVAULT_VERSION "; if that is the cause, upgrade %s", host,
                      version, order < 0 ? host : "this machine");
}

static bool sync_before_command(Sync *sync, Error *error) {
    RouteKind kind = sync->route->kind;
    if (kind == ROUTE_NO_PROJECT)
        return true;
    if (!sync_begin(sync, error))
        return false;
    if (kind != ROUTE_PUSH_THEN_RUN && kind != ROUTE_PULL_THEN_RUN_LOCALLY)
        return true;
    // Before a push too: a mirror whose changes have not been pulled cannot be used again.
    if (!sync_pull(sync, false, error))
        return false;
    if (kind == ROUTE_PUSH_THEN_RUN)
        return sync_push(sync, error);
    return true;
}

static bool sync_after_command(Sync *sync, int status, Error *error) {
    const Route *route = sync->route;
    if (sync->connection->is_lost || route->kind == ROUTE_NO_PROJECT)
        return true;
    bool session_is_over = !arguments_has(route->arguments, "detach");
    if (!sync_pull(sync, session_is_over, error))
        return false;
    if (route->kind == ROUTE_RUN_THEN_REMOVE_MIRRORS && status == 0)
        return connection_call(sync->connection, &(Message){.type = REMOTE_FORGET}, NULL, error);
    return true;
}

// All that is said on the connection, from the greeting on. Returns the exit status, or COMMAND_FAILED.
static int converse(Sync *sync, const Destination *destination, Error *error) {
    char version[SERVER_VERSION_SIZE];
    if (!await_greeting(sync->connection, version, error))
        return COMMAND_FAILED;
    if (!send_terms(sync->connection, destination, error))
        return COMMAND_FAILED;
    if (!sync_before_command(sync, error))
        return COMMAND_FAILED;
    Route *route = sync->route;
    if (route->kind == ROUTE_PULL_THEN_RUN_LOCALLY)
        return 0;
    route_write_command(route);
    int status = remote_client_loop(sync->connection, &route->launch, error);
    if (status == STATUS_REFUSED)
        mention_other_version(sync->host, version);
    if (status < 0) {
        // The changes are still pulled, but it is the first failure that is reported.
        sync_after_command(sync, status, &(Error){0});
        return COMMAND_FAILED;
    }
    if (!sync_after_command(sync, status, error))
        return COMMAND_FAILED;
    return status;
}

static void explain_failure(const Sync *sync, Transport *transport, Error *error) {
    const Connection *connection = sync->connection;
    if (connection->is_garbled)
        error_set(error, "it sent something that sandvault would not");
    else if (connection->is_lost)
        transport_finish(transport, error); // sandvault-ssh has said why
    if (sync->id[0] && connection->is_lost)
        error_set(error, "%.600s. To fetch what the session changed: sandvault diff --host %s", error->message,
                  sync->host);
    error_wrap(error, "%s", sync->host);
}

static int connect_and_run(const Destination *destination, Route *route, Error *error) {
    AUTO_TRANSPORT Transport transport = NO_TRANSPORT;
    if (!transport_open(destination, TRANSPORT_SANDVAULT("exec $S link"), TRANSPORT_FRAMES, &transport, error))
        return COMMAND_FAILED;
    AUTO_CONNECTION Connection connection = {.from = transport.socket, .to = transport.socket};
    AUTO_SYNC Sync sync = {.connection = &connection, .route = route, .host = destination->label, .hold = -1};
    int status = converse(&sync, destination, error);
    if (status == COMMAND_FAILED)
        explain_failure(&sync, &transport, error);
    return status;
}

int remote_run_at(const Destination *destination, const Arguments *arguments, Error *error) {
    AUTO_ROUTE Route route = {0};
    if (!route_choose(arguments, &route, error))
        return COMMAND_FAILED;
    int status = connect_and_run(destination, &route, error);
    if (status == 0 && route.kind == ROUTE_PULL_THEN_RUN_LOCALLY)
        return arguments->command->run(arguments, error);
    return status;
}

static bool choose_destination(const Arguments *arguments, Destination *destination, Error *error) {
    bool has_host = has_remote_option(arguments, "host");
    bool has_ssh = has_remote_option(arguments, "ssh");
    if (has_host && has_ssh)
        return error_set(error, "give either --host or --ssh");
    if (!has_host && !has_ssh)
        return error_set(error, "here -C and --link-timeout need --host or --ssh");
    const char *host = has_host ? arguments_value(arguments, "host") : "localhost";
    if (!destination_parse(host, destination, error))
        return error_wrap(error, "--host");
    return destination_set_timeout(destination, arguments, error);
}

int remote_run(const Arguments *arguments, Error *error) {
    Destination destination = {0};
    if (!choose_destination(arguments, &destination, error))
        return COMMAND_FAILED;
    return remote_run_at(&destination, arguments, error);
}
