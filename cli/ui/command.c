#include "cli/ui/command.h"

#include <string.h>

const Option json_options[] = {{"json", 0, NULL, "print JSON"}, {0}};
const Option yes_options[] = {{"yes", 'y', NULL, "do not ask first"}, {0}};
const Option help_options[] = {{"help", 'h', NULL, "show this help"}, {0}};
const Option remote_options[] = {
    {"host", 0, "[USER@]HOST", "do it on this host, over SSH; :PORT may follow"},
    {"directory", 'C', "DIR", "with --host: in this folder of that host's, and send nothing"},
    {"ssh", 's', NULL, "do it on this machine, over SSH"},
    {"link-timeout", 0, "TIME", "give up on a host that is silent for this long; by default 20s"},
    {0},
};

static const Option *find_in_table(const Option *table, const char *name) {
    for (const Option *option = table; option && option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

const Option *command_find_option(const Command *command, const char *name) {
    for (size_t table = 0; table < COUNT_OF(command->options); table++) {
        const Option *option = find_in_table(command->options[table], name);
        if (option)
            return option;
    }
    return NULL;
}

bool command_defines_option(const Command *root, const char *name) {
    if (command_find_option(root, name) || find_in_table(remote_options, name) || find_in_table(help_options, name))
        return true;
    for (const Command *const *each = root->subcommands; each && *each; each++)
        if (command_defines_option(*each, name))
            return true;
    return false;
}

void command_list_options(const Command *command, StringList *names) {
    for (size_t table = 0; table < COUNT_OF(command->options); table++)
        for (const Option *option = command->options[table]; option && option->name; option++)
            list_adopt(names, string_format("--%s", option->name));
    if (!command->is_local && !command->subcommands)
        for (const Option *option = remote_options; option->name; option++)
            if (!command_find_option(command, option->name))
                list_adopt(names, string_format("--%s", option->name));
    list_add(names, "--help");
}

// The names from `parent` down to `wanted`, or NULL if it is not listed there.
static char *name_under(const Command *parent, const Command *wanted) {
    if (parent == wanted)
        return string_copy(parent->name);
    for (const Command *const *each = parent->subcommands; each && *each; each++) {
        AUTO_FREE char *tail = name_under(*each, wanted);
        if (tail)
            return string_format("%s %s", parent->name, tail);
    }
    return NULL;
}

char *command_full_name(const Command *root, const Command *command) {
    char *name = name_under(root, command);
    if (name)
        return name;
    // It is in no list, so the root's find_other supplied it.
    return string_format("%s %s", root->name, command->name);
}
