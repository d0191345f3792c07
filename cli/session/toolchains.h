// The search for the programs that a session is to have, for toolchains.c and named_programs.c.
#pragma once

#include "cli/session/installation.h"
#include "cli/session/steps.h"

// All that PATH needs is found before any of it is shared, since one installation may lie in another's folder.
typedef struct {
    Session *session;
    Needs needs;
    StringList seen;       // the folders on PATH, and the programs, that have been looked at
    StringList unfollowed; // the paths that lead through a link that an agent could have made
} Search;

// The real path, or NULL if it is missing or the way there is through an agent's link.
char *toolchains_resolve(Search *search, const char *path);
bool toolchains_may_share(const Session *session, const char *path);
bool toolchains_is_program(const char *path);
// Adds what a program, or a folder of them, needs. `depth` counts the installations that led to it.
void toolchains_add(Search *search, const char *real, int depth);

// named_programs.c
void toolchains_add_named_programs(Search *search);
