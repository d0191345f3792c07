// The table of policy keys. Reading, merging, trust, the ceiling, `policy show` and the JSON Schema all follow it.
#pragma once

#include "lib/policy/policy.h"

typedef enum {
    // A RuleList.
    KEY_LIST,
    KEY_PATHS, // the CLI makes each absolute
    KEY_HOSTS,
    KEY_PORTS,
    KEY_MAP, // names to values of any JSON type, which `check` judges
    // A Setting.
    KEY_TEXT,
    KEY_COMMAND, // a program and its arguments, which a later layer replaces whole; [] is none
    KEY_CHOICE,
    KEY_SWITCH,
    KEY_COUNT,
    KEY_SIZE,
    KEY_DURATION,
    KEY_CORES,
    // The SecretList, whose keys are in secret_keys.
    KEY_SECRETS,
} KeyKind;

// A key's effect decides whether an untrusted file may set it, and what the ceiling does with it.
typedef enum {
    EFFECT_SETS,      // needs trust; the ceiling's value is added, or wins
    EFFECT_GRANTS,    // a list that needs trust; the ceiling's is the most that anyone gets
    EFFECT_RESTRICTS, // a list that anyone may add to, or a switch that anyone may turn on
    EFFECT_LIMITS,    // a number that anyone may lower; the ceiling's is the maximum
} KeyEffect;

typedef struct {
    const char *name; // with dots, such as "network.allow"
    KeyKind kind;
    KeyEffect effect;
    size_t offset; // of its field in Policy, or in Secret
    const char *description;
    // Optional. `text` is a list's entry, a KEY_TEXT's value or a map's name; `value` is the JSON behind it.
    bool (*check)(const char *text, const json_t *value, Error *error);
    const char *const *choices; // for KEY_CHOICE, strictest first, ending with NULL
} PolicyKey;

// Each ends with a row that has no name.
extern const PolicyKey policy_keys[];
extern const PolicyKey secret_keys[];

const PolicyKey *key_find(const PolicyKey *table, const char *name);
bool key_is_list(const PolicyKey *key);
// Whether its Setting has a text.
bool key_holds_text(const PolicyKey *key);
// A limit that no layer has set is no limit, but a switch or a choice starts at its strictest.
bool key_is_unlimited(const PolicyKey *key, const Setting *setting);
// The key's field in a Policy or a Secret.
RuleList *key_rules(const PolicyKey *key, const void *owner);
Setting *key_setting(const PolicyKey *key, const void *owner);

// Checks that several keys share.
bool key_check_variable(const char *text, const json_t *value, Error *error);
bool key_check_url(const char *text, const json_t *value, Error *error);
bool key_check_request_rule(const char *text, const json_t *value, Error *error);

enum { SECRET_MAX_BYTES = 16384 };

// Whether a secret's value can travel in a header. The error never quotes it.
bool secret_check_value(const char *value, Error *error);
