// A socket stays in the network namespace where it was made, whoever holds it. So root makes two inside the session's
// and hands them out, and the gateway serves them from the host's network.
#include "helper/root/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "helper/root/linux/capture.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/proto/root_protocol.h"

// 127.0.0.53, which the sandbox's resolv.conf names.
enum { RESOLVER_ADDRESS = 0x7f000035, RESOLVER_PORT = 53 };

static int host_network = -1;
static int guest = -1; // a pidfd
// Root keeps these two only until it hands them over.
static int listener = -1;
static int resolver = -1;
// A second descriptor of the listener, kept until network_capture, which may come before or after the hand-over.
static int listener_to_capture = -1;

// Returns a socket that does not block, or -1 with errno.
static int socket_inside(int family, int type) {
    if (setns(guest, CLONE_NEWNET) != 0)
        return -1;
    int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    // A gateway that was started from inside would have no way out.
    if (setns(host_network, CLONE_NEWNET) != 0)
        _exit(STATUS_REFUSED);
    return fd;
}

int network_socket(bool ipv6) {
    return socket_inside(ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM);
}

// getaddrinfo's AI_ADDRCONFIG finds nothing in a family whose only address is 127.0.0.1 or ::1. So loopback gets
// 127.0.0.53 and fe80::1 too. A failure costs only that, and is passed over.
static void add_loopback_addresses(const struct sockaddr_in *resolver_address, bool has_ipv6) {
    struct ifreq ipv4 = {.ifr_name = "lo:1"};
    memcpy(&ipv4.ifr_addr, resolver_address, sizeof *resolver_address);
    ioctl(resolver, SIOCSIFADDR, &ipv4);
    struct in6_ifreq ipv6 = {
        .ifr6_addr = {.s6_addr = {0xfe, 0x80, [15] = 1}}, .ifr6_prefixlen = 64, .ifr6_ifindex = ROOTFS_LOOPBACK_INDEX};
    if (has_ipv6)
        ioctl(listener, SIOCSIFADDR, &ipv6);
}

bool network_prepare(int process, Error *error) {
    guest = process;
    host_network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (host_network < 0)
        return error_errno(error, "cannot open the host's network namespace");
    // An IPv6 listener takes IPv4 too, but a host may lack IPv6.
    listener = network_socket(true);
    bool has_ipv6 = listener >= 0;
    if (!has_ipv6)
        listener = network_socket(false);
    if (listener < 0)
        return error_errno(error, "cannot make the gateway's socket");
    resolver = socket_inside(AF_INET, SOCK_DGRAM);
    if (resolver < 0)
        return error_errno(error, "cannot make the resolver's socket");
    struct sockaddr_in resolver_address = {
        .sin_family = AF_INET, .sin_port = htons(RESOLVER_PORT), .sin_addr = {htonl(RESOLVER_ADDRESS)}};
    add_loopback_addresses(&resolver_address, has_ipv6);
    if (bind(resolver, (struct sockaddr *)&resolver_address, sizeof resolver_address) != 0)
        return error_errno(error, "cannot bind the resolver's socket");
    // All zero after the port, this means any address in either family.
    struct sockaddr_in6 any = {.sin6_family = has_ipv6 ? AF_INET6 : AF_INET, .sin6_port = htons(GATEWAY_PORT)};
    if (bind(listener, (struct sockaddr *)&any, sizeof any) != 0)
        return error_errno(error, "cannot bind the gateway's socket");
    if (listen(listener, SOMAXCONN) != 0)
        return error_errno(error, "cannot listen on the gateway's socket");
    listener_to_capture = fcntl(listener, F_DUPFD_CLOEXEC, 0);
    if (listener_to_capture < 0)
        return error_errno(error, "cannot duplicate the gateway's socket");
    return true;
}

static bool capture(int fd, Error *error) {
    AUTO_CLOSE int routing = socket_inside(AF_NETLINK, SOCK_RAW);
    if (routing < 0)
        return error_errno(error, "cannot make a netlink socket");
    return capture_attach(fd, routing, error);
}

const char *network_capture(void) {
    // It is tried once, and later calls give the same answer.
    static Error failure;
    AUTO_CLOSE int fd = descriptor_take(&listener_to_capture);
    if (fd >= 0 && !capture(fd, &failure))
        error_wrap(&failure, "the helper cannot attach a BPF program");
    return failure.message;
}

bool network_hand_over(Message *reply, Error *error) {
    if (listener < 0)
        return error_set(error, "the session's network is already open");
    wire_put_descriptor(reply, listener);
    wire_put_descriptor(reply, resolver);
    descriptor_close(&listener);
    descriptor_close(&resolver);
    return true;
}
