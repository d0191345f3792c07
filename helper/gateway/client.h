// The client's side of a connection: its socket, and what has been read from it and not yet used. The client is a
// program in the session, or for a published port a program on the host.
#pragma once

#include "helper/gateway/http.h"

enum { CLIENT_HEAD_TIMEOUT_MS = 10000, CLIENT_IDLE_TIMEOUT_MS = 120000 };

typedef struct {
    int fd;
    Buffer pending;
    Buffer outgoing; // as it goes on the wire, and not yet sent
    bool is_cut_off; // it is to be reset, and not ended
    // On a connection that is decrypted.
    struct ssl_st *tls;
    Buffer encrypted;      // as it came off the wire
    size_t encrypted_used; // of that, by OpenSSL
} Client;

// Leaves the socket open.
void client_free(Client *client);
// Reads once from the socket, into `encrypted` if the connection is decrypted. It fails as client_read_more does.
bool client_receive(Client *client, int64_t deadline);
// Reads some more into `pending`. False with errno 0 at the end of the input, and with ETIMEDOUT at the deadline.
bool client_read_more(Client *client, int64_t deadline);
// Takes a request's head off the input. Its time limit starts now, so call this once its first byte is pending.
bool client_read_head(Client *client, HttpHead *head, Error *error);
// Adds to `outgoing`, and sends nothing yet.
bool client_queue(Client *client, const void *bytes, size_t size);
// Sends all that is queued.
bool client_flush(Client *client);
// Sends as much of it as goes without waiting.
bool client_flush_some(Client *client);
// Tells the client that all has been sent.
void client_finish_sending(Client *client);
// The client must not take a reply that was cut short for a whole one, so its connection will end with a reset.
void client_cut_off(Client *client);
bool client_send_text(Client *client, const char *text);
// Sends a whole reply, after which the connection can only be closed.
void client_send_last_reply(Client *client, const char *status, const char *headers, const char *body);
// A last reply whose status is the error's code. Its body is text, or an error in JSON as a model's API would send.
void client_refuse(Client *client, const Error *error, bool as_json);
