#include "cli/fs/names.h"

#include <string.h>

const char *listing_next(const Buffer *listing, size_t *at, mode_t *type) {
    if (*at >= listing->length)
        return NULL;
    *type = (mode_t)(listing->data[*at] << LISTING_TYPE_SHIFT);
    const char *name = listing->data + *at + 1;
    *at += strlen(name) + 2;
    return name;
}
