// A command's --help, from its entry in the table.
#include <stdio.h>

#include "cli/ui/command.h"

static void print_option(const Option *option) {
    AUTO_FREE char *letter = option->letter ? string_format("-%c,", option->letter) : string_copy("");
    AUTO_FREE char *form = string_format("--%s %s", option->name, option->value ? option->value : "");
    printf("  %-3s %-22s %s\n", letter, form, option->help);
}

static void print_options(const Command *command) {
    if (command->options[0])
        puts("\nOptions:");
    for (size_t table = 0; table < COUNT_OF(command->options); table++)
        for (const Option *option = command->options[table]; option && option->name; option++)
            print_option(option);
    if (command->is_local || command->subcommands)
        return;
    puts("\nOn another machine:");
    for (const Option *option = remote_options; option->name; option++)
        if (!command_find_option(command, option->name))
            print_option(option);
}

static void print_subcommand(const Command *command) {
    AUTO_FREE char *names =
        command->alias ? string_format("%s (%s)", command->name, command->alias) : string_copy(command->name);
    printf("  %-13s %s\n", names, command->summary);
}

void command_print_help(const Command *root, const Command *command) {
    AUTO_FREE char *name = command_full_name(root, command);
    printf("%s: %s\n\nUsage: %s %s\n", name, command->summary, name, command->usage);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->subcommands)
        puts("\nCommands:");
    for (const Command *const *each = command->subcommands; each && *each; each++)
        if (!(*each)->is_hidden)
            print_subcommand(*each);
    print_options(command);
    AUTO_LIST StringList examples = {0};
    list_split(&examples, command->examples, '\n');
    puts("\nExamples:");
    for (size_t i = 0; i < examples.count; i++)
        printf("  %s\n", examples.items[i]);
}
