#include "lib/policy/host.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { LONGEST_NAME = 253, LONGEST_LABEL = 63, HTTP_PORT = 80, HTTPS_PORT = 443 };

static bool is_name(const char *name) {
    for (const char *label = name;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > LONGEST_LABEL || (label[length] && label[length] != '.'))
            return false;
        if (!label[length]) {
            bool hexadecimal = text_starts_with(label, "0x") && strspn(label + 2, "0123456789abcdef") == length - 2;
            return !hexadecimal && strspn(label, "0123456789") < length;
        }
        label += length + 1;
    }
}

bool host_normalise(const char *text, char host[HOST_SIZE]) {
    size_t length = strlen(text);
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    length -= bracketed ? 2 : length > 1 && text[length - 1] == '.';
    if (length > LONGEST_NAME)
        return false;
    for (size_t i = 0; i < length; i++)
        host[i] = (char)tolower((unsigned char)text[i + bracketed]);
    host[length] = '\0';
    Address address;
    if (!address_parse(host, &address))
        return !bracketed && is_name(host);
    address_format(&address, host);
    return true;
}

// Cuts the ports off `text` and returns them, or NULL. A bare IPv6 address has none.
static char *cut_ports(char *text) {
    char *after_address = strpbrk(text, "]/");
    char *colon = strchr(after_address ? after_address : text, ':');
    if (!colon || strchr(colon + 1, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

bool host_parse_port(const char *text, uint16_t *port, Error *error) {
    uint64_t number = 0;
    if (!units_parse_count(text, 1, UINT16_MAX, &number, error))
        return error_set(error, "'%s' is not a port from 1 to 65535", text);
    *port = (uint16_t)number;
    return true;
}

static bool refuse_host(const char *text, Error *error) {
    const char *scheme_end = strstr(text, "://");
    if (scheme_end)
        return error_set(error, "'%s' is a URL; write its host alone, as %.*s", text,
                         (int)strcspn(scheme_end + 3, "/?#"), scheme_end + 3);
    for (const char *at = text; *at; at++)
        if (*at & 0x80)
            return error_set(error, "'%s' is not ASCII; write an international name in its xn-- form", text);
    return error_set(error, "'%s' is not a host; write it like example.com, db.internal:5432 or [2001:db8::1]:22",
                     text);
}

bool host_split(const char *text, char host[HOST_SIZE], uint16_t *port, Error *error) {
    AUTO_FREE char *copy = string_copy(text);
    const char *port_text = cut_ports(copy);
    if (!host_normalise(copy, host))
        return refuse_host(text, error);
    return !port_text || host_parse_port(port_text, port, error);
}

char *host_rule_for(const char *host, uint16_t port) {
    if (port == ANY_PORT || port == HTTP_PORT || port == HTTPS_PORT)
        return string_copy(host);
    return strchr(host, ':') ? string_format("[%s]:%u", host, port) : string_format("%s:%u", host, port);
}

static bool parse_ports(char *text, HostRule *rule, Error *error) {
    if (strcmp(text, "*") == 0) {
        rule->first_port = 1;
        rule->last_port = UINT16_MAX;
        return true;
    }
    char *dash = strchr(text + (text[0] != '\0'), '-');
    if (dash)
        *dash = '\0';
    if (!host_parse_port(text, &rule->first_port, error) ||
        !host_parse_port(dash ? dash + 1 : text, &rule->last_port, error))
        return false;
    return rule->first_port <= rule->last_port || error_set(error, "a range of ports starts with the lower one");
}

static bool parse_network(char *text, HostRule *rule) {
    if (text[0] == '[' && text_ends_with(text, "]") && strchr(text, '/'))
        *strrchr(text++, ']') = '\0';
    char *slash = strchr(text, '/'), host[HOST_SIZE];
    if (slash)
        *slash = '\0';
    if (!host_normalise(text, host) || !address_parse(host, &rule->network))
        return false;
    unsigned skipped = strchr(text, ':') ? 0 : V4_PREFIX_BITS;
    uint64_t bits = 128 - skipped;
    if (slash && !units_parse_count(slash + 1, 0, bits, &bits, &(Error){0}))
        return false;
    rule->kind = HOST_NETWORK;
    rule->prefix_bits = skipped + (unsigned)bits;
    for (unsigned bit = rule->prefix_bits; bit < 128; bit++)
        rule->network.bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    return true;
}

static bool parse_host_part(char *text, HostRule *rule) {
    if (strcmp(text, "*") == 0) {
        rule->kind = HOST_ANY;
        return true;
    }
    if (text_starts_with(text, "*.")) {
        rule->kind = HOST_WILDCARD;
        return host_normalise(text + 2, rule->name) && is_name(rule->name);
    }
    return (host_normalise(text, rule->name) && is_name(rule->name)) || parse_network(text, rule);
}

bool host_rule_parse(const char *text, HostRule *rule, Error *error) {
    *rule = (HostRule){.kind = HOST_NAME};
    AUTO_FREE char *copy = string_copy(text);
    char *ports = cut_ports(copy);
    if (!parse_host_part(copy, rule)) {
        if (text[0] == '.' || strchr(copy, '*'))
            return error_set(error, "'%s' is not a wildcard; write it like *.example.com", text);
        return refuse_host(text, error);
    }
    return !ports || parse_ports(ports, rule, error) || error_wrap(error, "in '%s'", text);
}

char *host_rule_format(const HostRule *rule) {
    if (rule->kind == HOST_NAME && !rule->first_port)
        return string_copy(rule->name);
    AUTO_BUFFER Buffer text = {0};
    if (rule->kind == HOST_NETWORK) {
        char address[HOST_SIZE];
        address_format(&rule->network, address);
        bool v4 = address_is_v4(&rule->network), bracketed = !v4 && rule->first_port;
        text_append(&text, "%s%s%s", bracketed ? "[" : "", address, bracketed ? "]" : "");
        if (rule->prefix_bits < 128)
            text_append(&text, "/%u", rule->prefix_bits - (v4 ? V4_PREFIX_BITS : 0));
    } else {
        text_append(&text, "%s%s", rule->kind == HOST_WILDCARD ? "*." : "", rule->kind == HOST_ANY ? "*" : rule->name);
    }
    if (rule->first_port == 1 && rule->last_port == UINT16_MAX)
        text_append(&text, ":*");
    else if (rule->first_port != rule->last_port)
        text_append(&text, ":%u-%u", rule->first_port, rule->last_port);
    else if (rule->first_port)
        text_append(&text, ":%u", rule->first_port);
    return string_copy(buffer_text(&text));
}

static bool host_rule_has_port(const HostRule *rule, uint16_t port) {
    if (!rule->first_port)
        return port == ANY_PORT || port == HTTP_PORT || port == HTTPS_PORT;
    return port == ANY_PORT || (port >= rule->first_port && port <= rule->last_port);
}

// Whether a rule of kind HOST_NETWORK holds `address`, on any port.
static bool host_rule_has_address(const HostRule *rule, const Address *address) {
    return rule->kind == HOST_NETWORK && address_is_v4(address) == address_is_v4(&rule->network) &&
           address_in_network(address, &rule->network, rule->prefix_bits);
}

static bool is_below(const char *name, const char *domain) {
    return strlen(name) > strlen(domain) && text_ends_with(name, domain) &&
           name[strlen(name) - strlen(domain) - 1] == '.';
}

static bool has_spelling(const HostRule *rule, const char *host) {
    Address address;
    switch (rule->kind) {
    case HOST_NAME:
        return strcmp(host, rule->name) == 0;
    case HOST_WILDCARD:
        return is_below(host, rule->name);
    case HOST_NETWORK:
        return address_parse(host, &address) && host_rule_has_address(rule, &address);
    case HOST_ANY:
        return address_parse(host, &address) ? !address_is_private(&address) : strcmp(host, "localhost") != 0;
    }
    return false;
}

static bool is_localhost(const char *host) {
    return strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 || strcmp(host, "::1") == 0;
}

static bool has_host(const HostRule *rule, const char *host) {
    if (is_localhost(host))
        return has_spelling(rule, "localhost") || has_spelling(rule, "127.0.0.1") || has_spelling(rule, "::1");
    return has_spelling(rule, host);
}

bool host_rule_matches(const HostRule *rule, const char *host, uint16_t port) {
    return host_rule_has_port(rule, port) && has_host(rule, host);
}

static bool has_all_hosts(const HostRule *outer, const HostRule *inner) {
    char address[HOST_SIZE];
    switch (inner->kind) {
    case HOST_NAME:
        return has_host(outer, inner->name);
    case HOST_WILDCARD:
        return outer->kind == HOST_ANY || (outer->kind == HOST_WILDCARD && (strcmp(inner->name, outer->name) == 0 ||
                                                                            is_below(inner->name, outer->name)));
    case HOST_NETWORK:
        address_format(&inner->network, address);
        if (inner->prefix_bits == 128)
            return has_host(outer, address);
        return host_rule_has_address(outer, &inner->network) && outer->prefix_bits <= inner->prefix_bits;
    case HOST_ANY:
        return outer->kind == HOST_ANY;
    }
    return false;
}

static bool intersect_ports(const HostRule *first, const HostRule *second, HostRule *both) {
    if (first->first_port && second->first_port) {
        both->first_port = first->first_port > second->first_port ? first->first_port : second->first_port;
        both->last_port = first->last_port < second->last_port ? first->last_port : second->last_port;
        return both->first_port <= both->last_port;
    }
    bool http = host_rule_has_port(first, HTTP_PORT) && host_rule_has_port(second, HTTP_PORT);
    bool https = host_rule_has_port(first, HTTPS_PORT) && host_rule_has_port(second, HTTPS_PORT);
    both->first_port = both->last_port = http == https ? 0 : http ? HTTP_PORT : HTTPS_PORT;
    return http || https;
}

bool host_rule_intersect(const HostRule *first, const HostRule *second, HostRule *both) {
    const HostRule *narrower = has_all_hosts(second, first) ? first : has_all_hosts(first, second) ? second : NULL;
    if (!narrower)
        return false;
    *both = *narrower;
    return intersect_ports(first, second, both);
}

bool base_url_parse(const char *text, BaseUrl *url, Error *error) {
    *url = (BaseUrl){.tls = strncasecmp(text, "https://", 8) == 0};
    if (!url->tls && strncasecmp(text, "http://", 7) != 0)
        return error_set(error, "'%s' is not a URL that starts with https:// or http://", text);
    const char *authority = text + (url->tls ? 8 : 7), *path = authority + strcspn(authority, "/");
    // The URL is not quoted back here, since what it should not hold may be a password.
    if (memchr(authority, '@', (size_t)(path - authority)) || strpbrk(authority, "?#"))
        return error_set(error, "the URL may hold no user name, password, query or fragment");
    for (const char *at = path; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '\\' || strncmp(at, "/../", 4) == 0 || strcmp(at, "/..") == 0)
            return error_set(error, "the path of '%s' holds a space, a control, a backslash or '..'", text);
    if (strlen(path) >= sizeof url->path)
        return error_set(error, "the URL's path is over the limit of %zu bytes", sizeof url->path - 1);
    snprintf(url->path, sizeof url->path, "%s", path);
    while (text_ends_with(url->path, "/"))
        url->path[strlen(url->path) - 1] = '\0';
    url->port = url->tls ? HTTPS_PORT : HTTP_PORT;
    AUTO_FREE char *host = string_format("%.*s", (int)(path - authority), authority);
    return host_split(host, url->host, &url->port, error);
}

bool base_url_within(const BaseUrl *inner, const BaseUrl *outer) {
    return inner->tls == outer->tls && strcmp(inner->host, outer->host) == 0 && inner->port == outer->port &&
           path_below(inner->path, outer->path);
}

bool base_url_is_exposed(const BaseUrl *url) {
    Address address;
    return !url->tls && !is_localhost(url->host) &&
           !(address_parse(url->host, &address) && address_is_loopback(&address));
}
