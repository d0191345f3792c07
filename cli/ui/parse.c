// Turning a command line into Arguments, by the tables of commands and options.
#include <string.h>

#include "cli/ui/command.h"
#include "cli/ui/sv_compat.h"
#include "lib/base/text.h"

static void describe_unknown(const Command *root, const Command *command, const char *kind, const char *typed,
                             const StringList *known, Error *error) {
    const char *nearest = text_nearest(typed, known);
    AUTO_FREE char *name = command_full_name(root, command);
    if (nearest)
        error_set(error, "unknown %s '%s'; did you mean '%s'?", kind, typed, nearest);
    else
        error_set(error, "unknown %s '%s'; see: %s --help", kind, typed, name);
}

static bool is_called(const Command *command, const char *typed) {
    return strcmp(command->name, typed) == 0 || (command->alias && strcmp(command->alias, typed) == 0);
}

const Command *arguments_find_command(const Command *root, const Command *parent, const char *typed, Error *error) {
    AUTO_LIST StringList known = {0};
    for (const Command *const *each = parent->subcommands; *each; each++) {
        if (is_called(*each, typed))
            return *each;
        list_add(&known, (*each)->name);
    }
    const Command *other = parent->find_other ? parent->find_other(typed) : NULL;
    if (!other)
        describe_unknown(root, parent, "command", typed, &known, error);
    return other;
}

// `typed` is "--name" or "-n". The options that it is not are added to `known`, to suggest one from.
static const Option *match_in_table(const Option *table, const char *typed, StringList *known) {
    bool is_long = typed[1] == '-';
    for (const Option *option = table; option && option->name; option++) {
        bool matches = is_long ? strcmp(typed + 2, option->name) == 0 : typed[1] == option->letter;
        if (matches)
            return option;
        list_adopt(known, string_format("--%s", option->name));
    }
    return NULL;
}

static const Option *find_option(const Command *root, const Command *command, const char *typed, Error *error) {
    if (strcmp(typed, "--help") == 0 || strcmp(typed, "-h") == 0)
        return help_options;
    AUTO_LIST StringList known = {0};
    const Option *option = NULL;
    for (size_t table = 0; !option && table < COUNT_OF(command->options); table++)
        option = match_in_table(command->options[table], typed, &known);
    if (!option && !command->is_local)
        option = match_in_table(remote_options, typed, &known);
    if (option)
        return option;
    const char *advice = command->starts_session ? sv_compat_advice(typed) : NULL;
    if (advice)
        error_set(error, "there is no %s here: %s", typed, advice);
    else
        describe_unknown(root, command, "option", typed, &known, error);
    return NULL;
}

const Option *arguments_find_option(const Command *root, const Command *command, const char *typed, Error *error) {
    const Option *own = find_option(root, command, typed, error);
    if (own || !command->early_options)
        return own;
    Error early_error;
    const Option *early = find_option(root, command->early_options, typed, &early_error);
    // For one of sv's flags, that message has the advice.
    if (!early && sv_compat_advice(typed))
        *error = early_error;
    return early;
}

static void add_option(Arguments *arguments, const char *name, const char *value) {
    list_add(&arguments->names, name);
    list_add(&arguments->values, value);
}

// The word after **argv is the option's value.
static bool take_next_word(char *const **argv, const Option *option, const char *typed, Arguments *arguments,
                           Error *error) {
    ++*argv;
    if (!**argv)
        return error_set(error, "%s needs a value: %s %s", typed, typed, option->value);
    add_option(arguments, option->name, **argv);
    return true;
}

// "--name", "--name=value" or "--name value".
static bool take_long_option(char *const **argv, Arguments *arguments, Error *error) {
    const char *word = **argv;
    size_t length = strcspn(word, "=");
    const char *attached = word[length] ? word + length + 1 : NULL;
    AUTO_FREE char *typed = string_format("%.*s", (int)length, word);
    const Option *option = arguments_find_option(arguments->root, arguments->command, typed, error);
    if (!option)
        return false;
    if (!option->value && attached)
        return error_set(error, "%s takes no value", typed);
    if (option->value && !attached)
        return take_next_word(argv, option, typed, arguments, error);
    add_option(arguments, option->name, attached ? attached : "");
    return true;
}

// Such as "-qv". The first that takes a value has the rest of the word, or else the next word.
static bool take_short_options(char *const **argv, Arguments *arguments, Error *error) {
    for (const char *letter = **argv + 1; *letter; letter++) {
        const char typed[] = {'-', *letter, '\0'};
        const Option *option = arguments_find_option(arguments->root, arguments->command, typed, error);
        if (!option)
            return false;
        if (!option->value) {
            add_option(arguments, option->name, "");
            continue;
        }
        if (!letter[1])
            return take_next_word(argv, option, typed, arguments, error);
        add_option(arguments, option->name, letter + 1);
        break;
    }
    return true;
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

// Takes the option or options at **argv, and leaves *argv on the last word used.
static bool take_options(char *const **argv, Arguments *arguments, Error *error) {
    if (text_starts_with(**argv, "--"))
        return take_long_option(argv, arguments, error);
    return take_short_options(argv, arguments, error);
}

static void swap_lists(StringList *first, StringList *second) {
    StringList was_first = *first;
    *first = *second;
    *second = was_first;
}

// Puts the options of SANDVAULT_ARGS first, so that the command line wins.
static bool add_defaults(Arguments *arguments, Error *error) {
    AUTO_LIST StringList words = {0};
    if (!sv_compat_default_words(&words, error))
        return false;
    AUTO(arguments_free) Arguments merged = {.command = arguments->root->early_options, .root = arguments->root};
    for (char *const *word = words.items; word && *word; word++) {
        if (!is_option(*word))
            return error_set(error, "it may hold only options, not '%s'", *word);
        if (!take_options(&word, &merged, error))
            return false;
    }
    list_extend(&merged.names, &arguments->names);
    list_extend(&merged.values, &arguments->values);
    swap_lists(&merged.names, &arguments->names);
    swap_lists(&merged.values, &arguments->values);
    return true;
}

// Options that stood before the command, or in SANDVAULT_ARGS, were taken before the command was known. Each must be
// one of its own, or one that is harmless to drop.
static bool check_early_options(Arguments *arguments, Error *error) {
    if (arguments->command == arguments->root)
        return true;
    AUTO_LIST StringList names = {0};
    AUTO_LIST StringList values = {0};
    swap_lists(&names, &arguments->names);
    swap_lists(&values, &arguments->values);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *typed = string_format("--%s", names.items[i]);
        if (find_option(arguments->root, arguments->command, typed, error))
            add_option(arguments, names.items[i], values.items[i]);
        else if (!sv_compat_ignores(names.items[i]))
            return false;
    }
    return true;
}

static bool check_word_count(const Arguments *arguments, Error *error) {
    const Command *command = arguments->command;
    size_t count = arguments->words.count;
    bool fits = count >= command->minimum_words && count <= command->maximum_words;
    if (fits || arguments_has(arguments, "help"))
        return true;
    AUTO_FREE char *name = command_full_name(arguments->root, command);
    if (count < command->minimum_words)
        return error_set(error, "an argument is missing; usage: %s %s", name, command->usage);
    return error_set(error, "unexpected argument '%s'; usage: %s %s", arguments->words.items[command->maximum_words],
                     name, command->usage);
}

// Whether `word` is for the program that the command runs. A slip in one of our options is not, since the program might
// pass it over and run without what was asked for. Nor is a long option of sv's, for which we have advice.
static bool is_passed_on(const Arguments *arguments, const char *word) {
    const Command *command = arguments->command;
    if (!command->takes_word)
        return false;
    const StringList *rest = &arguments->rest;
    // Every agent has this subcommand, whose --env is for the server that it adds.
    bool may_have_options_first = rest->count > 0 && is_option(rest->items[0]);
    if (rest->count > 0 &&
        (strcmp(rest->items[0], "mcp") == 0 || (may_have_options_first && list_contains(rest, "mcp"))))
        return true;
    // As in `codex exec -- PROMPT`.
    if (strcmp(word, "--") == 0)
        return rest->count > 0 && !may_have_options_first;
    if (!is_option(word))
        return rest->count > 0 || arguments->words.count > 0 || !command->takes_word(word);
    bool is_long = word[1] == '-';
    AUTO_FREE char *typed = string_format("%.*s", is_long ? (int)strcspn(word, "=") : 2, word);
    if (find_option(arguments->root, command, typed, &(Error){0}))
        return false;
    AUTO_LIST StringList known = {0};
    command_list_options(command, &known);
    return !is_long || (!sv_compat_advice(typed) && !text_is_slip(typed, &known));
}

static bool take_all(char *const *argv, Arguments *arguments, Error *error) {
    StringList *tail = NULL; // once options have ended, where the remaining words go
    for (; *argv; argv++) {
        const Command *command = arguments->command;
        if (tail) {
            list_add(tail, *argv);
        } else if (is_passed_on(arguments, *argv)) {
            list_add(&arguments->rest, *argv);
            if (strcmp(*argv, "--") == 0)
                tail = &arguments->rest;
        } else if (strcmp(*argv, "--") == 0) {
            tail = command->takes_rest ? &arguments->rest : &arguments->words;
        } else if (is_option(*argv)) {
            if (!take_options(&argv, arguments, error))
                return false;
        } else if (command == arguments->root && strcmp(*argv, "help") == 0) {
            add_option(arguments, "help", "");
        } else if (command->subcommands) {
            arguments->command = arguments_find_command(arguments->root, command, *argv, error);
            if (!arguments->command)
                return false;
        } else if (command->first_word_starts_rest) {
            tail = &arguments->rest;
            list_add(tail, *argv);
        } else {
            list_add(&arguments->words, *argv);
        }
    }
    return true;
}

bool arguments_parse(const Command *root, char *const *argv, Arguments *arguments, Error *error) {
    arguments->root = root;
    arguments->command = root;
    if (!take_all(argv, arguments, error))
        return false;
    if (arguments->command->starts_session) {
        if (!add_defaults(arguments, error))
            return error_wrap(error, "SANDVAULT_ARGS");
    }
    if (!check_early_options(arguments, error))
        return false;
    return check_word_count(arguments, error);
}
