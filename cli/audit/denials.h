// The hosts and the uses of a secret that one session was denied, read from the audit log.
#pragma once

#include "lib/base/json.h"

#define AUTO_DENIALS AUTO(denials_free)

typedef struct {
    char *session, *project; // NULL until a session is found
    json_t *records;         // an object whose values are the distinct denials
    json_int_t unnamed;      // denials that a flood's summary, or our own limit, left without a name
} Denials;

// Of the session whose ID starts with `id`, or with no `id`, of the caller's latest in `project`.
bool denials_read(const char *id, const char *project, Denials *denials, Error *error);
void denials_free(Denials *denials);
