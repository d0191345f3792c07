#include "helper/inside/guest/darwin/connections.h"

#include <netinet/in.h>

#include "lib/base/darwin/descriptors.h"
#include "lib/base/memory.h"

// The kernel gives both the address and the port in the network's byte order.
static bool is_loopback_port(const struct in4in6_addr *address, int port, uint16_t wanted) {
    return address->i46a_addr4.s_addr == htonl(INADDR_LOOPBACK) && (uint16_t)port == htons(wanted);
}

static bool is_connection(const struct socket_info *socket, uint16_t from, uint16_t to) {
    const struct tcp_sockinfo *tcp = &socket->soi_proto.pri_tcp;
    // A socket whose connection has ended may still name its ports, which another program can have by now.
    if (socket->soi_kind != SOCKINFO_TCP || tcp->tcpsi_state != TSI_S_ESTABLISHED)
        return false;
    const struct in_sockinfo *ends = &tcp->tcpsi_ini;
    return ends->insi_vflag & INI_IPV4 && is_loopback_port(&ends->insi_laddr.ina_46, ends->insi_lport, from) &&
           is_loopback_port(&ends->insi_faddr.ina_46, ends->insi_fport, to);
}

bool connection_is_held_by(pid_t process, uint16_t from, uint16_t to) {
    size_t count = 0;
    AUTO_FREE struct proc_fdinfo *descriptors = descriptors_list(process, &count);
    for (size_t i = 0; i < count; i++) {
        struct socket_fdinfo info;
        if (!descriptors_describe_socket(process, &descriptors[i], &info))
            continue;
        if (is_connection(&info.psi, from, to))
            return true;
    }
    return false;
}
