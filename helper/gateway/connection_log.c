#include "helper/gateway/connection_log.h"

#include <pthread.h>

#include "helper/gateway/channel.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Visit) visits;

static void report(const Visit *visit) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_VISITED};
    AUTO_FREE char *path = string_format("%.*s", GATEWAY_MAX_REPORTED_BYTES, visit->secret ? visit->path : "");
    wire_put_text(&message, visit->endpoint.host);
    wire_put_number(&message, visit->endpoint.port);
    wire_put_number(&message, visit->sent);
    wire_put_number(&message, visit->received);
    wire_put_text(&message, visit->secret ? visit->secret : "");
    wire_put_text(&message, visit->secret ? visit->method : "");
    wire_put_text(&message, path);
    wire_put_number(&message, visit->status);
    wire_put_number(&message, visit->tokens);
    channel_send(&message);
}

void visit_begin(Visit *visit) {
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&visits, visit, link);
    pthread_mutex_unlock(&lock);
}

void visit_end(Visit *visit) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(visit, link);
    report(visit);
    pthread_mutex_unlock(&lock);
}

void visit_end_all(void) {
    pthread_mutex_lock(&lock);
    for (const Visit *visit = LIST_FIRST(&visits); visit; visit = LIST_NEXT(visit, link))
        report(visit);
}
