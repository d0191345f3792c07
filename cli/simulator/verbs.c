#include "cli/simulator/verbs.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/simulator/app.h"
#include "cli/simulator/devices.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/proto/simctl_protocol.h"
#include "lib/proto/wire.h"

#define APPLES_PREFIX "com.apple."

enum { MAX_BOOTED = 4 };

typedef bool Verb(Call *call, const SimctlRequest *request, const Device *device, Error *error);

static void add_words(StringList *command, const char *const *words) {
    for (; *words; words++)
        list_add(command, *words);
}

static const char *const *words_of(const StringList *command) {
    return (const char *const *)command->items;
}

// For SIMCTL_SAVE and SIMCTL_SEND_APP. The path goes back to the client, and means nothing here.
static bool send_path(const Call *call, unsigned type, const char *path, Error *error) {
    AUTO_MESSAGE Message message = {.type = type};
    wire_put_text(&message, path);
    return wire_send(call->client, &message, error);
}

static bool list(Call *call, const SimctlRequest *request, Error *error) {
    AUTO_LIST StringList command = {0};
    add_words(&command, (const char *[]){SIMCTL, "list", NULL});
    list_extend(&command, &request->options);
    list_extend(&command, &request->arguments);
    return call_run(call, words_of(&command), error);
}

static void list_booted(const Call *call, StringList *booted) {
    AUTO_LIST StringList noted = {0};
    devices_list_noted(call, &noted);
    for (size_t i = 0; i < noted.count; i++)
        if (device_was_booted(call, noted.items[i]))
            list_add(booted, noted.items[i]);
}

// The note comes before the boot, so that the device is shut down at the end even if this call is cut short.
static bool claim_device(const Call *call, const Device *device, Error *error) {
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, call->folder, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    if (lock < 0)
        return false;
    AUTO_LIST StringList booted = {0};
    list_booted(call, &booted);
    if (booted.count >= MAX_BOOTED && !list_contains(&booted, device->udid))
        return error_set(error, "the session has booted %d devices, which is the limit; shut one down", MAX_BOOTED);
    return device_note_boot(call, device->udid, error);
}

static bool boot(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    // Scripts expect these words, and this status.
    if (!device->is_shut_down) {
        AUTO_BUFFER Buffer refusal = {0};
        buffer_append_text(&refusal, "Unable to boot device in current state: Booted\n");
        call->status = 149;
        return call_write(call, STDERR_FILENO, &refusal, error);
    }
    if (!claim_device(call, device, error))
        return false;
    if (!call_run(call, (const char *[]){SIMCTL, "boot", device->udid, NULL}, error))
        return false;
    if (call->status != 0) {
        device_forget_boot(call, device->udid);
        return true;
    }
    // `boot` returns long before the device can run an app.
    return call_run_quietly(call, (const char *[]){SIMCTL, "bootstatus", device->udid, "-b", NULL}, NULL, error);
}

static bool shut_down_own(Call *call, const char *udid, Error *error) {
    if (!call_run(call, (const char *[]){SIMCTL, "shutdown", udid, NULL}, error))
        return false;
    if (call->status == 0)
        device_forget_boot(call, udid);
    return true;
}

static bool shut_down(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    if (!device_was_booted(call, device->udid))
        return error_set(error, "this session did not boot %s, so it cannot shut it down", device->name);
    return shut_down_own(call, device->udid, error);
}

static bool shut_down_all(Call *call, Error *error) {
    AUTO_LIST StringList booted = {0};
    list_booted(call, &booted);
    for (size_t i = 0; i < booted.count && call->status == 0; i++)
        if (!shut_down_own(call, booted.items[i], error))
            return false;
    return true;
}

static char *read_bundle_id(Call *call, const char *app, Error *error) {
    static const char plutil[] = APPLE_PROGRAMS "/plutil";
    AUTO_FREE char *list_path = string_format("%s/Info.plist", app);
    const char *const words[] = {plutil, "-extract", "CFBundleIdentifier", "raw", "-o", "-", list_path, NULL};
    AUTO_BUFFER Buffer output = {0};
    if (!call_run_quietly(call, words, &output, error)) {
        error_wrap(error, "cannot read the app's bundle ID from its Info.plist");
        return NULL;
    }
    AUTO_FREE char *id = string_format("%.*s", (int)strcspn(buffer_text(&output), "\n"), buffer_text(&output));
    // With the ID of one of Apple's apps, the note of this install would let the session launch that app.
    if (!simctl_is_bundle_id(id) || strncasecmp(id, APPLES_PREFIX, strlen(APPLES_PREFIX)) == 0) {
        error_set(error, "the app's bundle ID, '%.100s', is malformed or is Apple's", id);
        return NULL;
    }
    return TAKE(id);
}

// No program reads the copy until the person has said yes.
static bool install_copy(Call *call, const Device *device, const char *path, int folder, Error *error) {
    AUTO_FREE char *name = app_receive(call->client, folder, error);
    if (!name)
        return false;
    AUTO_FREE char *question = string_format("install an app that will run as you, outside the sandbox, with your "
                                             "files and your network, in the simulator %s (%s): %s",
                                             device->name, device->udid, name);
    if (!call_ask(call, question, error))
        return error_wrap(error, "not installed");
    AUTO_FREE char *app = string_format("%s/%s", path, name);
    AUTO_FREE char *bundle_id = read_bundle_id(call, app, error);
    if (!bundle_id)
        return false;
    if (!call_run(call, (const char *[]){SIMCTL, "install", device->udid, app, NULL}, error))
        return false;
    if (call->status != 0)
        return true;
    return device_note_app(call, device->udid, bundle_id, name, error);
}

static bool install(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    if (device->is_shut_down)
        return error_set(error, "%s is shut down; first run: xcrun simctl boot %s", device->name, device->udid);
    AUTO_FREE char *path = string_format("%s/app", call->folder);
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", path);
    // One at a time, which also bounds the disk space that the copies take.
    AUTO_CLOSE int folder = lock_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, LOCK_EX | LOCK_NB, error);
    if (folder < 0)
        return error->code == EWOULDBLOCK ? error_set(error, "another install is under way") : false;
    if (!send_path(call, SIMCTL_SEND_APP, request->subject, error))
        return false;
    bool succeeded = install_copy(call, device, path, folder, error);
    tree_empty(folder, &(Error){0});
    return succeeded;
}

// Any other app, such as Safari, would act for the agent outside the gateway, and nobody would have been asked.
static bool launch(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    AUTO_LIST StringList apps = {0};
    device_list_apps(call, device->udid, &apps, NULL);
    if (!list_contains(&apps, request->subject))
        return error_set(error, "this session did not install %s on %s, so it cannot launch it", request->subject,
                         device->name);
    AUTO_LIST StringList command = {0};
    add_words(&command, (const char *[]){SIMCTL, "launch", NULL});
    list_extend(&command, &request->options);
    add_words(&command, (const char *[]){device->udid, request->subject, NULL});
    list_extend(&command, &request->arguments);
    return call_run(call, words_of(&command), error);
}

static bool capture(Call *call, const StringList *command, const char *path, Buffer *image, Error *error) {
    if (!call_run_quietly(call, words_of(command), NULL, error))
        return false;
    return file_read(AT_FDCWD, path, CALL_MAX_BYTES, image, error);
}

static bool screenshot(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    if (!device_is_the_sessions(call, device->udid))
        return error_set(error, "this session has neither booted %s nor installed an app there, so it cannot see it",
                         device->name);
    AUTO_FREE char *path = string_format("%s/screenshot-%d", call->folder, getpid());
    AUTO_LIST StringList command = {0};
    add_words(&command, (const char *[]){SIMCTL, "io", device->udid, "screenshot", NULL});
    list_extend(&command, &request->options);
    list_add(&command, path);
    AUTO_BUFFER Buffer image = {0};
    bool is_captured = capture(call, &command, path, &image, error);
    unlink(path);
    if (!is_captured)
        return false;
    if (strcmp(request->subject, "-") != 0 && !send_path(call, SIMCTL_SAVE, request->subject, error))
        return false;
    return call_write(call, STDOUT_FILENO, &image, error);
}

// A device's log also holds what the person's own apps wrote, from before the session too.
static bool show_log(Call *call, const SimctlRequest *request, const Device *device, Error *error) {
    AUTO_LIST StringList apps = {0};
    AUTO_LIST StringList names = {0};
    device_list_apps(call, device->udid, &apps, &names);
    if (names.count == 0)
        return error_set(error, "a session sees the log of its own apps alone, and has installed none on %s",
                         device->name);
    AUTO_BUFFER Buffer predicate = {0};
    buffer_append_text(&predicate, "processImagePath CONTAINS \"/Containers/Bundle/Application/\" AND (");
    for (size_t i = 0; i < names.count; i++)
        text_append(&predicate, "%sprocessImagePath CONTAINS \"/%s/\"", i > 0 ? " OR " : "", names.items[i]);
    for (size_t i = 0; i < request->filters.count; i++)
        text_append(&predicate, ") AND (%s", request->filters.items[i]);
    buffer_append_text(&predicate, ")");
    AUTO_LIST StringList command = {0};
    add_words(&command, (const char *[]){SIMCTL, "spawn", device->udid, "log", request->subject, NULL});
    list_extend(&command, &request->options);
    add_words(&command, (const char *[]){"--predicate", predicate.data, NULL});
    return call_run(call, words_of(&command), error);
}

bool verbs_serve(Call *call, const SimctlRequest *request, Error *error) {
    static Verb *const verbs[] = {
        [VERB_BOOT] = boot,    [VERB_INSTALL] = install,       [VERB_LAUNCH] = launch,
        [VERB_LOG] = show_log, [VERB_SCREENSHOT] = screenshot, [VERB_SHUTDOWN] = shut_down,
    };
    if (request->verb == VERB_LIST)
        return list(call, request, error);
    if (request->verb == VERB_SHUTDOWN && strcmp(request->device, "all") == 0)
        return shut_down_all(call, error);
    Device device = {0};
    if (!device_find(call, request->device, &device, error))
        return false;
    return verbs[request->verb](call, request, &device, error);
}

// Each of these fails if there is nothing left to stop.
void verbs_stop_all(Call *call) {
    AUTO_LIST StringList udids = {0};
    devices_list_noted(call, &udids);
    for (size_t i = 0; i < udids.count; i++) {
        const char *udid = udids.items[i];
        if (device_was_booted(call, udid)) {
            call_run_quietly(call, (const char *[]){SIMCTL, "shutdown", udid, NULL}, NULL, &(Error){0});
            continue;
        }
        AUTO_LIST StringList apps = {0};
        device_list_apps(call, udid, &apps, NULL);
        for (size_t app = 0; app < apps.count; app++) {
            const char *const words[] = {SIMCTL, "terminate", udid, apps.items[app], NULL};
            call_run_quietly(call, words, NULL, &(Error){0});
        }
    }
}
