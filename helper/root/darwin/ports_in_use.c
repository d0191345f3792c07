// This asks each process for its sockets, as lsof does. The kernel's own table, which netstat reads, has a private
// layout, and from macOS 27 on is no longer shown whole to every program.
#include "helper/root/darwin/ports_in_use.h"

#include <arpa/inet.h>
#include <libproc.h>

#include "lib/base/darwin/descriptors.h"
#include "lib/base/memory.h"

enum { ROOM_FOR_MORE = 256 };

// Many processes may hold one socket, so each port is noted here before it is listed.
typedef struct {
    bool tcp[UINT16_MAX + 1], udp[UINT16_MAX + 1];
} Ports;

static void note_if_listening(const struct socket_info *socket, Ports *ports) {
    const struct tcp_sockinfo *stream = &socket->soi_proto.pri_tcp;
    if (socket->soi_kind == SOCKINFO_TCP && stream->tcpsi_state == TSI_S_LISTEN)
        ports->tcp[ntohs((uint16_t)stream->tcpsi_ini.insi_lport)] = true;
    const struct in_sockinfo *datagrams = &socket->soi_proto.pri_in;
    if (socket->soi_kind == SOCKINFO_IN && datagrams->insi_fport == 0)
        ports->udp[ntohs((uint16_t)datagrams->insi_lport)] = true;
}

static void note_process(pid_t process, Ports *ports) {
    size_t count = 0;
    AUTO_FREE struct proc_fdinfo *descriptors = descriptors_list(process, &count);
    for (size_t i = 0; i < count; i++) {
        struct socket_fdinfo info;
        if (descriptors_describe_socket(process, &descriptors[i], &info))
            note_if_listening(&info.psi, ports);
    }
}

void ports_in_use_list(StringList *tcp, StringList *udp) {
    size_t room = (size_t)proc_listpids(PROC_ALL_PIDS, 0, NULL, 0) / sizeof(pid_t) + ROOM_FOR_MORE;
    AUTO_FREE pid_t *processes = memory_allocate(room, sizeof *processes);
    int size = proc_listpids(PROC_ALL_PIDS, 0, processes, (int)(room * sizeof *processes));
    AUTO_FREE Ports *ports = memory_allocate(1, sizeof *ports);
    for (int i = 0; i < size / (int)sizeof *processes; i++)
        note_process(processes[i], ports);
    for (unsigned port = 1; port <= UINT16_MAX; port++) {
        if (ports->tcp[port])
            list_adopt(tcp, string_format("%u", port));
        if (ports->udp[port])
            list_adopt(udp, string_format("%u", port));
    }
}
