// Which of its keys says where a secret's value is kept.
#pragma once

#include "lib/policy/policy.h"

typedef enum { SECRET_FROM_ELSEWHERE, SECRET_FROM_COMMAND, SECRET_FROM_FILE } SecretSource;

// An agent calls a tool at will, and is not kept from the tool's files. So a tool's secret may have neither key.
bool secret_check_for_tool(const Secret *secret, Error *error);
// Of a command and a file, that of the later layer counts. Either is an error in a secret that has no url.
bool secret_choose_source(const Secret *secret, SecretSource *source, Error *error);
