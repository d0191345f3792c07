// The system calls that wait for the guest. On Linux a command's seccomp filter holds a few, and the guest makes them
// itself, notes them, or lets them go on. macOS has none.
#pragma once

#include "lib/confine/confine.h"

typedef struct {
    bool records_programs;    // audit.programs
    bool notes_missing_paths; // --learn
    bool has_stand_ins;       // of files
} CallOptions;

// Call it before confine_self. It keeps `confinement`, and may change it.
bool calls_prepare(Confinement *confinement, CallOptions options, Error *error);
// In a command's own process, before it runs. `listener` gets the descriptor on which its held calls arrive, or -1.
bool calls_confine_command(int *listener, Error *error);
// Answers from the event loop, for as long as a process has that filter. Takes `listener` over.
void calls_serve(int listener);
