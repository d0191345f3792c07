// A secret's value, which for a renewable one is asked of the supervisor. Any thread but the main one may call these.
#pragma once

#include "helper/gateway/brokered_secret.h"

// A copy of the present value. NULL, with an error of code 403, if there is none to be had.
char *secret_value_get(BrokeredSecret *brokered, Error *error);
// For when a server has refused `stale`. Whether there is another value now.
bool secret_value_renew(BrokeredSecret *brokered, const char *stale);
// Adds the present value, and the last few before it, which a server may still accept.
void secret_value_list_recent(BrokeredSecret *brokered, StringList *values);
