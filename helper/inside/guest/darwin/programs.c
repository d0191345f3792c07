#include "helper/inside/guest/programs.h"

// Only a program that Apple has entitled to Endpoint Security can see each execution.
bool programs_watch(bool nesting, Error *error) {
    return error_set(error, "macOS cannot record the programs that run; remove --record-programs or audit.programs");
}
