// Allocation that cannot return NULL: a process that runs out of memory ends with status 125.
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

// Runs `function` on the variable's address when it leaves scope.
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(memory_release)
// Hands a pointer on, leaving NULL behind so that its cleanup does nothing.
#define TAKE(pointer) ((__typeof__(pointer))memory_take(&(pointer)))

// `count` zeroed items.
__attribute__((returns_nonnull)) void *memory_allocate(size_t count, size_t size);
// Added items are not zeroed.
__attribute__((returns_nonnull)) void *memory_resize(void *items, size_t count, size_t size);
__attribute__((returns_nonnull)) char *string_copy(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *string_format(const char *format, ...);
// Zeroes memory in a way that the compiler cannot drop.
void memory_wipe(void *bytes, size_t size);
void memory_release(void *address_of_pointer);
void *memory_take(void *address_of_pointer);
