#include "helper/supervisor/gateway.h"

#include <sodium.h>
#include <stdlib.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/gateway_environment.h"
#include "helper/supervisor/login.h"
#include "helper/supervisor/login_refresh.h"
#include "helper/supervisor/secret_values.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/traffic.h"
#include "helper/supervisor/trust.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/tcp.h"

enum { TOKEN_BYTES = 16, MAX_BRIDGES = 64 };

static struct {
    // On Linux the session has a network of its own, which nobody else can reach. On macOS it shares the host's
    // loopback, so it proves itself to the gateway with a token.
    bool isolated;
    char token[2 * TOKEN_BYTES + 1];
    uint16_t port;
    PortsInUse ports_in_use;
    bool listens_on_ipv6; // on the host's ::1 as well
    // The sockets that the gateway does not have yet: the proxy's listener first, then the resolver's and the bridges'.
    int waiting[2 + MAX_BRIDGES * COUNT_OF(tcp_loopbacks)];
    size_t waiting_count;
    size_t bridge_count;
    StringList published; // ports, in decimal
    bool started;         // or tried to; there is no second try
    Error failure;        // why the gateway did not start; empty if it did
    Error not_captured;   // why connections that pass the proxy by cannot be captured; empty if they can
} network;

static void hand_over_sockets(void) {
    for (size_t i = 0; i < network.waiting_count; i++) {
        AUTO_MESSAGE Message message = {.type = GATEWAY_LISTEN};
        wire_put_descriptor(&message, network.waiting[i]);
        gateway_channel_send(&message, &(Error){0});
        loop_unwatch(network.waiting[i], POLLIN);
        descriptor_close(&network.waiting[i]);
    }
    network.waiting_count = 0;
}

// The gateway is given the session's policy, and the real values of its secrets.
static bool configure_gateway(Error *error) {
    const Policy *policy = session_policy();
    AUTO_FREE char *text = policy_to_text(policy);
    AUTO_LIST StringList values = {0};
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        if (!list_contains(secret_values_renewable(), secret->name))
            variables_set(&values, secret->name, session_secret_value(secret));
    }
    AUTO_MESSAGE Message start = {.type = GATEWAY_START};
    wire_put_text(&start, text);
    wire_put_text(&start, network.token);
    wire_put_number(&start, network.port);
    upstream_put(&start, &supervisor.upstream);
    wire_put_list(&start, &values);
    wire_put_list(&start, session_organisations_secrets());
    wire_put_list(&start, secret_values_renewable());
    return gateway_channel_call(&start, error);
}

static bool start_gateway(Error *error) {
    AUTO_MESSAGE Message reply = {0};
    if (!supervisor_ask_root(&(Message){.type = MONITOR_GATEWAY_START}, &reply, error))
        return false;
    gateway_channel_begin(wire_take_descriptor(&reply));
    error_set(&network.not_captured, "%s", wire_get_text(&reply));
    if (!configure_gateway(error))
        return false;
    return login_tell_gateway(error);
}

static bool ensure_started(Error *error) {
    if (!network.started) {
        if (!start_gateway(&network.failure))
            error_wrap(&network.failure, "the gateway did not start, so this session has no network");
        network.started = true;
    }
    // After a failure this just closes them, so that a program inside is refused and does not wait.
    hand_over_sockets();
    *error = network.failure;
    return error->message[0] == '\0';
}

static void start_for_connection(void *context) {
    Error error;
    if (!ensure_started(&error))
        supervisor_notice("%s", error.message);
}

// A program that looks a name up itself is about to connect without the proxy.
static void start_for_look_up(void *context) {
    Error error;
    if (!ensure_started(&error))
        supervisor_notice("%s", error.message);
    else if (network.not_captured.message[0])
        supervisor_notice("only programs that honour http_proxy can connect, since %s", network.not_captured.message);
}

// Takes the socket over.
static void hold_until_used(int fd, LoopHandler *on_first_use) {
    network.waiting[network.waiting_count++] = fd;
    loop_watch(fd, POLLIN, on_first_use, NULL);
}

static bool is_published(unsigned port) {
    AUTO_FREE char *text = string_format("%u", port);
    return list_contains(&network.published, text);
}

// A bridge is a listener on the session's own loopback, whose connections the gateway carries to the same port of the
// host's. A published port gets none: it leads from the host to the session, and a bridge would lead back in a circle.
static void bridge_port(unsigned port) {
    if (port == network.port || is_published(port))
        return;
    network.bridge_count++;
    for (size_t i = 0; i < COUNT_OF(tcp_loopbacks); i++) {
        AUTO_CLOSE int fd = gateway_channel_borrow_socket(!address_is_v4(&tcp_loopbacks[i]));
        if (fd < 0)
            continue;
        if (tcp_bind(fd, &tcp_loopbacks[i], (uint16_t)port))
            hold_until_used(descriptor_take(&fd), start_for_connection);
    }
}

// Bridges the ports of a rule that allows localhost. One that names no port stands for 80 and 443.
static void bridge_rule(const HostRule *rule) {
    if (!network.isolated || !host_rule_matches(rule, "localhost", ANY_PORT))
        return;
    size_t count = rule->first_port ? rule->last_port - rule->first_port + 1U : 2;
    if (network.bridge_count + count > MAX_BRIDGES) {
        AUTO_FREE char *text = host_rule_format(rule);
        supervisor_notice("%s is over the limit of %d ports of localhost, so it is reached only through the proxy; "
                          "name the ports",
                          text, MAX_BRIDGES);
        return;
    }
    if (!rule->first_port) {
        bridge_port(80);
        bridge_port(443);
        return;
    }
    for (unsigned port = rule->first_port; port <= rule->last_port; port++)
        bridge_port(port);
}

static void bridge_policy(const Policy *policy) {
    for (size_t i = 0; i < policy->network.allow.count; i++)
        bridge_rule(policy->network.allow.items[i].host);
    for (size_t i = 0; i < policy->network.read.count; i++)
        bridge_rule(policy->network.read.items[i].host);
}

static bool grant(const char *rule, uint64_t lasts_ms, Error *error) {
    HostRule host;
    if (!host_rule_parse(rule, &host, error))
        return false;
    if (!ensure_started(error))
        return false;
    AUTO_MESSAGE Message message = {.type = GATEWAY_GRANT};
    wire_put_text(&message, rule);
    wire_put_number(&message, lasts_ms);
    if (!gateway_channel_send(&message, error))
        return false;
    bridge_rule(&host);
    hand_over_sockets();
    return true;
}

static void grant_or_warn(const char *rule, uint64_t lasts_ms) {
    Error error;
    if (!grant(rule, lasts_ms, &error))
        supervisor_notice("cannot allow %s: %s", rule, error.message);
}

bool gateway_publish(uint16_t port, Error *error) {
    if (!network.isolated || is_published(port))
        return true;
    if (port == network.port)
        return error_set(error, "cannot publish port %u, which is the gateway's own; choose another", port);
    AUTO_MESSAGE Message request = {.type = GATEWAY_PUBLISH};
    wire_put_number(&request, port);
    if (!ensure_started(error))
        return false;
    if (!gateway_channel_call(&request, error))
        return false;
    list_adopt(&network.published, string_format("%u", port));
    return true;
}

static bool covers_addresses(const RuleList *rules) {
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].host->kind == HOST_NETWORK || rules->items[i].host->kind == HOST_ANY)
            return true;
    return false;
}

static bool has_secret_at_address(const Policy *policy) {
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        BaseUrl url;
        bool has_url = base_url_parse(secret->url.text, &url, &(Error){0});
        if ((has_url && address_parse(url.host, &(Address){0})) || covers_addresses(&secret->hosts))
            return true;
    }
    return false;
}

// Whether the policy may let a program connect to a bare address. No look-up or proxy request comes before such a
// connection to start the gateway, so root must capture connections from the beginning.
static bool may_dial_an_address(const Policy *policy) {
    return covers_addresses(&policy->network.allow) || covers_addresses(&policy->network.read) ||
           has_secret_at_address(policy) || policy->network.unknown.number == UNKNOWN_ASK;
}

static void make_token(void) {
    unsigned char bytes[TOKEN_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(network.token, sizeof network.token, bytes, sizeof bytes);
}

static void read_ports_in_use(Message *reply) {
    PortsInUse *ports = &network.ports_in_use;
    wire_get_list(reply, &ports->tcp);
    wire_get_list(reply, &ports->udp);
    // The gateway is listening already. A list that lacks its port may lack any other.
    AUTO_FREE char *gateway = string_format("%u", network.port);
    ports->is_known = list_contains(&ports->tcp, gateway);
}

// A network of the session's own has a resolver, which takes datagrams. Elsewhere this is the proxy's listener on ::1.
static void hold_second_socket(int fd) {
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    network.isolated = type == SOCK_DGRAM;
    network.listens_on_ipv6 = type == SOCK_STREAM;
    hold_until_used(fd, network.isolated ? start_for_look_up : start_for_connection);
}

static bool take_sockets(const Policy *policy, Error *error) {
    AUTO_MESSAGE Message request = {.type = MONITOR_NETWORK_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, may_dial_an_address(policy));
    if (!supervisor_ask_root(&request, &reply, error))
        return false;
    int listener = wire_take_descriptor(&reply);
    hold_until_used(listener, start_for_connection);
    if (reply.fd_count > 1)
        hold_second_socket(wire_take_descriptor(&reply));
    if (!tcp_local_end(listener, &(Address){0}, &network.port))
        return error_errno(error, "cannot tell the gateway's port");
    if (!network.isolated) {
        make_token();
        read_ports_in_use(&reply);
    }
    return wire_finish(&reply, error);
}

// A port in the project's or the user's policy is asked for by every session of the project, and only the first can
// have it. So only a port that was asked for this session alone stops the start.
static bool publish_or_warn(const Rule *port, Error *error) {
    if (gateway_publish((uint16_t)strtoul(port->text, NULL, 10), error))
        return true;
    if (port->layer.kind >= LAYER_FILE)
        return false;
    supervisor_notice("this session goes without a port of network.publish (%s): %s", port->layer.name, error->message);
    return true;
}

bool gateway_open(Error *error) {
    const Policy *policy = session_policy();
    if (!take_sockets(policy, error))
        return false;
    // Before the bridges, which leave the published ports out.
    for (size_t i = 0; i < policy->network.publish.count; i++)
        if (!publish_or_warn(&policy->network.publish.items[i], error))
            return false;
    if (!policy->network.offline.number)
        bridge_policy(policy);
    approvals_on_grant(grant_or_warn);
    gateway_environment_add(&supervisor.launch.environment, policy, &supervisor.setup.local_names, network.port,
                            network.token);
    // gRPC uses IPv6 only if it can listen on ::1, which it tries first.
    bool grpc_needs_ipv6 = network.listens_on_ipv6 && !seatbelt_ports_are_strict(policy, session_ceiling());
    if (!network.isolated && !policy->unconfined.number)
        gateway_environment_add_runtimes(&supervisor.launch.environment, network.port, network.token, grpc_needs_ipv6);
    trust_set_variables(&supervisor.launch.environment, network.isolated);
    return true;
}

bool gateway_give_authority(int socket, Error *error) {
    if (!ensure_started(error))
        return false;
    AUTO_MESSAGE Message request = {.type = GATEWAY_AUTHORITY};
    wire_put_descriptor(&request, socket);
    return gateway_channel_send(&request, error);
}

uint16_t gateway_port(void) {
    return network.port;
}

const PortsInUse *gateway_ports_in_use(void) {
    return &network.ports_in_use;
}

static bool has_unnoticed_connection(void) {
    if (network.started || network.waiting_count == 0)
        return false;
    return descriptor_wait(network.waiting[0], POLLIN, 0);
}

void gateway_close(void) {
    // The command may have connected and ended before the loop saw the connection. It must still be recorded.
    if (has_unnoticed_connection())
        ensure_started(&(Error){0});
    if (!network.started)
        return;
    login_refresh_finish();
    gateway_channel_end();
    AUTO_MESSAGE Message event = {.type = EVENT_TRAFFIC};
    AUTO_FREE char *totals = json_dumps(traffic_totals(), JSON_COMPACT);
    wire_put_text(&event, totals ? totals : "[]");
    supervisor_tell(&event);
}
