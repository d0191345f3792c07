#include "cli/fs/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/path.h"

enum { MAX_TABLE_BYTES = 64 << 20 };

// A line of mountinfo; see proc(5).
typedef struct {
    const char *device;
    const char *root; // the folder of the file system that is mounted
    const char *point;
} Mount;

static struct {
    Buffer text;
    Mount *items;
    size_t count;
    bool is_read;
} table;

// The kernel writes a blank, a newline or a backslash as \ and three octal digits.
static char *unescape(char *field) {
    char *to = field;
    for (const char *from = field; *from; to++) {
        bool is_escape = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = is_escape ? (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')) : *from;
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return field;
}

static void read_table(void) {
    if (table.is_read)
        return;
    table.is_read = true;
    if (!file_read(AT_FDCWD, "/proc/self/mountinfo", MAX_TABLE_BYTES, &table.text, &(Error){0}))
        return;
    size_t capacity = 0;
    for (char *rest = table.text.data; rest;) {
        char *line = strsep(&rest, "\n");
        char *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4])
            continue;
        if (table.count == capacity) {
            capacity = 2 * capacity + 64;
            table.items = memory_resize(table.items, capacity, sizeof *table.items);
        }
        table.items[table.count++] = (Mount){fields[2], unescape(fields[3]), unescape(fields[4])};
    }
}

static char *append_path(const char *folder, const char *rest) {
    if (!rest[0])
        return string_copy(folder);
    return string_format("%s/%s", folder[1] ? folder : "", rest);
}

// Whether both lead to one file, or, for a missing file, would be made in one folder. One mount may cover another.
static bool are_one_place(const char *first, const char *second) {
    AUTO_FREE char *one = string_copy(first);
    AUTO_FREE char *other = string_copy(second);
    struct stat one_status;
    while (lstat(one, &one_status) != 0)
        if (!path_go_up(one) || !path_go_up(other))
            return false;
    struct stat other_status;
    if (lstat(other, &other_status) != 0)
        return false;
    return one_status.st_dev == other_status.st_dev && one_status.st_ino == other_status.st_ino;
}

// `mount` may be the one that holds `path`.
static void list_names_by(const Mount *mount, const char *path, StringList *names) {
    AUTO_FREE char *in_file_system = append_path(mount->root, path_below(path, mount->point));
    for (const Mount *other = table.items; other < table.items + table.count; other++) {
        const char *rest = path_below(in_file_system, other->root);
        if (other == mount || !rest || strcmp(other->device, mount->device) != 0)
            continue;
        AUTO_FREE char *name = append_path(other->point, rest);
        if (strcmp(name, path) != 0 && are_one_place(path, name))
            list_add_unique(names, name);
    }
}

void mounts_list_other_names(const char *path, StringList *names) {
    read_table();
    for (const Mount *mount = table.items; mount < table.items + table.count; mount++)
        if (path_below(path, mount->point))
            list_names_by(mount, path, names);
}

void mounts_list_below(const char *folder, StringList *points) {
    read_table();
    for (const Mount *mount = table.items; mount < table.items + table.count; mount++) {
        const char *rest = path_below(mount->point, folder);
        if (rest && rest[0])
            list_add(points, mount->point);
    }
}
