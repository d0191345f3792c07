// The ports at which anything on this Mac is listening. Only root can see every user's.
#pragma once

#include "lib/base/list.h"

// Adds each port in decimal, once. A UDP socket counts if it is bound and takes any sender.
void ports_in_use_list(StringList *tcp, StringList *udp);
