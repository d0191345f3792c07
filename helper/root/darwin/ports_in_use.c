// This asks each process for its sockets, as lsof does. The kernel's own table, which netstat reads, has a private
// layout, and from macOS 27 on is no longer shown whole to every program.
#include "helper/root/darwin/ports_in_use.h"

#include <arpa/inet.h>
#include <libproc.h>

#include "lib/base/darwin/descriptors.h"
#include "lib/base/memory.h"

enum { ROOM_FOR_MORE = 256 };

static void add_port(StringList *ports, const struct in_sockinfo *socket) {
    list_adopt(ports, string_format("%u", ntohs((uint16_t)socket->insi_lport)));
}

static void add_if_listening(const struct socket_info *socket, StringList *tcp, StringList *udp) {
    const struct tcp_sockinfo *stream = &socket->soi_proto.pri_tcp;
    if (socket->soi_kind == SOCKINFO_TCP && stream->tcpsi_state == TSI_S_LISTEN)
        add_port(tcp, &stream->tcpsi_ini);
    const struct in_sockinfo *datagrams = &socket->soi_proto.pri_in;
    if (socket->soi_kind == SOCKINFO_IN && datagrams->insi_lport != 0 && datagrams->insi_fport == 0)
        add_port(udp, datagrams);
}

static void list_process(pid_t process, StringList *tcp, StringList *udp) {
    size_t count = 0;
    AUTO_FREE struct proc_fdinfo *descriptors = descriptors_list(process, &count);
    for (size_t i = 0; i < count; i++) {
        struct socket_fdinfo info;
        if (descriptors_describe_socket(process, &descriptors[i], &info))
            add_if_listening(&info.psi, tcp, udp);
    }
}

void ports_in_use_list(StringList *tcp, StringList *udp) {
    size_t room = (size_t)proc_listpids(PROC_ALL_PIDS, 0, NULL, 0) / sizeof(pid_t) + ROOM_FOR_MORE;
    AUTO_FREE pid_t *processes = memory_allocate(room, sizeof *processes);
    int size = proc_listpids(PROC_ALL_PIDS, 0, processes, (int)(room * sizeof *processes));
    for (int i = 0; i < size / (int)sizeof *processes; i++)
        list_process(processes[i], tcp, udp);
}
