// The places in a project that are risky whatever they are called, because something leads there: the caller's PATH, a
// link with a flagged name, or one of git's settings.
#pragma once

#include "cli/snapshot/risk.h"
#include "cli/snapshot/risk_tree.h"

// Start one with risk_watch_start.
typedef struct {
    RiskTree *tree;
    json_t *targets, *ways; // for each folded path, a Risk. A way is a folder or link that is passed to reach a target
    StringList places;      // the targets, as they are spelt
    StringList anywhere;    // PATH's relative entries, folded
    bool has_current;       // one of them is the current folder
} RiskWatch;

// Watches `on_path`, as search_path_find gives it, and the hooks and files that the repository's settings name.
RiskWatch risk_watch_start(RiskTree *tree, const StringList *on_path);
// Watches where `path` leads, and where each link below that does.
void risk_watch_add(RiskWatch *watch, const char *path, Risk risk);
// Watches where a link leads, if its own path is flagged.
void risk_watch_link(RiskWatch *watch, const char *path);
// The same for every link in the tree.
void risk_watch_all_links(RiskWatch *watch);
// Watches the relative entries of PATH that start at this folder.
void risk_watch_relative(RiskWatch *watch, const char *folder);
// For anything but a folder.
Risk risk_watch_look_up(const RiskWatch *watch, const char *path, bool is_executable);
void risk_watch_free(RiskWatch *watch);
