#include "cli/client/inside.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/descriptor.h"
#include "lib/proto/protocol.h"

int inside_connect(Error *error) {
    const char *root = getenv("AGENT_ROOT");
    AUTO_FREE char *path = root ? string_format("%s/" INSIDE_SOCKET, root) : NULL;
    int fd = path ? socket_connect(path) : -1;
    if (fd < 0 && path && getenv("SANDVAULT_SESSION")) {
        error_errno(error, "cannot reach this session's supervisor at %s", path);
    } else if (fd < 0) {
        error_set(error, "this works only inside a sandbox, where AGENT_ROOT is set");
        error->code = ENOTCONN;
    }
    return fd;
}

bool inside_call(const Message *request, Message *reply, Error *error) {
    AUTO_CLOSE int fd = inside_connect(error);
    return fd >= 0 && wire_call(fd, request, reply, error);
}
