// MONITOR_SECRET_KEY: opens the file that holds the key to the caller's stored secrets.
//
// One account runs every caller's supervisor, so that account cannot open these files itself. Root opens only the one
// of this connection's caller, and never reads it. The supervisor writes a key into it if it is empty.
#include <fcntl.h>

#include "helper/root/monitor.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

bool handle_secret_key(Monitor *monitor, Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    AUTO_FREE char *path = string_format("%s/%u", LAYOUT_SECRET_KEYS, monitor->caller);
    AUTO_CLOSE int key = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (key < 0)
        return error_set(error, "cannot open %s; run: sudo sandvault setup", path);
    wire_put_descriptor(reply, key);
    return true;
}
