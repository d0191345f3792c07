// A fleet's inventory: whatever comes out of one is safe to give to SSH.
#include "cli/fleet/inventory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_INVENTORY Inventory inventory = {0};
    AUTO_HOSTS HostList selected = {0};
    Error error;
    if (!inventory_parse((const char *)data, size, &inventory, &error) ||
        !inventory_select(&inventory, size % 2 ? NULL : "*,!a", &selected, &error))
        return 0;
    for (size_t i = 0; i < selected.count; i++) {
        const Destination *each = &selected.items[i].destination;
        fuzz_require(each->host[0] && each->host[0] != '-' && each->user[0] != '-');
        fuzz_require(!strpbrk(each->host, " $`'\"\n;") && !strpbrk(each->user, " $`'\"\n;") &&
                     !strchr(each->label, '/'));
    }
    return 0;
}
