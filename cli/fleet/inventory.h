// The hosts of a fleet, from Ansible's INI inventory or from a plain list of [USER@]HOST[:PORT].
#pragma once

#include "cli/remote/destination.h"
#include "lib/base/json.h"

#define AUTO_INVENTORY AUTO(inventory_free)
#define AUTO_HOSTS AUTO(host_list_free)

enum { INVENTORY_MAX_BYTES = 4 << 20, INVENTORY_MAX_HOSTS = 10000, INVENTORY_MAX_GROUPS = 1000 };

// Two JSON objects, in the order of the file, from a name to its entry. An entry has "variables", from a name to a
// string, and "parents", whose keys are the groups that list it.
typedef struct {
    json_t *hosts, *groups;
} Inventory;

// The strings that it points to belong to the inventory.
typedef struct {
    Destination destination; // whose label is the host's name in the inventory
    const char *package;     // sandvault_package, or NULL
} Host;

typedef struct {
    Host *items;
    size_t count;
} HostList;

// Opens no file. An error starts with the line's number.
bool inventory_parse(const char *bytes, size_t size, Inventory *inventory, Error *error);
// `limit` is NULL, or patterns for hosts and groups between commas or colons. "!" before one excludes, and "&"
// requires.
bool inventory_select(const Inventory *inventory, const char *limit, HostList *hosts, Error *error);
void inventory_free(Inventory *inventory);
void host_list_free(HostList *hosts);
