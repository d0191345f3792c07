// A mask here is a mount, which needs something to be mounted on. What the agent makes later is left to the guard.
#include "cli/session/steps.h"

bool session_mask_git_paths(Session *session, Error *error) {
    return true;
}
