// Gives the gateway a login's access token, and has it refreshed when it is about to expire or has been refused.
//
// A refresh token works once, and all the caller's sessions share it. So only the session that holds the login's lock
// may use it. That session's gateway makes the request, and its supervisor saves the new tokens before it gives them
// out or lets go of the lock. The others try the lock on a timer, and then find the new tokens in the store.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "helper/supervisor/secret_store.h"

// Makes `secret` renewable. The first two must last as long as the session.
void login_refresh_begin(const char *agent_name, const SealedFile *login_file, const char *secret);
// For the session's end. If a refresh is under way, this waits for its tokens, which may be the only ones that work.
void login_refresh_finish(void);
// For when the gateway has gone, so that no answer can come.
void login_refresh_abandon(void);

Handler login_refresh_take_outcome; // GATEWAY_REFRESHED
