#include "cli/project/running.h"

#include <string.h>

#include "cli/project/project.h"
#include "lib/base/text.h"

static bool find_latest_here(const Service *service, const SessionList *sessions, SessionInfo *found, Error *error) {
    AUTO_PLACE Place here = {0};
    if (!place_find(&service->projects, NULL, &here, error))
        return false;
    // The list is oldest first.
    for (size_t i = sessions->count; i > 0; i--) {
        if (strcmp(sessions->items[i - 1].project, here.project) == 0) {
            *found = sessions->items[i - 1];
            return true;
        }
    }
    return error_set(error, "no session runs in this project; see: sandvault ps");
}

static bool find_by_id(const SessionList *sessions, const char *typed, SessionInfo *found, Error *error) {
    size_t matches = 0;
    for (size_t i = 0; i < sessions->count; i++) {
        if (typed[0] && text_starts_with(sessions->items[i].id, typed)) {
            *found = sessions->items[i];
            matches++;
        }
    }
    if (matches != 1)
        return error_set(error, "you have %s running session '%s'; see: sandvault ps", matches ? "more than one" : "no",
                         typed);
    return true;
}

bool running_session_find(const Service *service, const char *typed, SessionInfo *found, Error *error) {
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(service, &sessions, error))
        return false;
    if (typed)
        return find_by_id(&sessions, typed, found, error);
    return find_latest_here(service, &sessions, found, error);
}

int running_session_connect(const char *typed, SessionInfo *found, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return -1;
    if (!running_session_find(&service, typed, found, error))
        return -1;
    return service_connect_session(&service, found->id, error);
}
