#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/remote/client.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/status.h"

// A closed standard stream would otherwise be taken by the next file that is opened.
static bool fill_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

static int run(char *const *argv, Error *error) {
    AUTO(arguments_free) Arguments arguments = {0};
    if (!arguments_parse(argv, &arguments, error))
        return arguments.command && arguments.command->misused ? arguments.command->misused(&arguments, error)
                                                               : COMMAND_FAILED;
    if (arguments.command == &command_root && arguments_has(&arguments, "version")) {
        puts("sandvault " SANDVAULT_VERSION);
        return 0;
    }
    if (arguments_has(&arguments, "help") || !arguments.command->run) {
        command_print_help(arguments.command);
        return arguments_has(&arguments, "help") || arguments.command == &command_root ? 0 : STATUS_REFUSED;
    }
    return remote_is_wanted(&arguments) ? remote_run(&arguments, error) : arguments.command->run(&arguments, error);
}

int main(int argc, char **argv) {
    if (argc < 1 || !fill_standard_streams())
        return STATUS_REFUSED;
    signal(SIGCHLD, SIG_DFL);
    Error error = {0};
    int status = run(argv + 1, &error);
    errno = 0;
    if (status == COMMAND_FAILED)
        output_notice("%s", error.message);
    else if (fflush(stdout) != 0 || ferror(stdout))
        output_notice("cannot write the output: %s", strerror(errno ? errno : EIO));
    else
        return status;
    return STATUS_REFUSED;
}
