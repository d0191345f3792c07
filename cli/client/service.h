// The CLI's connection to the helper. lib/proto/protocol.h lists what can be asked.
#pragma once

#include "lib/proto/project_info.h"
#include "lib/proto/protocol.h"
#include "lib/proto/session_info.h"

#define AUTO_SERVICE AUTO(service_close)
#define NO_SERVICE ((Service){.fd = -1})

// Start one as `AUTO_SERVICE Service service = NO_SERVICE`.
typedef struct {
    int fd;
    char version[32];
    char id[SESSION_ID_LENGTH + 1]; // of the session, if this connection starts one
    ProjectList projects;           // the caller's, as they were on connecting
} Service;

typedef struct {
    SessionInfo *items;
    size_t count;
} SessionList;

// The error has code ECONNREFUSED if no helper runs.
bool service_connect(Service *service, Error *error);
// Its two halves, for a caller that has other work to do meanwhile.
bool service_dial(Service *service, Error *error);
bool service_await_greeting(Service *service, Error *error);
// `reply` may be NULL.
bool service_call(const Service *service, const Message *request, Message *reply, Error *error);
// The two halves of a call, for a caller that has other work to do meanwhile.
bool service_send(const Service *service, const Message *request, Error *error);
bool service_await(const Service *service, Message *reply, Error *error);
void service_close(Service *service);

// The caller's running sessions, oldest first.
bool service_list_sessions(const Service *service, SessionList *sessions, Error *error);
void session_list_free(SessionList *sessions);
// A socket to that session's supervisor, which takes CONTROL messages, or -1.
int service_connect_session(const Service *service, const char *id, Error *error);
// Sends CONTROL_STOP down such a socket, and waits until the session is gone.
bool service_stop_session(int control, Error *error);
