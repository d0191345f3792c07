#include "helper/root/linux/capture.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"

// BPF's registers, by their use here. A call overwrites all but the last three.
enum {
    RESULT = BPF_REG_0, // of a call, and of the program
    ARGUMENT_1 = BPF_REG_1,
    ARGUMENT_2 = BPF_REG_2,
    ARGUMENT_3 = BPF_REG_3,
    ADDRESS_PART = BPF_REG_4,
    LOOKUP = BPF_REG_6,  // the kernel's struct bpf_sk_lookup, which describes the connection
    GATEWAY = BPF_REG_7, // the listening socket
    STACK = BPF_REG_10,
};

// Where the map's key is, relative to STACK.
enum { KEY_OFFSET = -4 };

static struct bpf_insn instruction(int code, int to, int from, int offset, int32_t value) {
    return (struct bpf_insn){.code = code, .dst_reg = to, .src_reg = from, .off = offset, .imm = value};
}

#define COPY(to, from) instruction(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define SET(to, value) instruction(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value)
#define ADD(to, value) instruction(BPF_ALU64 | BPF_ADD, to, 0, 0, value)
#define LOAD(to, size, field)                                                                                          \
    instruction(BPF_LDX | BPF_MEM | size, to, LOOKUP, offsetof(struct bpf_sk_lookup, field), 0)
#define STORE(offset, value) instruction(BPF_ST | BPF_MEM | BPF_W, STACK, 0, offset, value)
#define CALL(function) instruction(BPF_JMP | BPF_CALL, 0, 0, 0, function)
#define EXIT instruction(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
// This one takes two slots.
#define SET_MAP(to, fd) instruction(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, fd), instruction(0, 0, 0, 0, 0)
// It holds a label until resolve_jumps makes that a distance.
#define JUMP_IF(subject, test, value, label) instruction(BPF_JMP | test, subject, 0, label, value)

// The index of each instruction that is jumped to. The compiler warns if a label would overwrite an instruction, and
// the kernel refuses a program with a gap.
enum { TO_GATEWAY = 7, CARRY_ON = 21 };

// The kernel counts a jump from the instruction after it.
static void resolve_jumps(struct bpf_insn *code, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (code[i].code == (BPF_JMP | BPF_JEQ) || code[i].code == (BPF_JMP | BPF_JNE))
            code[i].off = (int16_t)(code[i].off - (int)i - 1);
}

static int bpf(enum bpf_cmd command, union bpf_attr *attributes) {
    return (int)syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

// The kernel runs this to find the listener for each new connection. `map` holds the gateway's socket under the key 0.
static int load_program(int map) {
    struct bpf_insn code[] = {
        COPY(LOOKUP, ARGUMENT_1),
        // 127.x.x.x and ::1 are left to the session's own servers. The address of the other family reads as zero.
        LOAD(ADDRESS_PART, BPF_B, local_ip4),
        JUMP_IF(ADDRESS_PART, BPF_JEQ, 127, CARRY_ON),
        LOAD(ADDRESS_PART, BPF_W, local_ip6[0]),
        JUMP_IF(ADDRESS_PART, BPF_JNE, 0, TO_GATEWAY),
        LOAD(ADDRESS_PART, BPF_W, local_ip6[3]),
        JUMP_IF(ADDRESS_PART, BPF_JEQ, (int32_t)htonl(1), CARRY_ON),

        // gateway = map_lookup_elem(map, &key), which finds nothing once the socket has been closed.
        [TO_GATEWAY] = STORE(KEY_OFFSET, 0),
        SET_MAP(ARGUMENT_1, map),
        COPY(ARGUMENT_2, STACK),
        ADD(ARGUMENT_2, KEY_OFFSET),
        CALL(BPF_FUNC_map_lookup_elem),
        JUMP_IF(RESULT, BPF_JEQ, 0, CARRY_ON),
        COPY(GATEWAY, RESULT),
        // sk_assign(lookup, gateway, 0), which does nothing for UDP.
        COPY(ARGUMENT_1, LOOKUP),
        COPY(ARGUMENT_2, GATEWAY),
        SET(ARGUMENT_3, 0),
        CALL(BPF_FUNC_sk_assign),
        // sk_release(gateway)
        COPY(ARGUMENT_1, GATEWAY),
        CALL(BPF_FUNC_sk_release),

        // With the socket that was assigned, or else with the kernel's usual search.
        [CARRY_ON] = SET(RESULT, SK_PASS),
        EXIT,
    };
    resolve_jumps(code, COUNT_OF(code));
    // The kernel wants every unused byte to be zero, which C does not promise of a union's initialiser.
    union bpf_attr load;
    memset(&load, 0, sizeof load);
    load.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    load.expected_attach_type = BPF_SK_LOOKUP;
    load.insns = (uintptr_t)code;
    load.insn_cnt = COUNT_OF(code);
    load.license = (uintptr_t) "";
    return bpf(BPF_PROG_LOAD, &load);
}

static int create_map(void) {
    union bpf_attr create;
    memset(&create, 0, sizeof create);
    create.map_type = BPF_MAP_TYPE_SOCKMAP;
    create.key_size = sizeof(int);
    create.value_size = sizeof(int);
    create.max_entries = 1;
    return bpf(BPF_MAP_CREATE, &create);
}

static bool put_in_map(int map, int listener) {
    int key = 0;
    union bpf_attr update;
    memset(&update, 0, sizeof update);
    update.map_fd = map;
    update.key = (uintptr_t)&key;
    update.value = (uintptr_t)&listener;
    return bpf(BPF_MAP_UPDATE_ELEM, &update) == 0;
}

// The descriptor that this makes is left open, so the program stays attached for as long as the monitor lives.
static bool attach_program(int program, int namespace) {
    union bpf_attr attach;
    memset(&attach, 0, sizeof attach);
    attach.link_create.prog_fd = program;
    attach.link_create.target_fd = namespace;
    attach.link_create.attach_type = BPF_SK_LOOKUP;
    return bpf(BPF_LINK_CREATE, &attach) >= 0;
}

// As `ip route add local default dev lo table local` does.
static bool add_local_route(int routing, unsigned char family, Error *error) {
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct {
            struct rtattr header;
            uint32_t value;
        } device, source;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = RTM_NEWROUTE,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE},
        .route = {.rtm_family = family,
                  .rtm_table = RT_TABLE_LOCAL,
                  .rtm_protocol = RTPROT_STATIC,
                  .rtm_scope = RT_SCOPE_HOST,
                  .rtm_type = RTN_LOCAL},
        .device = {{sizeof request.device, RTA_OIF}, ROOTFS_LOOPBACK_INDEX},
        .source = {{sizeof request.source, RTA_PREFSRC}, htonl(INADDR_LOOPBACK)},
    };
    // Only IPv4 needs a source named. It would use the destination, which a program would then take for its own
    // address.
    if (family != AF_INET)
        request.header.nlmsg_len -= sizeof request.source;
    if (send(routing, &request, request.header.nlmsg_len, 0) < 0)
        return error_errno(error, "cannot ask for a route");
    // The kernel answers only to refuse, and has done so by the time that send returns.
    if (recv(routing, &request, sizeof request, 0) >= 0)
        return error_set(error, "the kernel refuses a route");
    return true;
}

bool capture_attach(int listener, int routing, Error *error) {
    AUTO_CLOSE int map = create_map();
    if (map < 0)
        return error_errno(error, "cannot make a map of sockets");
    if (!put_in_map(map, listener))
        return error_errno(error, "cannot put the gateway's socket in the map");
    AUTO_CLOSE int program = load_program(map);
    if (program < 0)
        return error_errno(error, "cannot load the program");
    AUTO_CLOSE int namespace = ioctl(listener, SIOCGSKNS);
    if (namespace < 0)
        return error_errno(error, "cannot open the session's network namespace");
    if (!attach_program(program, namespace))
        return error_errno(error, "cannot attach the program to the namespace");
    // The routes come last. With them and no program, a connection to any address would reach the session's own
    // servers. A host may lack IPv6, so that one may fail.
    add_local_route(routing, AF_INET6, &(Error){0});
    return add_local_route(routing, AF_INET, error);
}
