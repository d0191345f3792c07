// The Seatbelt profile refuses every socket in a share, so none needs hiding.
#include "cli/session/steps.h"

bool session_hide_host_sockets(Session *session, Error *error) {
    return true;
}
