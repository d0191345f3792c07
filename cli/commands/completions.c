// The scripts are stubs that ask `sandvault complete`, which reads the command table.
#include <string.h>

#include "cli/client/service.h"
#include "cli/commands/agents.h"
#include "cli/commands/table.h"
#include "cli/policy/preset.h"
#include "cli/ui/output.h"
#include "lib/base/embedded.h"
#include "lib/base/text.h"

static int print_script(const Arguments *arguments, Error *error) {
    AUTO_FREE char *path = string_format("pkg/completions/sandvault.%s", arguments_word(arguments, 0));
    const EmbeddedFile *script = embedded_find(path);
    if (!script) {
        error_set(error, "there are completions for bash, zsh and fish, not for '%s'", arguments_word(arguments, 0));
        return COMMAND_FAILED;
    }
    fputs(script->text, stdout);
    return 0;
}

static void offer(const char *typed, const char *word, const char *description) {
    AUTO_FREE char *plain_word = text_escape(word), *plain = text_escape(description);
    if (text_starts_with(word, typed))
        printf("%s\t%s\n", plain_word, plain);
}

static void offer_presets(const char *typed, bool agents) {
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    for (size_t i = 0; i < names.count; i++) {
        const Command *command =
            agents ? arguments_find_command(&command_root, &command_root, names.items[i], &(Error){0}) : NULL;
        if (!agents || (command && command == agent_find_command(names.items[i])))
            offer(typed, names.items[i], agents ? command->summary : "preset");
    }
}

static void offer_choices(const char *typed, const char *choices) {
    AUTO_LIST StringList words = {0};
    list_split(&words, choices, '|');
    for (size_t i = 0; words.count > 1 && !strpbrk(choices, " []") && i < words.count; i++)
        offer(typed, words.items[i], "");
}

static void offer_sessions(const char *typed) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    if (service_connect(&service, &(Error){0}))
        service_list_sessions(&service, &sessions, &(Error){0});
    for (size_t i = 0; i < sessions.count; i++)
        offer(typed, sessions.items[i].id, sessions.items[i].command);
}

static void offer_options(const char *typed, const Command *command) {
    AUTO_LIST StringList names = {0};
    command_list_options(command, &names);
    for (size_t i = 0; i < names.count; i++)
        offer(typed, names.items[i], arguments_find_option(&command_root, command, names.items[i], &(Error){0})->help);
}

static void offer_words(const char *typed, const Command *command) {
    for (const Command *const *each = command->subcommands; each && *each; each++)
        if (!(*each)->is_hidden)
            offer(typed, (*each)->name, (*each)->summary);
    if (command == &command_root)
        offer_presets(typed, true);
    else if (text_ends_with(command->usage, "[ID]") && strstr(command->summary, "session"))
        offer_sessions(typed);
    else if (!command->subcommands)
        offer_choices(typed, command->usage);
}

// The last word is the one being typed. With nothing offered, the shell completes a file's name.
static int complete(const Arguments *arguments, Error *error) {
    const StringList *words = &arguments->rest;
    const Command *command = &command_root;
    const Option *waiting = NULL;
    for (size_t i = 0; command && i + 1 < words->count; i++) {
        const char *word = words->items[i];
        if (waiting) {
            waiting = strcmp(word, "=") == 0 ? waiting : NULL; // bash splits there
        } else if (strcmp(word, "--") == 0 || (word[0] != '-' && command->first_word_starts_rest)) {
            command = NULL;
        } else if (word[0] == '-') {
            waiting = arguments_find_option(&command_root, command->early_options ? command->early_options : command,
                                            word, error);
            waiting = waiting && waiting->value && (word[1] == '-' || !word[2]) ? waiting : NULL;
        } else if (command->subcommands) {
            command = arguments_find_command(&command_root, command, word, error);
        }
    }
    const char *typed = words->count ? words->items[words->count - 1] : "";
    if (waiting && strcmp(waiting->name, "preset") == 0)
        offer_presets(typed, false);
    else if (waiting)
        offer_choices(typed, waiting->value);
    else if (command)
        (typed[0] == '-' ? offer_options : offer_words)(typed, command);
    return 0;
}

const Command command_completions = {
    .name = "completions",
    .usage = "bash|zsh|fish",
    .summary = "print a shell's completions",
    .details = "`make install` also puts them where each shell looks.",
    .examples = "source <(sandvault completions bash)\nsandvault completions fish | source",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = print_script,
};

const Command command_complete = {
    .name = "complete",
    .usage = "-- WORD...",
    .summary = "list what could finish the last word, for the shells' completions",
    .examples = "sandvault complete -- run --pre",
    .takes_rest = true,
    .is_hidden = true,
    .is_local = true,
    .run = complete,
};
