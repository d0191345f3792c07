// The hosts of a fleet, from Ansible's INI inventory or from a plain list of [USER@]HOST[:PORT].
#pragma once

#include "cli/remote/destination.h"
#include "lib/base/json.h"

#define AUTO_INVENTORY AUTO(inventory_free)
#define AUTO_MEMBERS AUTO(members_free)

enum { INVENTORY_MAX_BYTES = 4 << 20, INVENTORY_MAX_HOSTS = 10000, INVENTORY_MAX_GROUPS = 1000 };

// Each is an object, in the order of the file, from a name to {variables, parents}. Those are objects too.
typedef struct {
    json_t *hosts, *groups;
} Inventory;

// Its texts belong to the inventory.
typedef struct {
    Destination destination; // whose label is the host's name in the inventory
    const char *package;     // sandvault_package, or NULL
} Member;

typedef struct {
    Member *items;
    size_t count;
} MemberList;

// Reads nothing but `bytes`. An error starts with the line's number.
bool inventory_parse(const char *bytes, size_t size, Inventory *inventory, Error *error);
// `limit` is NULL, or patterns for hosts and groups between commas or colons. "!" before one excludes, and "&"
// requires.
bool inventory_select(const Inventory *inventory, const char *limit, MemberList *members, Error *error);
void inventory_free(Inventory *inventory);
void members_free(MemberList *members);
