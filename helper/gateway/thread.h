// The gateway gives each connection a thread, so that the code for one reads from top to bottom.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// With `thread` NULL it is detached: nobody waits for it.
bool gateway_thread_start(pthread_t *thread, void *(*work)(void *), void *context);
