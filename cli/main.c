// The `sandvault` program: parses the command line, runs the command here or on another host, and reports its error.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/table.h"
#include "cli/move/move.h"
#include "cli/remote/client.h"
#include "cli/session/earlier_shares.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/status.h"

// A closed standard stream would otherwise be taken by the next file that is opened.
static bool fill_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            continue;
        // open gives the lowest free number, which is this one.
        if (open("/dev/null", O_RDWR) != fd)
            return false;
    }
    return true;
}

static int run(char *const *argv, Error *error) {
    AUTO(arguments_free) Arguments arguments = {0};
    if (!arguments_parse(&command_root, argv, &arguments, error)) {
        if (arguments.command && arguments.command->misused)
            return arguments.command->misused(&arguments, error);
        return COMMAND_FAILED;
    }
    const Command *command = arguments.command;
    if (command == &command_root && arguments_has(&arguments, "version")) {
        puts("sandvault " SANDVAULT_VERSION);
        return 0;
    }
    if (command == &command_root || arguments_has(&arguments, "help")) {
        command_print_help(&command_root, command);
        return 0;
    }
    // A group, such as `sandvault project`, with none of its subcommands.
    if (!command->run) {
        command_print_help(&command_root, command);
        return STATUS_REFUSED;
    }
    session_finish_abandoned();
    if (remote_is_wanted(&arguments))
        return remote_run(&arguments, error);
    // A session does so itself, and has the helper's list of projects at hand.
    bool is_about_a_project = !command->starts_session && command_find_option(command, "directory");
    if (is_about_a_project && !project_follow_move_at(arguments_value(&arguments, "directory"), error))
        return COMMAND_FAILED;
    return command->run(&arguments, error);
}

int main(int argc, char **argv) {
    if (argc < 1)
        return STATUS_REFUSED;
    if (!fill_standard_streams())
        return STATUS_REFUSED;
    // If our caller ignored it, no child of ours could be waited for.
    signal(SIGCHLD, SIG_DFL);
    writable_list_set_seeder(earlier_shares_find);
    Error error = {0};
    int status = run(argv + 1, &error);
    if (status == COMMAND_FAILED) {
        output_notice("%s", error.message);
        return STATUS_REFUSED;
    }
    errno = 0;
    int flushed = fflush(stdout);
    if (flushed != 0 || ferror(stdout)) {
        output_notice("cannot write the output: %s", strerror(errno ? errno : EIO));
        return STATUS_REFUSED;
    }
    relay_pass_on_interrupt(status);
    return status;
}
