// The client's side of a connection: its socket, and what has been read from it and not yet used. The client is a
// program in the session, or for a published port a program on the host.
#pragma once

#include "helper/gateway/http.h"

enum { CLIENT_HEAD_TIMEOUT_MS = 10000, CLIENT_IDLE_TIMEOUT_MS = 120000 };

typedef struct {
    int fd;
    Buffer pending;
} Client;

// Reads some more into `pending`. False with errno 0 at the end of the input, and with ETIMEDOUT at the deadline.
bool client_read_more(Client *client, int64_t deadline);
// Takes a request's head off the input. Its time limit starts now, so call this once its first byte is pending.
bool client_read_head(Client *client, HttpHead *head, Error *error);
bool client_send_text(Client *client, const char *text);
// Sends a whole reply, after which the connection can only be closed.
void client_send_last_reply(Client *client, const char *status, const char *headers, const char *body);
// A last reply whose status is the error's code. Its body is text, or an error in JSON as a model's API would send.
void client_refuse(Client *client, const Error *error, bool as_json);
