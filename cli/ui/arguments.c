#include <string.h>

#include "cli/commands/agents.h"
#include "cli/ui/command.h"
#include "cli/ui/sv_compat.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

const Option json_options[] = {{"json", 0, NULL, "print JSON"}, {0}};
const Option yes_options[] = {{"yes", 'y', NULL, "do not ask first"}, {0}};
const Option remote_options[] = {
    {"host", 0, "[USER@]HOST", "do it on this host, over SSH; :PORT may follow"},
    {"directory", 'C', "DIR", "with --host: in this folder of that host's, and send nothing"},
    {"ssh", 's', NULL, "do it on this machine, over SSH"},
    {"link-timeout", 0, "TIME", "give up on a host that is silent for this long; by default 20s"},
    {0},
};
static const Option help_option = {"help", 'h', NULL, "show this help"};

bool command_starts_session(const Command *command) {
    return command->options[0] == command_claude.options[0];
}

static bool refuse_unknown(const char *kind, const char *typed, const StringList *known, const Command *command,
                           Error *error) {
    const char *nearest = text_nearest(typed, known);
    AUTO_FREE char *name = command_full_name(command);
    return nearest ? error_set(error, "unknown %s '%s'; did you mean '%s'?", kind, typed, nearest)
                   : error_set(error, "unknown %s '%s'; see: %s --help", kind, typed, name);
}

const Command *arguments_find_command(const Command *parent, const char *typed, Error *error) {
    AUTO_LIST StringList known = {0};
    for (const Command *const *each = parent->subcommands; *each; each++) {
        if (strcmp((*each)->name, typed) == 0 || ((*each)->alias && strcmp((*each)->alias, typed) == 0))
            return *each;
        list_add(&known, (*each)->name);
    }
    const Command *agent = parent == &command_root ? agent_find_command(typed) : NULL;
    if (!agent)
        refuse_unknown("command", typed, &known, parent, error);
    return agent;
}

const Option *command_find_option(const Command *command, const char *name) {
    for (size_t table = 0; table < COUNT_OF(command->options); table++)
        for (const Option *option = command->options[table]; option && option->name; option++)
            if (strcmp(option->name, name) == 0)
                return option;
    return NULL;
}

// `typed` is "--name" or "-n".
static const Option *find_option(const Command *command, const char *typed, Error *error) {
    if (strcmp(typed, "--help") == 0 || strcmp(typed, "-h") == 0)
        return &help_option;
    AUTO_LIST StringList known = {0};
    for (size_t table = 0; table < COUNT_OF(command->options) + !command->is_local; table++) {
        const Option *option = table < COUNT_OF(command->options) ? command->options[table] : remote_options;
        for (; option && option->name; option++) {
            if (typed[1] == '-' ? strcmp(typed + 2, option->name) == 0 : typed[1] == option->letter)
                return option;
            list_adopt(&known, string_format("--%s", option->name));
        }
    }
    if (command_starts_session(command) && sv_compat_advice(typed))
        error_set(error, "there is no %s here: %s", typed, sv_compat_advice(typed));
    else
        refuse_unknown("option", typed, &known, command, error);
    return NULL;
}

// A session's options may stand before the command.
const Option *arguments_find_option(const Command *command, const char *typed, Error *error) {
    const Option *own = find_option(command, typed, error);
    if (own || command != &command_root)
        return own;
    Error for_session;
    const Option *early = find_option(&command_claude, typed, &for_session);
    if (!early && sv_compat_advice(typed))
        *error = for_session;
    return early;
}

// Takes the option or cluster of short options at **argv, with its value, and leaves *argv on the last word used.
static bool take_options(char *const **argv, Arguments *arguments, Error *error) {
    bool is_long = (**argv)[1] == '-';
    for (const char *at = **argv + 1; *at;) {
        size_t length = is_long ? strcspn(at, "=") : 1;
        AUTO_FREE char *typed = string_format("-%.*s", (int)length, at);
        const Option *option = arguments_find_option(arguments->command, typed, error);
        if (!option)
            return false;
        at += length;
        if (!option->value && is_long && *at)
            return error_set(error, "%s takes no value", typed);
        const char *value = !option->value ? "" : *at ? at + is_long : *++*argv;
        if (!value)
            return error_set(error, "%s needs a value: %s %s", typed, typed, option->value);
        list_add(&arguments->names, option->name);
        list_add(&arguments->values, value);
        if (option->value)
            break;
    }
    return true;
}

static bool check_words(const Arguments *arguments, Error *error) {
    const Command *command = arguments->command;
    size_t count = arguments->words.count;
    if (arguments_has(arguments, "help") || (count >= command->minimum_words && count <= command->maximum_words))
        return true;
    AUTO_FREE char *name = command_full_name(command);
    if (count < command->minimum_words)
        return error_set(error, "an argument is missing; usage: %s %s", name, command->usage);
    return error_set(error, "unexpected argument '%s'; usage: %s %s", arguments->words.items[command->maximum_words],
                     name, command->usage);
}

// Puts SANDVAULT_ARGS first, so that the command line wins.
static bool add_defaults(Arguments *arguments, Error *error) {
    AUTO_LIST StringList words = {0};
    AUTO(arguments_free) Arguments merged = {&command_claude};
    if (!sv_compat_default_words(&words, error))
        return false;
    for (char *const *word = words.items; word && *word; word++) {
        if ((*word)[0] != '-' || !(*word)[1] || strcmp(*word, "--") == 0)
            return error_set(error, "it may hold only options, not '%s'", *word);
        if (!take_options(&word, &merged, error))
            return false;
    }
    list_extend(&merged.names, &arguments->names);
    list_extend(&merged.values, &arguments->values);
    Arguments given = *arguments;
    arguments->names = merged.names;
    arguments->values = merged.values;
    merged = (Arguments){.names = given.names, .values = given.values};
    return true;
}

// Those that stood before the command, or in SANDVAULT_ARGS, were taken before it was known.
static bool check_early_options(Arguments *arguments, Error *error) {
    AUTO_LIST StringList names = arguments->names, values = arguments->values;
    arguments->names = arguments->values = (StringList){0};
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *typed = string_format("--%s", names.items[i]);
        if (arguments->command == &command_root || find_option(arguments->command, typed, error)) {
            list_add(&arguments->names, names.items[i]);
            list_add(&arguments->values, values.items[i]);
        } else if (!sv_compat_ignores(names.items[i])) {
            return false;
        }
    }
    return true;
}

bool arguments_parse(char *const *argv, Arguments *arguments, Error *error) {
    arguments->command = &command_root;
    StringList *tail = NULL;
    for (; *argv; argv++) {
        const Command *command = arguments->command;
        if (tail) {
            list_add(tail, *argv);
        } else if (strcmp(*argv, "--") == 0) {
            tail = command->takes_rest ? &arguments->rest : &arguments->words;
        } else if ((*argv)[0] == '-' && (*argv)[1]) {
            if (!take_options(&argv, arguments, error))
                return false;
        } else if (command == &command_root && strcmp(*argv, "help") == 0) {
            list_add(&arguments->names, "help");
            list_add(&arguments->values, "");
        } else if (command->subcommands) {
            if (!(arguments->command = arguments_find_command(command, *argv, error)))
                return false;
        } else {
            tail = command->first_word_starts_rest ? &arguments->rest : NULL;
            list_add(tail ? tail : &arguments->words, *argv);
        }
    }
    if (command_starts_session(arguments->command) && !add_defaults(arguments, error))
        return error_wrap(error, "SANDVAULT_ARGS");
    return check_early_options(arguments, error) && check_words(arguments, error);
}

bool arguments_has(const Arguments *arguments, const char *name) {
    return list_contains(&arguments->names, name);
}

const char *arguments_value(const Arguments *arguments, const char *name) {
    for (size_t i = arguments->names.count; i > 0; i--)
        if (strcmp(arguments->names.items[i - 1], name) == 0)
            return arguments->values.items[i - 1];
    return NULL;
}

bool arguments_count(const Arguments *arguments, const char *name, uint64_t most, uint64_t *count, Error *error) {
    const char *text = arguments_value(arguments, name);
    return !text || units_parse_count(text, 1, most, count, error) || error_wrap(error, "--%s", name);
}

bool arguments_size(const Arguments *arguments, const char *name, uint64_t *bytes, Error *error) {
    const char *text = arguments_value(arguments, name);
    return !text || units_parse_size(text, bytes, error) || error_wrap(error, "--%s", name);
}

bool arguments_duration(const Arguments *arguments, const char *name, uint64_t *milliseconds, Error *error) {
    const char *text = arguments_value(arguments, name);
    return !text || units_parse_duration(text, milliseconds, error) || error_wrap(error, "--%s", name);
}

void arguments_values(const Arguments *arguments, const char *name, StringList *values) {
    for (size_t i = 0; i < arguments->names.count; i++)
        if (strcmp(arguments->names.items[i], name) == 0)
            list_add(values, arguments->values.items[i]);
}

const char *arguments_word(const Arguments *arguments, size_t index) {
    return index < arguments->words.count ? arguments->words.items[index] : NULL;
}

void arguments_free(Arguments *arguments) {
    list_free(&arguments->names);
    list_free(&arguments->values);
    list_free(&arguments->words);
    list_free(&arguments->rest);
}

void arguments_list_options(const Command *command, StringList *names) {
    for (size_t table = 0; table < COUNT_OF(command->options); table++)
        for (const Option *option = command->options[table]; option && option->name; option++)
            list_adopt(names, string_format("--%s", option->name));
    for (const Option *option = remote_options; option->name && !command->is_local && !command->subcommands; option++)
        if (!command_find_option(command, option->name))
            list_adopt(names, string_format("--%s", option->name));
    list_add(names, "--help");
}
