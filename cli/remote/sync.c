#include "cli/remote/sync.h"

#include <errno.h>
#include <fcntl.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

// In the state folder.
#define IDENTITY_FOLDER "link"
#define IDENTITY_FILE "identity"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum { IDENTITY_BYTES = 16, NAME_BYTES_KEPT = 40, HASH_DIGITS_KEPT = 12 };

Operation *sync_find(const History *history, const char *id) {
    // history_find takes the start of an ID too, which is not good enough for one that the server sent.
    Operation *operation = history_find(history, id, &(Error){0});
    bool is_that_sync = operation && operation->kind == OPERATION_REMOTE && strcmp(operation->id, id) == 0;
    return is_that_sync ? operation : NULL;
}

FilePlaces sync_places(const Sync *sync) {
    return (FilePlaces){.project = sync->route->project, .home = caller_home(), .deep = true};
}

bool sync_is_for_person(const Sync *sync) {
    const Command *command = sync->route->arguments->command;
    return command->takes_rest && !command->first_word_starts_rest;
}

// Random bytes, made on first use, that tell this machine's projects from another's at the same path. The machine's
// name would not do, since a laptop's changes with its network.
static bool read_identity(Buffer *identity, Error *error) {
    AUTO_CLOSE int folder = caller_lock_state(IDENTITY_FOLDER, error);
    if (folder < 0)
        return false;
    bool was_read = file_read(folder, IDENTITY_FILE, IDENTITY_BYTES, identity, error);
    // Any bytes will serve, even those of a file that is too long.
    if (identity->length > 0)
        return true;
    if (was_read)
        return error_set(error, "%s/" IDENTITY_FOLDER "/" IDENTITY_FILE " is empty; remove it", caller_state_folder());
    if (error->code != ENOENT)
        return false;
    randombytes_buf(buffer_reserve(identity, IDENTITY_BYTES), IDENTITY_BYTES);
    buffer_commit(identity, IDENTITY_BYTES);
    return file_replace(folder, IDENTITY_FILE, identity->data, identity->length, 0600, error);
}

// The server names the mirrors by this: the project's folder's name, and a hash of this machine's identity and the
// whole path.
static bool send_project_name(const Sync *sync, Error *error) {
    const char *project = sync->route->project;
    AUTO_BUFFER Buffer hashed = {0};
    if (!read_identity(&hashed, error))
        return false;
    buffer_append_text(&hashed, project);
    Hash hash = hash_of(hashed.data, hashed.length);
    char hash_text[HASH_TEXT_BYTES];
    hash_to_text(&hash, hash_text);

    AUTO_BUFFER Buffer name = {0};
    for (const char *at = path_name(project); *at && name.length < NAME_BYTES_KEPT; at++)
        buffer_append(&name, strchr(PLAIN_CHARACTERS, *at) ? at : "_", 1);
    buffer_append_text(&name, "-");
    buffer_append(&name, hash_text, HASH_DIGITS_KEPT);
    AUTO_MESSAGE Message message = {.type = REMOTE_PROJECT};
    wire_put_text(&message, name.data);
    return connection_send(sync->connection, &message, error);
}

// Only these count here. The other flags speak of the host's files and network, and are for its ceiling to judge.
static void copy_policy_options(const Arguments *from, Arguments *to) {
    for (size_t i = 0; i < from->names.count; i++) {
        const char *name = from->names.items[i];
        if (strcmp(name, "policy") == 0 || strcmp(name, "preset") == 0 || strcmp(name, "show") == 0) {
            list_add(&to->names, name);
            list_add(&to->values, from->values.items[i]);
        }
    }
}

static bool load_policy(Sync *sync, Error *error) {
    const Route *route = sync->route;
    AUTO(arguments_free) Arguments arguments = {.command = route->arguments->command, .root = route->arguments->root};
    if (route->kind == ROUTE_PUSH_THEN_RUN)
        copy_policy_options(route->arguments, &arguments);
    PolicyRequest request = {.project = route->project, .arguments = &arguments};
    if (policy_load(&request, &sync->loaded, error))
        return true;
    // This machine's ceiling does not bind a session on another.
    return sync->loaded.above_ceiling;
}

bool sync_begin(Sync *sync, Error *error) {
    sync->has_policy = load_policy(sync, error);
    // A broken policy file must not keep `stop ID` from working.
    if (!sync->has_policy && sync->route->kind != ROUTE_RUN_IN_MIRROR_OR_HOME)
        return false;
    return send_project_name(sync, error);
}

void sync_free(Sync *sync) {
    loaded_policy_free(&sync->loaded);
    descriptor_close(&sync->hold);
}
