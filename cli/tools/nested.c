// A call from inside a sandbox. The agent is never a caller: its supervisor joins it by a socket to the session's CLI,
// which starts another sandvault on that socket. The agent gives a name and an input, and nothing else.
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
#include "lib/base/status.h"
#include "lib/proto/wire_stream.h"

// Whether or not the service goes on to admit them.
enum { MOST_SERVERS = 48 };

bool tools_are_outside(void) {
    return getenv("SANDVAULT_SESSION") && getenv("AGENT_ROOT");
}

bool tools_check_inside(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList options = {0};
    tool_pass_options(arguments, &options);
    return !options.count ||
           error_set(error, "inside a sandbox the session's own options apply; leave out %s", options.items[0]);
}

json_t *tools_ask_outside(const char *name, const Buffer *input, Error *error) {
    AUTO_MESSAGE Message joined = {0};
    AUTO_MESSAGE Message request = {.type = INSIDE_TOOL};
    signal(SIGPIPE, SIG_IGN);
    AUTO_CLOSE int fd = inside_connect(error);
    if (fd < 0 || !wire_call(fd, &request, &joined, error))
        return NULL;
    wire_put_number(&request, name != NULL);
    wire_put_text(&request, name ? name : "");
    wire_put_bytes(&request, buffer_text(input), input->length);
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

void tools_take_request(Session *session, Message *event) {
    static pid_t servers[MOST_SERVERS];
    pid_t *free_place = NULL;
    for (pid_t *server = servers; server < servers + MOST_SERVERS; server++) {
        *server = *server > 0 && waitpid(*server, NULL, WNOHANG) == 0 ? *server : 0;
        free_place = *server ? free_place : server;
    }
    int asker = wire_get_descriptor(event);
    AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    // On macOS a connection is as non-blocking as the listener that took it.
    if (!free_place || asker < 0 || fcntl(asker, F_SETFL, 0) != 0)
        return;
    AUTO(job_free) Job job = {0};
    job_name_self(&job.command, "tool serve");
    list_add(&job.command, session->service.id);
    tool_pass_options(session->arguments, &job.command);
    list_adopt(&job.command, string_format("--directory=%s", session->project.path[0] ? session->project.path : "/"));
    // A tool works on the real project, which a session with a view must leave as it is.
    if (session->plan.view_kind)
        list_add(&job.command, "--read-only");
    *free_place = job_spawn(&job, (int[]){asker, asker, nothing});
}

// Any descriptors that the agent sends along are dropped by the kernel.
static bool receive_request(Message *request) {
    AUTO_BUFFER Buffer received = {0};
    int64_t deadline = clock_now_ms() + WIRE_STALL_MS;
    enum { STEP = 1 << 16 };
    while (!wire_take_frame(&received, TOOL_MAX_INPUT_BYTES + STEP, request)) {
        ssize_t count = descriptor_wait(STDIN_FILENO, POLLIN, deadline)
                            ? read(STDIN_FILENO, buffer_reserve(&received, STEP), STEP)
                            : 0;
        if (count <= 0)
            return false;
        buffer_commit(&received, (size_t)count);
    }
    return true;
}

static void leave_with_asker(void *context) {
    _exit(STATUS_REFUSED);
}

int tools_serve_request(const Arguments *arguments, Error *error) {
    AUTO_MESSAGE Message request = {0};
    AUTO_BUFFER Buffer input = {0};
    bool received = receive_request(&request), is_call = wire_get_number(&request, 1);
    const char *name = wire_get_text(&request);
    size_t size = 0;
    const void *bytes = wire_get_bytes(&request, &size);
    if (!received || !wire_finish(&request, error))
        return STATUS_REFUSED;
    buffer_append(&input, bytes, size);
    AUTO_CLOSE int asker = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    loop_watch(asker, POLLIN, leave_with_asker, NULL);
    bool usable = tool_check_options(arguments, error);
    if (is_call)
        return usable ? tool_call(arguments, name, &input, arguments_word(arguments, 0))
                      : answer_misuse(arguments, error);
    json_t *tools = usable ? tools_list(arguments, error) : NULL;
    AUTO_JSON *listing = json_pack("{so}", tools ? "tools" : "error", tools ? tools : json_from_text(error->message));
    return json_dumpf(listing, stdout, 0) == 0 ? 0 : STATUS_REFUSED;
}
