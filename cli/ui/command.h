// Commands and options are tables. The parser, the help and the completions all read them.
#pragma once

#include "lib/base/list.h"

typedef struct {
    const char *name;  // without the dashes
    char letter;       // the short form, or 0
    const char *value; // what help calls its value, such as "PATH"; NULL for a switch
    const char *help;
} Option;

typedef struct Command Command;

// A parsed command line.
typedef struct {
    const Command *command;
    StringList names, values; // each option as it was given, in order; a switch has the value ""
    StringList words;         // what stands before "--"
    StringList rest;          // what follows "--", or the command to run
} Arguments;

struct Command {
    const char *name;
    const char *alias; // a second name, or NULL
    const char *usage; // what follows the name
    const char *summary;
    const char *details;  // paragraphs for --help, or NULL
    const char *examples; // lines
    // Up to four tables, each ending with an entry that has no name.
    const Option *options[4];
    size_t minimum_words, maximum_words;
    bool is_hidden;              // from help
    bool takes_rest;             // "--" may follow; without this, what follows it counts as words
    bool first_word_starts_rest; // options end at the first word
    bool is_local;               // takes no remote_options
    // Either a NULL-terminated list of subcommands, or a function. That returns the exit status, or COMMAND_FAILED.
    const Command *const *subcommands;
    int (*run)(const Arguments *arguments, Error *error);
    // Optional: runs instead when the command line is wrong, with as much of it as was read.
    int (*misused)(const Arguments *arguments, Error *error);
};

// The error is then reported, and the exit status is 125.
#define COMMAND_FAILED (-1)

// `sandvault` itself, whose subcommands are all the others.
extern const Command command_root;

extern const Option json_options[]; // --json
extern const Option yes_options[];  // --yes
// --host, --ssh and so on, which every command takes unless it has its own of that name.
extern const Option remote_options[];

// Parses what follows the program's name. With --help, the command is found and nothing else is checked.
bool arguments_parse(char *const *argv, Arguments *arguments, Error *error);
bool arguments_has(const Arguments *arguments, const char *name);
// The last value given, or NULL.
const char *arguments_value(const Arguments *arguments, const char *name);
// Each reads the last value given, and leaves its result alone if there is none. The error names the option.
bool arguments_count(const Arguments *arguments, const char *name, uint64_t most, uint64_t *count, Error *error);
bool arguments_size(const Arguments *arguments, const char *name, uint64_t *bytes, Error *error);
bool arguments_duration(const Arguments *arguments, const char *name, uint64_t *milliseconds, Error *error);
// Adds every value given to `values`.
void arguments_values(const Arguments *arguments, const char *name, StringList *values);
// NULL if there are not that many.
const char *arguments_word(const Arguments *arguments, size_t index);
void arguments_free(Arguments *arguments);
// What the parser would take a word for. An option is typed as "--name" or "-n".
const Command *arguments_find_command(const Command *parent, const char *typed, Error *error);
const Option *arguments_find_option(const Command *command, const char *typed, Error *error);
// Each as "--name".
void arguments_list_options(const Command *command, StringList *names);

// `shell`, `run` or an agent.
bool command_starts_session(const Command *command);
// One of the command's own, or NULL.
const Option *command_find_option(const Command *command, const char *name);
// The words that name a command, such as "sandvault project list".
char *command_full_name(const Command *command);
void command_print_help(const Command *command);
