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

enum { MOST_NAMES = 2000, MOST_SEARCHED = 16, MOST_DEPTH = 3, MOST_HASHED_BYTES = 256 << 10 };

// By contents, since git rewrites a file on each switch of branch, and sharing by ACL moves its times.
static char *stamp(int folder, const char *name, const struct stat *status) {
    // A nested repository counts by being there.
    if (S_ISDIR(status->st_mode))
        return string_copy("");
    AUTO_BUFFER Buffer contents = {0};
    if (S_ISLNK(status->st_mode)) {
        ssize_t length = readlinkat(folder, name, buffer_reserve(&contents, PATH_MAX), PATH_MAX);
        buffer_commit(&contents, length < 0 ? 0 : (size_t)length);
    } else {
        AUTO_CLOSE int fd = S_ISREG(status->st_mode)
                                ? openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC)
                                : -1;
        if (fd < 0 || !file_read_descriptor(fd, MOST_HASHED_BYTES, &contents, &(Error){0}))
            return string_format("%lld", (long long)native_changed(status));
    }
    Hash hash = hash_of(buffer_text(&contents), contents.length);
    return string_format("%o %s", (unsigned)(status->st_mode & (S_IFMT | S_IXUSR)),
                         hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}));
}

static void note(RiskScan *glance, int folder, const char *name, const char *path, const struct stat *status) {
    list_add(&glance->paths, path);
    list_adopt(&glance->stamps, stamp(folder, name, status));
}

static void look_for_repository(RiskScan *glance, int folder, const char *name, const char *path) {
    AUTO_CLOSE int inner = tree_open(folder, name);
    AUTO_FREE char *git = string_format("%s/.git", path);
    struct stat status;
    if (inner >= 0 && fstatat(inner, ".git", &status, AT_SYMLINK_NOFOLLOW) == 0)
        note(glance, inner, ".git", git, &status);
}

// Searching every folder would make a start depend on how many there are. So it is a few, and those that are new.
static bool should_search(RiskScan *glance, const char *path) {
    const RiskScan *earlier = glance->earlier;
    if (earlier)
        return list_contains(&earlier->searched, path) ||
               (glance->top_changed != earlier->top_changed && !list_contains(&earlier->passed_over, path));
    bool few = glance->searched.count < MOST_SEARCHED;
    list_add(few ? &glance->searched : &glance->passed_over, path);
    return few;
}

static void look_in(RiskScan *glance, int parent, const char *folder, const char *prefix, int depth) {
    AUTO_CLOSE int fd = tree_open(parent, folder);
    AUTO_FOLDER DIR *names = fd < 0 ? NULL : fdopendir(fd);
    int inner = names ? descriptor_take(&fd) : -1;
    for (const char *name = NULL; glance->looked_at++ < MOST_NAMES && (name = folder_next(names));) {
        AUTO_FREE char *joined = prefix ? string_format("%s/%s", prefix, name) : NULL;
        const char *path = joined ? joined : name;
        struct stat status;
        if (strcmp(path, ".git") == 0 || strcmp(name, "node_modules") == 0)
            continue;
        bool risky = risk_classify(path, false);
        if (!risky && should_search(glance, path))
            look_for_repository(glance, inner, name, path);
        if (!risky || fstatat(inner, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (risk_classify(path, S_ISDIR(status.st_mode)))
            note(glance, inner, name, path, &status);
        else if (depth < MOST_DEPTH)
            look_in(glance, inner, name, path, depth + 1);
    }
}

void risk_scan_take(int project, RiskScan *glance) {
    struct stat status;
    glance->top_changed = fstat(project, &status) == 0 ? native_changed(&status) : 0;
    look_in(glance, project, ".", NULL, 0);
}

void risk_scan_compare(const RiskScan *before, const RiskScan *after, StringList *changed) {
    for (size_t i = 0; i < after->paths.count; i++) {
        size_t old = 0;
        while (old < before->paths.count && strcmp(before->paths.items[old], after->paths.items[i]) != 0)
            old++;
        // What the first look never reached may have been there all along.
        if (old < before->paths.count ? strcmp(before->stamps.items[old], after->stamps.items[i]) != 0
                                      : before->looked_at <= MOST_NAMES)
            list_add(changed, after->paths.items[i]);
    }
    list_sort(changed);
}

void risk_scan_free(RiskScan *glance) {
    list_free(&glance->paths);
    list_free(&glance->stamps);
    list_free(&glance->searched);
    list_free(&glance->passed_over);
    glance->looked_at = 0;
}
