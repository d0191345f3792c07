#include "lib/base/open_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "lib/base/list.h"

enum { MAX_MAPS_BYTES = 64 << 20, MAX_NAME_BYTES = 256 };

static void list_descriptors(OpenFileVisitor *visit, void *context, pid_t process) {
    AUTO_FREE char *path = string_format("/proc/%d/fd", (int)process);
    AUTO_FOLDER DIR *descriptors = opendir(path);
    for (const char *name = NULL; (name = folder_next(descriptors));) {
        // The link's own mode says how the file was opened.
        struct stat link;
        if (fstatat(dirfd(descriptors), name, &link, AT_SYMLINK_NOFOLLOW) != 0 || !(link.st_mode & S_IWUSR))
            continue;
        // No server is asked, so one that is down cannot hold us up.
        struct statx file;
        if (statx(dirfd(descriptors), name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0)
            continue;
        if (S_ISREG(file.stx_mode))
            visit(context, makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino, process);
    }
}

// A line is "ADDRESSES rw-s OFFSET MAJOR:MINOR INODE PATH", where "s" is for a mapping whose writes reach the file.
static void note_mapping(OpenFileVisitor *visit, void *context, pid_t process, const char *line) {
    const char *rights = strchr(line, ' ');
    if (!rights || strlen(rights) < strlen(" rw-s 0") || rights[2] != 'w' || rights[4] != 's')
        return;
    char *at = strchr(rights + strlen(" rw-s "), ' ');
    if (!at)
        return;
    unsigned long major = strtoul(at, &at, 16);
    if (*at != ':')
        return;
    unsigned long minor = strtoul(at + 1, &at, 16);
    visit(context, makedev(major, minor), strtoull(at, NULL, 10), process);
}

static void list_mappings(OpenFileVisitor *visit, void *context, pid_t process) {
    AUTO_FREE char *path = string_format("/proc/%d/maps", (int)process);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, MAX_MAPS_BYTES, &text, &(Error){0}))
        return;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++)
        note_mapping(visit, context, process, lines.items[i]);
}

void open_files_list(OpenFileVisitor *visit, void *context) {
    AUTO_FOLDER DIR *processes = opendir("/proc");
    for (const char *name = NULL; (name = folder_next(processes));) {
        pid_t process = (pid_t)strtol(name, NULL, 10);
        if (process <= 0)
            continue;
        list_descriptors(visit, context, process);
        list_mappings(visit, context, process);
    }
}

char *open_files_process_name(pid_t process) {
    AUTO_FREE char *path = string_format("/proc/%d/comm", (int)process);
    AUTO_BUFFER Buffer name = {0};
    if (!file_read(AT_FDCWD, path, MAX_NAME_BYTES, &name, &(Error){0}) || name.length == 0)
        return NULL;
    return string_format("%.*s", (int)name.length - 1, name.data);
}
