#include "lib/proto/launch.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/descriptor.h"

// For the kernel's own structures, which both ends of a local socket lay out alike.
static void get_structure(Message *message, void *structure, size_t expected) {
    size_t size = 0;
    const void *bytes = wire_get_bytes(message, &size);
    message->malformed |= size != expected;
    if (!message->malformed)
        memcpy(structure, bytes, size);
}

void launch_put(Message *message, const Launch *launch) {
    wire_put_list(message, &launch->command);
    wire_put_list(message, &launch->environment);
    wire_put_list(message, &launch->entry);
    seed_files_put(message, &launch->seed_files);
    wire_put_text(message, launch->directory);
    wire_put_number(message, launch->umask);
    wire_put_number(message, launch->open_files);
    limits_put(message, &launch->limits);
    wire_put_number(message, launch->detached);
    wire_put_number(message, launch->is_tool);
    wire_put_text(message, launch->parent);
    for (int i = 0; i < STREAM_TERMINAL; i++)
        wire_put_number(message, launch->layout.is_terminal[i]);
    wire_put_number(message, launch->layout.merged);
    wire_put_bytes(message, &launch->layout.modes, sizeof launch->layout.modes);
    wire_put_bytes(message, &launch->layout.size, sizeof launch->layout.size);
}

void launch_get(Message *message, Launch *launch) {
    wire_get_list(message, &launch->command);
    message->malformed |= launch->command.count == 0;
    wire_get_list(message, &launch->environment);
    wire_get_list(message, &launch->entry);
    seed_files_get(message, &launch->seed_files);
    launch->directory = string_copy(wire_get_text(message));
    launch->umask = wire_get_number(message, 0777);
    launch->open_files = wire_get_number(message, UINT64_MAX);
    limits_get(message, &launch->limits);
    launch->detached = wire_get_number(message, 1);
    launch->is_tool = wire_get_number(message, 1);
    wire_copy_text(message, launch->parent, sizeof launch->parent);
    for (int i = 0; i < STREAM_TERMINAL; i++)
        launch->layout.is_terminal[i] = wire_get_number(message, 1);
    launch->layout.merged = wire_get_number(message, 1);
    get_structure(message, &launch->layout.modes, sizeof launch->layout.modes);
    get_structure(message, &launch->layout.size, sizeof launch->layout.size);
}

void launch_free(Launch *launch) {
    list_free(&launch->command);
    list_free(&launch->environment);
    list_free(&launch->entry);
    seed_files_free(&launch->seed_files);
    free(launch->directory);
    *launch = (Launch){0};
}

bool stream_layout_has_terminal(const StreamLayout *layout) {
    return layout->is_terminal[STREAM_INPUT] || layout->is_terminal[STREAM_OUTPUT] ||
           layout->is_terminal[STREAM_ERRORS];
}

void streams_put(Message *message, const Streams *streams) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        wire_put_number(message, streams->fds[i] >= 0);
        if (streams->fds[i] >= 0)
            wire_put_descriptor(message, streams->fds[i]);
    }
}

void streams_get(Message *message, Streams *streams) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        bool is_present = wire_get_number(message, 1);
        streams->fds[i] = is_present ? wire_take_descriptor(message) : -1;
    }
}

void streams_close(Streams *streams) {
    for (int i = 0; i < STREAM_COUNT; i++)
        descriptor_close(&streams->fds[i]);
}

void outcome_put(Message *message, const Outcome *outcome) {
    wire_put_number(message, outcome->reason);
    wire_put_number(message, (uint64_t)outcome->status);
}

void outcome_get(Message *message, Outcome *outcome) {
    outcome->reason = (ExitReason)wire_get_number(message, EXIT_REASON_COUNT - 1);
    outcome->status = (int)wire_get_number(message, 255);
}
