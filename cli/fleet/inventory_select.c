// Which hosts of an inventory are meant, and how each is reached. The rules are Ansible's.
//
// A "membership" here is a JSON object from each group that a host or group lies in, directly or not, to that group's
// depth. "all" has depth 0, and any other group is one deeper than its deepest parent.
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fleet/inventory.h"

enum { MAX_NESTING = 32 };

// Adds the membership of the group `name`, which includes itself, to `memberships`; and those of the groups above it.
static bool resolve_group(const Inventory *inventory, const char *name, int nesting, json_t *memberships,
                          Error *error) {
    if (json_object_get(memberships, name))
        return true;
    if (nesting > MAX_NESTING)
        return error_set(error, "the group %s lies in itself, or over the limit of %d deep", name, MAX_NESTING);
    AUTO_JSON *membership = json_object();
    json_int_t depth = strcmp(name, "all") == 0 ? 0 : 1;
    json_t *parents = json_object_get(json_object_get(inventory->groups, name), "parents");
    const char *parent = NULL;
    json_t *unused = NULL;
    json_object_foreach(parents, parent, unused) {
        if (!resolve_group(inventory, parent, nesting + 1, memberships, error))
            return false;
        json_t *of_parent = json_object_get(memberships, parent);
        json_object_update(membership, of_parent);
        json_int_t parent_depth = json_integer_at(of_parent, parent);
        if (parent_depth >= depth)
            depth = parent_depth + 1;
    }
    json_object_set_new_nocheck(membership, name, json_integer(depth));
    json_object_set_nocheck(memberships, name, membership);
    return true;
}

static json_t *membership_of_host(const json_t *entry, const json_t *memberships) {
    json_t *membership = json_pack("{si}", "all", 0);
    json_t *parents = json_object_get(entry, "parents");
    const char *parent = NULL;
    json_t *unused = NULL;
    json_object_foreach(parents, parent, unused)
        json_object_update(membership, json_object_get(memberships, parent));
    if (json_object_size(membership) == 1)
        json_object_set_new(membership, "ungrouped", json_integer(1));
    return membership;
}

// NULL if the entry does not set it.
static const char *own_variable(const json_t *entry, const char *variable) {
    return json_string_value(json_object_get(json_object_get(entry, "variables"), variable));
}

// The deeper group wins, and of two that are as deep, the later by name.
static bool group_overrides(const char *group, const char *other, const json_t *membership) {
    json_int_t depth = json_integer_at(membership, group);
    json_int_t other_depth = json_integer_at(membership, other);
    if (depth != other_depth)
        return depth > other_depth;
    return strcmp(group, other) > 0;
}

// The host's own value wins over any group's. NULL if there is none.
static const char *look_up(const Inventory *inventory, const json_t *entry, json_t *membership, const char *variable) {
    const char *found = own_variable(entry, variable);
    if (found)
        return found;
    const char *winner = NULL;
    const char *group = NULL;
    json_t *unused = NULL;
    json_object_foreach(membership, group, unused) {
        const char *value = own_variable(json_object_get(inventory->groups, group), variable);
        if (!value)
            continue;
        if (!winner || group_overrides(group, winner, membership)) {
            found = value;
            winner = group;
        }
    }
    return found;
}

static bool matches_host_or_group(const char *pattern, const char *name, json_t *membership) {
    if (fnmatch(pattern, name, 0) == 0)
        return true;
    const char *group = NULL;
    json_t *unused = NULL;
    json_object_foreach(membership, group, unused) {
        if (fnmatch(pattern, group, 0) == 0)
            return true;
    }
    return false;
}

// Also sets `used[i]` for each pattern that matches the host, whatever its sign.
static bool is_selected(const StringList *patterns, bool *used, const char *name, json_t *membership) {
    bool has_plain_pattern = false;
    bool included = false;
    bool excluded = false;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        char sign = pattern[0];
        bool has_sign = sign == '!' || sign == '&';
        bool matches = matches_host_or_group(has_sign ? pattern + 1 : pattern, name, membership);
        used[i] |= matches;
        if (sign == '!') {
            excluded |= matches;
        } else if (sign == '&') {
            excluded |= !matches;
        } else {
            has_plain_pattern = true;
            included |= matches;
        }
    }
    // With only "!" and "&" patterns, the choice starts from every host.
    return (included || !has_plain_pattern) && !excluded;
}

static bool fill_host(const Inventory *inventory, const char *name, json_t *membership, Host *host, Error *error) {
    const json_t *entry = json_object_get(inventory->hosts, name);
    *host = (Host){.package = look_up(inventory, entry, membership, "package")};
    Destination *destination = &host->destination;
    snprintf(destination->label, sizeof destination->label, "%s", name);
    destination->identity = look_up(inventory, entry, membership, "identity");
    const char *address = look_up(inventory, entry, membership, "host");
    if (!address)
        address = look_up(inventory, entry, membership, "name");
    if (!destination_set_host(destination, address, error))
        return false;
    const char *user = look_up(inventory, entry, membership, "user");
    if (user && !destination_set_user(destination, user, error))
        return false;
    const char *port = look_up(inventory, entry, membership, "port");
    if (port && !destination_set_port(destination, port, error))
        return false;
    return true;
}

// An IPv6 address, or a name with a port, has colons of its own.
static bool matches_name_with_colon(const Inventory *inventory, const char *limit) {
    const char *pattern = limit + strspn(limit, "!&");
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(inventory->hosts, name, unused) {
        if (strchr(name, ':') && fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

// Commas separate the patterns. Where there is no comma, colons do.
static void split_limit(const Inventory *inventory, const char *limit, StringList *patterns) {
    bool keeps_colons = strchr(limit, ',') || matches_name_with_colon(inventory, limit);
    AUTO_LIST StringList pieces = {0};
    list_split(&pieces, limit, keeps_colons ? ',' : ':');
    for (size_t i = 0; i < pieces.count; i++)
        list_split(patterns, pieces.items[i], ' ');
}

bool inventory_select(const Inventory *inventory, const char *limit, HostList *hosts, Error *error) {
    AUTO_JSON *memberships = json_object();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(inventory->groups, name, entry) {
        if (!resolve_group(inventory, name, 0, memberships, error))
            return false;
    }
    AUTO_LIST StringList patterns = {0};
    split_limit(inventory, limit ? limit : "all", &patterns);
    // An empty --limit, as from a variable that is not set, must not mean every host.
    if (patterns.count == 0)
        return error_set(error, "--limit leaves no host");

    AUTO_FREE bool *used = memory_allocate(patterns.count, sizeof *used);
    hosts->items = memory_allocate(json_object_size(inventory->hosts) + 1, sizeof *hosts->items);
    json_object_foreach(inventory->hosts, name, entry) {
        AUTO_JSON *membership = membership_of_host(entry, memberships);
        if (!is_selected(&patterns, used, name, membership))
            continue;
        if (!fill_host(inventory, name, membership, &hosts->items[hosts->count], error))
            return error_wrap(error, "%s", name);
        hosts->count++;
    }
    // A misspelt "!production" must not leave production in.
    for (size_t i = 0; limit && i < patterns.count; i++)
        if (!used[i])
            return error_set(error, "--limit: '%s' matches no host", patterns.items[i]);
    if (hosts->count == 0)
        return error_set(error, limit ? "--limit leaves no host" : "it names no host");
    return true;
}

void host_list_free(HostList *hosts) {
    free(hosts->items);
    *hosts = (HostList){0};
}
