// The gateway's questions to its supervisor about git and Git LFS. Each waits for its answer, and each refusal is an
// error with code 403.
#pragma once

#include "helper/gateway/target.h"
#include "lib/base/json.h"
#include "lib/proto/git_protocol.h"

// Whether the person allows a change to a `repository` such as "github.com/acme/app.git". `what` names it in the error,
// such as "the push".
bool git_channel_approve(const char *repository, GitChange change, const char *question, const char *what,
                         Error *error);
// Whether a host that an LFS server has named passes network.deny and the ceiling.
bool git_channel_check_host(const Endpoint *endpoint, Error *error);
// The contents of a ticket that a bridge has sealed, or NULL.
json_t *git_channel_open_ticket(const char *ticket);
