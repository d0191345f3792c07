#include "helper/supervisor/gateway.h"

#include <sodium.h>
#include <stdlib.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/gateway_environment.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "helper/supervisor/traffic.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/tcp.h"

enum { TOKEN_BYTES = 16, MOST_BRIDGES = 64 };

static struct {
    bool isolated; // the session has a network of its own; if not, it has a token
    char token[2 * TOKEN_BYTES + 1];
    uint16_t port;
    int waiting[2 + MOST_BRIDGES * COUNT_OF(tcp_loopbacks)]; // sockets that no gateway has yet
    size_t waiting_count, bridge_count;
    StringList published;
    bool started;
    Error failure, not_captured;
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

static bool spawn(Error *error) {
    AUTO_MESSAGE Message spawned = {0};
    if (!supervisor_ask_root(&(Message){.type = MONITOR_GATEWAY_START}, &spawned, error))
        return false;
    gateway_channel_begin(wire_take_descriptor(&spawned));
    error_set(&network.not_captured, "%s", wire_get_text(&spawned));
    const Policy *policy = session_policy();
    AUTO_MESSAGE Message start = {.type = GATEWAY_START};
    AUTO_FREE char *text = policy_to_text(policy);
    AUTO_LIST StringList values = {0};
    for (size_t i = 0; i < policy->secrets.count; i++)
        variables_set(&values, policy->secrets.items[i].name, session_secret_value(&policy->secrets.items[i]));
    wire_put_text(&start, text);
    wire_put_text(&start, network.token);
    wire_put_number(&start, network.port);
    upstream_put(&start, &supervisor.upstream);
    wire_put_list(&start, &values);
    wire_put_list(&start, session_organisations_secrets());
    return gateway_channel_call(&start, error);
}

static bool ensure_started(Error *error) {
    if (!network.started && !spawn(&network.failure))
        error_wrap(&network.failure, "the gateway did not start, so this session has no network");
    network.started = true;
    hand_over_sockets();
    *error = network.failure;
    return !error->message[0];
}

static void start_on_first_use(void *is_look_up) {
    Error error;
    if (!ensure_started(&error))
        supervisor_notice("%s", error.message);
    else if (is_look_up && network.not_captured.message[0])
        supervisor_notice("only programs that honour http_proxy can connect, since %s", network.not_captured.message);
}

static void await_use(int fd, bool is_resolver) {
    network.waiting[network.waiting_count++] = fd;
    loop_watch(fd, POLLIN, start_on_first_use, is_resolver ? &network : NULL);
}

static bool is_published(unsigned port) {
    AUTO_FREE char *text = string_format("%u", port);
    return list_contains(&network.published, text);
}

// A published port leads inside already, and a bridge there would lead out again.
static void bridge_port(unsigned port) {
    if (port == network.port || is_published(port))
        return;
    network.bridge_count++;
    for (size_t i = 0; i < COUNT_OF(tcp_loopbacks); i++) {
        AUTO_CLOSE int fd = gateway_channel_borrow_socket(!address_is_v4(&tcp_loopbacks[i]));
        if (fd >= 0 && tcp_bind(fd, &tcp_loopbacks[i], (uint16_t)port))
            await_use(descriptor_take(&fd), false);
    }
}

static void bridge(const HostRule *rule) {
    if (!network.isolated || !host_rule_matches(rule, "localhost", ANY_PORT))
        return;
    size_t count = rule->first_port ? rule->last_port - rule->first_port + 1U : 2;
    if (network.bridge_count + count > MOST_BRIDGES) {
        AUTO_FREE char *text = host_rule_format(rule);
        supervisor_notice("%s is over the limit of %d ports of localhost, so it is reached only through the proxy; "
                          "name the ports",
                          text, MOST_BRIDGES);
        return;
    }
    for (size_t i = 0; i < count; i++)
        bridge_port(rule->first_port ? rule->first_port + (unsigned)i : i ? 443 : 80);
}

static void grant(const char *rule, uint64_t lasts_ms) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_GRANT};
    wire_put_text(&message, rule);
    wire_put_number(&message, lasts_ms);
    HostRule host;
    Error error;
    if (!host_rule_parse(rule, &host, &error) || !ensure_started(&error) || !gateway_channel_send(&message, &error)) {
        supervisor_notice("cannot allow %s: %s", rule, error.message);
        return;
    }
    bridge(&host);
    hand_over_sockets();
}

bool gateway_publish(uint16_t port, Error *error) {
    if (!network.isolated || is_published(port))
        return true;
    if (port == network.port)
        return error_set(error, "cannot publish port %u, which is the gateway's own; choose another", port);
    AUTO_MESSAGE Message request = {.type = GATEWAY_PUBLISH};
    wire_put_number(&request, port);
    if (!ensure_started(error) || !gateway_channel_call(&request, error))
        return false;
    list_adopt(&network.published, string_format("%u", port));
    return true;
}

// Whether a connection may have to be carried that no look-up or proxy request comes before.
static bool may_dial_an_address(const Policy *policy) {
    for (size_t i = 0; i < policy->network.allow.count; i++)
        if (policy->network.allow.items[i].host->kind == HOST_NETWORK ||
            policy->network.allow.items[i].host->kind == HOST_ANY)
            return true;
    return policy->network.unknown.number == UNKNOWN_ASK;
}

static bool take_sockets(const Policy *policy, Error *error) {
    AUTO_MESSAGE Message request = {.type = MONITOR_NETWORK_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&request, may_dial_an_address(policy));
    if (!supervisor_ask_root(&request, &reply, error))
        return false;
    await_use(wire_take_descriptor(&reply), false);
    network.isolated = reply.fd_count > 1;
    if (network.isolated) {
        await_use(wire_take_descriptor(&reply), true);
    } else {
        unsigned char bytes[TOKEN_BYTES];
        randombytes_buf(bytes, sizeof bytes);
        sodium_bin2hex(network.token, sizeof network.token, bytes, sizeof bytes);
    }
    return wire_finish(&reply, error) && (tcp_local_end(network.waiting[0], &(Address){0}, &network.port) ||
                                          error_errno(error, "cannot tell the gateway's port"));
}

// A port from a standing policy is asked for by every session of the project, and only the first can have it.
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
    for (size_t i = 0; i < policy->network.publish.count; i++)
        if (!publish_or_warn(&policy->network.publish.items[i], error))
            return false;
    for (size_t i = 0; !policy->network.offline.number && i < policy->network.allow.count; i++)
        bridge(policy->network.allow.items[i].host);
    approvals_on_grant(grant);
    StringList *environment = &supervisor.launch.environment;
    gateway_environment_add(environment, policy, network.port, network.token);
    AUTO_FREE char *bundle = string_format("%s/" UPSTREAM_BUNDLE, supervisor.agent_root);
    for (const char *const *name = upstream_bundle_variables; supervisor.upstream.certificates[0] && *name; name++)
        variables_set(environment, *name, bundle);
    return true;
}

uint16_t gateway_port(void) {
    return network.port;
}

void gateway_close(void) {
    // The command may have connected and ended before its first use of the network was noticed.
    if (!network.started && network.waiting_count && descriptor_wait(network.waiting[0], POLLIN, 0))
        ensure_started(&(Error){0});
    if (!network.started)
        return;
    gateway_channel_end();
    AUTO_MESSAGE Message event = {.type = EVENT_TRAFFIC};
    AUTO_FREE char *totals = json_dumps(traffic_totals(), JSON_COMPACT);
    wire_put_text(&event, totals ? totals : "[]");
    supervisor_tell(&event);
}
