// Which records a command is about: --session, --project, --user, --event, --since and --until.
#pragma once

#include "cli/ui/command.h"
#include "lib/audit/query.h"

#define AUTO_FILTER AUTO(filter_free)

typedef struct {
    AuditQuery query;     // what the recorder can judge from the start of a line
    char *project, *user; // the rest, or NULL
} Filter;

extern const Option filter_options[];

// Options that the command does not have count as not given.
bool filter_from_arguments(const Arguments *arguments, Filter *filter, Error *error);
// Parses a line that the query selected. NULL if the rest of the filter leaves it out, or it is not JSON.
json_t *filter_take(const Filter *filter, const char *line, size_t size);
void filter_free(Filter *filter);
