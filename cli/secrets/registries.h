// The tokens for the caller's private registries. Each becomes a secret that can only read, and the tool's settings
// inside get its placeholder. There is a reader for each kind of registry, in registry_KIND.c.
#pragma once

#include "lib/base/json.h"
#include "lib/policy/policy.h"

#define AUTO_REGISTRIES AUTO(registries_free)

typedef struct {
    char *name, *placeholder, *url;
    char *value;      // NULL if the policy has not taken it
    char *source;     // the file that has the token, or NULL for a variable
    StringList allow; // as in a policy
    bool is_public;
    StringList variables; // NAME=PLACEHOLDER, for a session that has the secret
} Registry;

// Start one as {0}.
typedef struct {
    Registry *items;
    size_t count;
    // For files in the account's home. They are the same whatever a session may use, since sessions share that home.
    Buffer npmrc, netrc;
    StringList authorities; // the files of CAs that the settings name, as a company's registry needs
    bool has_npm_authority;
    StringList warnings;
} Registries;

// Reads the caller's settings for the tools that the policy's "carry" has under "broker", and adds their secrets.
void registries_load(Registries *registries, Policy *policy);
void registries_free(Registries *registries);

// The rest is for the readers.

// One file of the caller's.
typedef struct {
    char *path;
    Buffer text;
} RegistryFile;

// `path` is the place in a home, which a variable of the carry entry's may have moved. False if there is no such file.
bool registry_file_read(const json_t *entry, const char *path, RegistryFile *file);
void registry_file_free(RegistryFile *file);

typedef struct {
    const char *kind;       // in capitals, for the secret's name
    const char *url;        // the most that the token is for
    const char *value;      // the token, or USER:PASSWORD
    const char *source;     // the file that has the value, or NULL
    const char *url_source; // another file that says where it goes, or NULL
} RegistryToken;

// Returns the new entry, which is valid until the next is added. NULL if the token is not to be brokered.
Registry *registries_add(Registries *registries, const RegistryToken *token);
// `path` is the value of a setting in `file` that names a file of CAs, or "". False if it is passed over.
bool registries_add_authority(Registries *registries, const RegistryFile *file, const char *path);
// Allows GET and HEAD below a path, which has no final slash.
void registry_allow_reading(Registry *registry, const char *path);
// The URL without its user and password, and with no final slash. `login` gets USER:PASSWORD, decoded, or NULL.
char *registry_split_url(const char *url, char **login);

// A copy in capitals, with _ for all but letters and digits, as the tools make a variable's name.
char *registry_spell_variable(const char *text);

// Each reads the files of its tool's entry in "carry".
typedef void RegistryReader(Registries *registries, const json_t *entry);
RegistryReader registry_read_npm, registry_read_pip, registry_read_uv, registry_read_cargo;

// What those do with a file once they have it.
typedef void RegistryParser(Registries *registries, const RegistryFile *file);
RegistryParser registry_parse_npmrc, registry_parse_pip, registry_parse_uv;
void registry_parse_cargo(Registries *registries, const RegistryFile *config, const RegistryFile *credentials);
// Parses each file of the entry that the caller has.
void registry_parse_files(Registries *registries, const json_t *entry, RegistryParser *parse);
