// Work on the account's own files, for a project that is being removed. The agent wrote them, so the account walks
// them, and root never does.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

static bool repair_acls(Message *request, Error *error) {
    uid_t caller = (uid_t)wire_get_number(request, UINT32_MAX);
    int folder = wire_get_descriptor(request);
    if (!wire_finish(request, error))
        return false;
    return acl_grant_tree(folder, &(AclGrant){caller, getuid(), true}, error);
}

static bool empty_folder(Message *request, Error *error) {
    const char *path = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    // After a crash the folder may be missing, or may still be root's. Either way it holds nothing.
    if (folder < 0 && (errno == ENOENT || errno == EACCES))
        return true;
    if (folder < 0)
        return error_errno(error, "cannot open %s", path);
    if (!tree_empty(folder, error))
        return error_wrap(error, "%s", path);
    return true;
}

static bool handle(Message *request, Error *error) {
    switch (request->type) {
    case MAINTENANCE_REPAIR:
        return repair_acls(request, error);
    case MAINTENANCE_EMPTY:
        return empty_folder(request, error);
    default:
        return error_set(error, "unknown maintenance request");
    }
}

void maintenance_serve(void) {
    AUTO_MESSAGE Message request = {0};
    Error error = {0};
    while (wire_receive(SERVICE_CHANNEL, &request, NO_DEADLINE, &error)) {
        AUTO_MESSAGE Message reply = {0};
        bool done = handle(&request, &error);
        wire_reply(SERVICE_CHANNEL, &reply, done ? NULL : &error);
    }
}
