// The guest's end of its channel to the CLI: see lib/proto/channel_protocol.h.
#include <signal.h>

#include "helper/inside/guest/guest.h"
#include "helper/inside/guest/stand_ins.h"
#include "helper/inside/guest/writers.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/channel_protocol.h"

static int channel = -1;
static bool has_frozen;

bool channel_send_to_cli(const Message *message, Error *error) {
    return wire_send(channel, message, error);
}

bool channel_receive_from_cli(Message *message, Error *error) {
    return wire_receive(channel, message, NO_DEADLINE, error);
}

static bool tell_writers(Message *request, Message *reply, Error *error) {
    writers_put(reply);
    return true;
}

static bool take_stand_in(Message *request, Message *reply, Error *error) {
    AUTO(stand_in_free) StandIn stand_in = {0};
    stand_in_get(request, &stand_in);
    if (!wire_finish(request, error))
        return false;
    return stand_ins_make(&stand_in, false, error);
}

static bool take_seed_files(Message *request, Message *reply, Error *error) {
    AUTO(seed_files_free) SeedFiles files = {0};
    seed_files_get(request, &files);
    if (!wire_finish(request, error))
        return false;
    AUTO_LIST StringList environment = {0};
    list_extend(&environment, &guest_launch()->environment);
    seed_files_install(&files, &environment);
    return true;
}

static bool freeze(Message *request, Message *reply, Error *error) {
    has_frozen = true;
    processes_signal_all(SIGSTOP);
    return true;
}

void channel_thaw(void) {
    if (has_frozen)
        processes_signal_all(SIGCONT);
    has_frozen = false;
}

static const struct {
    unsigned type;
    bool (*handle)(Message *request, Message *reply, Error *error);
} requests[] = {
    {CHANNEL_WRITERS, tell_writers},
    {CHANNEL_STAND_IN, take_stand_in},
    {CHANNEL_SEED, take_seed_files},
    {CHANNEL_FREEZE, freeze},
};

static bool handle(Message *request, Message *reply, Error *error) {
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (requests[i].type == request->type)
            return requests[i].handle(request, reply, error);
    return error_set(error, "the service is older than this command; run: sudo sandvault setup");
}

static void serve_request(void *context) {
    AUTO_MESSAGE Message request = {0};
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    if (!channel_receive_from_cli(&request, &error)) {
        loop_unwatch(channel, POLLIN);
        descriptor_close(&channel);
        channel_thaw();
        return;
    }
    bool succeeded = handle(&request, &reply, &error);
    wire_reply(channel, &reply, succeeded ? NULL : &error);
}

void channel_open(int fd) {
    channel = fd;
    if (channel >= 0)
        loop_watch(channel, POLLIN, serve_request, NULL);
}

bool channel_report_stop(void) {
    return channel_send_to_cli(&(Message){.type = CHANNEL_STOPPED}, &(Error){0});
}

bool channel_has_frozen(void) {
    return has_frozen;
}

void channel_close(void) {
    stand_ins_report_edits();
    AUTO_MESSAGE Message writers = {.type = CHANNEL_LAST_WRITERS};
    writers_put(&writers);
    channel_send_to_cli(&writers, &(Error){0});
    descriptor_close(&channel);
}
