// A session's own options, read once from the command line. Those that stand for policy keys go to policy_load instead.
#pragma once

#include "cli/ui/command.h"
#include "lib/proto/plan.h"

// With policy_options, the options of every command that starts a session.
extern const Option session_options[];

// --share
typedef enum {
    SHARE_BY_ANY, // not given: by idmap, and by ACL where that cannot be done
    SHARE_BY_IDMAP,
    SHARE_BY_ACL,
} ShareBy;

// The strings belong to the Arguments, and are NULL for an option that was not given.
typedef struct {
    const char *directory;
    const char *clone;
    const char *template;
    ShareBy share;
    bool overlay;  // --overlay, or --view
    PlanView view; // --view; PLAN_VIEW_NONE leaves the kind to us
    bool read_only;
    bool detach;
    bool ephemeral; // the flag itself; a template makes a session ephemeral too
    bool no_terminal;
    bool learn;
    bool verbose;
    bool quiet;
    bool native_install; // for an agent
} SessionOptions;

// A command may have only some of the options, or none.
bool session_options_read(const Arguments *arguments, SessionOptions *options, Error *error);
