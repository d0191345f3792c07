// sandvault-ssh, the only program that speaks SSH. The CLI starts it, and so it has no help and no options:
//   sandvault-ssh link|call HOST USER PORT IDENTITY MILLISECONDS COMMAND
//   sandvault-ssh serve
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/ssh/client.h"
#include "cli/ssh/server.h"
#include "lib/base/units.h"
#include "lib/proto/remote_protocol.h"

// What a terminal or a shell sends to the whole job is for the CLI to pass on, over a connection that still stands.
static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};

static int run(int count, char **words, Error *error) {
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    if (count == 2 && strcmp(words[1], "serve") == 0)
        return server_run(error) ? 0 : -1;
    uint64_t patience = 0;
    if (count != 8 || !units_parse_count(words[6], 1, INT64_MAX / 2, &patience, error)) {
        error_set(error, "this program is a part of sandvault; see: sandvault --help");
        return -1;
    }
    bool is_link = strcmp(words[1], "link") == 0;
    return client_run(&(Client){words[2], words[3], words[4], words[5], words[7], (int64_t)patience, is_link}, error);
}

int main(int argc, char **argv) {
    Error error = {0};
    int status = run(argc, argv, &error);
    if (status < 0)
        dprintf(STDERR_FILENO, "\n%s\n", error.message);
    // Closing the socket ends the connection, and libssh's own ending would wait for a dead one.
    _exit(status < 0 ? TRANSPORT_FAILED : status);
}
