// The policy model. Start one as `AUTO_POLICY Policy policy = {0}`, which allows nothing, and add layers to it.
// A new key is a field here and a row in lib/policy/keys.c.
#pragma once

#include "lib/base/json.h"
#include "lib/policy/host.h"

#define AUTO_POLICY AUTO(policy_free)

enum { POLICY_VERSION = 1 };

// In the order in which they are added.
typedef enum {
    LAYER_BASE,
    LAYER_PRESET,
    LAYER_USER,
    LAYER_UNTRUSTED, // a file that the agent can edit: it can only tighten
    LAYER_PROJECT,
    LAYER_FILE,
    LAYER_FLAGS,
    LAYER_CEILING,
} LayerKind;

typedef struct {
    LayerKind kind;
    const char *name; // "base", "preset node", a file's path or "flags"; adding a layer copies it
} Layer;

// One entry of a list or a map.
typedef struct {
    char *text;     // the entry; in a map, its name
    json_t *value;  // in a map
    HostRule *host; // in a list of hosts
    Layer layer;
} Rule;

typedef struct {
    Rule *items;
    size_t count;
    bool present; // some layer had the key, if only as []
} RuleList;

// A scalar. All zero while no layer has set it.
typedef struct {
    bool present;
    uint64_t number; // milliseconds, bytes, a count, a port, thousandths of a core, 0 or 1, or a choice's index
    char *text;      // for a key that holds text; for a command, its words as JSON
    Layer layer;
} Setting;

typedef struct {
    char *name;  // the variable
    Layer layer; // the last that named it
    Setting url, url_env, placeholder;
    RuleList hosts;   // beside the url's, over https
    RuleList headers; // where the value may go; empty for the usual ones
    RuleList allow;   // "METHOD /path" or "/path", where * matches any run of characters; empty allows every request
    RuleList repositories; // paths below the url that git may fetch, and with approval push
    Setting command, file; // where the CLI gets the value
    Setting budget_requests, budget_tokens;
    Setting signing; // a SIGNING_ value
} Secret;

typedef struct {
    Secret *items;
    size_t count;
} SecretList;

enum { UNKNOWN_DENY, UNKNOWN_ASK };
enum { SIGNING_NONE, SIGNING_AWS };

typedef struct {
    struct {
        RuleList read, write; // absolute, once the CLI has loaded them
        RuleList hide, redact, show, protect;
        RuleList sockets, devices; // absolute too
        Setting strict_tmp;
    } files;
    struct {
        RuleList allow, read, tunnel, deny, quiet;
        RuleList confirm; // see RequestRule in lib/policy/request.h
        RuleList publish; // each text is a port in decimal
        Setting unknown, offline, strict_ports;
    } network;
    struct {
        RuleList pass;
        RuleList set; // a map to strings
    } env;
    SecretList secrets;
    struct {
        RuleList remotes; // what lib/policy/git_remote.h parses
        Setting sign;
    } git;
    struct {
        Setting time, grace, memory, processes, cpus, cpu_time, disk, files, output, lease, approval;
    } limits;
    struct {
        Setting http, fuse, depth, calls, parallel;
    } workflow;
    struct {
        Setting terminal, programs;
    } audit;
    Setting snapshot, toolchains, nesting, gpu, unconfined, simulator;
    RuleList tools; // a map to objects
    RuleList agent; // a map of what lib/policy/agent.h lists
    RuleList carry; // a map of what lib/policy/carry.h describes
    RuleList extends;
} Policy;

// Adds a parsed policy file: lists unite, and scalars and a map's entries replace. From a LAYER_UNTRUSTED it takes
// only what tightens, and adds the other keys' names to `ignored`, which may be NULL. The error starts with the key.
bool policy_add_document(Policy *policy, const json_t *document, Layer layer, StringList *ignored, Error *error);
// Adds one entry to a list, or sets a scalar, as a flag does: policy_add(policy, "limits.time", "30s", ...).
bool policy_add(Policy *policy, const char *key, const char *text, Layer layer, Error *error);
// The same for any value that the key takes in a file. A secret's keys are spelt "secrets.NAME.url".
bool policy_add_value(Policy *policy, const char *key, const json_t *value, Layer layer, Error *error);
void policy_free(Policy *policy);
// Frees the stored names of all layers, since a process can store only a limited number. No policy may be in use.
void policy_forget_layers(void);

// Appends copies of the entry's text, value and host.
void rules_append(RuleList *rules, const Rule *rule);
// `rule` is one of the list's own, or NULL for none. The others keep their order.
void rules_remove(RuleList *rules, const Rule *rule);
void rules_free(RuleList *rules);
// Whether the layer is the person's own request, as opposed to a default that a ceiling may quietly clamp.
bool layer_is_explicit(Layer layer);
// The limits that apply where no layer sets one. The one on output applies only to a JSON answer.
enum { POLICY_DEFAULT_PROCESSES = 4096, POLICY_DEFAULT_OUTPUT = 1 << 20 };
uint64_t policy_default_memory(void);
// The value of such a limit, given its default. An untrusted file or the ceiling can lower that, but never raise it.
uint64_t setting_or_default(const Setting *limit, uint64_t default_value);
// NULL if there is none.
const Rule *rules_find(const RuleList *rules, const char *text);
// In a list of hosts, the first rule that matches a normalised host.
const Rule *rules_find_host(const RuleList *rules, const char *host, uint16_t port);
Secret *policy_find_secret(const Policy *policy, const char *name);
void policy_remove_secret(Policy *policy, const char *name);
void policy_remove_secrets(Policy *policy);

// The form in which a policy travels between programs, with each rule's layer. It holds no secret's value.
char *policy_to_text(const Policy *policy);
// Checks everything again. Also takes a plain policy document, as flags, and "" for no rules.
bool policy_from_text(const char *text, Policy *policy, Error *error);
// The merged result in the shape of a policy file.
json_t *policy_to_document(const Policy *policy);
// An array of {"key", "value", "layer", "kind"}, one for each rule.
json_t *policy_to_rules(const Policy *policy);
// Whether any of its rules comes from the preset of this name.
bool policy_uses_preset(const Policy *policy, const char *name);
