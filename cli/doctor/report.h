// `doctor --report`: what a bug report needs. It goes to strangers, so each fact is one that is listed here as safe,
// and whatever text this host supplies goes through safe_text.h.
#pragma once

#include "cli/doctor/finding.h"
#include "cli/ui/command.h"

// An object with a member for each section, but for "checks". Call it before the checks, which cause denials.
json_t *report_gather(const Arguments *arguments);
// Prints one, with its "checks".
void report_print(const json_t *report);

// recent.c. Each gives an array of lines.
json_t *report_helper_log(void);
json_t *report_denials(void);

// For each platform: the programs that tell about the system, and what each tells. It ends with an entry that has no
// name.
typedef struct {
    const char *name;
    const char *command[5];
} SystemFact;
extern const SystemFact platform_facts[];
