// `completions` and `complete`. Each shell's script is a stub that asks `sandvault complete`, which reads the command
// table.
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
    if (!text_starts_with(word, typed))
        return;
    AUTO_FREE char *safe_word = text_escape(word);
    AUTO_FREE char *safe_description = text_escape(description);
    printf("%s\t%s\n", safe_word, safe_description);
}

static void offer_presets(const char *typed) {
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    for (size_t i = 0; i < names.count; i++)
        offer(typed, names.items[i], "preset");
}

// The agents that are presets of the caller's or the administrator's, unless a listed command has the name.
static void offer_other_agents(const char *typed) {
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    for (size_t i = 0; i < names.count; i++) {
        const Command *agent = agent_find_command(names.items[i]);
        const Command *parsed = arguments_find_command(&command_root, &command_root, names.items[i], &(Error){0});
        if (agent && agent == parsed)
            offer(typed, names.items[i], agent->summary);
    }
}

// For a usage or an option's value that is only a list of words, such as "idmap|acl".
static void offer_choices(const char *typed, const char *choices) {
    AUTO_LIST StringList words = {0};
    list_split(&words, choices, '|');
    if (words.count < 2 || strpbrk(choices, " []"))
        return;
    for (size_t i = 0; i < words.count; i++)
        offer(typed, words.items[i], "");
}

static void offer_sessions(const char *typed) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &(Error){0}))
        return;
    AUTO(session_list_free) SessionList sessions = {0};
    service_list_sessions(&service, &sessions, &(Error){0});
    for (size_t i = 0; i < sessions.count; i++)
        offer(typed, sessions.items[i].id, sessions.items[i].command);
}

static void offer_options(const char *typed, const Command *command) {
    AUTO_LIST StringList names = {0};
    command_list_options(command, &names);
    for (size_t i = 0; i < names.count; i++) {
        const Option *option = arguments_find_option(&command_root, command, names.items[i], &(Error){0});
        offer(typed, names.items[i], option->help);
    }
}

static bool takes_session_id(const Command *command) {
    return text_ends_with(command->usage, "[ID]") && strstr(command->summary, "session");
}

static void offer_words(const char *typed, const Command *command) {
    for (const Command *const *each = command->subcommands; each && *each; each++)
        if (!(*each)->is_hidden)
            offer(typed, (*each)->name, (*each)->summary);
    if (command == &command_root)
        offer_other_agents(typed);
    else if (takes_session_id(command))
        offer_sessions(typed);
    else if (!command->subcommands)
        offer_choices(typed, command->usage);
}

// Where the words before the cursor have brought the command line.
typedef struct {
    const Command *command; // NULL once the words are no longer sandvault's own
    const Option *waiting;  // an option whose value comes next, or NULL
} Position;

// The option that `word` names, if its value is the next word.
static const Option *find_waiting_option(const Command *command, const char *word) {
    if (command->early_options)
        command = command->early_options;
    const Option *option = arguments_find_option(&command_root, command, word, &(Error){0});
    if (!option || !option->value)
        return NULL;
    bool has_its_value = word[1] != '-' && word[2]; // as in -Cfolder
    return has_its_value ? NULL : option;
}

static void pass_word(Position *position, const char *word) {
    const Command *command = position->command;
    if (position->waiting) {
        // Bash splits --name=value into three words.
        if (strcmp(word, "=") != 0)
            position->waiting = NULL;
    } else if (strcmp(word, "--") == 0 || (word[0] != '-' && command->first_word_starts_rest)) {
        position->command = NULL;
    } else if (word[0] == '-') {
        position->waiting = find_waiting_option(command, word);
    } else if (command->subcommands) {
        position->command = arguments_find_command(&command_root, command, word, &(Error){0});
    }
}

// The last word is the one being typed. With nothing offered, the shell completes a file's name.
static int complete(const Arguments *arguments, Error *error) {
    const StringList *words = &arguments->rest;
    Position position = {.command = &command_root};
    for (size_t i = 0; position.command && i + 1 < words->count; i++)
        pass_word(&position, words->items[i]);
    if (!position.command)
        return 0;
    const char *typed = words->count ? words->items[words->count - 1] : "";
    if (position.waiting && strcmp(position.waiting->name, "preset") == 0)
        offer_presets(typed);
    else if (position.waiting)
        offer_choices(typed, position.waiting->value);
    else if (typed[0] == '-')
        offer_options(typed, position.command);
    else
        offer_words(typed, position.command);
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
