// audit.programs: each exec waits until it has been reported. The name and arguments are read from the memory of a
// process that may be hostile, and may change them afterwards. So they are only recorded, and no access rests on them.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/inside/guest/linux/call.h"
#include "lib/base/list.h"
#include "lib/base/text.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire.h"

enum { MAX_ARGUMENTS = 512, MAX_ARGUMENT_BYTES = 32 << 10 };

// One that is longer than any path is cut short.
static bool read_argument(const Call *call, uint64_t address, char text[PATH_MAX]) {
    if (call_read_text(call, address, text))
        return true;
    text[PATH_MAX - 1] = '\0';
    return call_read(call, address, text, PATH_MAX - 1);
}

// A list that is cut short ends with "...".
static void read_arguments(const Call *call, uint64_t address, StringList *arguments) {
    for (size_t bytes = 0;; address += sizeof(uint64_t)) {
        uint64_t pointer = 0;
        if (!call_read(call, address, &pointer, sizeof pointer) || !pointer)
            return;
        if (arguments->count >= MAX_ARGUMENTS || bytes >= MAX_ARGUMENT_BYTES)
            break;
        char text[PATH_MAX];
        if (!read_argument(call, pointer, text))
            break;
        list_add(arguments, text);
        bytes += strlen(text);
    }
    list_add(arguments, "...");
}

// A search of PATH tries many names that do not exist. Those are not recorded, so the guest must fail them itself: if
// the call went on to the kernel, the process could first swap the name for a real one.
static bool is_plainly_missing(const Call *call, const char *name) {
    // In these cases the name may mean another file to the caller than it does to the guest.
    if (call->may_change_root || name[0] != '/')
        return false;
    if (text_starts_with(name, "/proc/") || text_starts_with(name, "/dev/"))
        return false;
    struct stat status;
    if (lstat(name, &status) == 0)
        return false;
    return errno == ENOENT;
}

int answer_exec(const Call *call) {
    AUTO_CALL_PATH CallPath path = {.folder = -1};
    bool is_readable = call_read_path(call, 0, &path);
    if (is_readable && is_plainly_missing(call, path.text))
        return -ENOENT;
    AUTO_FREE char *program = is_readable ? call_absolute_path(call, &path) : string_copy("?");
    AUTO_LIST StringList arguments = {0};
    read_arguments(call, call_argument(call, path.rest), &arguments);
    AUTO_MESSAGE Message message = {.type = GUEST_PROGRAM};
    wire_put_text(&message, program);
    wire_put_list(&message, &arguments);
    // What cannot be recorded does not run.
    if (!wire_send(SERVICE_CHANNEL, &message, &(Error){0}))
        return -EPERM;
    return CALL_GOES_ON;
}
