#include "lib/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/status.h"

static void *exit_if_null(void *allocation) {
    if (allocation)
        return allocation;
    fputs("sandvault: out of memory\n", stderr);
    _exit(STATUS_REFUSED);
}

void *memory_allocate(size_t count, size_t size) {
    return exit_if_null(calloc(count ? count : 1, size));
}

void *memory_resize(void *items, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        return exit_if_null(NULL);
    // realloc may return NULL for a size of 0.
    return exit_if_null(realloc(items, total ? total : 1));
}

char *string_copy(const char *text) {
    return exit_if_null(strdup(text));
}

char *string_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return exit_if_null(length < 0 ? NULL : text);
}

void memory_wipe(void *bytes, size_t size) {
    // A compiler may drop a memset of memory that is about to be freed, but not a call through a volatile pointer.
    static void *(*const volatile set)(void *, int, size_t) = memset;
    if (size)
        set(bytes, 0, size);
}

void *memory_take(void *address_of_pointer) {
    void *pointer = *(void **)address_of_pointer;
    *(void **)address_of_pointer = NULL;
    return pointer;
}

void memory_release(void *address_of_pointer) {
    free(memory_take(address_of_pointer));
}
