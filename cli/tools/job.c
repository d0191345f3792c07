#include "cli/tools/job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fs/programs.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"

enum { CHUNK = 1 << 16, CHUNKS_IN_A_PIPE = 16 };

static Job *running;

void job_name_self(Job *job, const char *words) {
    job->is_self = true;
    list_add(&job->command, "sandvault");
    list_split(&job->command, words, ' ');
}

pid_t job_spawn(const Job *job, const int streams[STREAM_TERMINAL], Error *error) {
    Spawn spawn = spawn_new((const char *const *)job->command.items);
    spawn.variables = &job->variables;
    spawn.directory = job->directory;
    spawn.new_session = true;
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        spawn.fds[stream] = streams[stream];
    return job->is_self ? program_start_self(&spawn, error) : program_start_in_sandbox(&spawn, error);
}

static short event_of(int stream) {
    return stream == STREAM_INPUT ? POLLOUT : POLLIN;
}

static bool is_lasting_failure(ssize_t count) {
    return count < 0 && errno != EAGAIN && errno != EINTR;
}

static void close_stream(Job *job, int stream) {
    if (job->fds[stream] >= 0)
        loop_unwatch(job->fds[stream], event_of(stream));
    descriptor_close(&job->fds[stream]);
}

static void feed(void *context) {
    Job *job = context;
    ssize_t count = write(job->fds[STREAM_INPUT], buffer_text(&job->input), job->input.length);
    if (count > 0)
        buffer_consume(&job->input, (size_t)count);
    if (job->input.length == 0 || is_lasting_failure(count))
        close_stream(job, STREAM_INPUT);
}

// Reads one chunk of the job's output or errors. False when there is no more for now.
static bool take(Job *job, int stream) {
    if (job->fds[stream] < 0)
        return false;
    AUTO_BUFFER Buffer chunk = {0};
    Buffer *bytes = job->on_output ? &chunk : &job->output;
    ssize_t count = read(job->fds[stream], buffer_reserve(bytes, CHUNK), CHUNK);
    if (count == 0 || is_lasting_failure(count))
        close_stream(job, stream);
    if (count <= 0)
        return false;
    buffer_commit(bytes, (size_t)count);
    if (job->on_output)
        job->on_output(stream, bytes, job->context);
    return true;
}

static void take_output(void *job) {
    take(job, STREAM_OUTPUT);
}

static void take_errors(void *job) {
    take(job, STREAM_ERRORS);
}

// Reads and drops what an ended job left running in the background, which would die of SIGPIPE if its pipe were closed.
static void discard(void *context) {
    int *fd = context;
    static char chunk[CHUNK];
    if (read(*fd, chunk, sizeof chunk) != 0)
        return;
    loop_unwatch(*fd, POLLIN);
    close(*fd);
    free(fd);
}

static void finish(Job *job) {
    close_stream(job, STREAM_INPUT);
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++) {
        // No more than a pipe can hold, since a process in the background may write for ever.
        for (int chunks = 0; chunks < CHUNKS_IN_A_PIPE; chunks++)
            if (!take(job, stream))
                break;
        if (job->fds[stream] < 0)
            continue;
        int *left = memory_allocate(1, sizeof *left);
        *left = descriptor_take(&job->fds[stream]);
        loop_watch(*left, POLLIN, discard, left);
    }
    job->pid = 0;
    job->on_end(job);
}

static void reap(int signal, void *context) {
    for (Job **slot = &running; *slot;) {
        Job *job = *slot;
        int status = 0;
        if (waitpid(job->pid, &status, WNOHANG) != job->pid) {
            slot = &job->next;
            continue;
        }
        *slot = job->next;
        job->status = process_shell_status(status);
        finish(job);
        slot = &running; // its handler may have changed the list
    }
}

// Makes the job's end of one stream and ours. Sets errno on failure.
static bool open_stream(const Job *job, int stream, int *theirs, int *ours) {
    if (stream == STREAM_ERRORS && job->keeps_errors) {
        *theirs = dup(STDERR_FILENO);
        return *theirs >= 0;
    }
    int ends[2] = {-1, -1};
    if (!descriptor_pipe(ends))
        return false;
    *theirs = stream == STREAM_INPUT ? ends[0] : ends[1];
    *ours = stream == STREAM_INPUT ? ends[1] : ends[0];
    return descriptor_set_nonblocking(*ours);
}

bool job_start(Job *job, Error *error) {
    AUTO(streams_close) Streams inner = NO_STREAMS;
    AUTO(streams_close) Streams outer = NO_STREAMS;
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        if (!open_stream(job, stream, &inner.fds[stream], &outer.fds[stream]))
            return error_errno(error, "cannot make a pipe");
    signal(SIGPIPE, SIG_IGN);
    loop_on_signal(SIGCHLD, reap, NULL);
    job->pid = job_spawn(job, inner.fds, error);
    job->group = job->pid;
    if (job->pid < 0)
        return false;
    static LoopHandler *const handlers[] = {feed, take_output, take_errors};
    for (int stream = 0; stream < STREAM_TERMINAL; stream++) {
        job->fds[stream] = descriptor_take(&outer.fds[stream]);
        if (job->fds[stream] >= 0)
            loop_watch(job->fds[stream], event_of(stream), handlers[stream], job);
    }
    job->next = running;
    running = job;
    return true;
}

void job_signal(const Job *job, int signal) {
    if (job->pid <= 0)
        return;
    // Just after the fork it has no group of its own yet.
    if (kill(-job->pid, signal) != 0)
        kill(job->pid, signal);
}

void job_free(Job *job) {
    list_free(&job->command);
    list_free(&job->variables);
    memory_release(&job->directory);
    buffer_free(&job->input);
    buffer_free(&job->output);
}
