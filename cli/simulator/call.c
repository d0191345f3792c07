#include "cli/simulator/call.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/proto/simctl_protocol.h"
#include "lib/proto/wire.h"

enum {
    TIME_LIMIT_MS = 10 * 60000, // the first boot of a device takes minutes
    GRACE_MS = 2000,
    EXIT_CHECK_MS = 5,
};

// The places in a Run's watches.
enum { OUTPUT, ERRORS, CLIENT, SUPERVISOR, WATCH_COUNT };

typedef struct {
    Call *call;
    pid_t pid; // 0 once it has been waited for
    struct pollfd watches[WATCH_COUNT];
    Buffer *kept; // for each of its two streams; NULL to pass them on
    size_t bytes;
} Run;

bool call_write(const Call *call, int stream, const Buffer *bytes, Error *error) {
    for (size_t done = 0; done < bytes->length; done += SIMCTL_CHUNK_BYTES) {
        size_t left = bytes->length - done;
        AUTO_MESSAGE Message output = {.type = SIMCTL_OUTPUT};
        wire_put_number(&output, stream == STDERR_FILENO);
        wire_put_bytes(&output, bytes->data + done, left < SIMCTL_CHUNK_BYTES ? left : SIMCTL_CHUNK_BYTES);
        if (!wire_send(call->client, &output, error))
            return false;
    }
    return true;
}

static bool report_hang_up(Error *error) {
    error_set(error, "the asker stopped waiting");
    error->code = EPIPE;
    return false;
}

// Whether the program has exited by the deadline.
static bool await_exit(Run *run, int64_t deadline) {
    int status = 0;
    while (waitpid(run->pid, &status, WNOHANG) != run->pid) {
        if (clock_now_ms() >= deadline)
            return false;
        clock_sleep_ms(EXIT_CHECK_MS);
    }
    run->pid = 0;
    run->call->status = process_shell_status(status);
    return true;
}

static void run_end(Run *run) {
    descriptor_close(&run->watches[OUTPUT].fd);
    descriptor_close(&run->watches[ERRORS].fd);
    if (run->pid <= 0)
        return;
    // What simctl starts in a device is not its child. It passes on a signal that it can catch.
    kill(-run->pid, SIGTERM);
    if (await_exit(run, clock_now_ms() + GRACE_MS))
        return;
    kill(-run->pid, SIGKILL);
    process_wait(run->pid);
}

static bool open_stream(Run *run, int stream, int *theirs, Error *error) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return error_errno(error, "cannot make a pipe");
    run->watches[stream].fd = ends[0];
    *theirs = ends[1];
    return true;
}

// simctl gives an app each variable that starts with SIMCTL_CHILD_, and xcrun runs what DEVELOPER_DIR names.
static bool start(Run *run, const char *const *words, Error *error) {
    AUTO_FREE char *home = string_format("HOME=%s", caller_account_home());
    const char *const environment[] = {home, "PATH=/usr/bin:/bin:/usr/sbin:/sbin", "LANG=en_US.UTF-8", NULL};
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int errors = -1;
    if (!open_stream(run, OUTPUT, &output, error))
        return false;
    if (!open_stream(run, ERRORS, &errors, error))
        return false;
    Spawn spawn = spawn_new(words);
    spawn.environment = environment;
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = output;
    spawn.fds[STDERR_FILENO] = errors;
    spawn.new_session = true;
    spawn.confirms_start = true;
    run->pid = program_start(&spawn, error);
    return run->pid > 0;
}

static bool take_output(Run *run, int stream, Error *error) {
    AUTO_BUFFER Buffer chunk = {0};
    Buffer *bytes = run->kept ? &run->kept[stream] : &chunk;
    ssize_t count = read(run->watches[stream].fd, buffer_reserve(bytes, SIMCTL_CHUNK_BYTES), SIMCTL_CHUNK_BYTES);
    if (count <= 0) {
        descriptor_close(&run->watches[stream].fd);
        return true;
    }
    buffer_commit(bytes, (size_t)count);
    run->bytes += (size_t)count;
    if (run->bytes > CALL_MAX_BYTES)
        return error_set(error, "simctl was ended at the limit of 64M of output");
    return call_write(run->call, stream == OUTPUT ? STDOUT_FILENO : STDERR_FILENO, &chunk, error);
}

static bool run_program(Call *call, const char *const *words, Buffer *kept, Error *error) {
    AUTO(run_end)
    Run run = {
        .call = call,
        .watches = {{-1, POLLIN}, {-1, POLLIN}, {call->client, POLLIN}, {call->supervisor, POLLIN}},
        .kept = kept,
    };
    if (!start(&run, words, error))
        return false;
    int64_t deadline = clock_now_ms() + TIME_LIMIT_MS;
    while ((run.watches[OUTPUT].fd >= 0 || run.watches[ERRORS].fd >= 0) && clock_now_ms() < deadline) {
        if (platform_poll(run.watches, WATCH_COUNT, clock_until(deadline)) <= 0)
            continue;
        // Neither has anything to say meanwhile, so it has gone.
        if (run.watches[CLIENT].revents || run.watches[SUPERVISOR].revents)
            return report_hang_up(error);
        for (int stream = OUTPUT; stream <= ERRORS; stream++)
            if (run.watches[stream].revents && !take_output(&run, stream, error))
                return false;
    }
    if (!await_exit(&run, deadline))
        return error_set(error, "simctl was ended at the limit of 10m");
    return true;
}

bool call_run(Call *call, const char *const *words, Error *error) {
    return run_program(call, words, NULL, error);
}

bool call_run_quietly(Call *call, const char *const *words, Buffer *output, Error *error) {
    Buffer kept[2] = {0};
    bool ran = run_program(call, words, kept, error);
    AUTO_BUFFER Buffer printed = kept[OUTPUT];
    AUTO_BUFFER Buffer errors = kept[ERRORS];
    if (!ran)
        return false;
    if (call->status != 0)
        return error_set(error, "%s %s failed: %s", words[0], words[1], buffer_text(&errors));
    if (output)
        buffer_append(output, buffer_text(&printed), printed.length);
    return true;
}

bool call_ask(const Call *call, const char *question, Error *error) {
    AUTO_MESSAGE Message request = {.type = SIMCTL_ASK};
    wire_put_text(&request, question);
    if (!wire_send(call->supervisor, &request, error))
        return false;
    // The supervisor says no when the time for an answer has passed.
    struct pollfd watches[] = {{call->supervisor, POLLIN}, {call->client, POLLIN}};
    while (platform_poll(watches, COUNT_OF(watches), -1) < 0)
        if (errno != EINTR)
            return error_errno(error, "cannot wait for the answer");
    if (watches[1].revents)
        return report_hang_up(error);
    AUTO_MESSAGE Message answer = {0};
    return wire_await(call->supervisor, &answer, NO_DEADLINE, error);
}
