#include "helper/gateway/connection_log.h"

#include <pthread.h>

#include "helper/gateway/channel.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ConnectionLog) under_way;

static void report(const ConnectionLog *log) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_CONNECTION};
    AUTO_FREE char *path = string_format("%.*s", GATEWAY_MAX_REPORTED_BYTES, log->secret ? log->path : "");
    wire_put_text(&message, log->endpoint.host);
    wire_put_number(&message, log->endpoint.port);
    wire_put_number(&message, log->sent);
    wire_put_number(&message, log->received);
    wire_put_text(&message, log->secret ? log->secret : "");
    wire_put_text(&message, log->secret ? log->method : "");
    wire_put_text(&message, path);
    wire_put_number(&message, log->status);
    wire_put_number(&message, log->tokens);
    channel_send(&message);
}

void connection_log_begin(ConnectionLog *log) {
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&under_way, log, neighbours);
    pthread_mutex_unlock(&lock);
}

void connection_log_end(ConnectionLog *log) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(log, neighbours);
    // Under the lock, so that the gateway cannot exit between the removal and the report.
    report(log);
    pthread_mutex_unlock(&lock);
}

void connection_log_end_all(void) {
    // Never unlocked, so that none is reported twice, and no new connection carries bytes unreported.
    pthread_mutex_lock(&lock);
    for (const ConnectionLog *log = LIST_FIRST(&under_way); log; log = LIST_NEXT(log, neighbours))
        report(log);
}
