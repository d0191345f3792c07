// The far side of a peer's connection. What comes from there passes to the peer unread, on a thread of its own.
#pragma once

#include <pthread.h>

#include "helper/gateway/client.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/dial.h"

// Start one as `Uplink uplink = {.peer = peer, .fd = -1}`.
typedef struct {
    Peer *peer;
    int fd;
    const CompanyProxy *proxy; // if this leads to a proxy that takes plain requests
    Visit visit;
    pthread_t thread;
    atomic_bool keeps_peer; // the peer's connection outlives this one
} Uplink;

// Dials, sends the peer `greeting` if it is not NULL, and starts passing bytes back.
bool uplink_open(Uplink *uplink, const DialRequest *request, const char *greeting, Error *error);
// Starts passing bytes back from a connection that leads to no host, and so is not reported.
bool uplink_adopt(Uplink *uplink, int fd);
bool uplink_send(Uplink *uplink, const void *bytes, size_t size);
// Passes on the peer's next `size` bytes, or with PUMP_ALL all that it will send. False if that many did not get there.
bool uplink_pass(Uplink *uplink, uint64_t size);
// The peer has no more to say. Waits until the far side has none either.
void uplink_finish(Uplink *uplink);
// Hangs up but leaves the peer connected. With `patient`, what the far side still has to say is passed on first.
void uplink_drop(Uplink *uplink, bool patient);
