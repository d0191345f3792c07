// The names that /etc/hosts gives this machine's loopback. In a session they lead to its own.
#pragma once

#include "lib/policy/policy.h"

// Adds each as NAME=ADDRESS. Not for use from two threads at once.
void local_names_read(StringList *names);
// Removes each that an allow rule names, since the policy means the host's loopback by it.
void local_names_drop_allowed(const Policy *policy, StringList *names);
