// One record as a line of output, newline included. In each form, an agent's text stays text.
#pragma once

#include "lib/base/json.h"

// For standard output, in colour if that is a terminal.
char *render_text(const json_t *record);
char *render_json(const json_t *record);
// RFC 4180. No cell is one that a spreadsheet would take for a formula.
char *render_csv(const json_t *record);
char *render_csv_heading(void);
