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

// A terminal or a shell sends these to the whole job. The CLI passes them on, so the connection must outlive them.
static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};

// Where each of the client's arguments stands.
enum { WORD_MODE = 1, WORD_HOST, WORD_USER, WORD_PORT, WORD_IDENTITY, WORD_TIMEOUT, WORD_COMMAND, WORD_COUNT };

static bool parse_client(int count, char **words, Client *client) {
    if (count != WORD_COUNT)
        return false;
    uint64_t timeout_ms = 0;
    if (!units_parse_count(words[WORD_TIMEOUT], 1, INT64_MAX / 2, &timeout_ms, &(Error){0}))
        return false;
    *client = (Client){
        .host = words[WORD_HOST],
        .user = words[WORD_USER],
        .port = words[WORD_PORT],
        .identity = words[WORD_IDENTITY],
        .command = words[WORD_COMMAND],
        .timeout_ms = (int64_t)timeout_ms,
        .speaks_frames = strcmp(words[WORD_MODE], "link") == 0,
    };
    return true;
}

// The exit status, or -1.
static int run(int count, char **words, Error *error) {
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    if (count == 2 && strcmp(words[WORD_MODE], "serve") == 0)
        return server_run(error) ? 0 : -1;
    Client client;
    if (!parse_client(count, words, &client)) {
        error_set(error, "this program is a part of sandvault; see: sandvault --help");
        return -1;
    }
    return client_run(&client, error);
}

int main(int argc, char **argv) {
    Error error = {0};
    int status = run(argc, argv, &error);
    if (status < 0)
        dprintf(STDERR_FILENO, "\n%s\n", error.message);
    // Exiting closes the socket, which ends the connection. libssh's own shutdown would wait on one that is dead.
    _exit(status < 0 ? TRANSPORT_FAILED : status);
}
