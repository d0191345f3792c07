// Seatbelt has confined the guest and all that it starts, and reports what it refuses in the system's log.
#include "helper/inside/guest/calls.h"

bool calls_prepare(Confinement *confinement, CallOptions options, Error *error) {
    // Only a program that Apple has entitled to Endpoint Security can see each execution.
    if (options.records_programs)
        return error_set(error,
                         "macOS cannot record the programs that run; remove --record-programs or audit.programs");
    return true;
}

bool calls_confine_command(int *listener, Error *error) {
    *listener = -1;
    return true;
}

void calls_serve(int listener) {
}
