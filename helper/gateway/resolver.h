// The session's name server. It asks nobody: each allowed name gets a stand-in address of its own, by which the
// gateway knows the name again when a connection arrives.
#pragma once

#include "lib/base/address.h"

// Answers on a UDP socket, for good, from a thread of its own. There can be only one.
bool resolver_start(int fd);
// False unless `address` stands for a name.
bool resolver_find_name(const Address *address, char name[HOST_SIZE]);
