// One entry under "tools", checked. docs/tools.md describes each key.
#pragma once

#include "cli/policy/load.h"

#define AUTO_TOOL AUTO(tool_free)
// How the answer to a call of an unknown tool starts.
#define TOOL_UNKNOWN "there is no tool"

enum {
    TOOL_DEFAULT_TIMEOUT_MS = 60000,
    TOOL_MAX_INPUT_BYTES = 1 << 20,
    TOOL_MAX_VALUE_BYTES = 64 << 10,
    TOOL_MAX_ARGUMENTS = 4096,
    TOOL_MAX_COMMAND_BYTES = 256 << 10,
};

// Its pointers lead into the policy's entry, which must outlive it. What the entry lacks is NULL, "" or 0.
typedef struct {
    const char *name, *description, *owner, *fixture;
    const json_t *command, *paths, *input, *output_schema, *example, *document;
    uint64_t timeout_ms, output_bytes;
    bool idempotent;
    Policy policy; // read from `document`, the entry's "policy", and its presets; the project's is not in it
} Tool;

// The error starts with "tools.NAME".
bool tool_read(const Rule *entry, const char *project, Tool *tool, Error *error);
void tool_free(Tool *tool);
uint64_t tool_timeout(const Tool *tool);
// NULL if the input has no such property.
const json_t *tool_property(const Tool *tool, const char *name);
bool tool_takes_path(const Tool *tool, const char *name);
// As `tool list --json` has it.
json_t *tool_describe(const Tool *tool);

// command_line.c
// Fails if some input could turn a word of the command into another option or program.
bool tool_check_command(const Tool *tool, Error *error);
// Validates the input and fills it in. A path that leaves the project is an error with code EPERM.
bool tool_build_command(const Tool *tool, const json_t *input, const char *project, StringList *command, Error *error);
// The first placeholder in `text`, with its `name` for the caller to free. NULL if there is none.
const char *tool_find_placeholder(const Tool *tool, const char *text, char **name);

// tool_policy.c
// Turns the project's policy into that of one call. `writes` says whether the whole project is to be writable.
bool tool_restrict_policy(const Tool *tool, const char *project, LoadedPolicy *loaded, bool *writes, Error *error);
bool tool_withholds_variable(const char *name);
bool tool_uses_network(const Tool *tool);
