// A proxy's reply to CONNECT. Read it a byte at a time, since what follows its head belongs to the tunnel.
#pragma once

#include "lib/base/buffer.h"

enum { TUNNEL_REPLY_MAX_BYTES = 64 << 10 };

bool tunnel_reply_is_whole(const Buffer *head);
// 0 if the head does not start as HTTP/1 does.
unsigned tunnel_reply_status(const Buffer *head);
// What the first line says after its status.
char *tunnel_reply_reason(const Buffer *head);
