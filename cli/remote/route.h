// What a command line with --host comes to: where it runs, what of the project goes along, and the far command line.
#pragma once

#include "cli/ui/command.h"
#include "lib/proto/launch.h"

#define AUTO_ROUTE AUTO(route_free)

typedef enum {
    ROUTE_THERE,    // in a folder that is already there; this machine's project plays no part
    ROUTE_SENDS,    // in a fresh copy of the project
    ROUTE_VISITS,   // in the copy as it is, if there is one
    ROUTE_CONCERNS, // the same, but it is about this project, so there must be one
    ROUTE_REMOVES,  // the same, and if it succeeds every copy is deleted
    ROUTE_FETCHES,  // here, once the copy's changes are back
} RouteKind;

typedef struct {
    const Arguments *arguments;
    RouteKind kind;
    char *project;       // its real path, unless the kind is ROUTE_THERE
    StringList policies; // the far paths of the --policy files, once they have been sent
    Launch order;
} Route;

bool route_choose(const Arguments *arguments, Route *route, Error *error);
// Fills in the order's command and layout.
void route_write_command(Route *route);
void route_free(Route *route);
