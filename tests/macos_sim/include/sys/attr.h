// As much of macOS's attribute lists as a file's flags need.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ATTR_BIT_MAP_COUNT 5
#define ATTR_CMN_FLAGS 0x00040000
#define FSOPT_NOFOLLOW 1
#define UF_IMMUTABLE 2
#define UF_APPEND 4

struct attrlist {
    unsigned short bitmapcount;
    uint32_t commonattr;
};

int getattrlistat(int folder, const char *name, void *wanted, void *buffer, size_t size, unsigned long options);
int setattrlistat(int folder, const char *name, void *wanted, void *buffer, size_t size, uint32_t options);
