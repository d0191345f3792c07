// sandvault-gateway: one session's proxy, resolver and credential broker. It runs under an account of its own, and
// ends when the supervisor hangs up.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "helper/gateway/access.h"
#include "helper/gateway/broker.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/listener.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/upstream_proxy.h"
#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/confine/confine.h"

// Two for each connection, and room to spare.
enum { MOST_DESCRIPTORS = 8192 };

static bool confine(Error *error) {
    // Libraries, the resolver's files and the system's certificates, with the places to which those may be links.
    static const char *const readable[] = {"/usr",
                                           "/lib",
                                           "/lib64",
                                           LAYOUT_ROOT "/etc",
                                           "/run/systemd/resolve",
                                           "/run/resolvconf",
                                           "/run/NetworkManager",
                                           "/mnt/wsl/resolv.conf",
                                           "/var/lib/ca-certificates"};
    AUTO(confinement_free) Confinement confinement = {.network = true};
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        list_add(&confinement.read, readable[i]);
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max < MOST_DESCRIPTORS ? descriptors.rlim_max : MOST_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    return confine_self(&confinement, error);
}

// The settings point into `message`.
static bool start(Message *message, Error *error) {
    GatewaySettings *settings = &gateway_settings;
    if (!wire_receive(SERVICE_CHANNEL, message, NO_DEADLINE, error))
        return false;
    const char *policy = wire_get_text(message);
    settings->token = wire_get_text(message);
    settings->port = (uint16_t)wire_get_number(message, UINT16_MAX);
    upstream_get(message, &settings->upstream);
    wire_get_list(message, &settings->values);
    wire_get_list(message, &settings->organisations);
    message->malformed |= message->type != GATEWAY_START;
    if (!wire_finish(message, error) || !policy_from_text(policy, &settings->policy, error))
        return false;
    company_load();
    return broker_load(error);
}

static bool obey(Message *message, Error *error) {
    switch (message->type) {
    case GATEWAY_PUBLISH: {
        uint16_t port = (uint16_t)wire_get_number(message, UINT16_MAX);
        channel_reply(wire_finish(message, error) && listener_publish(port, error) ? NULL : error);
        return true;
    }
    case GATEWAY_LISTEN: {
        int fd = wire_take_descriptor(message);
        return wire_finish(message, error) && listener_add(fd, error);
    }
    case GATEWAY_GRANT: {
        const char *rule = wire_get_text(message);
        uint64_t lasts_ms = wire_get_number(message, INT64_MAX / 2);
        return wire_finish(message, error) && gate_grant(rule, lasts_ms, error);
    }
    case GATEWAY_ANSWER:
        return channel_take_answer(message, error);
    default:
        return error_set(error, "unexpected message of type %u", message->type);
    }
}

static void read_channel(void *context) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(SERVICE_CHANNEL, &message, NO_DEADLINE, context) || !obey(&message, context))
        loop_stop();
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    static Message settings;
    Error error = {0};
    bool started = confine(&error) && start(&settings, &error);
    channel_reply(started ? NULL : &error);
    if (!started)
        _exit(STATUS_REFUSED);
    // Watched first, so that a grant is heard before the connection that relies on it.
    loop_watch(SERVICE_CHANNEL, POLLIN, read_channel, &error);
    loop_run();
    listener_finish();
    visit_end_all();
    if (error.code != EPIPE)
        fprintf(stderr, "sandvault-gateway: %s\n", error.message);
    // Not exit: other threads are still running, and must not see the libraries torn down.
    _exit(error.code == EPIPE ? 0 : STATUS_REFUSED);
}
