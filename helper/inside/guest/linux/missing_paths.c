// --learn. The guest cannot know what exists outside, so it reports each path that is missing inside, and the CLI
// tells the person of those that they have.
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/inside/guest/guest.h"
#include "helper/inside/guest/linux/call.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

enum { MAX_PATHS = 100000 };

// Programs search the system's folders for much that is nowhere. The others are the session's own.
static const char *const passed_over[] = {LAYOUT_SYSTEM_PATHS, "/proc", "/sys", "/run/agent"};

static bool is_passed_over(const char *path) {
    for (size_t i = 0; i < COUNT_OF(passed_over); i++)
        if (path_below(path, passed_over[i]))
            return true;
    return false;
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(left, right);
}

static bool is_new(const char *path) {
    static void *seen;
    static size_t count;
    if (count > MAX_PATHS || tfind(path, &seen, compare_texts))
        return false;
    count++;
    if (count > MAX_PATHS) {
        guest_notice("the session has looked for over 100,000 missing paths, and --learn notes no more");
        return false;
    }
    tsearch(string_copy(path), &seen, compare_texts);
    return true;
}

void note_if_missing(const Call *call) {
    AUTO_CALL_PATH CallPath named = {.folder = -1};
    if (!call_read_path(call, 0, &named) || !named.text[0])
        return;
    AUTO_FREE char *path = call_absolute_path(call, &named);
    if (path[0] != '/' || is_passed_over(path))
        return;
    if (stat(path, &(struct stat){0}) == 0 || errno != ENOENT || !is_new(path))
        return;
    AUTO_MESSAGE Message report = {.type = GUEST_MISSING};
    wire_put_text(&report, path);
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
}
