#include "cli/remote/destination.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/units.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { DEFAULT_PATIENCE_MS = 20000, LEAST_PATIENCE_MS = 1000 };

static bool set_name(char *name, const char *text, const char *characters, const char *kind, Error *error) {
    size_t length = strlen(text);
    if (!length || length >= DESTINATION_NAME_SIZE || text[0] == '-' || strspn(text, characters) != length)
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

bool destination_parse(const char *text, Destination *destination, Error *error) {
    snprintf(destination->label, sizeof destination->label, "%s", text);
    AUTO_FREE char *user = string_copy(text);
    char *at = strrchr(user, '@'), *host = at ? at + 1 : user, *port = NULL;
    if (at)
        *at = '\0';
    char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    if (bracket && (!bracket[1] || bracket[1] == ':')) {
        port = bracket[1] ? bracket + 2 : NULL;
        *bracket = '\0';
        host++;
    } else if ((port = strchr(host, ':') == strrchr(host, ':') ? strchr(host, ':') : NULL)) {
        *port++ = '\0';
    }
    return (!at || destination_set_user(destination, user, error)) && destination_set_host(destination, host, error) &&
           (!port || destination_set_port(destination, port, error));
}

bool destination_set_patience(Destination *destination, const Arguments *arguments, Error *error) {
    destination->patience_ms = DEFAULT_PATIENCE_MS;
    if (!arguments_duration(arguments, "link-timeout", &destination->patience_ms, error))
        return false;
    return destination->patience_ms >= LEAST_PATIENCE_MS || error_set(error, "--link-timeout must be 1s or more");
}
