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

// What a login script may print first.
enum { CHATTER_MAX_BYTES = 1 << 16 };

static bool is_given(const Arguments *arguments, const char *name) {
    return arguments_has(arguments, name) && !command_find_option(arguments->command, name);
}

bool remote_is_wanted(const Arguments *arguments) {
    for (const Option *option = remote_options; option->name; option++)
        if (is_given(arguments, option->name))
            return true;
    return false;
}

long remote_read_greeting(const char *bytes, size_t size, char version[32], Error *error) {
    const char *start = memmem(bytes, size, REMOTE_GREETING, strlen(REMOTE_GREETING));
    const char *end = start ? memchr(start, '\n', size - (size_t)(start - bytes)) : NULL;
    if (!end && size <= CHATTER_MAX_BYTES)
        return 0;
    AUTO_FREE char *line = string_format("%.*s", end ? (int)(end - start) : 0, end ? start : "");
    char digits[10];
    uint64_t protocol = 0;
    if (sscanf(line, REMOTE_GREETING "%9s %31s", digits, version) != 2 ||
        !units_parse_count(digits, 1, UINT32_MAX, &protocol, error))
        error_set(error, "what answered is not sandvault; see what a login there prints");
    else if (protocol != REMOTE_VERSION)
        error_set(error, "it has sandvault %s, which cannot work with this " SANDVAULT_VERSION "; upgrade %s", version,
                  protocol < REMOTE_VERSION ? "that host" : "this machine");
    else
        return end + 1 - bytes;
    return -1;
}

static bool greet(Connection *link, const Destination *destination, char version[32], Error *error) {
    long used = 0;
    while ((used = remote_read_greeting(buffer_text(&link->input), link->input.length, version, error)) == 0)
        if (!connection_wait(link, error))
            return false;
    if (used < 0)
        return false;
    buffer_consume(&link->input, (size_t)used);
    AUTO_MESSAGE Message terms = {.type = REMOTE_TERMS};
    wire_put_number(&terms, REMOTE_VERSION);
    wire_put_number(&terms, destination->patience_ms);
    return connection_send(link, &terms, error);
}

// Negative if `first` is the older.
static long compare_versions(const char *first, const char *second) {
    char *left = (char *)first, *right = (char *)second;
    for (int part = 0; part < 3; part++) {
        unsigned long one = strtoul(left + (*left == '.'), &left, 10);
        unsigned long other = strtoul(right + (*right == '.'), &right, 10);
        if (one != other)
            return one < other ? -1 : 1;
    }
    return 0;
}

static int carry_out(Sync *sync, const Destination *destination, Error *error) {
    Route *route = sync->route;
    char version[32];
    if (!greet(sync->link, destination, version, error) || (route->kind != ROUTE_THERE && !sync_begin(sync, error)) ||
        ((route->kind == ROUTE_SENDS || route->kind == ROUTE_FETCHES) && !sync_pull(sync, false, error)) ||
        (route->kind == ROUTE_SENDS && !sync_push(sync, error)))
        return COMMAND_FAILED;
    if (route->kind == ROUTE_FETCHES)
        return 0;
    route_write_command(route);
    int status = remote_client_loop(sync->link, &route->order, error);
    long age = compare_versions(version, SANDVAULT_VERSION);
    if (status == STATUS_REFUSED && age)
        output_notice("%s has sandvault %s, and this is " SANDVAULT_VERSION "; if that is the cause, upgrade %s",
                      sync->host, version, age < 0 ? sync->host : "this machine");
    if (sync->link->is_lost || route->kind == ROUTE_THERE)
        return status;
    Error later;
    bool is_over = !arguments_has(route->arguments, "detach");
    bool forgets = route->kind == ROUTE_REMOVES && status == 0;
    return sync_pull(sync, is_over, status < 0 ? &later : error) &&
                   (!forgets || connection_call(sync->link, &(Message){.type = REMOTE_FORGET}, NULL, error))
               ? status
               : COMMAND_FAILED;
}

static void explain_failure(const Sync *sync, Transport *transport, Error *error) {
    if (sync->link->is_garbled)
        error_set(error, "it sent something that sandvault would not");
    else if (sync->link->is_lost)
        transport_finish(transport, error);
    if (sync->ticket[0] && sync->link->is_lost)
        error_set(error, "%.600s. To fetch what the session changed: sandvault diff --host %s", error->message,
                  sync->host);
    error_wrap(error, "%s", sync->host);
}

static int go(const Destination *destination, Route *route, Error *error) {
    AUTO_TRANSPORT Transport transport = NO_TRANSPORT;
    if (!transport_open(destination, TRANSPORT_SANDVAULT("exec $S link"), true, &transport, error))
        return COMMAND_FAILED;
    AUTO_CONNECTION Connection link = {transport.socket, transport.socket};
    AUTO_SYNC Sync sync = {&link, route, destination->label, .hold = -1};
    int status = carry_out(&sync, destination, error);
    if (status == COMMAND_FAILED)
        explain_failure(&sync, &transport, error);
    return status;
}

int remote_run_at(const Destination *destination, const Arguments *arguments, Error *error) {
    AUTO_ROUTE Route route = {0};
    int status = route_choose(arguments, &route, error) ? go(destination, &route, error) : COMMAND_FAILED;
    return status == 0 && route.kind == ROUTE_FETCHES ? arguments->command->run(arguments, error) : status;
}

int remote_run(const Arguments *arguments, Error *error) {
    Destination destination = {0};
    bool has_host = is_given(arguments, "host");
    if (has_host == is_given(arguments, "ssh")) {
        error_set(error, has_host ? "give either --host or --ssh" : "here -C and --link-timeout need --host or --ssh");
        return COMMAND_FAILED;
    }
    if (!(destination_parse(has_host ? arguments_value(arguments, "host") : "localhost", &destination, error) ||
          error_wrap(error, "--host")) ||
        !destination_set_patience(&destination, arguments, error))
        return COMMAND_FAILED;
    return remote_run_at(&destination, arguments, error);
}
