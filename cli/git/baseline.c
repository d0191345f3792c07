#include "cli/git/baseline.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void version_stamp(const struct stat *status, Version *version) {
    version_free(version);
    version->mode = status->st_mode;
    text_append(&version->contents, "%llu %lld %lld", (unsigned long long)status->st_ino, (long long)status->st_size,
                (long long)native_changed(status));
}

uint64_t version_size(const Version *version) {
    if (version->is_whole)
        return version->contents.length;
    const char *stamp = buffer_text(&version->contents);
    return strtoull(stamp + strcspn(stamp, " "), NULL, 10);
}

// These two set errno when they return false.
static bool read_link(int folder, const char *name, Buffer *target) {
    ssize_t length = readlinkat(folder, name, buffer_reserve(target, PATH_MAX), PATH_MAX);
    if (length < 0)
        return false;
    buffer_commit(target, (size_t)length);
    return true;
}

static bool read_file(int folder, const char *name, size_t limit, Buffer *contents) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(folder, name, S_IRUSR, &opened))
        return false;
    // It may have been replaced since it was listed.
    errno = EINVAL;
    if (!S_ISREG(opened.status.st_mode))
        return false;
    return file_read_descriptor(opened.fd, limit, contents, &(Error){0});
}

bool version_read(int folder, const char *name, const struct stat *status, size_t limit, Version *version) {
    *version = (Version){.mode = status->st_mode};
    errno = 0;
    if (S_ISLNK(status->st_mode))
        version->is_whole = read_link(folder, name, &version->contents);
    else if (S_ISREG(status->st_mode) && (uint64_t)status->st_size <= limit)
        version->is_whole = read_file(folder, name, limit, &version->contents);
    if (version->is_whole)
        return true;
    if (errno == ENOENT)
        return false;
    version_stamp(status, version);
    return true;
}

// An ACL's mask shows in the group's bits, so those are not compared.
bool version_equal(const Version *first, const Version *second) {
    if (!first || first->is_whole != second->is_whole || (first->mode ^ second->mode) & (S_IFMT | S_IXUSR))
        return false;
    return text_buffers_equal(&first->contents, &second->contents);
}

void version_free(Version *version) {
    buffer_free(&version->contents);
    *version = (Version){0};
}

const Version *baseline_find(const Baseline *baseline, const char *path) {
    const json_t *index = json_object_get(baseline->indexes, path);
    return index ? &baseline->versions[json_integer_value(index)] : NULL;
}

static Version *find_or_add(Baseline *baseline, const char *path) {
    const json_t *index = json_object_get(baseline->indexes, path);
    if (index)
        return &baseline->versions[json_integer_value(index)];
    size_t count = baseline->paths.count;
    if (!baseline->indexes)
        baseline->indexes = json_object();
    json_object_set_new_nocheck(baseline->indexes, path, json_integer((json_int_t)count));
    list_add(&baseline->paths, path);
    // The array doubles whenever the count reaches a power of two.
    if ((count & (count - 1)) == 0)
        baseline->versions = memory_resize(baseline->versions, 2 * count + 1, sizeof *baseline->versions);
    baseline->versions[count] = (Version){0};
    return &baseline->versions[count];
}

void baseline_set(Baseline *baseline, const char *path, const Version *version) {
    Version copy = *version;
    copy.contents = (Buffer){0};
    buffer_append(&copy.contents, version->contents.data, version->contents.length);
    Version *kept = find_or_add(baseline, path);
    baseline->bytes = baseline->bytes - kept->contents.capacity + copy.contents.capacity;
    version_free(kept);
    *kept = copy;
}

void baseline_inherit(Baseline *baseline, const StringList *own_folders, const Baseline *other,
                      const StringList *folders) {
    Baseline joined = {0};
    for (size_t i = 0; i < baseline->paths.count; i++)
        if (!folders_find(folders, baseline->paths.items[i]))
            baseline_set(&joined, baseline->paths.items[i], &baseline->versions[i]);
    for (size_t i = 0; i < other->paths.count; i++)
        if (folders_find(own_folders, other->paths.items[i]))
            baseline_set(&joined, other->paths.items[i], &other->versions[i]);
    baseline_free(baseline);
    *baseline = joined;
}

void baseline_put(Message *message, const Baseline *baseline) {
    wire_put_number(message, baseline->paths.count);
    for (size_t i = 0; i < baseline->paths.count; i++) {
        const Version *version = &baseline->versions[i];
        wire_put_text(message, baseline->paths.items[i]);
        wire_put_number(message, version->mode);
        wire_put_number(message, version->is_whole);
        wire_put_number(message, version->repository_length);
        wire_put_bytes(message, version->contents.data, version->contents.length);
    }
}

void baseline_get(Message *message, Baseline *baseline) {
    uint64_t count = wire_get_number(message, UINT32_MAX);
    for (uint64_t i = 0; i < count && !message->malformed; i++) {
        const char *path = wire_get_text(message);
        Version version = {0};
        version.mode = (mode_t)wire_get_number(message, S_IFMT | 07777);
        version.is_whole = wire_get_number(message, 1);
        version.repository_length = wire_get_number(message, strlen(path));
        version.contents.data = (char *)wire_get_bytes(message, &version.contents.length);
        baseline_set(baseline, path, &version);
    }
}

void baseline_free(Baseline *baseline) {
    for (size_t i = 0; i < baseline->paths.count; i++)
        version_free(&baseline->versions[i]);
    free(baseline->versions);
    list_free(&baseline->paths);
    json_decref(baseline->indexes);
    *baseline = (Baseline){0};
}

const char *folders_find(const StringList *folders, const char *path) {
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i]))
            return folders->items[i];
    return NULL;
}
