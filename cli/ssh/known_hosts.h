// What known_hosts says of one host. libssh's own reader misses a key after a bad line, a tab or a carriage return, and
// a changed key would then pass for an unknown one.
#pragma once

#include "lib/base/list.h"

#define AUTO_KNOWN_HOSTS AUTO(known_hosts_free)

// A key is its type, a blank and its Base64.
typedef struct {
    StringList files; // the first is the caller's own
    char *name;       // HOST or [HOST]:PORT
    StringList keys;
    StringList portless; // listed for HOST alone: as for ssh, they vouch for a key but do not rule one out
    StringList revoked;  // for any host
} KnownHosts;

// Fills in the rest from `files`. One that cannot be read says nothing.
void known_hosts_read(KnownHosts *known, const char *host, const char *port);
// Whether one of the host's keys signs with this algorithm.
bool known_hosts_has_kind(const KnownHosts *known, const char *algorithm);
bool known_hosts_add(const KnownHosts *known, const char *key, Error *error);
void known_hosts_free(KnownHosts *known);
