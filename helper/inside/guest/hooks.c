// The session's own hooks start from the caller's. A hook is copied again only when the caller has changed it, so what
// an installer did inside lasts.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/stand_ins.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/proto/seed_files.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { MAX_HOOKS = 1000, MAX_DEPTH = 5, MAX_HOOK_BYTES = 256 << 20, MAX_RECORD_BYTES = 1 << 20 };

// Adds a line for each file or link: its version, a space, and its path below the folder of hooks.
static bool list_hooks(int parent, const char *path, int depth, StringList *lines, Error *error) {
    AUTO_CLOSE int folder = tree_open(parent, depth == 0 ? "." : path_name(path));
    AUTO_LIST StringList names = {0};
    if (folder < 0 || !tree_list_names(folder, &names))
        return error_errno(error, "cannot list your hooks");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct stat status;
        if (text_ends_with(name, ".sample") || strchr(name, '\n'))
            continue;
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (lines->count == MAX_HOOKS || depth == MAX_DEPTH)
            return error_set(error, "your hooks are over the limit of %d files or %d folders deep", MAX_HOOKS,
                             MAX_DEPTH);
        AUTO_FREE char *inner = path_join(path, name);
        if (S_ISDIR(status.st_mode) && !list_hooks(folder, inner, depth + 1, lines, error))
            return false;
        if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
            list_adopt(lines,
                       string_format("%jd.%ld-%jd-%o %s", (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                     (intmax_t)status.st_size, status.st_mode & (S_IFMT | S_IXUSR), inner));
    }
    return true;
}

static const char *path_in(const char *line) {
    const char *space = strchr(line, ' ');
    return space ? space + 1 : "";
}

static void make_parents(int own, const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *parent = string_format("%.*s", (int)(slash - path), path);
        mkdirat(own, parent, 0755);
    }
}

// Where the copies lie elsewhere, a relative link would lead nowhere.
static bool draft_link(Draft *draft, const char *source, int own, const char *name, bool is_in_place) {
    char target[PATH_MAX] = "";
    if (readlink(source, target, sizeof target - 1) < 0)
        return false;
    int folder_length = is_in_place || target[0] == '/' ? 0 : (int)(path_name(source) - source);
    AUTO_FREE char *whole = string_format("%.*s%s", folder_length, source, target);
    return draft_create_symlink(draft, own, name, whole);
}

static bool copy_hook(const char *callers, int own, const char *path, bool is_in_place, Error *error) {
    AUTO_FREE char *source = path_join(callers, path);
    AUTO_FREE char *name = draft_unique_name(path);
    AUTO_DRAFT Draft draft = {0};
    make_parents(own, path);
    struct stat status;
    if (lstat(source, &status) != 0)
        return error_errno(error, "cannot examine %s", source);
    if (S_ISLNK(status.st_mode)) {
        if (!draft_link(&draft, source, own, name, is_in_place))
            return error_errno(error, "cannot copy %s", source);
    } else {
        AUTO_BUFFER Buffer contents = {0};
        if (!file_read(AT_FDCWD, source, MAX_HOOK_BYTES, &contents, error))
            return false;
        if (!draft_create(&draft, own, name, status.st_mode & S_IXUSR ? 0755 : 0644))
            return error_errno(error, "cannot copy %s", source);
        if (!descriptor_write_all(draft.fd, contents.data, contents.length))
            return error_errno(error, "cannot copy %s", source);
    }
    if (!draft_commit(&draft, path))
        return error_errno(error, "cannot copy %s", source);
    return true;
}

bool hooks_update(const char *callers, int own, const char *record, bool is_in_place, Error *error) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, callers);
    AUTO_LIST StringList now = {0};
    // On macOS a repository need not have the folder.
    bool is_missing = folder < 0 && errno == ENOENT;
    if (!is_missing && !list_hooks(folder, ".", 0, &now, error))
        return false;
    AUTO_BUFFER Buffer recorded = {0};
    file_read(AT_FDCWD, record, MAX_RECORD_BYTES, &recorded, &(Error){0});
    AUTO_FREE char *text = list_join(&now, "\n");
    if (strcmp(text, buffer_text(&recorded)) == 0)
        return true;
    AUTO_LIST StringList before = {0};
    list_split(&before, buffer_text(&recorded), '\n');
    for (size_t i = 0; i < before.count; i++)
        if (!list_contains(&now, before.items[i]))
            unlinkat(own, path_in(before.items[i]), 0);
    for (size_t i = 0; i < now.count; i++) {
        if (list_contains(&before, now.items[i]))
            continue;
        if (!copy_hook(callers, own, path_in(now.items[i]), is_in_place, error))
            return false;
    }
    return seed_file_write(record, 0600, &(Buffer){.data = text, .length = strlen(text)}, error);
}
