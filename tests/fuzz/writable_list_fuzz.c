// The stored list of what was shared for writing.
#include "cli/fs/writable_list.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_MESSAGE Message stored = {0};
    buffer_append(&stored.body, data, size);
    AUTO_WRITABLE_LIST WritableList list = {0};
    if (!writable_list_decode(&stored, &list, &(Error){0}))
        return 0;
    for (size_t i = 0; i < list.count; i++)
        fuzz_require(list.items[i].path[0] == '/' && strlen(list.items[i].path) == list.items[i].path_length);
    return 0;
}
