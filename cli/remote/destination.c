#include "cli/remote/destination.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/units.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { DEFAULT_TIMEOUT_MS = 20000, MIN_TIMEOUT_MS = 1000 };

static bool set_name(char *name, const char *text, const char *characters, const char *kind, Error *error) {
    size_t length = strlen(text);
    bool fits = length > 0 && length < DESTINATION_NAME_SIZE;
    // With a dash first, it could be taken for an option.
    bool is_plain = text[0] != '-' && strspn(text, characters) == length;
    if (!fits || !is_plain)
        return error_set(error, "'%.300s' is not a %s", text, kind);
    memcpy(name, text, length + 1);
    return true;
}

bool destination_set_host(Destination *destination, const char *text, Error *error) {
    return set_name(destination->host, text, NAME_CHARACTERS ":%", "host's name or address", error);
}

bool destination_set_user(Destination *destination, const char *text, Error *error) {
    return set_name(destination->user, text, NAME_CHARACTERS "@", "user's name", error);
}

bool destination_set_port(Destination *destination, const char *text, Error *error) {
    uint64_t port = 0;
    if (!units_parse_count(text, 1, UINT16_MAX, &port, error))
        return error_set(error, "'%.300s' is not a port", text);
    snprintf(destination->port, sizeof destination->port, "%u", (uint16_t)port);
    return true;
}

// Cuts the port, and any brackets, off `*host`. Returns the port, or NULL if there is none.
static const char *cut_port(char **host) {
    char *text = *host;
    char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    if (bracket && (bracket[1] == '\0' || bracket[1] == ':')) {
        *bracket = '\0';
        *host = text + 1;
        return bracket[1] == ':' ? bracket + 2 : NULL;
    }
    // With more than one colon it is an IPv6 address.
    char *colon = strchr(text, ':');
    if (!colon || colon != strrchr(text, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

bool destination_parse(const char *text, Destination *destination, Error *error) {
    snprintf(destination->label, sizeof destination->label, "%s", text);
    AUTO_FREE char *copy = string_copy(text);
    char *host = copy;
    // The last, since a user's name may have one of its own.
    char *at = strrchr(copy, '@');
    if (at) {
        *at = '\0';
        host = at + 1;
        if (!destination_set_user(destination, copy, error))
            return false;
    }
    const char *port = cut_port(&host);
    if (!destination_set_host(destination, host, error))
        return false;
    if (port && !destination_set_port(destination, port, error))
        return false;
    return true;
}

bool destination_set_timeout(Destination *destination, const Arguments *arguments, Error *error) {
    destination->timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!arguments_duration(arguments, "link-timeout", &destination->timeout_ms, error))
        return false;
    if (destination->timeout_ms < MIN_TIMEOUT_MS)
        return error_set(error, "--link-timeout must be 1s or more");
    return true;
}
