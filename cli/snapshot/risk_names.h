// The lists by which risk.c judges a name. Each is patterns in lower case, divided by spaces. In a pattern `*` stands
// for any part of one name, and a final `**` for the rest of a path. A pattern may start at any folder of the project.
#pragma once

#include "cli/snapshot/risk.h"

typedef struct {
    Risk risk;
    const char *patterns;
} RiskNames;

// Files that are inert wherever they lie, even in a tool's folder.
extern const char risk_markers[];
// Dot-paths that are inert. Every other one is flagged.
extern const char risk_inert_dot_paths[];
// Folders that hold other people's packages, with their authors' settings, which no tool of the caller's reads.
extern const char risk_package_folders[];
// Folders of caches, build output and vendored code. Of what they hold, only what a shell, an editor or an agent obeys
// is flagged.
extern const char risk_output_folders[];
// Dot-folders in which people keep work trees. What they hold is judged as it would be anywhere else.
extern const char risk_work_tree_folders[];
// The words for the dot-paths that we know. The first row that matches decides, and a row of RISK_NONE ends each table.
extern const RiskNames risk_dot_paths[];
// Settings whose names have no dot at the start.
extern const RiskNames risk_plain_paths[];
// In the project's top folder, a file of one of these formats is taken for settings,
extern const char risk_settings_formats[];
// unless it is data, or a manifest that acts only when the person builds or runs the project.
extern const char risk_manifests[];
// What can forbid things.
extern const char risk_restraints[];
