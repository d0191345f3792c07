// The gateway's part in a subscription login. The access token is a renewable secret like any other. This file stands
// between the client and the vendor's token endpoint, and makes the refreshes that the supervisor orders.
#pragma once

#include "helper/gateway/fetch.h"
#include "lib/proto/wire.h"

// For the main thread. The first comes before any connection, and only if the session has a login.
bool login_take_settings(Message *message, Error *error);      // GATEWAY_LOGIN
bool login_take_refresh_order(Message *message, Error *error); // GATEWAY_REFRESH

// Refuses, with code 403, a request that could revoke the login, or get the agent a credential of its own.
bool login_check_request(const Fetch *fetch, Error *error);
bool login_is_for_token_endpoint(const Fetch *fetch);
// Answers such a request once it has been judged, and ends the connection. If it is refused, nothing has been sent, and
// the error's code is the status.
bool login_answer(Fetch *fetch, Error *error);
