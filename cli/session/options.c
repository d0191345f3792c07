#include "cli/session/options.h"

#include <string.h>

const Option session_options[] = {
    {"directory", 'C', "DIR", "start in this folder, and in its project"},
    {"read-only", 0, NULL, "share the project read-only"},
    {"share", 0, "idmap|acl", "how to share; by default idmap, and acl where that cannot be done"},
    {"overlay", 0, NULL, "work on a copy-on-write view, and leave the project as it is until `sandvault apply`"},
    {"view", 0, "overlayfs|clone|apart", "the same, with this kind of view"},
    {"detach", 'd', NULL, "run in the background, and print the session's ID"},
    {"ephemeral", 0, NULL, "use a one-off account and home, gone at the end"},
    {"template", 0, "NAME", "the same, with a home that starts from a template"},
    {"clone", 'c', "URL_OR_PATH", "work on a clone in the shared folder, and leave the original out"},
    {"learn", 0, NULL, "say at the end which of your files it looked for in vain"},
    {"no-build", 'n', NULL, "change nothing: this is for scripts that were written for sv"},
    {"verbose", 'v', NULL, "list what is shared and allowed"},
    {"no-terminal", 'T', NULL, "give the command pipes alone, and leave your terminal to others"},
    {"quiet", 'q', NULL, "print no banner or summary"},
    {0},
};

static bool read_view(const char *name, PlanView *view, Error *error) {
    if (!name)
        *view = PLAN_VIEW_NONE;
    else if (strcmp(name, "overlayfs") == 0)
        *view = PLAN_VIEW_LAYERS;
    else if (strcmp(name, "clone") == 0)
        *view = PLAN_VIEW_CLONE;
    else if (strcmp(name, "apart") == 0)
        *view = PLAN_VIEW_APART;
    else
        return error_set(error, "--view takes overlayfs, clone or apart, not '%s'", name);
    return true;
}

static bool read_share(const char *name, ShareBy *share, Error *error) {
    if (!name)
        *share = SHARE_BY_ANY;
    else if (strcmp(name, "idmap") == 0)
        *share = SHARE_BY_IDMAP;
    else if (strcmp(name, "acl") == 0)
        *share = SHARE_BY_ACL;
    else
        return error_set(error, "--share takes idmap or acl, not '%s'", name);
    return true;
}

bool session_options_read(const Arguments *arguments, SessionOptions *options, Error *error) {
    const char *view = arguments_value(arguments, "view");
    *options = (SessionOptions){
        .directory = arguments_value(arguments, "directory"),
        .clone = arguments_value(arguments, "clone"),
        .template = arguments_value(arguments, "template"),
        .overlay = view || arguments_has(arguments, "overlay"),
        .read_only = arguments_has(arguments, "read-only"),
        .detach = arguments_has(arguments, "detach"),
        .ephemeral = arguments_has(arguments, "ephemeral"),
        .no_terminal = arguments_has(arguments, "no-terminal"),
        .learn = arguments_has(arguments, "learn"),
        .verbose = arguments_has(arguments, "verbose"),
        .quiet = arguments_has(arguments, "quiet"),
        .native_install = arguments_has(arguments, "native-install"),
    };
    if (!read_view(view, &options->view, error))
        return false;
    return read_share(arguments_value(arguments, "share"), &options->share, error);
}
