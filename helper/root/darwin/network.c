// A session shares the host's network, and Seatbelt lets it reach this one port.
#include "helper/root/network.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"

const char *network_capture(void) {
    return "";
}

bool network_hand_over(Message *reply, Error *error) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0 ||
        !descriptor_set_nonblocking(listener))
        return error_errno(error, "cannot make the gateway's socket");
    wire_put_descriptor(reply, listener);
    return true;
}

int network_socket(bool ipv6) {
    errno = ENOTSUP;
    return -1;
}
