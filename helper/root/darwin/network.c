// A session shares the host's network, and Seatbelt decides which of its ports it may reach.
#include "helper/root/network.h"

#include <errno.h>
#include <sys/socket.h>

#include "helper/root/darwin/ports_in_use.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

// There is nothing to capture: Seatbelt refuses a connection that does not go to the proxy.
const char *network_capture(void) {
    return "";
}

bool network_hand_over(Message *reply, Error *error) {
    // With no port named, the kernel picks a free one.
    AUTO_CLOSE int listener = tcp_listen(&tcp_loopbacks[0], 0, SOCK_STREAM);
    if (listener < 0)
        return error_errno(error, "cannot make the gateway's socket");
    uint16_t port = 0;
    if (!tcp_local_end(listener, &(Address){0}, &port))
        return error_errno(error, "cannot tell the gateway's port");
    wire_put_descriptor(reply, listener);
    // The same port of ::1 is for gRPC alone, so a session can do without it.
    AUTO_CLOSE int ipv6_listener = tcp_listen(&tcp_loopbacks[1], port, SOCK_STREAM);
    if (ipv6_listener >= 0)
        wire_put_descriptor(reply, ipv6_listener);
    AUTO_LIST StringList tcp = {0};
    AUTO_LIST StringList udp = {0};
    ports_in_use_list(&tcp, &udp);
    wire_put_list(reply, &tcp);
    wire_put_list(reply, &udp);
    return true;
}

// The gateway is on the same network as the session, and makes its own.
int network_socket(bool ipv6) {
    errno = ENOTSUP;
    return -1;
}
