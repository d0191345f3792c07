#include "cli/detach/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/detach/scrollback.h"
#include "cli/fs/caller.h"
#include "cli/project/project.h"
#include "cli/project/running.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define LOG_HEADER "sandvault-log 1 "

enum { MAX_LOGS = 50, TIME_DIGITS = 16, ID_OFFSET = TIME_DIGITS + 1 };

static char *folder_name(const Project *project) {
    AUTO_FREE char *state = project_state_name(project);
    return string_format("%s/detached", state);
}

bool detached_create(const Project *project, const char *id, Detached *detached, Error *error) {
    AUTO_FREE char *name = folder_name(project);
    struct timeval now;
    gettimeofday(&now, NULL);
    snprintf(detached->name, sizeof detached->name, "%0*llx-%s", TIME_DIGITS,
             (unsigned long long)now.tv_sec * 1000000 + (unsigned long long)now.tv_usec, id);
    detached->folder = caller_open_state(name, error);
    return detached->folder >= 0;
}

const char *detached_id(const Detached *detached) {
    return detached->name + ID_OFFSET;
}

// Leaves the latest match in `found`, and counts them.
static size_t search(const Project *project, const char *prefix, Detached *found) {
    AUTO_FREE char *name = folder_name(project);
    AUTO_FREE char *path = string_format("%s/%s", caller_state_folder(), name);
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    AUTO_LIST StringList names = {0};
    AUTO_LIST StringList matches = {0};
    tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *stem = names.items[i];
        stem[strcspn(stem, ".")] = '\0';
        if (strlen(stem) == ID_OFFSET + SESSION_ID_LENGTH && text_starts_with(stem + ID_OFFSET, prefix))
            list_add_unique(&matches, stem);
    }
    if (matches.count) {
        detached_close(found);
        found->folder = descriptor_take(&folder);
        snprintf(found->name, sizeof found->name, "%s", matches.items[matches.count - 1]);
    }
    return matches.count;
}

// The session may be running all the same, in the foreground.
static bool explain_no_match(const Service *service, const char *typed, Error *error) {
    SessionInfo running;
    if (running_session_find(service, typed, &running, error))
        return error_set(error, "session %s was started without --detach, so its output goes to its own terminal alone",
                         running.id);
    if (!typed)
        return error_set(error, "this project has no detached session; start one with --detach");
    return error_set(error, "you have no detached session '%s'; see: sandvault ps", typed);
}

static bool find_latest_here(const Service *service, Detached *detached, Error *error) {
    AUTO_PLACE Place here = {0};
    if (!place_find(&service->projects, NULL, &here, error))
        return false;
    size_t matches = 0;
    if (here.known)
        matches = search(here.known, "", detached);
    if (matches == 0)
        return explain_no_match(service, NULL, error);
    return true;
}

static bool find_by_id(const Service *service, const char *typed, Detached *detached, Error *error) {
    size_t matches = 0;
    for (size_t i = 0; typed[0] && i < service->projects.count; i++)
        matches += search(&service->projects.items[i], typed, detached);
    if (matches == 0)
        return explain_no_match(service, typed, error);
    if (matches > 1)
        return error_set(error, "you have more than one detached session '%s'; see: sandvault ps", typed);
    return true;
}

bool detached_find(const char *typed, Detached *detached, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    if (typed)
        return find_by_id(&service, typed, detached, error);
    return find_latest_here(&service, detached, error);
}

// From inside the folder, since the whole path may be longer than a socket's address can be.
static int open_socket(const Detached *detached, int (*open_by_name)(const char *path)) {
    AUTO_FREE char *name = string_format("%s.socket", detached->name);
    if (fchdir(detached->folder) != 0)
        return -1;
    return open_by_name(name);
}

int detached_listen(const Detached *detached) {
    return open_socket(detached, socket_listen);
}

int detached_connect(const Detached *detached) {
    return open_socket(detached, socket_connect);
}

static void delete_oldest(int folder) {
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    size_t logs = 0;
    for (size_t i = names.count; i > 0; i--) {
        const char *name = names.items[i - 1];
        if (!text_ends_with(name, ".log"))
            continue;
        logs++;
        if (logs > MAX_LOGS)
            unlinkat(folder, name, 0);
    }
}

bool detached_save(const Detached *detached, const Buffer *output, int status, Error *error) {
    AUTO_FREE char *log = string_format("%s.log", detached->name);
    AUTO_FREE char *socket = string_format("%s.socket", detached->name);
    AUTO_BUFFER Buffer contents = {0};
    text_append(&contents, LOG_HEADER "%d\n", status);
    buffer_append(&contents, buffer_text(output), output->length);
    delete_oldest(detached->folder);
    bool saved = file_replace(detached->folder, log, contents.data, contents.length, 0600, error);
    unlinkat(detached->folder, socket, 0);
    return saved;
}

bool detached_load(const Detached *detached, Buffer *output, int *status, Error *error) {
    AUTO_FREE char *log = string_format("%s.log", detached->name);
    if (!file_read(detached->folder, log, 2 * (size_t)SCROLLBACK_BYTES, output, error)) {
        if (error->code == ENOENT)
            error_set(error, "session %s was cut off before its output could be saved", detached_id(detached));
        return false;
    }
    // The first line is LOG_HEADER and the exit status.
    char *end = NULL;
    if (text_starts_with(buffer_text(output), LOG_HEADER))
        *status = (int)strtol(output->data + strlen(LOG_HEADER), &end, 10);
    if (!end || *end != '\n')
        return error_set(error, "the log of session %s is damaged, or from a later sandvault", detached_id(detached));
    buffer_consume(output, (size_t)(end + 1 - output->data));
    return true;
}

void detached_close(Detached *detached) {
    descriptor_close(&detached->folder);
}
