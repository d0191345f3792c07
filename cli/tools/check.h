// `tool check`: judges a manifest as if it were trusted, and grants it nothing.
#pragma once

#include "cli/tools/tool.h"
#include "lib/policy/keys.h"

typedef enum { LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR } Level;

typedef struct {
    const Arguments *arguments;
    const char *project;
    PolicyFile file;
    Policy base;
    Policy policy; // the base's and the file's
    Tool *tools;   // those that are well formed
    size_t count;
    // The report: arrays of objects.
    json_t *findings, *budget, *changes, *dry_runs;
    bool failed;
} Check;

int check_run(const Arguments *arguments, Error *error);
// `subject` is a tool's name, or a file.
PRINTF_LIKE(4) void check_find(Check *check, Level level, const char *subject, const char *format, ...);
// What a session under `policy` gets, the defaults included. UINT64_MAX if there is no limit.
uint64_t check_limit(const Policy *policy, const PolicyKey *key);

// Each adds to the report, and fails only if it could not do its check.
bool check_changes(Check *check, const char *base, Error *error); // manifest_diff.c
bool check_credentials(Check *check, Error *error);               // scan.c
bool check_dry_runs(Check *check, Error *error);                  // dry_run.c
