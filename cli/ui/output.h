// What the CLI says to a person. Everything printed here is escaped, so it may quote an agent or a file name.
#pragma once

#include <stdio.h>

#include "cli/ui/command.h"
#include "lib/base/json.h"

typedef enum { COLOUR_NONE, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_CYAN } Colour;

// Whether `stream` is a terminal that wants colour, which NO_COLOR turns off.
bool output_has_colour(FILE *stream);
// The sequence that switches to `colour`, or "" where the stream takes none.
const char *output_colour(FILE *stream, Colour colour);
// One line. The newline is added.
PRINTF_LIKE(3) void output_line(FILE *stream, Colour colour, const char *format, ...);
// One line on standard error, after "sandvault: ".
PRINTF_LIKE(1) void output_notice(const char *format, ...);
// The same, unless this process has said just that already.
PRINTF_LIKE(1) void output_notice_once(const char *format, ...);
// Has `resets`, which make a terminal legible, written before the next notice if there is one.
void output_reset_before_notice(const char *resets);
// A reader may be slow, or a terminal stopped, and nobody else must wait for that. So from taking a lock that others
// need to letting go of it, lines and notices are kept back. Nothing else here may be used meanwhile. The calls nest.
void output_hold(void);
void output_release(void);
// Writes to standard error, even while output is held, but only if that cannot block. The text is not escaped.
void output_progress(const char *text);
void output_json(const json_t *value);
// Prints an array of objects: as JSON with --json, else as a table of the NULL-terminated `keys`, or `when_empty`.
void output_rows(const Arguments *arguments, const json_t *rows, const char *const *keys, const char *when_empty);
// Prints an object: as JSON with --json, else a line per key.
void output_fields(const Arguments *arguments, const json_t *object);
// The same two, never as JSON.
void output_table(const json_t *rows, const char *const *keys, const char *when_empty);
void output_pairs(const json_t *object);
// True with --yes, or when the person agrees. With no terminal to ask on, the error names --yes.
PRINTF_LIKE(3) bool output_confirm(const Arguments *arguments, Error *error, const char *format, ...);
