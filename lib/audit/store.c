#include "lib/audit/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define PREFIX "audit-"
#define SUFFIX ".jsonl"

enum { DIGITS = 12 };

void store_file_name(uint64_t first_sequence, char name[STORE_NAME_SIZE]) {
    snprintf(name, STORE_NAME_SIZE, PREFIX "%0*" PRIu64 SUFFIX, DIGITS, first_sequence);
}

uint64_t store_first_sequence(const char *name) {
    return strtoull(name + strlen(PREFIX), NULL, 10);
}

static bool is_log_file(const char *name) {
    return text_starts_with(name, PREFIX) && strspn(name + strlen(PREFIX), "0123456789") == DIGITS &&
           strcmp(name + strlen(PREFIX) + DIGITS, SUFFIX) == 0;
}

bool store_list(int folder, const char *from, StringList *names, Error *error) {
    AUTO_LIST StringList all = {0};
    if (!tree_list_names(folder, &all))
        return error_errno(error, "cannot list the audit log's folder");
    for (size_t i = 0; i < all.count; i++)
        if (is_log_file(all.items[i]) && strcmp(all.items[i], from) >= 0)
            list_add(names, all.items[i]);
    return true;
}

int store_open(int folder, const char *name, Error *error) {
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        error_errno(error, "cannot open %s", name);
        return -1;
    }
    struct stat status;
    if (fstat(fd, &status) != 0) {
        error_errno(error, "cannot examine %s", name);
        return -1;
    }
    if (!S_ISREG(status.st_mode)) {
        error_set(error, "%s is not a regular file", name);
        return -1;
    }
    return descriptor_take(&fd);
}
