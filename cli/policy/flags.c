// The flags that stand for policy keys.
#include <string.h>

#include "cli/policy/load.h"
#include "lib/policy/keys.h"

const Option policy_options[] = {
    {"policy", 0, "FILE", "add a policy file"},
    {"preset", 0, "NAME", "add a preset, such as node or github"},
    {"read", 0, "PATH", "share a file or folder, read-only", "files.read"},
    {"write", 0, "PATH", "share a file or folder for writing", "files.write"},
    {"show", 0, "PATTERN", "give the real contents of a file that is redacted or hidden", "files.show"},
    {"socket", 0, "PATH", "let it reach a Unix socket of this machine, as you", "files.sockets"},
    {"device", 0, "PATH", "let it use a device of this machine", "files.devices"},
    {"allow", 0, "HOST[:PORT]", "allow a host; localhost:PORT is a port of this machine", "network.allow"},
    {"offline", 0, NULL, "allow no host and no secret", "network.offline", "true"},
    {"publish", 0, "PORT", "offer a port inside on this machine's loopback", "network.publish"},
    {"env", 0, "NAME[=VALUE]", "pass a variable in, or set one", "env.pass"},
    {"timeout", 0, "TIME", "end the session after this long, such as 30s", "limits.time"},
    {"memory", 0, "SIZE", "limit its memory, such as 2G", "limits.memory"},
    {"processes", 0, "N", "limit its processes and threads", "limits.processes"},
    {"cpus", 0, "N", "limit it to this many cores' worth, such as 0.5", "limits.cpus"},
    {"cpu-time", 0, "TIME", "end it after this much processor time", "limits.cpu_time"},
    {"disk", 0, "SIZE", "limit what it writes", "limits.disk"},
    {"output-limit", 0, "SIZE", "cut each output stream off after this much", "limits.output"},
    {"lease", 0, "TIME", "end a detached session after this long, unless it is renewed", "limits.lease"},
    {"snapshot", 0, NULL, "take a snapshot first, so that the session can be undone", "snapshot", "true"},
    {"no-snapshot", 0, NULL, "take none", "snapshot", "false"},
    {"no-sandbox", 'x', NULL, "on macOS: the project's account alone, for tools that apply Seatbelt themselves",
     "unconfined", "true"},
    {"record", 0, NULL, "record its output as an asciicast", "audit.terminal", "true"},
    {"record-programs", 0, NULL, "put each program that it runs in the audit log", "audit.programs", "true"},
    {0},
};

static const Layer flags_layer = {LAYER_FLAGS, "flags"};

// --env NAME adds to env.pass, and --env NAME=VALUE to env.set.
static bool add_variable(Policy *policy, const char *text, Error *error) {
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(text, "="), text);
    if (!key_check_variable(name, NULL, error))
        return false;
    if (!strchr(text, '=')) {
        rules_remove(&policy->env.set, rules_find(&policy->env.set, name));
        return policy_add(policy, "env.pass", name, flags_layer, error);
    }
    AUTO_JSON *assignment = json_pack("{s:s}", name, text + strlen(name) + 1);
    if (!assignment)
        return error_set(error, "the value of %s is not UTF-8; export it, and pass --env %s", name, name);
    return policy_add_value(policy, "env.set", assignment, flags_layer, error);
}

// A file's name need not be UTF-8, so it does not pass through JSON.
static bool add_path(RuleList *paths, const char *path, Error *error) {
    if (!path[0])
        return error_set(error, "the path is empty");
    rules_append(paths, &(Rule){.text = (char *)path, .layer = flags_layer});
    return true;
}

static bool add_flag(Policy *policy, const PolicyKey *key, const char *text, Error *error) {
    if (strcmp(key->name, "env.pass") == 0)
        return add_variable(policy, text, error);
    if (key->kind == KEY_PATHS)
        return add_path(key_rules(key, policy), text, error);
    if (policy_add(policy, key->name, text, flags_layer, error))
        return true;
    // The message starts with the key, which is cut off, since the person typed the flag.
    const char *cause = strstr(error->message, ": ");
    return error_set(error, "%s", cause ? cause + 2 : error->message);
}

static const Option *find_key_option(const char *name) {
    for (const Option *option = policy_options; option->name; option++)
        if (option->key && strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

bool policy_add_flags(Policy *policy, const Arguments *arguments, Error *error) {
    for (size_t i = 0; i < arguments->names.count; i++) {
        const Option *option = find_key_option(arguments->names.items[i]);
        if (!option)
            continue;
        const char *text = option->key_value ? option->key_value : arguments->values.items[i];
        if (!add_flag(policy, key_find(policy_keys, option->key), text, error))
            return error_wrap(error, "--%s", option->name);
    }
    return true;
}
