// Credentials in a request: where a secret's value may go, the swap of its placeholder for that value, and how to tell
// a credential that the agent has brought. Nothing here does input or output.
#pragma once

#include "helper/gateway/brokered_secret.h"
#include "helper/gateway/http.h"

// Whether the secret's value may go into this header: one of its `headers`, or with none, one of the usual ones.
bool credential_header_is_for(const Secret *secret, const char *name);
// Whether a header's name says that it holds a credential.
bool credential_header_is_likely(const char *name);

// Whether a header's value holds a placeholder of the secret, within Basic credentials too.
bool credential_shows_placeholder(const BrokeredSecret *brokered, const char *header);
// The same for one particular placeholder.
bool credential_shows(const char *placeholder, const char *header);
// A header's value with the secret's `value` for each placeholder. NULL if it has none.
char *credential_swap(const BrokeredSecret *brokered, const char *value, const char *header);

// Whether a header's value could be a credential other than a placeholder of one of the session's secrets.
bool credential_is_foreign(const char *header);
// Whether the value of Sec-WebSocket-Protocol speaks of a credential.
bool credential_is_in_protocols(const char *protocols);
// The name of a query's first parameter that holds such a credential, or NULL. With `counts_plain_words`, so do
// parameters named just "key" or "token", which download addresses use for their own ends.
char *credential_find_in_query(const char *query, bool counts_plain_words);
