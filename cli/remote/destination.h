// A host to log in to.
#pragma once

#include "cli/ui/command.h"

enum { DESTINATION_NAME_SIZE = 256 };

// A user or port that is "" comes from ~/.ssh/config.
typedef struct {
    char label[2 * DESTINATION_NAME_SIZE]; // as the person knows it
    char host[DESTINATION_NAME_SIZE], user[DESTINATION_NAME_SIZE], port[8];
    const char *identity; // a private key's path, or NULL
    uint64_t timeout_ms;  // the silence that ends the connection
} Destination;

// Reads [USER@]HOST[:PORT], where an IPv6 address that has a port is in brackets.
bool destination_parse(const char *text, Destination *destination, Error *error);
// Each allows only plain characters, since a ProxyCommand may put the text into a shell's command line.
bool destination_set_host(Destination *destination, const char *text, Error *error);
bool destination_set_user(Destination *destination, const char *text, Error *error);
bool destination_set_port(Destination *destination, const char *text, Error *error);
// From --link-timeout, or its default.
bool destination_set_timeout(Destination *destination, const Arguments *arguments, Error *error);
