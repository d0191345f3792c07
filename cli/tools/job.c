#include "cli/tools/job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

enum { CHUNK = 1 << 16, CHUNKS_IN_A_PIPE = 16 };

static Job *running;

void job_name_self(StringList *command, const char *words) {
    char path[PATH_MAX];
    list_add(command, platform_executable_path(path) ? path : "sandvault");
    list_split(command, words, ' ');
}

pid_t job_spawn(const Job *job, const int streams[STREAM_TERMINAL]) {
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    setsid();
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        if (dup2(streams[stream], stream) != stream)
            _exit(STATUS_REFUSED);
    platform_close_from(STDERR_FILENO + 1);
    process_reset_signals();
    for (size_t i = 0; i < job->variables.count; i++)
        putenv(job->variables.items[i]);
    bool entered = !job->directory || chdir(job->directory) == 0;
    if (entered)
        execvp(job->command.items[0], job->command.items);
    int cause = errno;
    dprintf(STDERR_FILENO, "sandvault: %s: %s\n", entered ? job->command.items[0] : job->directory, strerror(cause));
    _exit(!entered ? STATUS_REFUSED : cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

static void close_stream(Job *job, int stream) {
    if (job->fds[stream] >= 0)
        loop_unwatch(job->fds[stream], stream == STREAM_INPUT ? POLLOUT : POLLIN);
    descriptor_close(&job->fds[stream]);
}

static void feed(void *context) {
    Job *job = context;
    ssize_t count = write(job->fds[STREAM_INPUT], buffer_text(&job->input), job->input.length);
    if (count > 0)
        buffer_consume(&job->input, (size_t)count);
    if (!job->input.length || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_stream(job, STREAM_INPUT);
}

// False when there is no more for now.
static bool take(Job *job, int stream) {
    AUTO_BUFFER Buffer chunk = {0};
    Buffer *bytes = job->on_output ? &chunk : &job->output;
    ssize_t count = job->fds[stream] < 0 ? 0 : read(job->fds[stream], buffer_reserve(bytes, CHUNK), CHUNK);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        close_stream(job, stream);
    if (count > 0)
        buffer_commit(bytes, (size_t)count);
    if (count > 0 && job->on_output)
        job->on_output(stream, bytes, job->context);
    return count > 0;
}

static void take_output(void *job) {
    take(job, STREAM_OUTPUT);
}

static void take_errors(void *job) {
    take(job, STREAM_ERRORS);
}

// A server left in the background would die of SIGPIPE if its pipe were closed.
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
        for (int chunks = 0; chunks < CHUNKS_IN_A_PIPE && take(job, stream);)
            chunks++;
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
    for (Job **link = &running; *link;) {
        Job *job = *link;
        int status = 0;
        if (waitpid(job->pid, &status, WNOHANG) != job->pid) {
            link = &job->next;
            continue;
        }
        *link = job->next;
        job->status = process_shell_status(status);
        finish(job);
        link = &running; // its handler may have changed the list
    }
}

bool job_start(Job *job, Error *error) {
    AUTO(streams_close) Streams inner = NO_STREAMS, outer = NO_STREAMS;
    for (int stream = 0; stream < STREAM_TERMINAL; stream++) {
        int ends[2] = {-1, -1}, theirs = stream != STREAM_INPUT;
        bool made = stream == STREAM_ERRORS && job->keeps_errors
                        ? (ends[theirs] = dup(STDERR_FILENO)) >= 0
                        : descriptor_pipe(ends) && descriptor_set_nonblocking(ends[!theirs]);
        inner.fds[stream] = ends[theirs];
        outer.fds[stream] = ends[!theirs];
        if (!made)
            return error_errno(error, "cannot make a pipe");
    }
    signal(SIGPIPE, SIG_IGN);
    loop_on_signal(SIGCHLD, reap, NULL);
    if ((job->pid = job->group = job_spawn(job, inner.fds)) < 0)
        return error_errno(error, "cannot start %s", job->command.items[0]);
    static LoopHandler *const handlers[] = {feed, take_output, take_errors};
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        if ((job->fds[stream] = descriptor_take(&outer.fds[stream])) >= 0)
            loop_watch(job->fds[stream], stream == STREAM_INPUT ? POLLOUT : POLLIN, handlers[stream], job);
    job->next = running;
    running = job;
    return true;
}

void job_signal(const Job *job, int signal) {
    // Just after the fork it has no group of its own yet.
    if (job->pid > 0 && kill(-job->pid, signal) != 0)
        kill(job->pid, signal);
}

void job_free(Job *job) {
    list_free(&job->command);
    list_free(&job->variables);
    memory_release(&job->directory);
    buffer_free(&job->input);
    buffer_free(&job->output);
}
