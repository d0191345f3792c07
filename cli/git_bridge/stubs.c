// The ends of a call that run inside, as the agent. They have no say in anything.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/inside.h"
#include "cli/fs/programs.h"
#include "cli/git_bridge/bridge.h"
#include "cli/git_bridge/ssh_words.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/git/object.h"
#include "lib/proto/protocol.h"

// The SSH command that git would have run if the stub had not taken its place.
#define OWN_SSH_SCRIPT                                                                                                 \
    "command=$(git config --get core.sshCommand)\n"                                                                    \
    "case $command in '' | *' git-ssh --') exec \"${GIT_SSH:-ssh}\" \"$@\" ;; esac\n"                                  \
    "exec /bin/sh -c \"$command \\\"\\$@\\\"\" ssh \"$@\""

enum { SSH_FAILED = 255 }; // ssh's status when it could not connect or log in

// Sends the bridge its request, and returns the connection, or -1.
static int call_bridge(GitCallKind kind, const Message *request, Message *reply, Error *error) {
    AUTO_CLOSE int bridge = inside_connect(error);
    if (bridge < 0)
        return -1;
    AUTO_MESSAGE Message call = {.type = INSIDE_GIT};
    wire_put_number(&call, kind);
    if (!wire_call(bridge, &call, reply, error))
        return -1;
    if (!wire_call(bridge, request, reply, error))
        return -1;
    return descriptor_take(&bridge);
}

// Runs a program of the sandbox's own, with `arguments` after `words`.
static int run_inside(StringList *words, const StringList *arguments, Error *error) {
    list_extend(words, arguments);
    Spawn spawn = spawn_new((const char *const *)words->items);
    pid_t child = program_start_in_sandbox(&spawn, error);
    return child < 0 ? -1 : process_wait(child);
}

static int run_own_ssh(const StringList *arguments, Error *error) {
    AUTO_LIST StringList words = {0};
    list_split(&words, "/bin/sh -c", ' ');
    list_add(&words, OWN_SSH_SCRIPT);
    list_add(&words, "ssh");
    return run_inside(&words, arguments, error);
}

static void suggest_listing(const SshWords *asked) {
    AUTO_FREE char *remote = asked->port[0] ? string_format("ssh://%s:%s%s%s", asked->login, asked->port,
                                                            asked->path[0] == '/' ? "" : "/", asked->path)
                                            : string_format("%s:%s", asked->login, asked->path);
    output_notice("%s is not in git.remotes, so ssh ran inside, without your keys; to use them, add it there", remote);
}

// A thread's start. `context` points to the connection, which stays open until the process ends.
static void *send_input(void *context) {
    const int *bridge = context;
    static char chunk[GIT_CHUNK_BYTES];
    for (;;) {
        ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
        if (count < 0 && descriptor_may_retry(STDIN_FILENO, POLLIN, NO_DEADLINE))
            continue;
        AUTO_MESSAGE Message input = {.type = GIT_INPUT};
        wire_put_bytes(&input, chunk, count > 0 ? (size_t)count : 0);
        // wire_send would give up while a push waits for the person.
        AUTO_BUFFER Buffer frame = {0};
        wire_append_frame(&frame, &input);
        if (!descriptor_write_all(*bridge, frame.data, frame.length) || count <= 0)
            return NULL;
    }
}

static int receive_output(int bridge, Error *error) {
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (!wire_receive(bridge, &message, NO_DEADLINE, error)) {
            error_wrap(error, "the ssh outside gave no answer");
            return -1;
        }
        if (message.type == GIT_EXIT)
            return (int)wire_get_number(&message, UINT8_MAX);
        if (message.type != GIT_OUTPUT) {
            wire_get_number(&message, INT32_MAX); // the error's code
            error_set(error, "%s", wire_get_text(&message));
            return -1;
        }
        int stream = wire_get_number(&message, 1) ? STDERR_FILENO : STDOUT_FILENO;
        size_t size = 0;
        const void *bytes = wire_get_bytes(&message, &size);
        // Git has what it wanted, and has closed its end.
        if (!descriptor_write_all(stream, bytes, size) && stream == STDOUT_FILENO)
            return SSH_FAILED;
    }
}

static int connect_outside(const SshWords *asked, Error *error) {
    static int bridge;
    const char *protocol = getenv("GIT_PROTOCOL");
    AUTO_MESSAGE Message request = {.type = GIT_CONNECT};
    wire_put_text(&request, asked->login);
    wire_put_text(&request, asked->port);
    wire_put_text(&request, asked->path);
    wire_put_number(&request, asked->service);
    wire_put_number(&request, protocol && strstr(protocol, "version=2"));
    AUTO_MESSAGE Message reply = {0};
    bridge = call_bridge(GIT_CALL_SSH, &request, &reply, error);
    if (bridge < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN);
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_input, &bridge) != 0) {
        error_set(error, "cannot start a thread");
        return -1;
    }
    pthread_detach(sender);
    return receive_output(bridge, error);
}

int git_stub_ssh(const StringList *words, Error *error) {
    // So git asks whether a command takes OpenSSH's options. A program in GIT_SSH may not, and answers for itself.
    if (words->count > 0 && strcmp(words->items[0], "-G") == 0)
        return getenv("GIT_SSH") ? run_own_ssh(words, error) : 0;
    AUTO(ssh_words_free) SshWords asked = {0};
    if (!ssh_words_parse(words, &asked))
        return run_own_ssh(words, error);

    int status = connect_outside(&asked, error);
    // A program that has cleared its environment cannot find the supervisor.
    if (status >= 0 || (error->code != GIT_NOT_LISTED && error->code != ENOTCONN))
        return status;
    bool is_unlisted = error->code == GIT_NOT_LISTED;
    status = run_own_ssh(words, error);
    if (is_unlisted && (status == SSH_FAILED || status == STATUS_NOT_FOUND))
        suggest_listing(&asked);
    return status;
}

static bool sign_outside(Error *error) {
    AUTO_BUFFER Buffer payload = {0};
    if (!file_read_descriptor(STDIN_FILENO, GIT_OBJECT_MAX_BYTES, &payload, error))
        return error_wrap(error, "cannot read what is to be signed");
    AUTO_MESSAGE Message request = {.type = GIT_SIGN};
    wire_put_bytes(&request, buffer_text(&payload), payload.length);
    AUTO_MESSAGE Message reply = {0};
    AUTO_CLOSE int bridge = call_bridge(GIT_CALL_SIGN, &request, &reply, error);
    if (bridge < 0)
        return false;
    size_t size = 0;
    const void *signature = wire_get_bytes(&reply, &size);
    if (!descriptor_write_all(STDOUT_FILENO, signature, size))
        return error_errno(error, "cannot write the signature");
    // Git looks for this among gpg's lines of status. It stores the signature as it is, whatever its format.
    fputs("\n[GNUPG:] SIG_CREATED \n", stderr);
    return true;
}

int git_stub_sign(const StringList *words, Error *error) {
    if (list_contains(words, "-bsau"))
        return sign_outside(error) ? 0 : -1;
    // Git runs the same program to verify, which takes no secret key.
    AUTO_LIST StringList gpg = {0};
    list_add(&gpg, "gpg");
    return run_inside(&gpg, words, error);
}
