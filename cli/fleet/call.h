// Running one fixed script on a host, with bytes as its input and JSON as its output. Whatever the login prints before
// the JSON is dropped.
#pragma once

#include "cli/remote/transport.h"
#include "lib/base/json.h"

// These wrap a script as cli/remote/transport.h does, and add $R: the prefix that runs a program as root without asking
// for a password. The `echo` ends any line that the login left unfinished, such as a window's title.
#define CALL_PRELUDE "echo; R=; [ $(id -u) = 0 ] || R=\"sudo -n\"; "
#define CALL_SCRIPT(script) TRANSPORT_SCRIPT(CALL_PRELUDE script)
#define CALL_SANDVAULT(script) TRANSPORT_SANDVAULT(CALL_PRELUDE script)

typedef struct {
    const char *script;
    const Buffer *input; // or NULL
    Buffer *output;      // NULL to have it written to `file`
    int file;
    uint64_t limit; // of the output, in bytes
} Call;

// True if the script exits 0. Otherwise the error has the last lines of its standard error.
bool call_host(const Destination *destination, const Call *call, Error *error);
// The same, for a script that prints one JSON object. NULL on failure.
json_t *call_for_object(const Destination *destination, const char *script, const Buffer *input, Error *error);
