#include <unistd.h>

#include "cli/session/steps.h"

// Chromium's own sandbox cannot start without nesting, so a wrapper turns it off.
bool session_seed_stand_ins(Session *session, Error *error) {
    static const char *const browsers[] = {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"};
    if (session->loaded.policy.nesting.number)
        return true;
    for (size_t i = 0; i < COUNT_OF(browsers); i++) {
        AUTO_FREE char *real = string_format("/usr/bin/%s", browsers[i]);
        AUTO_FREE char *wrapper = string_format("@/bin/%s", browsers[i]);
        if (access(real, X_OK) == 0)
            session_seed_embedded(session, wrapper, 0755, "chromium.sh");
    }
    return true;
}
