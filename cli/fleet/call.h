// One fixed script on a host, with bytes in and JSON out. What a login prints before that is dropped.
#pragma once

#include "cli/remote/transport.h"
#include "lib/base/json.h"

// As in cli/remote/transport.h, with $R as what runs a program as root with no question asked. The `echo` ends a line
// that the login left unfinished, such as a window's title.
#define CALL_PRELUDE "echo; R=; [ $(id -u) = 0 ] || R=\"sudo -n\"; "
#define CALL_SCRIPT(script) TRANSPORT_SCRIPT(CALL_PRELUDE script)
#define CALL_SANDVAULT(script) TRANSPORT_SANDVAULT(CALL_PRELUDE script)

typedef struct {
    const char *script;
    const Buffer *input; // or NULL
    Buffer *output;      // NULL to have it written to `file`
    int file;
    uint64_t limit; // of the output
} Call;

// True if it exits 0. Otherwise the error has the end of what it said.
bool call_host(const Destination *destination, const Call *call, Error *error);
// The same, for one object. NULL on failure.
json_t *call_for_object(const Destination *destination, const char *script, const Buffer *input, Error *error);
