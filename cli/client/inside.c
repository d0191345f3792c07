#include "cli/client/inside.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/descriptor.h"
#include "lib/proto/protocol.h"

static int refuse_outside(Error *error) {
    error_set(error, "this works only inside a sandbox, where AGENT_ROOT is set");
    error->code = ENOTCONN;
    return -1;
}

int inside_connect(Error *error) {
    const char *root = getenv("AGENT_ROOT");
    if (!root)
        return refuse_outside(error);
    AUTO_FREE char *path = string_format("%s/" INSIDE_SOCKET, root);
    int fd = socket_connect(path);
    if (fd >= 0)
        return fd;
    // Something other than sandvault may have set AGENT_ROOT.
    if (!getenv("SANDVAULT_SESSION"))
        return refuse_outside(error);
    error_errno(error, "cannot reach this session's supervisor at %s", path);
    return -1;
}

bool inside_call(const Message *request, Message *reply, Error *error) {
    AUTO_CLOSE int fd = inside_connect(error);
    if (fd < 0)
        return false;
    return wire_call(fd, request, reply, error);
}
