// The notes are DEVICES/UDID/.booted, and for each app DEVICES/UDID/BUNDLE_ID, which holds its name.
#include "cli/simulator/devices.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/simulator/request.h"
#include "lib/base/file.h"
#include "lib/base/json.h"

#define DEVICES "devices"
#define BOOTED ".booted" // no bundle ID starts with a dot

static char *note_path(const Call *call, const char *udid, const char *name) {
    return string_format("%s/" DEVICES "/%s/%s", call->folder, udid, name);
}

static bool write_note(const Call *call, const char *udid, const char *name, const char *text, Error *error) {
    AUTO_FREE char *folder = note_path(call, udid, "");
    if (!caller_make_folders(folder, error))
        return false;
    AUTO_FREE char *path = note_path(call, udid, name);
    return file_write_text(AT_FDCWD, path, text, 0600, error);
}

void devices_list_noted(const Call *call, StringList *udids) {
    AUTO_FREE char *path = string_format("%s/" DEVICES, call->folder);
    AUTO_FOLDER DIR *folder = opendir(path);
    for (const char *name = folder_next(folder); name; name = folder_next(folder))
        list_add(udids, name);
}

bool device_note_boot(const Call *call, const char *udid, Error *error) {
    return write_note(call, udid, BOOTED, "", error);
}

void device_forget_boot(const Call *call, const char *udid) {
    AUTO_FREE char *path = note_path(call, udid, BOOTED);
    unlink(path);
}

bool device_was_booted(const Call *call, const char *udid) {
    AUTO_FREE char *path = note_path(call, udid, BOOTED);
    return access(path, F_OK) == 0;
}

bool device_note_app(const Call *call, const char *udid, const char *bundle_id, const char *name, Error *error) {
    return write_note(call, udid, bundle_id, name, error);
}

void device_list_apps(const Call *call, const char *udid, StringList *bundle_ids, StringList *names) {
    AUTO_FREE char *path = note_path(call, udid, "");
    AUTO_FOLDER DIR *folder = opendir(path);
    for (const char *entry = folder_next(folder); entry; entry = folder_next(folder)) {
        AUTO_BUFFER Buffer name = {0};
        if (!simctl_is_bundle_id(entry) || !file_read(dirfd(folder), entry, NAME_MAX, &name, &(Error){0}))
            continue;
        // Another call is just writing it.
        if (name.length == 0)
            continue;
        list_add(bundle_ids, entry);
        if (names)
            list_add(names, buffer_text(&name));
    }
}

bool device_is_the_sessions(const Call *call, const char *udid) {
    AUTO_LIST StringList apps = {0};
    device_list_apps(call, udid, &apps, NULL);
    return apps.count > 0 || device_was_booted(call, udid);
}

// How well a device of simctl's list fits what was typed. 0 if it does not.
static int rate(const Call *call, const json_t *entry, const char *typed) {
    const char *udid = json_text_at(entry, "udid");
    if (strlen(udid) != UDID_LENGTH || udid[strspn(udid, "0123456789ABCDEF-")] || udid[0] == '-')
        return 0;
    bool is_running = strcmp(json_text_at(entry, "state"), "Shutdown") != 0;
    bool is_named = strcasecmp(typed, udid) == 0 || strcmp(typed, json_text_at(entry, "name")) == 0;
    if (strcmp(typed, "booted") == 0 ? !is_running : !is_named)
        return 0;
    return 1 + is_running + 2 * device_is_the_sessions(call, udid);
}

bool device_find(Call *call, const char *typed, Device *device, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!call_run_quietly(call, (const char *[]){SIMCTL, "list", "-j", "devices", "available", NULL}, &text, error))
        return false;
    AUTO_JSON *listing = json_loadb(buffer_text(&text), text.length, 0, NULL);
    json_t *runtimes = json_object_get(listing, "devices");
    if (!json_is_object(runtimes))
        return error_set(error, "cannot read simctl's list of devices");
    int best = 0;
    const char *runtime = NULL;
    json_t *entries = NULL;
    json_object_foreach(runtimes, runtime, entries) {
        for (size_t i = 0; i < json_array_size(entries); i++) {
            const json_t *entry = json_array_get(entries, i);
            int rating = rate(call, entry, typed);
            if (rating <= best)
                continue;
            best = rating;
            snprintf(device->udid, sizeof device->udid, "%s", json_text_at(entry, "udid"));
            snprintf(device->name, sizeof device->name, "%s", json_text_at(entry, "name"));
            device->is_shut_down = strcmp(json_text_at(entry, "state"), "Shutdown") == 0;
        }
    }
    if (best == 0)
        return error_set(error, "no device is '%.100s'; see: xcrun simctl list devices available", typed);
    return true;
}
