// A session's subscription login: whether it gets the stored one, or may store one. login_refresh.h keeps it fresh.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "helper/supervisor/login_store.h"
#include "lib/policy/policy.h"

// Whether this is the login's secret, which has no value to find at the start. login_accept keeps it or removes it.
bool login_has_secret(const Secret *secret);
// Call it once the other secrets have their values, and the ceiling has been applied. A session that cannot use its
// login goes on without it, and says why. One that cannot make its login is refused.
bool login_accept(Error *error);
// Call it when the gateway has started, before it gets a connection.
bool login_tell_gateway(Error *error);
// Whether this is a session of `sandvault login`, in which only the vendor's client runs.
bool login_is_being_made(void);
// The stored login as it is now, if this session may use it. No such login is an error with code ENOENT.
bool login_read_own(StoredLogin *login, Error *error);

Handler login_choose;     // REQUEST_LOGIN_CHOOSE
Handler login_name_maker; // REQUEST_LOGIN_MAKER
Handler login_remove;     // REQUEST_LOGIN_REMOVE
Handler login_take_new;   // GATEWAY_ASK_STORE
