// What the audit log is told of one connection to a host, or of one brokered request. It is counted while it lasts,
// and reported to the supervisor once.
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "helper/gateway/target.h"

typedef struct ConnectionLog {
    LIST_ENTRY(ConnectionLog) neighbours;
    Endpoint endpoint;
    const char *secret, *method, *path; // NULL unless brokered
    _Atomic uint64_t sent, received;    // bytes, to and from the server
    _Atomic uint64_t status, tokens;    // of a brokered request's reply
} ConnectionLog;

// `log` must stay where it is until it ends.
void connection_log_begin(ConnectionLog *log);
void connection_log_end(ConnectionLog *log);
// Reports those still under way, as the gateway exits. After this any thread that begins or ends one waits for good.
void connection_log_end_all(void);
