#include "helper/supervisor/mounts.h"

#include <sys/stat.h>

#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/view.h"
#include "lib/policy/devices.h"

static bool ask_root_to_mount(int source, const char *path, bool is_writable, Error *error) {
    AUTO_MESSAGE Message request = {.type = MONITOR_SESSION_MOUNT};
    AUTO_MESSAGE Message reply = {0};
    wire_put_descriptor(&request, source);
    wire_put_text(&request, path);
    wire_put_number(&request, is_writable);
    return supervisor_ask_root(&request, &reply, error);
}

static bool is_device_at(int fd, const char *path) {
    struct stat opened;
    struct stat named;
    if (fstat(fd, &opened) != 0 || lstat(path, &named) != 0)
        return false;
    return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool mounts_accept_devices(Error *error) {
    const GuestSetup *setup = &supervisor.setup;
    for (size_t i = 0; i < setup->devices.count; i++) {
        const char *path = setup->devices.items[i];
        if (!devices_are_allowed(&supervisor.policy, path))
            return error_set(error, "the device %s is not in files.devices", path);
        if (!is_device_at(setup->device_fds[i], path))
            return error_set(error, "%s is not the device that was opened; try again", path);
    }
    return true;
}

bool mounts_add_devices(Error *error) {
    GuestSetup *setup = &supervisor.setup;
    for (size_t i = 0; i < setup->devices.count; i++)
        if (!ask_root_to_mount(setup->device_fds[i], setup->devices.items[i], true, error))
            return error_wrap(error, "cannot share %s", setup->devices.items[i]);
    guest_setup_close_devices(setup);
    return true;
}

bool mounts_take_stand_in(Message *request, Message *reply, Error *error) {
    int source = wire_get_descriptor(request);
    const char *path = wire_get_text(request);
    bool is_writable = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    struct stat status;
    if (fstat(source, &status) != 0)
        return error_errno(error, "cannot examine it");
    // Devices come from the caller, under the ceiling.
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return error_set(error, "a device cannot be a stand-in");
    AUTO_FREE char *inside = view_locate(path);
    return ask_root_to_mount(source, inside, is_writable, error);
}
