#include "lib/policy/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/units.h"
#include "lib/policy/command.h"

enum { MAX_CORES = 4096 };

static const char *const switch_choices[] = {"false", "true", NULL};

char *value_describe(const json_t *value) {
    if (json_is_string(value))
        return string_copy(json_string_value(value));
    if (json_is_real(value))
        return string_format("%.15g", json_real_value(value));
    char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    return dumped ? dumped : string_copy("");
}

static bool read_text(const PolicyKey *key, const json_t *value, char **text, Error *error) {
    if (!json_is_string(value))
        return error_set(error, "must be text, in double quotes");
    if (json_string_length(value) == 0 || json_string_length(value) > VALUE_MAX_BYTES)
        return error_set(error, "must be text of 1 to %d bytes", VALUE_MAX_BYTES);
    if (key->check && !key->check(json_string_value(value), value, error))
        return false;
    *text = string_copy(json_string_value(value));
    return true;
}

static bool read_choice(const char *const *choices, const char *text, uint64_t *index, Error *error) {
    AUTO_LIST StringList known = {0};
    for (*index = 0; choices[*index]; ++*index) {
        if (strcasecmp(choices[*index], text) == 0)
            return true;
        list_add(&known, choices[*index]);
    }
    AUTO_FREE char *listed = list_join(&known, " or ");
    return error_set(error, "must be %s, not '%s'", listed, text);
}

static bool read_cores(const char *text, uint64_t *thousandths, Error *error) {
    char *end = NULL;
    double cores = strtod(text, &end);
    // strtod alone would also take "1e3", "0x10" and "nan".
    bool is_decimal = !*end && !text[strspn(text, "0123456789.")];
    if (!is_decimal || cores < 0.01 || cores > MAX_CORES)
        return error_set(error, "'%s' is not a number of cores from 0.01 to %d", text, MAX_CORES);
    *thousandths = (uint64_t)(cores * 1000 + 0.5);
    return true;
}

bool value_read_setting(const PolicyKey *key, const json_t *value, Setting *setting, Error *error) {
    *setting = (Setting){.present = true};
    AUTO_FREE char *text = value_describe(value);
    switch (key->kind) {
    case KEY_CHOICE:
        return read_choice(key->choices, text, &setting->number, error);
    case KEY_SWITCH:
        return read_choice(switch_choices, text, &setting->number, error);
    case KEY_COUNT:
        return units_parse_count(text, 1, 1ULL << 50, &setting->number, error);
    case KEY_SIZE:
        return units_parse_size(text, &setting->number, error);
    case KEY_DURATION:
        return units_parse_duration(text, &setting->number, error);
    case KEY_CORES:
        return read_cores(text, &setting->number, error);
    case KEY_COMMAND:
        return command_setting_read(value, setting, error);
    default:
        return read_text(key, value, &setting->text, error);
    }
}

static bool read_port(const json_t *value, Rule *rule, Error *error) {
    AUTO_FREE char *text = value_describe(value);
    uint16_t port = 0;
    if (!host_parse_port(text, &port, error))
        return false;
    rule->text = string_format("%u", port);
    return true;
}

static bool read_host(const char *text, Rule *rule, Error *error) {
    AUTO_FREE char *trimmed = string_copy(text + strspn(text, " \t"));
    for (size_t length = strlen(trimmed); length && strchr(" \t", trimmed[length - 1]); length--)
        trimmed[length - 1] = '\0';
    AUTO_FREE HostRule *host = memory_allocate(1, sizeof *host);
    if (!host_rule_parse(trimmed, host, error))
        return false;
    rule->text = host_rule_format(host);
    rule->host = TAKE(host);
    return true;
}

bool value_read_entry(const PolicyKey *key, const json_t *value, Rule *rule, Error *error) {
    if (key->kind == KEY_PORTS)
        return read_port(value, rule, error);
    if (key->kind != KEY_HOSTS)
        return read_text(key, value, &rule->text, error);
    AUTO_FREE char *text = NULL;
    if (!read_text(key, value, &text, error))
        return false;
    return read_host(json_string_value(value), rule, error);
}

// `rounded` is how people are shown the quantity. It will do only if it reads back as the same number.
static bool is_exact(const char *rounded, uint64_t number, bool (*parse)(const char *, uint64_t *, Error *)) {
    uint64_t read_back = 0;
    if (!parse(rounded, &read_back, &(Error){0}))
        return false;
    return read_back == number;
}

static json_t *write_size(uint64_t bytes) {
    AUTO_FREE char *rounded = units_format_size(bytes);
    if (is_exact(rounded, bytes, units_parse_size))
        return json_string(rounded);
    if (bytes % (1 << 20) == 0)
        return json_sprintf("%" PRIu64 "M", bytes >> 20);
    return json_sprintf("%" PRIu64 "B", bytes);
}

static json_t *write_duration(uint64_t milliseconds) {
    AUTO_FREE char *rounded = units_format_duration(milliseconds);
    if (is_exact(rounded, milliseconds, units_parse_duration))
        return json_string(rounded);
    if (milliseconds % 1000 == 0)
        return json_sprintf("%" PRIu64 "s", milliseconds / 1000);
    return json_sprintf("%" PRIu64 "ms", milliseconds);
}

json_t *value_write_setting(const PolicyKey *key, const Setting *setting) {
    json_int_t number = (json_int_t)setting->number;
    switch (key->kind) {
    case KEY_CHOICE:
        return json_string(key->choices[number]);
    case KEY_SWITCH:
        return json_boolean(number);
    case KEY_COUNT:
        return json_integer(number);
    case KEY_SIZE:
        return write_size(setting->number);
    case KEY_DURATION:
        return write_duration(setting->number);
    case KEY_CORES:
        return number % 1000 ? json_real((double)number / 1000) : json_integer(number / 1000);
    case KEY_COMMAND:
        return json_loads(setting->text, 0, NULL);
    default:
        return json_from_text(setting->text);
    }
}

json_t *value_write_entry(const PolicyKey *key, const Rule *rule) {
    if (key->kind == KEY_MAP)
        return json_incref(rule->value);
    return key->kind == KEY_PORTS ? json_integer(strtol(rule->text, NULL, 10)) : json_from_text(rule->text);
}
