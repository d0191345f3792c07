// How a command line with --host is carried out: where it runs, whether the project is pushed or pulled for it, and
// the command line that the server gets.
#pragma once

#include "cli/ui/command.h"
#include "lib/proto/launch.h"

#define AUTO_ROUTE AUTO(route_free)

// In all but the first and the last, the changes of finished sessions are pulled once the command has run.
typedef enum {
    ROUTE_NO_PROJECT,              // run in a folder that the host has already; the local project plays no part
    ROUTE_PUSH_THEN_RUN,           // push the project, and run in its mirror
    ROUTE_RUN_IN_MIRROR_OR_HOME,   // run in the mirror as it is, or in the home if there is none
    ROUTE_RUN_IN_MIRROR,           // the command is about this project, so it is refused if there is no mirror
    ROUTE_RUN_THEN_REMOVE_MIRRORS, // the same, and if it succeeds the project's mirrors are deleted
    ROUTE_PULL_THEN_RUN_LOCALLY,   // pull the mirrors' changes, and run on this machine
} RouteKind;

typedef struct {
    const Arguments *arguments;
    RouteKind kind;
    char *project;       // its real path, unless the kind is ROUTE_NO_PROJECT
    StringList policies; // the server's paths for the --policy files, once they have been pushed
    Launch launch;
} Route;

bool route_choose(const Arguments *arguments, Route *route, Error *error);
// Fills in the launch's command and layout. It comes after the push, which gives `policies`.
void route_write_command(Route *route);
void route_free(Route *route);
