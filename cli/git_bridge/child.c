#include "cli/git_bridge/child.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fs/programs.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"

enum {
    CAPTURE_LIMIT_MS = 2 * 60000, // the person may have to touch a key, or type into a window
    CAPTURE_MAX_BYTES = 1 << 20,
    GRACE_MS = 5000,
    EXIT_CHECK_MS = 1,
};

static bool open_pipe(int *ours, int *theirs, bool we_write, Error *error) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot make a pipe");
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    if (!descriptor_set_nonblocking(*ours))
        return error_errno(error, "cannot make a pipe");
    return true;
}

bool child_start(Child *child, const StringList *words, const StringList *variables, Error *error) {
    AUTO_CLOSE int input = -1;
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int errors = -1;
    if (!open_pipe(&child->input, &input, true, error))
        return false;
    if (!open_pipe(&child->output, &output, false, error))
        return false;
    if (!open_pipe(&child->errors, &errors, false, error))
        return false;
    Spawn spawn = spawn_new((const char *const *)words->items);
    spawn.variables = variables;
    spawn.fds[STDIN_FILENO] = input;
    spawn.fds[STDOUT_FILENO] = output;
    spawn.fds[STDERR_FILENO] = errors;
    spawn.new_session = true;
    spawn.confirms_start = true;
    child->pid = program_start(&spawn, error);
    return child->pid > 0;
}

bool child_read(int *stream, Buffer *bytes) {
    if (*stream < 0)
        return false;
    ssize_t count = read(*stream, buffer_reserve(bytes, GIT_CHUNK_BYTES), GIT_CHUNK_BYTES);
    buffer_commit(bytes, count > 0 ? (size_t)count : 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        descriptor_close(stream);
    return count > 0;
}

void child_write(Child *child, Buffer *bytes) {
    ssize_t count = write(child->input, buffer_text(bytes), bytes->length);
    if (count >= 0) {
        buffer_consume(bytes, (size_t)count);
    } else if (errno != EAGAIN && errno != EINTR) {
        descriptor_close(&child->input);
        buffer_free(bytes);
    }
}

static void kill_child(Child *child) {
    kill(-child->pid, SIGKILL);
    child->status = process_wait(child->pid);
    child->pid = 0;
}

void child_finish(Child *child) {
    descriptor_close(&child->input);
    int64_t deadline = clock_now_ms() + GRACE_MS;
    int status = 0;
    while (waitpid(child->pid, &status, WNOHANG) != child->pid) {
        if (clock_now_ms() >= deadline) {
            kill_child(child);
            return;
        }
        clock_sleep_ms(EXIT_CHECK_MS);
    }
    child->status = process_shell_status(status);
    child->pid = 0;
}

void child_end(Child *child) {
    // First, so that a server never takes the end of its input for a whole request.
    if (child->pid > 0)
        kill_child(child);
    descriptor_close(&child->input);
    descriptor_close(&child->output);
    descriptor_close(&child->errors);
}

bool child_capture(const GitCall *call, const StringList *words, const Buffer *input, Captured *captured,
                   Error *error) {
    AUTO_CHILD Child child = NO_CHILD;
    if (!child_start(&child, words, NULL, error))
        return false;
    AUTO_BUFFER Buffer unsent = {0};
    if (input)
        buffer_append(&unsent, buffer_text(input), input->length);
    int64_t deadline = clock_now_ms() + CAPTURE_LIMIT_MS;
    // Only the output is waited for, since an agent or a master connection that it starts may keep the errors open.
    while (child.output >= 0) {
        if (unsent.length == 0)
            descriptor_close(&child.input);
        struct pollfd watches[] = {
            {call->stub, POLLHUP},  {call->supervisor, POLLIN}, {child.input, POLLOUT},
            {child.output, POLLIN}, {child.errors, POLLIN},
        };
        if (platform_poll(watches, COUNT_OF(watches), clock_until(deadline)) == 0)
            return error_set(error, "%s was ended at the limit of 2m", words->items[0]);
        if (watches[0].revents || watches[1].revents)
            return git_call_hung_up(error);
        if (child.input >= 0)
            child_write(&child, &unsent);
        child_read(&child.output, &captured->output);
        child_read(&child.errors, &captured->errors);
        if (captured->output.length + captured->errors.length > CAPTURE_MAX_BYTES)
            return error_set(error, "%s was ended at the limit of 1M of output", words->items[0]);
    }
    child_finish(&child);
    child_read(&child.errors, &captured->errors);
    captured->status = child.status;
    return true;
}

void captured_free(Captured *captured) {
    buffer_free(&captured->output);
    buffer_free(&captured->errors);
}

bool child_add_shell_command(StringList *words, const char *command, Error *error) {
    if (!program_check_command(command, error))
        return false;
    list_add(words, "/bin/sh");
    list_add(words, "-c");
    list_adopt(words, string_format("%s \"$@\"", command));
    list_add(words, "sh");
    return true;
}
