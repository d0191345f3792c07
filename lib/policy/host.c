#include "lib/policy/host.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { MAX_NAME_LENGTH = 253, MAX_LABEL_LENGTH = 63 };

// `label` is the last of a name. A resolver would read such a name as an address.
static bool is_number(const char *label) {
    if (text_starts_with(label, "0x"))
        return !label[2 + strspn(label + 2, "0123456789abcdef")];
    return !label[strspn(label, "0123456789")];
}

static bool is_name(const char *name) {
    for (const char *label = name;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > MAX_LABEL_LENGTH)
            return false;
        if (!label[length])
            return !is_number(label);
        if (label[length] != '.')
            return false;
        label += length + 1;
    }
}

bool host_normalise(const char *text, char host[HOST_SIZE]) {
    size_t length = strlen(text);
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (bracketed) {
        text++;
        length -= 2;
    } else if (length > 1 && text[length - 1] == '.') {
        length--;
    }
    if (length > MAX_NAME_LENGTH)
        return false;
    for (size_t i = 0; i < length; i++)
        host[i] = (char)tolower((unsigned char)text[i]);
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
    if (!port_text)
        return true;
    return host_parse_port(port_text, port, error);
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
    // A dash in front belongs to the first port, so that the error quotes it.
    char *dash = text[0] ? strchr(text + 1, '-') : NULL;
    if (dash)
        *dash = '\0';
    if (!host_parse_port(text, &rule->first_port, error))
        return false;
    if (!host_parse_port(dash ? dash + 1 : text, &rule->last_port, error))
        return false;
    if (rule->first_port > rule->last_port)
        return error_set(error, "a range of ports starts with the lower one");
    return true;
}

// Reads an address, with "/BITS" inside or after its brackets if it has any.
static bool parse_network(char *text, HostRule *rule) {
    bool has_bits_inside_brackets = text[0] == '[' && text_ends_with(text, "]") && strchr(text, '/');
    if (has_bits_inside_brackets) {
        text[strlen(text) - 1] = '\0';
        text++;
    }
    char *slash = strchr(text, '/');
    if (slash)
        *slash = '\0';
    char host[HOST_SIZE];
    if (!host_normalise(text, host))
        return false;
    if (!address_parse(host, &rule->network))
        return false;
    // An IPv4 address is kept as the end of an IPv6 one.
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

static bool parse_name(const char *text, HostRule *rule) {
    if (!host_normalise(text, rule->name))
        return false;
    return is_name(rule->name);
}

static bool parse_host_part(char *text, HostRule *rule) {
    if (strcmp(text, "*") == 0) {
        rule->kind = HOST_ANY;
        return true;
    }
    if (text_starts_with(text, "*.")) {
        rule->kind = HOST_WILDCARD;
        return parse_name(text + 2, rule);
    }
    if (parse_name(text, rule))
        return true;
    return parse_network(text, rule);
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
    if (ports && !parse_ports(ports, rule, error))
        return error_wrap(error, "in '%s'", text);
    return true;
}

static void append_network(Buffer *text, const HostRule *rule) {
    char address[HOST_SIZE];
    address_format(&rule->network, address);
    bool is_v4 = address_is_v4(&rule->network);
    if (!is_v4 && rule->first_port)
        text_append(text, "[%s]", address);
    else
        buffer_append_text(text, address);
    if (rule->prefix_bits < 128)
        text_append(text, "/%u", rule->prefix_bits - (is_v4 ? V4_PREFIX_BITS : 0));
}

char *host_rule_format(const HostRule *rule) {
    if (rule->kind == HOST_NAME && !rule->first_port)
        return string_copy(rule->name);
    AUTO_BUFFER Buffer text = {0};
    if (rule->kind == HOST_NETWORK)
        append_network(&text, rule);
    else if (rule->kind == HOST_ANY)
        buffer_append_text(&text, "*");
    else
        text_append(&text, "%s%s", rule->kind == HOST_WILDCARD ? "*." : "", rule->name);
    if (rule->first_port == 1 && rule->last_port == UINT16_MAX)
        text_append(&text, ":*");
    else if (rule->first_port != rule->last_port)
        text_append(&text, ":%u-%u", rule->first_port, rule->last_port);
    else if (rule->first_port)
        text_append(&text, ":%u", rule->first_port);
    return string_copy(buffer_text(&text));
}

static bool host_rule_has_port(const HostRule *rule, uint16_t port) {
    if (port == ANY_PORT)
        return true;
    if (!rule->first_port)
        return port == HTTP_PORT || port == HTTPS_PORT;
    return port >= rule->first_port && port <= rule->last_port;
}

// Whether a rule of kind HOST_NETWORK holds `address`, on any port.
static bool host_rule_has_address(const HostRule *rule, const Address *address) {
    return rule->kind == HOST_NETWORK && address_is_v4(address) == address_is_v4(&rule->network) &&
           address_in_network(address, &rule->network, rule->prefix_bits);
}

static bool is_below(const char *name, const char *domain) {
    if (strlen(name) <= strlen(domain))
        return false;
    return text_ends_with(name, domain) && name[strlen(name) - strlen(domain) - 1] == '.';
}

// Whether the rule matches the host as it is spelt. has_host also tries the other spellings of localhost.
static bool has_spelling(const HostRule *rule, const char *host) {
    Address address;
    switch (rule->kind) {
    case HOST_NAME:
        return strcmp(host, rule->name) == 0;
    case HOST_WILDCARD:
        return is_below(host, rule->name);
    case HOST_NETWORK:
        if (!address_parse(host, &address))
            return false;
        return host_rule_has_address(rule, &address);
    case HOST_ANY:
        if (!address_parse(host, &address))
            return strcmp(host, "localhost") != 0;
        return !address_is_private(&address);
    }
    return false;
}

bool host_is_localhost(const char *host) {
    return strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 || strcmp(host, "::1") == 0;
}

static bool has_host(const HostRule *rule, const char *host) {
    if (host_is_localhost(host))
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
        if (outer->kind != HOST_WILDCARD)
            return outer->kind == HOST_ANY;
        return strcmp(inner->name, outer->name) == 0 || is_below(inner->name, outer->name);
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
    // A rule with no port stands for the two together.
    uint16_t port = 0;
    if (http != https)
        port = http ? HTTP_PORT : HTTPS_PORT;
    both->first_port = port;
    both->last_port = port;
    return http || https;
}

bool host_rule_intersect(const HostRule *first, const HostRule *second, HostRule *both) {
    if (has_all_hosts(second, first))
        *both = *first;
    else if (has_all_hosts(first, second))
        *both = *second;
    else
        return false;
    return intersect_ports(first, second, both);
}

static bool is_plain_path(const char *path) {
    for (const char *at = path; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '\\')
            return false;
    return !strstr(path, "/../") && !text_ends_with(path, "/..");
}

bool base_url_parse(const char *text, BaseUrl *url, Error *error) {
    *url = (BaseUrl){.tls = strncasecmp(text, "https://", 8) == 0};
    if (!url->tls && strncasecmp(text, "http://", 7) != 0)
        return error_set(error, "'%s' is not a URL that starts with https:// or http://", text);
    const char *authority = text + (url->tls ? 8 : 7);
    const char *path = authority + strcspn(authority, "/");
    // The URL is not quoted back here, since what it should not hold may be a password.
    if (memchr(authority, '@', (size_t)(path - authority)) || strpbrk(authority, "?#"))
        return error_set(error, "the URL may hold no user name, password, query or fragment");
    if (!is_plain_path(path))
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
    if (url->tls || host_is_localhost(url->host))
        return false;
    Address address;
    if (!address_parse(url->host, &address))
        return true;
    return !address_is_loopback(&address);
}
