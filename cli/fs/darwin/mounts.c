#include "cli/fs/mounts.h"

void mounts_list_other_names(const char *path, StringList *names) {
}

void mounts_list_below(const char *folder, StringList *points) {
}
