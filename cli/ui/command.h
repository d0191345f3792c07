// Commands and options are tables, which the parser, the help and the completions all read. This folder knows no
// particular command: its caller passes in the root of the table.
#pragma once

#include "lib/base/list.h"

typedef struct {
    const char *name;  // without the dashes
    char letter;       // the short form, or 0
    const char *value; // what help calls its value, such as "PATH"; NULL for a switch
    const char *help;
    const char *key;       // the policy key that it sets, if any
    const char *key_value; // what a switch sets that key to
} Option;

typedef struct Command Command;

// A parsed command line.
typedef struct {
    const Command *command;
    const Command *root;      // `sandvault` itself, whose subcommands are all the others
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
    bool starts_session;         // SANDVAULT_ARGS applies to it, and --host sends the project along
    // Either a NULL-terminated list of subcommands, or a function. That returns the exit status, or COMMAND_FAILED.
    const Command *const *subcommands;
    int (*run)(const Arguments *arguments, Error *error);
    // Optional: runs instead when the command line is wrong, with as much of it as was read.
    int (*misused)(const Arguments *arguments, Error *error);
    // Optional. With it, an option that the command does not know joins `rest`. So does a word, unless it comes first
    // and this takes it.
    bool (*takes_word)(const char *word);
    // Optional: finds a subcommand that is not in the list, or returns NULL.
    const Command *(*find_other)(const char *name);
    // For the root alone: the command whose options may stand before any command's name, and in SANDVAULT_ARGS.
    const Command *early_options;
};

// The error is then reported, and the exit status is 125.
#define COMMAND_FAILED (-1)

extern const Option json_options[]; // --json
extern const Option yes_options[];  // --yes
// --host, --ssh and so on, which every command takes unless it has its own of that name.
extern const Option remote_options[];

// parse.c

// Parses what follows the program's name. With --help, the command is found and nothing else is checked.
bool arguments_parse(const Command *root, char *const *argv, Arguments *arguments, Error *error);
// What the parser would take a word for. An option is typed as "--name" or "-n".
const Command *arguments_find_command(const Command *root, const Command *parent, const char *typed, Error *error);
const Option *arguments_find_option(const Command *root, const Command *command, const char *typed, Error *error);

// arguments.c. Asking for an option that no command has is a slip in our code, and aborts the program.

bool arguments_has(const Arguments *arguments, const char *name);
// The last value given, or NULL.
const char *arguments_value(const Arguments *arguments, const char *name);
// Each reads the last value given, and leaves its result alone if there is none. The error names the option.
bool arguments_count(const Arguments *arguments, const char *name, uint64_t maximum, uint64_t *count, Error *error);
bool arguments_size(const Arguments *arguments, const char *name, uint64_t *bytes, Error *error);
bool arguments_duration(const Arguments *arguments, const char *name, uint64_t *milliseconds, Error *error);
// Adds every value given to `values`.
void arguments_values(const Arguments *arguments, const char *name, StringList *values);
// NULL if there are not that many.
const char *arguments_word(const Arguments *arguments, size_t index);
void arguments_free(Arguments *arguments);

// command.c

extern const Option help_options[]; // --help, which every command takes
// One of the command's own, or NULL.
const Option *command_find_option(const Command *command, const char *name);
// Whether `root` or any command below it takes this option.
bool command_defines_option(const Command *root, const char *name);
// Adds every option that the command takes, each as "--name".
void command_list_options(const Command *command, StringList *names);
// The words that name a command, such as "sandvault project list".
char *command_full_name(const Command *root, const Command *command);

// help.c

void command_print_help(const Command *root, const Command *command);
