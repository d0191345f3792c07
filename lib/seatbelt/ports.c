#include "lib/seatbelt/ports.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/ceiling.h"

// Seatbelt has no ranges, so each port takes a rule. Its compiler is reported to crash at about 17,000.
enum { PORT_COUNT = UINT16_MAX + 1, MAX_PORT_RULES = 4096, MAX_PORTS_IN_USE = 2048 };

typedef struct {
    bool is_open[PORT_COUNT];
} PortMap;

// Servers that often take any local client on trust, and that the person may start while a session runs.
static const struct {
    uint16_t first, last;
} usual_servers[] = {
    {22, 22},       // SSH
    {53, 53},       // a DNS server
    {1080, 1080},   // a SOCKS proxy
    {1433, 1433},   // SQL Server
    {1521, 1521},   // Oracle Database
    {2345, 2345},   // Go's debugger
    {2375, 2376},   // Docker
    {2379, 2379},   // etcd
    {3128, 3128},   // an HTTP proxy
    {3306, 3306},   // MySQL
    {5005, 5005},   // Java's debugger
    {5037, 5037},   // Android's debug bridge
    {5432, 5433},   // PostgreSQL
    {5672, 5672},   // RabbitMQ
    {5678, 5678},   // Python's debugger
    {5900, 5900},   // Screen Sharing
    {5984, 5984},   // CouchDB
    {6379, 6379},   // Redis
    {6443, 6443},   // Kubernetes
    {6499, 6499},   // Bun's debugger
    {7474, 7474},   // Neo4j
    {7687, 7687},   // Neo4j
    {8123, 8123},   // ClickHouse
    {9003, 9003},   // PHP's debugger
    {9042, 9042},   // Cassandra
    {9200, 9200},   // Elasticsearch
    {9222, 9222},   // Chrome's debugger
    {9229, 9230},   // Node's debugger
    {11211, 11211}, // memcached
    {26257, 26257}, // CockroachDB
    {27017, 27017}, // MongoDB
};

bool seatbelt_ports_are_strict(const Policy *policy, const Policy *ceiling) {
    // A server can be reached from other machines, which is a way out.
    if (policy->network.strict_ports.number || policy->network.offline.number)
        return true;
    // An administrator who has listed the hosts or the ports means that there are no others.
    bool has_lists = ceiling_lists_hosts(ceiling) || ceiling->network.publish.present;
    return has_lists && !ceiling->network.strict_ports.present;
}

static void set_range(PortMap *map, unsigned first, unsigned last, bool is_open) {
    memset(&map->is_open[first], is_open, last - first + 1);
}

static void set_port(PortMap *map, const char *decimal, bool is_open) {
    map->is_open[(uint16_t)strtoul(decimal, NULL, 10)] = is_open;
}

// Opens what the session's own servers may use: all that is not in use, and is not usual for a server of the person's.
static void open_unclaimed(PortMap *map, const PortRules *rules, const StringList *in_use) {
    if (seatbelt_ports_are_strict(rules->policy, rules->ceiling) || !rules->in_use->is_known)
        return;
    // Docker can publish thousands. That must not stop a session.
    if (in_use->count > MAX_PORTS_IN_USE)
        return;
    set_range(map, 1, UINT16_MAX, true);
    for (size_t i = 0; i < COUNT_OF(usual_servers); i++)
        set_range(map, usual_servers[i].first, usual_servers[i].last, false);
    // A published port is the session's own, whatever is usual there.
    const RuleList *published = &rules->policy->network.publish;
    for (size_t i = 0; i < published->count; i++)
        set_port(map, published->items[i].text, true);
    for (size_t i = 0; i < in_use->count; i++)
        set_port(map, in_use->items[i], false);
}

static void open_allowed(PortMap *map, const Policy *policy) {
    if (policy->network.offline.number)
        return;
    for (size_t i = 0; i < policy->network.allow.count; i++) {
        const HostRule *rule = policy->network.allow.items[i].host;
        if (!host_rule_matches(rule, "localhost", ANY_PORT))
            continue;
        if (rule->first_port) {
            set_range(map, rule->first_port, rule->last_port, true);
        } else {
            map->is_open[HTTP_PORT] = true;
            map->is_open[HTTPS_PORT] = true;
        }
    }
}

static void close_denied(PortMap *map, const Policy *policy) {
    for (size_t i = 0; i < policy->network.deny.count; i++) {
        const HostRule *rule = policy->network.deny.items[i].host;
        if (!host_rule_matches(rule, "localhost", ANY_PORT))
            continue;
        if (rule->first_port)
            set_range(map, rule->first_port, rule->last_port, false);
        else
            set_range(map, 1, UINT16_MAX, false);
    }
}

static PortMap *map_tcp(const PortRules *rules) {
    PortMap *map = memory_allocate(1, sizeof *map);
    open_unclaimed(map, rules, &rules->in_use->tcp);
    open_allowed(map, rules->policy);
    close_denied(map, rules->policy);
    map->is_open[rules->gateway] = true;
    map->is_open[SEATBELT_TEST_PORT] = false;
    return map;
}

// network.allow is for TCP alone.
static PortMap *map_udp(const PortRules *rules) {
    PortMap *map = memory_allocate(1, sizeof *map);
    open_unclaimed(map, rules, &rules->in_use->udp);
    close_denied(map, rules->policy);
    return map;
}

bool seatbelt_port_is_open(const PortRules *rules, uint16_t port) {
    AUTO_FREE PortMap *map = map_tcp(rules);
    return map->is_open[port];
}

// Lists the open ports, or opens all and lists the closed ones, whichever is shorter.
static bool write_map(Seatbelt *profile, const char *protocol, const PortMap *map, Error *error) {
    unsigned open_count = 0;
    for (unsigned port = 1; port < PORT_COUNT; port++)
        open_count += map->is_open[port];
    bool lists_open = open_count <= MAX_PORT_RULES;
    if (!lists_open && UINT16_MAX - open_count > MAX_PORT_RULES)
        return error_set(error,
                         "on macOS at most %d ports of localhost can be open, or else at most %d closed; use "
                         "localhost:* or shorter ranges in network.allow and network.deny",
                         MAX_PORT_RULES, MAX_PORT_RULES);
    if (!lists_open)
        text_append(&profile->text, "(allow network-outbound (remote %s \"localhost:*\"))\n", protocol);
    for (unsigned port = 1; port < PORT_COUNT; port++) {
        if (map->is_open[port] != lists_open)
            continue;
        char *filter = string_format("(remote %s \"localhost:%u\")", protocol, port);
        if (lists_open)
            seatbelt_allow(profile, "network-outbound", filter);
        else
            seatbelt_deny(profile, "network-outbound", filter);
    }
    return true;
}

static void write_listening(Seatbelt *profile, const PortRules *rules) {
    buffer_append_text(&profile->text, "\n;; Listening. Seatbelt cannot keep a server to loopback.\n");
    if (!seatbelt_ports_are_strict(rules->policy, rules->ceiling)) {
        buffer_append_text(&profile->text, "(allow network-bind network-inbound (local ip \"*:*\"))\n");
        return;
    }
    const RuleList *published = &rules->policy->network.publish;
    for (size_t i = 0; i < published->count; i++)
        text_append(&profile->text, "(allow network-bind network-inbound (local tcp \"localhost:%s\"))\n",
                    published->items[i].text);
}

static void warn_if_own_servers_are_closed(const PortRules *rules, StringList *warnings) {
    static const char way_round[] = "name their ports with --allow localhost:PORT, or all ports, yours included, with "
                                    "--allow 'localhost:*'";
    if (seatbelt_ports_are_strict(rules->policy, rules->ceiling))
        return;
    if (!rules->in_use->is_known)
        list_adopt(warnings, string_format("this macOS does not say which ports are in use, so the session can listen "
                                           "but cannot connect to its own servers; %s",
                                           way_round));
    if (rules->in_use->tcp.count > MAX_PORTS_IN_USE)
        list_adopt(warnings, string_format("over %d ports are in use, so the session can listen but cannot connect to "
                                           "its own servers; %s",
                                           MAX_PORTS_IN_USE, way_round));
    if (rules->in_use->udp.count > MAX_PORTS_IN_USE)
        list_adopt(warnings, string_format("over %d UDP ports are in use, so the session cannot send to its own",
                                           MAX_PORTS_IN_USE));
}

bool seatbelt_write_ports(Seatbelt *profile, const PortRules *rules, StringList *warnings, Error *error) {
    warn_if_own_servers_are_closed(rules, warnings);
    write_listening(profile, rules);
    buffer_append_text(&profile->text, "\n;; Connecting: to the gateway, and to other ports of this machine.\n");
    AUTO_FREE PortMap *tcp = map_tcp(rules);
    if (!write_map(profile, "tcp", tcp, error))
        return false;
    // This rule has no tag, so the guest's test stays out of the session's denials.
    text_append(&profile->text, "(deny network-outbound (remote tcp \"localhost:%d\"))\n", SEATBELT_TEST_PORT);
    AUTO_FREE PortMap *udp = map_udp(rules);
    return write_map(profile, "udp", udp, error);
}
