// The person's simulators, and what this session has done to each. A session may look at a device only once it has
// booted it, or has been allowed to install an app there. What it has done is kept in the call's folder, since each
// call is served by a process of its own.
#pragma once

#include "cli/simulator/call.h"
#include "lib/base/list.h"

enum { UDID_LENGTH = 36 };

typedef struct {
    char udid[UDID_LENGTH + 1], name[128]; // both from simctl, and never from the agent
    bool is_shut_down;
} Device;

// `typed` is an ID, a name or "booted". Of several that fit, it takes the session's own, and then a running one.
bool device_find(Call *call, const char *typed, Device *device, Error *error);

// The IDs of the devices for which anything was ever noted.
void devices_list_noted(const Call *call, StringList *udids);
bool device_note_boot(const Call *call, const char *udid, Error *error);
void device_forget_boot(const Call *call, const char *udid);
bool device_was_booted(const Call *call, const char *udid);
// `name` is that of the app's folder.
bool device_note_app(const Call *call, const char *udid, const char *bundle_id, const char *name, Error *error);
// Adds each app that the session installed there. `names` may be NULL.
void device_list_apps(const Call *call, const char *udid, StringList *bundle_ids, StringList *names);
bool device_is_the_sessions(const Call *call, const char *udid);
