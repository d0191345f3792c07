// What a program inside can ask of its supervisor, on the socket INSIDE_SOCKET in AGENT_ROOT. The asker is the agent,
// so no request here may grant anything. A new one is a type in lib/proto/protocol.h and a row in inside.c.
#pragma once

#include "lib/proto/wire.h"

// One connection, which carries one request and its reply.
typedef struct InsideCall InsideCall;

// If a handler returns false, its error is the reply. Otherwise it must call inside_reply, at once or later.
typedef bool InsideHandler(InsideCall *call, Message *request, Error *error);
// Ends the call. `reply` may be NULL for one with no fields; with a `failure`, that is sent instead. A reply must
// hold no descriptor: the kernel limits how many one uid may have in flight, and all supervisors share a uid, so an
// agent that left them unread could stall every session.
void inside_reply(InsideCall *call, Message *reply, const Error *failure);
// The connection, for a handler that passes it on. The call still owns it.
int inside_connection(const InsideCall *call);
// `abandon` gets the call if the asker hangs up before the reply. The call is then over.
void inside_on_hang_up(InsideCall *call, void (*abandon)(const void *call));

// Takes the listening socket over.
void inside_serve(int listener);
