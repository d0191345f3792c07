// The caller's stored secrets. No request gives a value back.
#pragma once

#include "helper/supervisor/secret_store.h"
#include "helper/supervisor/supervisor.h"

const SecretStore *secrets_of_caller(void);
// The caller's own, or else the organisation's. If neither has one of that name, the error's code is ENOENT.
bool secrets_find(const char *name, StoredSecret *secret, Error *error);

Handler secrets_set;    // REQUEST_SECRET_SET
Handler secrets_list;   // REQUEST_SECRET_LIST
Handler secrets_remove; // REQUEST_SECRET_REMOVE
