// The search for nested repositories. It costs one stat for each folder that has not changed since it was last listed.
//
// For speed it goes by paths. An agent that swaps a folder for a link can mislead it only into listing another folder:
// whatever is found is opened again, one name at a time.
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "cli/git/check.h"
#include "lib/base/descriptor.h"
#include "lib/base/tree.h"

typedef struct {
    Check *check;
    int top;
    size_t top_length;
    Buffer path; // the real path of the folder at hand, which is its key in the cache too
} Search;

static bool is_sign_of_git(const char *name) {
    return strcasecmp(name, "HEAD") == 0 || git_name_is_dot_git(name, strlen(name));
}

static bool is_folder_or_sign(const char *name, mode_t type, const void *context) {
    return S_ISDIR(type) || is_sign_of_git(name);
}

static const char *relative_path(const Search *search) {
    return search->path.length == search->top_length ? "." : search->path.data + search->top_length + 1;
}

// False if it cannot be listed.
static bool list(Search *search, const struct stat *status, Buffer *listing) {
    ScanCache *cache = &search->check->guard->cache;
    if (scan_cache_get(cache, search->path.data, status, listing))
        return true;
    AUTO_CLOSE int fd = tree_open(search->top, relative_path(search));
    int64_t now = scan_clock();
    struct stat fresh;
    if (fd < 0 || fstat(fd, &fresh) != 0 || !listing_read(fd, is_folder_or_sign, NULL, listing))
        return false;
    scan_cache_put(cache, search->path.data, &fresh, now, listing);
    return true;
}

static bool has_sign_of_git(const Buffer *listing) {
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(listing, &at, &type));)
        if (is_sign_of_git(name))
            return true;
    return false;
}

static void search_folder(Search *search) {
    Check *check = search->check;
    struct stat status;
    // Git cannot reach a path that is too long for this call either.
    if (fstatat(search->top, relative_path(search), &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return;
    if (folders_find(&check->left_to_others, search->path.data))
        return;
    check_note_folder(check, &status);
    // A folder that is closed to its owner stays open while we are below it.
    AUTO_OPENED Opened unlocked = {.fd = -1};
    if ((status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        check_open(check, search->path.data, &unlocked);
    AUTO_BUFFER Buffer listing = {0};
    bool is_listed = list(search, &status, &listing);
    bool may_be_git = has_sign_of_git(&listing) || (!is_listed && tree_holds(search->path.data, ".git"));
    if (may_be_git || scan_knows_repository(check, search->path.data)) {
        AUTO_FREE char *path = string_copy(search->path.data);
        if (visit_folder(check, path))
            return;
    }
    size_t length = search->path.length;
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(&listing, &at, &type));) {
        // On most file systems another spelling of .git is an ordinary folder, which can hold repositories.
        if (!S_ISDIR(type) || strcmp(name, ".git") == 0)
            continue;
        buffer_append_text(&search->path, "/");
        buffer_append_text(&search->path, name);
        search_folder(search);
        search->path.length = length;
        search->path.data[length] = '\0';
    }
}

void search_for_repositories(Check *check, const char *top) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (visit_folder(check, top) || !check_open(check, top, &opened))
        return;
    Search search = {.check = check, .top = opened.fd, .top_length = strlen(top)};
    buffer_append_text(&search.path, top);
    search_folder(&search);
    buffer_free(&search.path);
}
