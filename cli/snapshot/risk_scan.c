#include "cli/snapshot/risk_scan.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/snapshot/hash.h"
#include "cli/snapshot/risk.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/tree.h"

enum { MAX_NAMES = 2000, MAX_SEARCHED = 16, MAX_DEPTH = 3, MAX_HASHED_BYTES = 256 << 10 };

static bool read_small_file(int folder, const char *name, const struct stat *status, Buffer *contents) {
    if (!S_ISREG(status->st_mode))
        return false;
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    return file_read_descriptor(fd, MAX_HASHED_BYTES, contents, &(Error){0});
}

// By contents, since git rewrites a file on each switch of branch, and sharing by ACL moves its times.
static char *stamp(int folder, const char *name, const struct stat *status) {
    // A nested repository counts by being there.
    if (S_ISDIR(status->st_mode))
        return string_copy("");
    AUTO_BUFFER Buffer contents = {0};
    if (S_ISLNK(status->st_mode)) {
        ssize_t length = readlinkat(folder, name, buffer_reserve(&contents, PATH_MAX), PATH_MAX);
        buffer_commit(&contents, length < 0 ? 0 : (size_t)length);
    } else if (!read_small_file(folder, name, status, &contents)) {
        return string_format("%lld", (long long)native_changed(status));
    }
    Hash hash = hash_of(buffer_text(&contents), contents.length);
    return string_format("%o %s", (unsigned)(status->st_mode & (S_IFMT | S_IXUSR)),
                         hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}));
}

static void note(RiskScan *scan, int folder, const char *name, const char *path, const struct stat *status) {
    list_add(&scan->paths, path);
    list_adopt(&scan->stamps, stamp(folder, name, status));
}

static void look_for_repository(RiskScan *scan, int folder, const char *name, const char *path) {
    AUTO_CLOSE int inner = tree_open(folder, name);
    if (inner < 0)
        return;
    AUTO_FREE char *git = string_format("%s/.git", path);
    struct stat status;
    if (fstatat(inner, ".git", &status, AT_SYMLINK_NOFOLLOW) == 0)
        note(scan, inner, ".git", git, &status);
}

// Searching every folder would make a start depend on how many there are. So it is a few, and those that are new.
// The first scan notes its choice for the second.
static bool choose_to_search(RiskScan *scan, const char *path) {
    const RiskScan *earlier = scan->earlier;
    if (!earlier) {
        bool has_room = scan->searched.count < MAX_SEARCHED;
        list_add(has_room ? &scan->searched : &scan->passed_over, path);
        return has_room;
    }
    if (list_contains(&earlier->searched, path))
        return true;
    return scan->top_changed != earlier->top_changed && !list_contains(&earlier->passed_over, path);
}

static void look_in(RiskScan *scan, int parent, const char *folder, const char *prefix, int depth) {
    AUTO_CLOSE int fd = tree_open(parent, folder);
    AUTO_FOLDER DIR *names = fd < 0 ? NULL : fdopendir(fd);
    int inner = names ? descriptor_take(&fd) : -1;
    for (;;) {
        scan->looked_at++;
        if (scan->looked_at > MAX_NAMES)
            return;
        const char *name = folder_next(names);
        if (!name)
            return;
        AUTO_FREE char *joined = prefix ? string_format("%s/%s", prefix, name) : NULL;
        const char *path = joined ? joined : name;
        struct stat status;
        if (strcmp(path, ".git") == 0 || strcmp(name, "node_modules") == 0)
            continue;
        // Asked as for a file, this is also true of a folder that could hold risky files, such as .vscode.
        if (!risk_classify(path, false)) {
            if (choose_to_search(scan, path))
                look_for_repository(scan, inner, name, path);
            continue;
        }
        if (fstatat(inner, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (risk_classify(path, S_ISDIR(status.st_mode)))
            note(scan, inner, name, path, &status);
        else if (depth < MAX_DEPTH)
            look_in(scan, inner, name, path, depth + 1);
    }
}

void risk_scan_take(int project, RiskScan *scan) {
    struct stat status;
    scan->top_changed = fstat(project, &status) == 0 ? native_changed(&status) : 0;
    look_in(scan, project, ".", NULL, 0);
}

static bool has_changed(const RiskScan *before, const char *path, const char *new_stamp) {
    for (size_t i = 0; i < before->paths.count; i++)
        if (strcmp(before->paths.items[i], path) == 0)
            return strcmp(before->stamps.items[i], new_stamp) != 0;
    // It is new, unless the first scan was cut short: then it may have been there all along.
    return before->looked_at <= MAX_NAMES;
}

void risk_scan_compare(const RiskScan *before, const RiskScan *after, StringList *changed) {
    for (size_t i = 0; i < after->paths.count; i++) {
        if (has_changed(before, after->paths.items[i], after->stamps.items[i]))
            list_add(changed, after->paths.items[i]);
    }
    list_sort(changed);
}

void risk_scan_free(RiskScan *scan) {
    list_free(&scan->paths);
    list_free(&scan->stamps);
    list_free(&scan->searched);
    list_free(&scan->passed_over);
    scan->looked_at = 0;
}
