// Chores in the account's own files, for a project that is being removed. Root never does them.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

static bool repair(Message *request, Error *error) {
    AclGrant grant = {(uid_t)wire_get_number(request, UINT32_MAX), getuid(), true};
    int folder = wire_get_descriptor(request);
    return wire_finish(request, error) && acl_grant_tree(folder, &grant, error);
}

static bool empty(Message *request, Error *error) {
    const char *path = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    // A crash may have left it unmade, or still root's, and so empty.
    if (folder < 0)
        return errno == ENOENT || errno == EACCES || error_errno(error, "cannot open %s", path);
    return tree_empty(folder, error) || error_wrap(error, "%s", path);
}

void maintenance_serve(void) {
    AUTO_MESSAGE Message request = {0};
    Error error = {0};
    while (wire_receive(SERVICE_CHANNEL, &request, NO_DEADLINE, &error)) {
        AUTO_MESSAGE Message reply = {0};
        bool done = request.type == MAINTENANCE_REPAIR  ? repair(&request, &error)
                    : request.type == MAINTENANCE_EMPTY ? empty(&request, &error)
                                                        : error_set(&error, "unknown errand");
        wire_reply(SERVICE_CHANNEL, &reply, done ? NULL : &error);
    }
}
