// What a sandbox is to hold. The CLI draws the plan, the supervisor judges it, and root checks it again and builds it.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"
#include "lib/proto/limits.h"

#define AUTO_PLAN AUTO(plan_free)
#define AUTO_MASKS AUTO(masks_free)

enum { PLAN_MAX_SHARES = 200 };

// From the widest to the narrowest.
typedef enum {
    SHARE_WRITE,
    SHARE_READ,   // all that the caller can read as its owner
    SHARE_PUBLIC, // read-only, and only what any user may read
} ShareAccess;

// A file or folder that appears inside at the same path.
typedef struct {
    char *path; // root refuses the plan unless this is the descriptor's real path
    int fd;     // opened for reading, by the caller
    ShareAccess access;
} Share;

// In the order in which they are applied.
typedef enum {
    MASK_PIN,     // cannot be renamed or removed
    MASK_PROTECT, // nor changed
    MASK_HIDE,    // nor read
    MASK_KINDS,
} MaskKind;

// Absolute paths in a share or the shared folder, with no link before the last component. On Linux a missing one stops
// the start of a session that has no view, and is otherwise passed over.
typedef struct {
    StringList paths[MASK_KINDS];
} Masks;

// How the account gets the caller's rights in the caller's own shares.
typedef enum {
    SHARING_IDMAP,    // by idmapped mounts
    SHARING_WANT_ACL, // by ACLs, which the CLI has not set yet; a plan with a share that needs them cannot start
    SHARING_ACL,      // by ACLs, which the CLI has set
} Sharing;

// What the agent gets in place of the project, with --overlay.
typedef enum {
    PLAN_VIEW_NONE,
    PLAN_VIEW_LAYERS, // overlayfs, over the folders "upper" and "work" of `view`
    PLAN_VIEW_CLONE,  // `view`, at the project's path
    PLAN_VIEW_APART,  // `view`, at its own path
    PLAN_VIEW_MOVED,  // the same, once the supervisor has made it the first share
} PlanView;

typedef struct {
    char *project; // its path, which is also the first share's; "" for the scratch project
    Share shares[PLAN_MAX_SHARES];
    size_t share_count;
    Masks masks;
    Sharing sharing;
    Limits limits;
    bool ephemeral; // with SHARING_ACL, the account is that of the connection's throwaway project
    char *template; // the share that the home starts from; none is NULL or ""
    PlanView view_kind;
    Share view; // no path if there is none
} Plan;

// How a plan can be had on this host. To start one on other terms is an error with code ENOTSUP.
typedef struct {
    Sharing sharing;    // the plan's own, or SHARING_ACL
    PlanView view_kind; // the plan's own, or PLAN_VIEW_CLONE in place of PLAN_VIEW_LAYERS
} Terms;

// Takes `fd` over. Sharing a path twice keeps the narrower access.
bool plan_add_share(Plan *plan, const char *path, int fd, ShareAccess access, Error *error);
// The deepest share that holds `path`, or NULL.
const Share *plan_find_share(const Plan *plan, const char *path);
void plan_put(Message *message, const Plan *plan);
void plan_get(Message *message, Plan *plan);
void plan_free(Plan *plan);

// Whether a path is the system's. No agent writes there, or reads there as the owner, whoever that is.
bool share_is_system_path(const char *path);
// Whether the agent is to stand in for the caller there, by idmap or by ACL.
bool share_is_personal(const Share *share, uid_t caller);

void terms_put(Message *message, const Terms *terms);
void terms_get(Message *message, Terms *terms);

void masks_put(Message *message, const Masks *masks);
void masks_get(Message *message, Masks *masks);
void masks_free(Masks *masks);
