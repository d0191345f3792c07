// The requests about a session's network.
#include "helper/root/monitor.h"
#include "helper/root/network.h"
#include "helper/root/service.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

bool network_open(Monitor *monitor, Message *request, Message *reply, Error *error) {
    if (wire_get_number(request, 1))
        network_capture();
    return wire_finish(request, error) && network_hand_over(reply, error);
}

bool network_lend_socket(Monitor *monitor, Message *request, Message *reply, Error *error) {
    AUTO_CLOSE int fd = network_socket(wire_get_number(request, 1));
    wire_put_descriptor(reply, fd);
    return (fd >= 0 || error_errno(error, "cannot make a socket")) && wire_finish(request, error);
}

bool network_spawn_gateway(Monitor *monitor, Message *request, Message *reply, Error *error) {
    // One for each session.
    static int asked;
    if (!wire_finish(request, error) || (asked++ && !error_set(error, "the gateway has been started already")))
        return false;
    AUTO_CLOSE int gateway = service_spawn("sandvault-gateway", GATEWAY_ACCOUNT, error);
    wire_put_descriptor(reply, gateway);
    wire_put_text(reply, network_capture());
    return gateway >= 0;
}
