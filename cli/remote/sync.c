#include "cli/remote/sync.h"

#include <fcntl.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

#define IDENTITY_FILE "identity"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum { IDENTITY_BYTES = 16, NAME_BYTES_KEPT = 40 };

Operation *sync_find(const History *history, const char *ticket) {
    Operation *record = history_find(history, ticket, &(Error){0});
    return record && record->kind == OPERATION_REMOTE && strcmp(record->id, ticket) == 0 ? record : NULL;
}

FilePlaces sync_places(const Sync *sync) {
    return (FilePlaces){sync->route->project, caller_home(), .deep = true};
}

// It tells this machine's projects from another's at the same path. A laptop's name changes with its network.
static bool read_identity(Buffer *identity, Error *error) {
    AUTO_CLOSE int folder = caller_lock_state("link", error);
    if (folder < 0)
        return false;
    if (file_read(folder, IDENTITY_FILE, IDENTITY_BYTES, identity, error) || error->code != ENOENT)
        return identity->length > 0;
    randombytes_buf(buffer_reserve(identity, IDENTITY_BYTES), IDENTITY_BYTES);
    buffer_commit(identity, IDENTITY_BYTES);
    return file_replace(folder, IDENTITY_FILE, identity->data, identity->length, 0600, error);
}

static bool name_project(const Sync *sync, Error *error) {
    const char *project = sync->route->project;
    AUTO_BUFFER Buffer identity = {0}, name = {0};
    if (!read_identity(&identity, error))
        return false;
    buffer_append_text(&identity, project);
    Hash hash = hash_of(identity.data, identity.length);
    for (const char *at = path_name(project); *at && name.length < NAME_BYTES_KEPT; at++)
        buffer_append(&name, strchr(PLAIN_CHARACTERS, *at) ? at : "_", 1);
    buffer_append_text(&name, "-");
    buffer_append(&name, hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}), 12);
    AUTO_MESSAGE Message message = {.type = REMOTE_PROJECT};
    wire_put_text(&message, name.data);
    return connection_send(sync->link, &message, error);
}

bool sync_begin(Sync *sync, Error *error) {
    // The other flags speak of the far host's files and network, and are for its ceiling to judge.
    const Arguments *given = sync->route->arguments;
    AUTO(arguments_free) Arguments arguments = {given->command};
    for (size_t i = 0; sync->route->kind == ROUTE_SENDS && i < given->names.count; i++) {
        if (strcmp(given->names.items[i], "policy") == 0 || strcmp(given->names.items[i], "preset") == 0) {
            list_add(&arguments.names, given->names.items[i]);
            list_add(&arguments.values, given->values.items[i]);
        }
    }
    sync->has_policy = policy_load(&(PolicyRequest){sync->route->project, &arguments}, &sync->loaded, error) ||
                       sync->loaded.above_ceiling;
    // A broken policy file must not keep a session from being stopped.
    return (sync->has_policy || sync->route->kind == ROUTE_VISITS) && name_project(sync, error);
}

void sync_free(Sync *sync) {
    loaded_policy_free(&sync->loaded);
    descriptor_close(&sync->hold);
}
