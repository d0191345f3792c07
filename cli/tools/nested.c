// A tool call from inside a sandbox. The agent cannot start sessions itself. Its supervisor hands the agent's socket to
// the session's CLI, which starts `sandvault tool serve` on it. The agent gives a name and an input, and nothing else.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/inside.h"
#include "cli/tools/call.h"
#include "cli/tools/job.h"
#include "cli/tools/tool.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"
#include "lib/proto/wire_stream.h"

enum {
    MAX_SERVERS = 48, // `tool serve` processes of one session, whether or not the service admits their calls
    CHUNK = 1 << 16,
};

bool tools_are_outside(void) {
    return getenv("SANDVAULT_SESSION") && getenv("AGENT_ROOT");
}

bool tools_check_inside(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList options = {0};
    tool_pass_options(arguments, &options);
    if (options.count > 0)
        return error_set(error, "inside a sandbox the session's own options apply; leave out %s", options.items[0]);
    return true;
}

json_t *tools_ask_outside(const char *name, const Buffer *input, Error *error) {
    AUTO_MESSAGE Message joined = {0};
    AUTO_MESSAGE Message request = {.type = INSIDE_TOOL};
    signal(SIGPIPE, SIG_IGN);
    AUTO_CLOSE int fd = inside_connect(error);
    if (fd < 0)
        return NULL;
    if (!wire_call(fd, &request, &joined, error))
        return NULL;
    wire_put_number(&request, name != NULL);
    wire_put_text(&request, name ? name : "");
    wire_put_bytes(&request, buffer_text(input), input->length);
    // A failure to send or to read shows below, as the lack of an answer.
    wire_send(fd, &request, error);
    AUTO_BUFFER Buffer text = {0};
    file_read_descriptor(fd, 16 * (size_t)ANSWER_MAX_OUTPUT, &text, error);
    json_t *answer = json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL);
    if (!answer) {
        error_set(error, "the session has too many tool calls under way, or is ending");
        error->code = REFUSAL_PARALLEL;
    }
    return answer;
}

// Reaps the servers that have ended, and returns a place for the next one's process ID. NULL if all are taken.
static pid_t *find_free_slot(void) {
    static pid_t servers[MAX_SERVERS];
    pid_t *free_slot = NULL;
    for (pid_t *server = servers; server < servers + MAX_SERVERS; server++) {
        bool is_running = *server > 0 && waitpid(*server, NULL, WNOHANG) == 0;
        if (is_running)
            continue;
        *server = 0;
        free_slot = server;
    }
    return free_slot;
}

// If no server starts, the agent sees its socket closed with no answer.
void tools_take_request(Session *session, Message *event) {
    pid_t *slot = find_free_slot();
    int client = wire_get_descriptor(event);
    if (!slot || client < 0)
        return;
    // On macOS a connection inherits O_NONBLOCK from the listener that accepted it.
    if (fcntl(client, F_SETFL, 0) != 0)
        return;
    AUTO(job_free) Job job = {0};
    job_name_self(&job, "tool serve");
    list_add(&job.command, session->service.id);
    tool_pass_options(session->arguments, &job.command);
    list_adopt(&job.command, string_format("--directory=%s", session->project.path[0] ? session->project.path : "/"));
    // A tool works on the real project, which a session with a view must leave as it is.
    if (session->plan.view_kind)
        list_add(&job.command, "--read-only");
    *slot = job_spawn(&job, (int[]){client, client, SPAWN_NULL}, &(Error){0});
}

// This uses plain read, so the kernel drops any descriptors that the agent sends along.
static bool receive_request(Message *request) {
    AUTO_BUFFER Buffer received = {0};
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    while (!wire_take_frame(&received, TOOL_MAX_INPUT_BYTES + CHUNK, request)) {
        if (!descriptor_wait(STDIN_FILENO, POLLIN, deadline))
            return false;
        ssize_t count = read(STDIN_FILENO, buffer_reserve(&received, CHUNK), CHUNK);
        if (count <= 0)
            return false;
        buffer_commit(&received, (size_t)count);
    }
    return true;
}

static void exit_with_client(void *context) {
    _exit(STATUS_REFUSED);
}

static json_t *make_listing(const Arguments *arguments, Error *error) {
    json_t *tools = NULL;
    if (tool_check_options(arguments, error))
        tools = tools_list(arguments, error);
    if (!tools)
        return json_pack("{so}", "error", json_from_text(error->message));
    return json_pack("{so}", "tools", tools);
}

int tools_serve_request(const Arguments *arguments, Error *error) {
    AUTO_MESSAGE Message request = {0};
    if (!receive_request(&request))
        return STATUS_REFUSED;
    bool is_call = wire_get_number(&request, 1);
    const char *name = wire_get_text(&request);
    size_t size = 0;
    const void *bytes = wire_get_bytes(&request, &size);
    if (!wire_finish(&request, error))
        return STATUS_REFUSED;
    // The client sends nothing more, so its socket becomes readable only when it goes. The socket is watched through a
    // duplicate, since a call replaces standard input.
    AUTO_CLOSE int client = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    loop_watch(client, POLLIN, exit_with_client, NULL);
    if (!is_call) {
        AUTO_JSON *listing = make_listing(arguments, error);
        return json_dumpf(listing, stdout, 0) == 0 ? 0 : STATUS_REFUSED;
    }
    if (!tool_check_options(arguments, error))
        return answer_misuse(arguments, error);
    AUTO_BUFFER Buffer input = {0};
    buffer_append(&input, bytes, size);
    return tool_call(arguments, name, &input, arguments_word(arguments, 0));
}
