// The session's namespace has only loopback. A route makes every address local there, and a BPF program hands each
// TCP connection that is not for a loopback address to the gateway's socket, which learns what was dialled.
#include "helper/root/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/proto/root_protocol.h"

enum { LOOPBACK_INDEX = 1, NEW_SOCKET = SOCK_NONBLOCK | SOCK_CLOEXEC, RESOLVER_ADDRESS = 0x7f000035 };

static int host_network = -1, guest = -1, listener = -1, to_hand_over = -1, resolver = -1;

static int socket_inside(int family, int type) {
    int fd = setns(guest, CLONE_NEWNET) == 0 ? socket(family, type | NEW_SOCKET, 0) : -1;
    if (setns(host_network, CLONE_NEWNET) != 0)
        _exit(STATUS_REFUSED);
    return fd;
}

static bool add_route(int routes, unsigned char family) {
    // Only IPv4 needs its source named: it would use the destination, which a program would take for its own address.
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct {
            struct rtattr header;
            uint32_t value;
        } device, source;
    } request = {
        {sizeof request - (family == AF_INET ? 0 : sizeof request.source), RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE},
        {family, .rtm_table = RT_TABLE_LOCAL, RTPROT_STATIC, RT_SCOPE_HOST, RTN_LOCAL},
        {{sizeof request.device, RTA_OIF}, LOOPBACK_INDEX},
        {{sizeof request.source, RTA_PREFSRC}, htonl(INADDR_LOOPBACK)}};
    // The kernel has answered by the time that send returns, and only if it refuses.
    return send(routes, &request, request.header.nlmsg_len, 0) > 0 && recv(routes, &request, sizeof request, 0) < 0;
}

// The kernel is given the attributes only up to `last`, since C leaves the rest of a union unspecified.
#define BPF(command, last, ...)                                                                                        \
    (int)syscall(SYS_bpf, command, &(union bpf_attr){__VA_ARGS__}, offsetof(union bpf_attr, last) + 4)

// if (destination is not 127.x.x.x or ::1 && (socket = map[0])) assign(socket), release(socket); return SK_PASS
// Each row is an operation, two registers, an offset and a constant. A jump's offset counts the rows that it skips.
static int load_program(int map) {
    const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, 6, 1},
        {BPF_LDX | BPF_MEM | BPF_B, 2, 6, offsetof(struct bpf_sk_lookup, local_ip4)},
        {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, 18, 127},
        {BPF_LDX | BPF_MEM | BPF_W, 2, 6, offsetof(struct bpf_sk_lookup, local_ip6[0])},
        {BPF_JMP | BPF_JNE | BPF_K, 2, 0, 2, 0},
        {BPF_LDX | BPF_MEM | BPF_W, 2, 6, offsetof(struct bpf_sk_lookup, local_ip6[3])},
        {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, 14, (int32_t)htonl(1)},
        {BPF_ST | BPF_MEM | BPF_W, 10, 0, -4, 0},
        {BPF_ALU64 | BPF_MOV | BPF_X, 2, 10},
        {BPF_ALU64 | BPF_ADD, 2, 0, 0, -4},
        {BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map},
        {0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_lookup_elem},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 7, 0},
        {BPF_ALU64 | BPF_MOV | BPF_X, 7, 0},
        {BPF_ALU64 | BPF_MOV | BPF_X, 1, 6},
        {BPF_ALU64 | BPF_MOV | BPF_X, 2, 7},
        {BPF_ALU64 | BPF_MOV | BPF_K, 3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_sk_assign}, // does nothing for UDP
        {BPF_ALU64 | BPF_MOV | BPF_X, 1, 7},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_sk_release},
        {BPF_ALU64 | BPF_MOV | BPF_K, 0, .imm = SK_PASS},
        {BPF_JMP | BPF_EXIT},
    };
    return BPF(BPF_PROG_LOAD, expected_attach_type, .prog_type = BPF_PROG_TYPE_SK_LOOKUP, .insn_cnt = COUNT_OF(code),
               .insns = (uintptr_t)code, .license = (uintptr_t) "", .expected_attach_type = BPF_SK_LOOKUP);
}

// The link is left open, and so lasts as long as this monitor.
static bool capture(void) {
    AUTO_CLOSE int map = BPF(BPF_MAP_CREATE, max_entries, .map_type = BPF_MAP_TYPE_SOCKMAP, 4, 4, 1);
    AUTO_CLOSE int program = map < 0 ? -1 : load_program(map);
    AUTO_CLOSE int namespace = ioctl(listener, SIOCGSKNS), routes = socket_inside(AF_NETLINK, SOCK_RAW);
    uintptr_t key = (uintptr_t) & (int){0}, value = (uintptr_t)&listener;
    // A host may lack IPv6.
    return program >= 0 && BPF(BPF_MAP_UPDATE_ELEM, flags, .map_fd = map, .key = key, .value = value) == 0 &&
           BPF(BPF_LINK_CREATE, link_create.flags,
               .link_create = {.prog_fd = program, .target_fd = namespace, .attach_type = BPF_SK_LOOKUP}) >= 0 &&
           (add_route(routes, AF_INET6), add_route(routes, AF_INET));
}

bool network_prepare(int process, Error *error) {
    guest = process;
    host_network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    struct sockaddr_in names = {AF_INET, htons(53), {htonl(RESOLVER_ADDRESS)}};
    bool ipv6 = (listener = network_socket(true)) >= 0;
    listener = ipv6 ? listener : network_socket(false);
    // With no address in it, this reads the same in either family.
    struct sockaddr_in6 any = {ipv6 ? AF_INET6 : AF_INET, htons(GATEWAY_PORT)};
    to_hand_over = fcntl(listener, F_DUPFD_CLOEXEC, 0);
    resolver = socket_inside(AF_INET, SOCK_DGRAM);
    // With no address but 127.0.0.1 and ::1, getaddrinfo's AI_ADDRCONFIG finds nothing in either family.
    ioctl(resolver, SIOCSIFADDR, &(struct ifreq){.ifr_name = "lo:1", .ifr_addr = {AF_INET, {0, 0, 127, 0, 0, 53}}});
    if (ipv6)
        ioctl(listener, SIOCSIFADDR, &(struct in6_ifreq){{.s6_addr = {0xfe, 0x80, [15] = 1}}, 64, LOOPBACK_INDEX});
    return (bind(listener, (void *)&any, sizeof any) == 0 && listen(listener, SOMAXCONN) == 0 &&
            bind(resolver, (void *)&names, sizeof names) == 0) ||
           error_errno(error, "cannot make the gateway's sockets");
}

const char *network_capture(void) {
    static Error failure;
    if (listener >= 0 && !capture())
        error_errno(&failure, "the helper cannot attach a BPF program");
    descriptor_close(&listener);
    return failure.message;
}

bool network_hand_over(Message *reply, Error *error) {
    AUTO_CLOSE int stream = descriptor_take(&to_hand_over), datagrams = descriptor_take(&resolver);
    wire_put_descriptor(reply, stream);
    wire_put_descriptor(reply, datagrams);
    return stream >= 0 || error_set(error, "the session's network is already open");
}

int network_socket(bool ipv6) {
    return socket_inside(ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM);
}
