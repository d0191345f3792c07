// The requests about a session's network. Root makes sockets and hands them on. It never reads what they carry.
#include "helper/root/monitor.h"
#include "helper/root/network.h"
#include "helper/root/program.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

// Hands over the sockets at which the session's connections and name look-ups arrive.
bool handle_network_open(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool captures_at_once = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    if (captures_at_once)
        network_capture();
    return network_hand_over(reply, error);
}

// Makes a socket inside the session's network, with which the gateway reaches a server that --publish names.
bool handle_network_socket(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool ipv6 = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int fd = network_socket(ipv6);
    if (fd < 0)
        return error_errno(error, "cannot make a socket");
    wire_put_descriptor(reply, fd);
    return true;
}

// Starts the gateway under its own account, which the supervisor cannot do. A session gets one.
bool handle_gateway_start(Monitor *monitor, Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    if (monitor->has_gateway)
        return error_set(error, "the gateway has been started already");
    monitor->has_gateway = true;
    AUTO_CLOSE int gateway = program_open_service("sandvault-gateway", GATEWAY_ACCOUNT, error);
    if (gateway < 0)
        return false;
    const char *why_not_captured = network_capture();
    wire_put_descriptor(reply, gateway);
    wire_put_text(reply, why_not_captured);
    return true;
}
