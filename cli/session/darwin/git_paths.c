// Seatbelt matches paths, so it can keep the agent from making a file that does not exist yet.
#include "cli/session/steps.h"

bool session_mask_git_paths(Session *session, Error *error) {
    session_mask_future_git_paths(session);
    return true;
}
