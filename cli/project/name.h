// The names of tools and templates, which are safe as file names and as MCP clients want them.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define NAME_RULE "up to 64 letters, digits, dots, - and _, with a letter or digit first"

static inline bool name_is_plain(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return isalnum((unsigned char)name[0]) && length <= 64 && !name[length];
}
