#include "lib/policy/local_names.h"

#include <netdb.h>
#include <string.h>

#include "lib/policy/route.h"

// A file that blocks advertisers has 100,000 such lines, after the person's own.
enum { MAX_ENTRIES = 1000, MAX_NAMES = 64 };

static void add_name(const char *written, const char *address, StringList *names) {
    char name[HOST_SIZE];
    uint16_t port = 0;
    if (names->count == MAX_NAMES || !host_split(written, name, &port, &(Error){0}))
        return;
    if (strcmp(name, "localhost") != 0 && !variables_get(names, name))
        variables_set(names, name, address);
}

// The C library lists IPv4 addresses, and gives ::1 as 127.0.0.1.
void local_names_read(StringList *names) {
    sethostent(0);
    for (int i = 0; i < MAX_ENTRIES; i++) {
        const struct hostent *entry = gethostent();
        if (!entry)
            break;
        Address address = ADDRESS_V4(0, 0, 0, 0);
        if (entry->h_addrtype == AF_INET)
            memcpy(address.bytes + V4_OFFSET, entry->h_addr_list[0], sizeof address.bytes - V4_OFFSET);
        if (!address_is_loopback(&address))
            continue;
        char text[HOST_SIZE];
        address_format(&address, text);
        add_name(entry->h_name, text, names);
        for (char *const *alias = entry->h_aliases; *alias; alias++)
            add_name(*alias, text, names);
    }
    endhostent();
}

void local_names_drop_allowed(const Policy *policy, StringList *names) {
    AUTO_LIST StringList all = *names;
    *names = (StringList){0};
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FREE char *name = string_format("%.*s", (int)strcspn(all.items[i], "="), all.items[i]);
        Route route = route_find(policy, name, ANY_PORT);
        const Rule *rule = route.decision.verdict == HOST_ALLOWED ? route.decision.rule : route.read;
        if (!rule || rule->host->kind == HOST_ANY)
            list_add(names, all.items[i]);
    }
}
