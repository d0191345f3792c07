// The profile refuses every socket in a share, so none needs hiding. What it needs instead is git's paths, now.
#include "cli/session/session.h"

bool session_hide_host_sockets(Session *session, Error *error) {
    session_mask_git_ahead(session);
    return true;
}
