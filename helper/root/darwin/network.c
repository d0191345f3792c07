// A session shares the host's network, and Seatbelt decides which of its ports it may reach.
#include "helper/root/network.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "helper/root/darwin/ports_in_use.h"
#include "lib/base/descriptor.h"

// There is nothing to capture: Seatbelt refuses a connection that does not go to the proxy.
const char *network_capture(void) {
    return "";
}

bool network_hand_over(Message *reply, Error *error) {
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0)
        return error_errno(error, "cannot make the gateway's socket");
    // With no port named, the kernel picks a free one.
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0)
        return error_errno(error, "cannot bind the gateway's socket");
    if (listen(listener, SOMAXCONN) != 0)
        return error_errno(error, "cannot listen on the gateway's socket");
    if (!descriptor_set_nonblocking(listener))
        return error_errno(error, "cannot stop the gateway's socket from blocking");
    wire_put_descriptor(reply, listener);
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
