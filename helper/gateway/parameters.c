#include "helper/gateway/parameters.h"

#include <string.h>

#include "lib/base/percent.h"

// Changes `pair`.
static bool add_pair(char *pair, Parameters *parameters) {
    for (char *plus = strchr(pair, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    char *equals = strchr(pair, '=');
    if (equals)
        *equals = '\0';
    AUTO_FREE char *name = percent_decode(pair);
    AUTO_FREE char *value = percent_decode(equals ? equals + 1 : "");
    if (!name || !value)
        return false;
    list_adopt(&parameters->names, TAKE(name));
    list_adopt(&parameters->values, TAKE(value));
    return true;
}

bool parameters_parse(const char *text, Parameters *parameters) {
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, text, '&');
    for (size_t i = 0; i < pairs.count; i++)
        if (!add_pair(pairs.items[i], parameters))
            return false;
    return true;
}

void parameters_free(Parameters *parameters) {
    list_free(&parameters->names);
    list_free(&parameters->values);
}
