#include "lib/proto/guest_setup.h"

#include <stdlib.h>

#include "lib/base/descriptor.h"

void stand_in_put(Message *message, const StandIn *stand_in) {
    wire_put_number(message, stand_in->kind);
    wire_put_text(message, stand_in->path);
    wire_put_text(message, stand_in->name);
    wire_put_text(message, buffer_text(&stand_in->contents));
    wire_put_number(message, stand_in->mode);
    wire_put_number(message, stand_in->needs_mount);
    wire_put_number(message, stand_in->is_writable);
}

void stand_in_get(Message *message, StandIn *stand_in) {
    stand_in->kind = (StandInKind)wire_get_number(message, STAND_IN_SOCKET);
    stand_in->path = string_copy(wire_get_text(message));
    stand_in->name = string_copy(wire_get_text(message));
    buffer_append_text(&stand_in->contents, wire_get_text(message));
    stand_in->mode = (mode_t)wire_get_number(message, 0777);
    stand_in->needs_mount = wire_get_number(message, 1);
    stand_in->is_writable = wire_get_number(message, 1);
}

void stand_in_free(StandIn *stand_in) {
    free(stand_in->path);
    free(stand_in->name);
    buffer_free(&stand_in->contents);
    *stand_in = (StandIn){0};
}

void guest_setup_add(GuestSetup *setup, StandIn stand_in) {
    setup->stand_ins = memory_resize(setup->stand_ins, setup->stand_in_count + 1, sizeof *setup->stand_ins);
    setup->stand_ins[setup->stand_in_count++] = stand_in;
}

void guest_setup_put(Message *message, const GuestSetup *setup) {
    if (setup->channel < 0)
        return;
    wire_put_descriptor(message, setup->channel);
    wire_put_number(message, setup->stand_in_count);
    for (size_t i = 0; i < setup->stand_in_count; i++)
        stand_in_put(message, &setup->stand_ins[i]);
    wire_put_list(message, &setup->watched_folders);
    wire_put_list(message, &setup->watched_names);
    wire_put_list(message, &setup->carried);
    wire_put_number(message, setup->notes_missing_paths);
    wire_put_list(message, &setup->unredacted);
    wire_put_list(message, &setup->local_names);
    wire_put_number(message, setup->devices.count);
    for (size_t i = 0; i < setup->devices.count; i++) {
        wire_put_text(message, setup->devices.items[i]);
        wire_put_descriptor(message, setup->device_fds[i]);
    }
}

void guest_setup_get(Message *message, GuestSetup *setup) {
    if (!wire_has_more(message))
        return;
    setup->channel = wire_take_descriptor(message);
    uint64_t stand_in_count = wire_get_number(message, MAX_STAND_INS);
    for (uint64_t i = 0; i < stand_in_count; i++) {
        StandIn stand_in = {0};
        stand_in_get(message, &stand_in);
        guest_setup_add(setup, stand_in);
    }
    wire_get_list(message, &setup->watched_folders);
    wire_get_list(message, &setup->watched_names);
    wire_get_list(message, &setup->carried);
    setup->notes_missing_paths = wire_get_number(message, 1);
    wire_get_list(message, &setup->unredacted);
    wire_get_list(message, &setup->local_names);
    uint64_t device_count = wire_get_number(message, MAX_DEVICES);
    for (uint64_t i = 0; i < device_count; i++) {
        list_add(&setup->devices, wire_get_text(message));
        setup->device_fds[i] = wire_take_descriptor(message);
    }
}

void guest_setup_close_devices(GuestSetup *setup) {
    for (size_t i = 0; i < setup->devices.count; i++)
        descriptor_close(&setup->device_fds[i]);
    list_free(&setup->devices);
}

void guest_setup_free(GuestSetup *setup) {
    descriptor_close(&setup->channel);
    for (size_t i = 0; i < setup->stand_in_count; i++)
        stand_in_free(&setup->stand_ins[i]);
    free(setup->stand_ins);
    list_free(&setup->watched_folders);
    list_free(&setup->watched_names);
    list_free(&setup->carried);
    list_free(&setup->unredacted);
    list_free(&setup->local_names);
    guest_setup_close_devices(setup);
    *setup = NO_GUEST_SETUP;
}
