#include "cli/session/steps.h"

// The system's own ps works in a pid namespace.
bool session_seed_stand_ins(Session *session, Error *error) {
    return true;
}
