// What the back end assumes of the system, tried in throwaway sessions among the decoys of `verify`.
#pragma once

#include "cli/doctor/finding.h"
#include "cli/verify/scene.h"

// How a trial ends, besides 0 if the assumption holds and any other status if it does not.
enum { ASSUMPTION_NOT_TRIED = 77 };

typedef struct {
    const char *check;     // the row's name, which docs/macos.md gives too
    const char *claim;     // what is said if it holds
    const char *way_round; // and if it does not
    // Optional. Without it, the trial is the function of the check's name in the platform's script. It returns as that
    // would exit, and may leave a line for the person in `seen`.
    int (*run)(Scene *scene, Error *seen);
    // Optional: whether the ceiling has turned off what this is about.
    bool (*is_turned_off)(const Policy *policy, const Policy *ceiling);
    bool needs_no_account;
    bool has_terminal;
    bool is_first_step; // if this one ends with STATUS_REFUSED no session can start, so the rest are not tried
} Assumption;

// The platform's table, which ends with an entry that has no name, and the embedded path of its script.
extern const Assumption platform_assumptions[];
extern const char platform_assumptions_script[];

bool assumptions_have_check(const char *name);
// Tries those that `names` has, or all if it is empty. It fails only if it is interrupted.
bool assumptions_try(const StringList *names, Findings *findings, Error *error);
