// `fleet describe`, which changes nothing. It runs as the user who logs in, or AS ROOT for `fleet status --everyone`.
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "cli/admin/fleet_files.h"
#include "cli/admin/fleet_host.h"
#include "cli/admin/health.h"
#include "cli/fleet/envelope.h"
#include "lib/base/file.h"
#include "lib/policy/source.h"

static json_t *describe_platform(void) {
    struct utsname system;
    uname(&system);
    return json_sprintf("%s %s", system.sysname, system.machine);
}

// Only root can list LAYOUT_SESSIONS. Each session has one file there that is named by its ID, a dot and its caller.
static void add_session_count(const SessionList *own, json_t *facts) {
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    size_t count = folder ? 0 : own->count;
    for (const char *name = folder_next(folder); name; name = folder_next(folder))
        if (strlen(name) > SESSION_ID_LENGTH && name[SESSION_ID_LENGTH] == '.')
            count++;
    json_object_set_new(facts, "sessions", json_integer((json_int_t)count));
    json_object_set_new(facts, "sessions_of", json_string(folder ? "everyone" : "you"));
}

// Null if the host has no ceiling that can be read.
static json_t *digest_of_ceiling(void) {
    AUTO_BUFFER Buffer policy = {0};
    if (!file_read(AT_FDCWD, LAYOUT_CEILING, SOURCE_MAX_BYTES, &policy, &(Error){0}))
        return json_null();
    char digest[ENVELOPE_DIGEST_SIZE];
    return json_string(envelope_digest(&policy, digest));
}

json_t *fleet_host_describe(void) {
    // Both files are read whatever becomes of the other, so that as much as possible is told.
    Error receipt_problem = {0};
    AUTO_JSON *receipt = fleet_files_read_receipt(&receipt_problem);
    Error problem = {0};
    AUTO_LIST StringList keys = {0};
    bool healthy = fleet_files_read_keys(FLEET_HOST_PUBLIC_KEY, &keys, &problem);
    if (healthy && !receipt) {
        healthy = false;
        problem = receipt_problem;
    }
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    if (healthy)
        healthy = health_check(&service, &sessions, &problem);

    json_t *facts = json_object();
    json_object_set_new(facts, "version", json_string(SANDVAULT_VERSION));
    json_object_set_new(facts, "platform", describe_platform());
    json_object_set_new(facts, "healthy", json_boolean(healthy));
    if (!healthy)
        json_object_set_new(facts, "problem", json_from_text(problem.message));
    add_session_count(&sessions, facts);
    json_object_set_new(facts, "policy", digest_of_ceiling());
    json_t *accepted = json_object_get(receipt, "policy");
    json_object_set(facts, "accepted", accepted ? accepted : json_null());
    json_object_set_new(facts, "serial", json_integer(json_integer_at(receipt, "serial")));
    json_object_set_new(facts, "key", keys.count > 0 ? json_from_text(keys.items[0]) : json_null());
    return facts;
}
