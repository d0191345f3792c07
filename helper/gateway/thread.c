#include "helper/gateway/thread.h"

// jansson recurses once for each level of a document, and allows 2,048. Only the pages that are touched take memory.
enum { STACK_BYTES = 4 << 20 };

bool gateway_thread_start(pthread_t *thread, void *(*work)(void *), void *context) {
    pthread_attr_t attributes;
    pthread_t detached;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, thread ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
    int failure = pthread_create(thread ? thread : &detached, &attributes, work, context);
    pthread_attr_destroy(&attributes);
    return failure == 0;
}
