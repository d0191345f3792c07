// sandvault-gateway: one session's proxy, resolver and credential broker. It runs under an account of its own, and
// ends when the supervisor hangs up.
//
// The main thread reads the supervisor's messages and accepts connections, and never waits for a client or the person.
// The resolver has a thread. Each connection has one that reads from the client (listener.c, proxy.c), and while it is
// carried to a server a second that passes the replies back (server_side.c). A request that is judged is read, made and
// answered by the first alone (inspect.c, broker.c).
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "helper/gateway/access.h"
#include "helper/gateway/authority.h"
#include "helper/gateway/brokered_secret.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/confirm.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/fetcher.h"
#include "helper/gateway/java_store.h"
#include "helper/gateway/listener.h"
#include "helper/gateway/login.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/upstream_proxy.h"
#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/confine/confine.h"

// Two for each connection, and room to spare.
enum { MAX_DESCRIPTORS = 8192 };

static void set_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max < MAX_DESCRIPTORS ? limit.rlim_max : MAX_DESCRIPTORS;
    setrlimit(RLIMIT_NOFILE, &limit);
}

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
    return confine_self(&confinement, error);
}

static bool receive_settings(Error *error) {
    // Static, since the settings point into it.
    static Message message;
    if (!wire_receive(SERVICE_CHANNEL, &message, NO_DEADLINE, error))
        return false;
    GatewaySettings *settings = &gateway_settings;
    const char *policy = wire_get_text(&message);
    settings->token = wire_get_text(&message);
    settings->port = (uint16_t)wire_get_number(&message, UINT16_MAX);
    upstream_get(&message, &settings->upstream);
    wire_get_list(&message, &settings->secret_values);
    wire_get_list(&message, &settings->organisation_secrets);
    settings->decrypts = wire_has_more(&message);
    if (settings->decrypts)
        wire_get_list(&message, &settings->renewable_secrets);
    if (message.type != GATEWAY_START)
        message.malformed = true;
    if (!wire_finish(&message, error))
        return false;
    return policy_from_text(policy, &settings->policy, error);
}

static bool start(Error *error) {
    set_descriptor_limit();
    // Before it reads anything, and before there is a second thread.
    if (!confine(error))
        return false;
    if (!receive_settings(error))
        return false;
    upstream_proxy_load();
    confirm_load();
    if (route_may_decrypt(&gateway_settings.policy) && !fetcher_prepare(error))
        return false;
    return brokered_secrets_load(error);
}

static bool handle_publish(Message *message, Error *error) {
    uint16_t port = (uint16_t)wire_get_number(message, UINT16_MAX);
    if (!wire_finish(message, error))
        return false;
    return listener_publish(port, error);
}

static bool handle_listen(Message *message, Error *error) {
    int fd = wire_take_descriptor(message);
    if (!wire_finish(message, error))
        return false;
    return listener_add(fd, error);
}

static bool handle_grant(Message *message, Error *error) {
    const char *rule = wire_get_text(message);
    uint64_t lasts_ms = wire_get_number(message, INT64_MAX / 2);
    if (!wire_finish(message, error))
        return false;
    return access_grant(rule, lasts_ms, error);
}

static bool write_trust(Message *reply, Error *error) {
    AUTO_BUFFER Buffer certificates = {0};
    if (!authority_write_certificate(&certificates, error))
        return false;
    wire_put_text(reply, certificates.data);
    // The caller's certificates include the system's.
    if (gateway_settings.upstream.certificates[0])
        buffer_append_text(&certificates, gateway_settings.upstream.certificates);
    else
        upstream_read_system_bundle(&certificates);
    AUTO_BUFFER Buffer store = {0};
    java_store_write(certificates.data, &store);
    wire_put_bytes(reply, store.data, store.length);
    return true;
}

// The guest is waiting at the socket's other end. If it has gone, that is no reason to end.
static bool handle_authority(Message *message, Error *error) {
    int guest = wire_get_descriptor(message);
    if (!wire_finish(message, error))
        return false;
    AUTO_MESSAGE Message reply = {0};
    Error failure = {0};
    bool is_written = write_trust(&reply, &failure);
    wire_reply(guest, &reply, is_written ? NULL : &failure);
    return true;
}

// False ends the gateway.
static bool handle_next_message(Error *error) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(SERVICE_CHANNEL, &message, NO_DEADLINE, error))
        return false;
    switch (message.type) {
    case GATEWAY_PUBLISH: {
        // A port that cannot be published is for the supervisor to explain.
        bool is_published = handle_publish(&message, error);
        channel_reply(is_published ? NULL : error);
        return true;
    }
    case GATEWAY_LISTEN:
        return handle_listen(&message, error);
    case GATEWAY_GRANT:
        return handle_grant(&message, error);
    case GATEWAY_AUTHORITY:
        return handle_authority(&message, error);
    case GATEWAY_LOGIN:
        return login_take_settings(&message, error);
    case GATEWAY_REFRESH:
        return login_take_refresh_order(&message, error);
    case GATEWAY_ANSWER:
        return channel_take_answer(&message, error);
    default:
        return error_set(error, "unexpected message of type %u", message.type);
    }
}

static void on_channel_readable(void *error) {
    if (!handle_next_message(error))
        loop_stop();
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    Error error = {0};
    if (!start(&error)) {
        channel_reply(&error);
        _exit(STATUS_REFUSED);
    }
    channel_reply(NULL);
    // Watched before any listener, so that a grant is read before the connection that relies on it is accepted.
    loop_watch(SERVICE_CHANNEL, POLLIN, on_channel_readable, &error);
    loop_run();
    listener_finish();
    connection_log_end_all();
    bool supervisor_hung_up = error.code == EPIPE;
    if (!supervisor_hung_up)
        fprintf(stderr, "sandvault-gateway: %s\n", error.message);
    // Not exit: other threads are still running, and must not see the libraries torn down.
    _exit(supervisor_hung_up ? 0 : STATUS_REFUSED);
}
