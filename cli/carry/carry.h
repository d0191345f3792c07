// The caller's settings that come along into a session's home, as the policy's "carry" lists them. A start only looks
// at which files there are. They are read, and cleaned of credentials, when the guest lacks their current version.
#pragma once

#include <sys/stat.h>

#include "cli/redact/fields.h"
#include "lib/policy/policy.h"

#define AUTO_CARRY AUTO(carry_free)

enum { CARRY_MAX_FILES = 500000, CARRY_MAX_DEPTH = 40, CARRY_MAX_FILE_BYTES = 1 << 30 };

typedef struct {
    char *source;     // its real path; NULL for one that has only `addition`
    char *path;       // in the account's home
    const Rule *rule; // NULL for one that has only `addition`
    char *addition;   // sandvault's own lines, or NULL
    char *version;
    mode_t mode; // permissions, or S_IFLNK
    time_t modified;
} CarriedFile;

// The files of one preset. The policy's own entries join those of CARRY_PRESET.
typedef struct {
    char *name;
    CarriedFile *files;
    size_t count;
    StringList old_places, new_places; // where its folders are outside, and where in the account's home
} CarryGroup;

// Start one with its first three fields.
typedef struct {
    RuleList rules;
    const char *project;   // its work tree; "" if there is none
    const char *directory; // where the session starts
    CarryGroup *groups;
    size_t group_count;
    StringList never; // the patterns of all the rules
} Carry;

// find.c. Lists the files. `taken` are paths in the home that something else fills.
void carry_find(Carry *carry, const StringList *taken);
// Has these lines follow the caller's own in a file, which the caller need not have.
void carry_add_lines(Carry *carry, const char *path, const char *lines);
// It changes with any file's version. "" for a group with no file.
char *carry_digest(const CarryGroup *group);
// Where the caller keeps what lies at `path` in a home, if a variable of the entry's or XDG_CONFIG_HOME has moved it.
char *carry_locate(const json_t *entry, const char *path);
// Whether a rule copies the caller's file at this path, which need not be real.
bool carry_copies(const Carry *carry, const char *source);
// Adds the entry's paths.
void carry_list_paths(const json_t *entry, StringList *paths);
// Whether a file is one that a pattern with a slash names, by its path in a home or as the same file as the caller's.
bool carry_names_file(const json_t *entry, const char *pattern, const char *path, const struct stat *status);
void carry_free(Carry *carry);

// read.c
// Appends a file of settings, field by field. The error names the file.
bool carry_read_settings(const Carry *carry, const json_t *entry, const char *source, FieldFilter *filter, Buffer *kept,
                         Error *error);
// Adds the values of the fields that name programs, from files that no agent could have written.
void carry_list_commands(const Carry *carry, StringList *commands);
// Sets the caller's variables that the rules list, less any credential. One that is set already stays.
void carry_variables(const Carry *carry, StringList *variables);

// send.c
typedef struct {
    const StringList *secrets; // the values of redacted files, which a conversation may quote
    StringList came;           // for each entry that had files, its name
    StringList withheld;       // the names of fields
} CarryReport;

// Answers CHANNEL_CARRY. False if the channel fails. A file that cannot be read is left out, with a notice.
bool carry_send(const Carry *carry, const char *group, const char *home, int channel, CarryReport *report,
                Error *error);

// dotfiles.c. The agents' presets say which files are their credentials and settings, in a session of any kind.
typedef enum { DOTFILE_AS_IT_IS, DOTFILE_FILTERED, DOTFILE_CREDENTIAL } DotfileKind;
// `path` is where it goes in the home. For DOTFILE_FILTERED, `kept` gets what is left of it.
DotfileKind carry_judge_dotfile(const Carry *carry, const char *path, const char *source, const struct stat *status,
                                Buffer *kept);
