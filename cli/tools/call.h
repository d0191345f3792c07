// Listing and calling tools. Inside a sandbox both are passed to the session's own CLI, outside.
#pragma once

#include "cli/tools/answer.h"

// What `tool list`, `tool call` and `mcp` share.
extern const Option tool_options[];
// Adds each option of those names that was given, to a session too, as a word for another sandvault's command line.
void tool_pass_options(const Arguments *arguments, StringList *words);
// Fails on a --policy that names a descriptor: in that other sandvault it would be a stream that the agent writes.
bool tool_check_options(const Arguments *arguments, Error *error);

// An array of what tool_describe gives. NULL on failure.
json_t *tools_list(const Arguments *arguments, Error *error);
// Prints the answer, and returns the exit status. `parent` is the ID of the session that asks, or "".
int tool_call(const Arguments *arguments, const char *name, const Buffer *input, const char *parent);

// nested.c
// Whether this process is in a sandbox, so that it must ask the session's CLI for tools.
bool tools_are_outside(void);
// Inside, the session's own options apply, so this fails if one of tool_options was given.
bool tools_check_inside(const Arguments *arguments, Error *error);
// From inside: what tool_call printed, or with no name {"tools"} or {"error"}. NULL on failure.
json_t *tools_ask_outside(const char *name, const Buffer *input, Error *error);
// In the session's CLI: takes an EVENT_TOOL, and starts `sandvault tool serve` on the socket that it carries.
void tools_take_request(Session *session, Message *event);
// The body of `sandvault tool serve`.
int tools_serve_request(const Arguments *arguments, Error *error);
