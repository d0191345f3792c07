// A request of git-lfs that shows a ticket, at LFS_TICKET_PATH on the gateway's own address. It goes where the ticket
// says, with the credentials that the ticket holds. That host needs no allow rule, since the repository's own server
// has named it, and the agent chooses nothing of the address.
#pragma once

#include "helper/gateway/fetch.h"

// The parts of such a request that its Fetch points to. Start one as {0}.
typedef struct {
    HttpHead head; // as the server is to get it
    char *query;
} TicketRequest;

// Fills in and judges a Fetch that has only its head and body. An error's code is the status with which to refuse.
bool lfs_tickets_admit(Fetch *fetch, const char *target, TicketRequest *request, Error *error);
void ticket_request_free(TicketRequest *request);
