// One job done for many hosts at once. Each host gets a process, so that one that hangs or crashes holds up no other.
#pragma once

#include "cli/fleet/inventory.h"

// --inventory, --limit, --forks, --host-timeout, --link-timeout and --json.
extern const Option fanout_options[];

// Runs in the host's own process, with no terminal and no input. Adds what it learns to `row`.
typedef bool HostJob(const Host *host, json_t *row, const void *context, Error *error);

typedef struct {
    HostJob *job;
    const void *context;
    uint64_t timeout_ms; // for each host, unless --host-timeout is given; 0 for none
    bool has_output;     // what the job prints is shown as it comes, or with --json goes in the row
} Fanout;

// A row for each host, in the inventory's order, with "host", "ok" and, if not, "error". NULL if none could be tried.
json_t *fanout_run(const Arguments *arguments, const Fanout *fanout, Error *error);
// Prints the rows as JSON, or under the NULL-terminated `columns` if there are any. Returns the exit status.
int fanout_report(const Arguments *arguments, const json_t *rows, const char *const *columns);
