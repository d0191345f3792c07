#include "cli/fleet/fanout.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fleet/progress.h"
#include "cli/fs/agent_paths.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/units.h"

enum { DEFAULT_FORKS = 32, MAX_FORKS = 256, MAX_KEPT_BYTES = 1 << 20, CHUNK_BYTES = 1 << 16 };

// A host's process writes to three pipes. The last takes its row, as JSON, and is its descriptor ROW_FD.
enum { PIPE_OUTPUT, PIPE_ERRORS, PIPE_ROW, PIPE_COUNT };
enum { ROW_FD = 3 };

const Option fanout_options[] = {
    {"inventory", 'i', "FILE", "the hosts: Ansible's INI, or one [USER@]HOST[:PORT] on each line"},
    {"limit", 'l', "PATTERNS", "only these hosts and groups, such as linux,mac*,!mac7"},
    {"forks", 'f', "N", "how many hosts at once; by default 32"},
    {"host-timeout", 0, "TIME", "the longest that one host may take"},
    {"link-timeout", 0, "TIME", "give up on a host that is silent for this long; by default 20s"},
    {"json", 0, NULL, "print JSON"},
    {0},
};

typedef struct HostProcess HostProcess;

// The reading end of one of those pipes.
typedef struct {
    HostProcess *process;
    int fd; // -1 once it has ended
    Buffer bytes;
} HostPipe;

struct HostProcess {
    const Host *host;
    pid_t pid; // 0 unless it is running
    int64_t started;
    bool timed_out;
    bool truncated; // it wrote more to a pipe than is kept
    HostPipe pipes[PIPE_COUNT];
};

static struct {
    Fanout fanout;
    HostProcess *processes; // one for each host
    json_t *rows;           // likewise
    size_t count;
    size_t next; // the first that has not been started
    size_t running;
    uint64_t forks;
    bool keeps_output; // for the rows, instead of showing it
    bool interrupted;
} state;

static void on_parent_gone(void *context) {
    _exit(STATUS_REFUSED);
}

// In the host's process: leaves the terminal, and keeps no descriptor but the pipes.
static bool detach_onto_pipes(const int ends[PIPE_COUNT]) {
    // This also makes a process group, which is how the process is killed with all that it has started.
    if (setsid() < 0)
        return false;
    int null = open("/dev/null", O_RDONLY);
    if (null < 0)
        return false;
    if (dup2(null, STDIN_FILENO) < 0)
        return false;
    if (dup2(ends[PIPE_OUTPUT], STDOUT_FILENO) < 0)
        return false;
    if (dup2(ends[PIPE_ERRORS], STDERR_FILENO) < 0)
        return false;
    if (dup2(ends[PIPE_ROW], ROW_FD) < 0)
        return false;
    platform_close_from(ROW_FD + 1);
    return true;
}

static _Noreturn void run_job(const Host *host, const int ends[PIPE_COUNT]) {
    loop_reset();
    if (!detach_onto_pipes(ends))
        _exit(STATUS_REFUSED);
    // The only event on a pipe's writing end is that its reader has died. A session then ends, as it would if its own
    // CLI were killed.
    loop_watch(ROW_FD, POLLIN, on_parent_gone, NULL);
    json_t *row = json_object();
    Error error = {0};
    bool ok = state.fanout.job(host, row, state.fanout.context, &error);
    json_object_set_new(row, "ok", json_boolean(ok));
    if (!ok)
        json_object_set_new(row, "error", json_from_text(error.message));
    if (json_dumpfd(row, ROW_FD, 0) != 0)
        _exit(STATUS_REFUSED);
    _exit(0);
}

static void set_failure(json_t *row, const char *text) {
    json_object_set_new(row, "ok", json_false());
    json_object_set_new(row, "error", json_from_text(text));
}

static char *explain_missing_row(const HostProcess *process, int status) {
    if (!process->timed_out)
        return string_format("its process here ended with status %d", status);
    AUTO_FREE char *limit = units_format_duration(state.fanout.timeout_ms);
    return string_format("not done after %s (--host-timeout)", limit);
}

static void fill_row(const HostProcess *process, int status, json_t *row) {
    const Buffer *text = &process->pipes[PIPE_ROW].bytes;
    AUTO_JSON *reported = json_loadb(buffer_text(text), text->length, 0, NULL);
    json_object_del(row, "error");
    if (json_object_update(row, reported) != 0) {
        AUTO_FREE char *cause = explain_missing_row(process, status);
        set_failure(row, cause);
    }
    json_object_set_new(row, "duration_ms", json_integer(clock_now_ms() - process->started));
    if (!state.keeps_output)
        return;
    const Buffer *output = &process->pipes[PIPE_OUTPUT].bytes;
    const Buffer *errors = &process->pipes[PIPE_ERRORS].bytes;
    json_object_set_new(row, "stdout", json_from_bytes(buffer_text(output), output->length));
    json_object_set_new(row, "stderr", json_from_bytes(buffer_text(errors), errors->length));
    json_object_set_new(row, "truncated", json_boolean(process->truncated));
}

static void start_more(void);

static void on_timeout(void *context) {
    HostProcess *process = context;
    process->timed_out = true;
    kill(-process->pid, SIGKILL);
    // It may not have made its group yet.
    kill(process->pid, SIGKILL);
}

static void finish(HostProcess *process) {
    loop_cancel(on_timeout, process);
    // Its group holds its sandvault-ssh and any ProxyCommand. The group is killed before the process is reaped, while
    // that number can be nobody else's.
    kill(-process->pid, SIGKILL);
    int status = process_wait(process->pid);
    process->pid = 0;
    json_t *row = json_array_get(state.rows, (size_t)(process - state.processes));
    fill_row(process, status, row);
    for (int i = 0; i < PIPE_COUNT; i++)
        buffer_free(&process->pipes[i].bytes);
    state.running--;
    progress_finish(row);
    start_more();
}

static bool has_open_pipe(const HostProcess *process) {
    for (int i = 0; i < PIPE_COUNT; i++)
        if (process->pipes[i].fd >= 0)
            return true;
    return false;
}

static void on_readable(void *context) {
    HostPipe *from = context;
    HostProcess *process = from->process;
    ssize_t count = read(from->fd, buffer_reserve(&from->bytes, CHUNK_BYTES), CHUNK_BYTES);
    if (count < 0 && errno == EINTR)
        return;
    bool has_ended = count <= 0;
    size_t size = has_ended ? 0 : (size_t)count;
    size_t room = MAX_KEPT_BYTES - from->bytes.length;
    if (size > room) {
        process->truncated = true;
        size = room;
    }
    buffer_commit(&from->bytes, size);
    if (from != &process->pipes[PIPE_ROW] && !state.keeps_output) {
        FILE *stream = from == &process->pipes[PIPE_OUTPUT] ? stdout : stderr;
        progress_show(stream, process->host->destination.label, &from->bytes, has_ended);
    }
    if (!has_ended)
        return;
    loop_unwatch(from->fd, POLLIN);
    descriptor_close(&from->fd);
    if (!has_open_pipe(process))
        finish(process);
}

// Returns the child's ID, or -1 with errno. Either way, the caller closes the pipes' ends that it does not need.
static pid_t fork_with_pipes(HostProcess *process, int writing_ends[PIPE_COUNT]) {
    for (int i = 0; i < PIPE_COUNT; i++) {
        int ends[2];
        if (!descriptor_pipe(ends))
            return -1;
        process->pipes[i].fd = ends[0];
        writing_ends[i] = ends[1];
    }
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        run_job(process->host, writing_ends);
    return pid;
}

// Sets errno when it returns false.
static bool start(HostProcess *process) {
    int writing_ends[PIPE_COUNT];
    for (int i = 0; i < PIPE_COUNT; i++) {
        process->pipes[i] = (HostPipe){.process = process, .fd = -1};
        writing_ends[i] = -1;
    }
    pid_t pid = fork_with_pipes(process, writing_ends);
    for (int i = 0; i < PIPE_COUNT; i++)
        descriptor_close(&writing_ends[i]);
    if (pid < 0) {
        for (int i = 0; i < PIPE_COUNT; i++)
            descriptor_close(&process->pipes[i].fd);
        return false;
    }
    for (int i = 0; i < PIPE_COUNT; i++)
        loop_watch(process->pipes[i].fd, POLLIN, on_readable, &process->pipes[i]);
    process->pid = pid;
    process->started = clock_now_ms();
    if (state.fanout.timeout_ms)
        loop_after((int64_t)state.fanout.timeout_ms, on_timeout, process);
    return true;
}

static void start_more(void) {
    while (!state.interrupted && state.next < state.count && state.running < state.forks) {
        HostProcess *process = &state.processes[state.next];
        if (start(process)) {
            state.running++;
            progress_start(process->host->destination.label);
        } else if (state.running > 0) {
            // We are out of descriptors or processes. This host is tried again when another ends.
            break;
        } else {
            set_failure(json_array_get(state.rows, state.next), strerror(errno));
        }
        state.next++;
    }
    if (state.running == 0)
        loop_stop();
}

// The first signal is passed on to each host's process. A second kills them.
static void on_signal(int signal, void *context) {
    for (size_t i = 0; i < state.count; i++)
        if (state.processes[i].pid)
            kill(state.processes[i].pid, state.interrupted ? SIGKILL : signal);
    state.interrupted = true;
}

// One that we were started ignoring, as under nohup, stays ignored.
static void catch_signals(void) {
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        bool was_ignored = signal(signals[i], SIG_IGN) == SIG_IGN;
        if (!was_ignored)
            loop_on_signal(signals[i], on_signal, NULL);
    }
}

// "-" is standard input. Any other path may be a pipe too, as with a shell's <(...).
static int open_inventory(const char *path, Error *error) {
    if (strcmp(path, "-") != 0)
        return agent_paths_open_input(path, error);
    int fd = dup(STDIN_FILENO);
    if (fd < 0)
        error_errno(error, "cannot read the standard input");
    return fd;
}

static bool read_hosts(const Arguments *arguments, Inventory *inventory, HostList *hosts, Error *error) {
    const char *path = arguments_value(arguments, "inventory");
    if (!path)
        return error_set(error, "name the hosts' file with -i INVENTORY");
    AUTO_CLOSE int fd = open_inventory(path, error);
    if (fd < 0)
        return false;
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(fd, INVENTORY_MAX_BYTES, &bytes, error))
        return error_wrap(error, "%s", path);
    if (!inventory_parse(buffer_text(&bytes), bytes.length, inventory, error))
        return error_set(error, "%s:%s", path, error->message);
    if (!inventory_select(inventory, arguments_value(arguments, "limit"), hosts, error))
        return error_wrap(error, "%s", path);
    for (size_t i = 0; i < hosts->count; i++)
        if (!destination_set_timeout(&hosts->items[i].destination, arguments, error))
            return false;
    return true;
}

json_t *fanout_run(const Arguments *arguments, const Fanout *fanout, Error *error) {
    state.fanout = *fanout;
    state.forks = DEFAULT_FORKS;
    if (!arguments_count(arguments, "forks", MAX_FORKS, &state.forks, error))
        return NULL;
    if (!arguments_duration(arguments, "host-timeout", &state.fanout.timeout_ms, error))
        return NULL;
    AUTO_INVENTORY Inventory inventory = {0};
    AUTO_HOSTS HostList hosts = {0};
    if (!read_hosts(arguments, &inventory, &hosts, error))
        return NULL;

    AUTO_FREE HostProcess *processes = memory_allocate(hosts.count, sizeof *processes);
    state.processes = processes;
    state.count = hosts.count;
    state.keeps_output = fanout->has_output && arguments_has(arguments, "json");
    state.rows = json_array();
    for (size_t i = 0; i < hosts.count; i++) {
        processes[i].host = &hosts.items[i];
        json_array_append_new(state.rows, json_pack("{ss sb ss}", "host", hosts.items[i].destination.label, "ok", false,
                                                    "error", "not tried, after an interruption"));
    }

    catch_signals();
    progress_begin(hosts.count);
    start_more();
    loop_run();
    loop_reset();
    progress_end();
    return TAKE(state.rows);
}

int fanout_report(const Arguments *arguments, const json_t *rows, const char *const *columns) {
    size_t failed = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!json_is_true_at(json_array_get(rows, i), "ok"))
            failed++;
    if (columns || arguments_has(arguments, "json"))
        output_rows(arguments, rows, columns, "");
    if (failed)
        output_notice("%zu of %zu hosts failed", failed, json_array_size(rows));
    return failed ? STATUS_NO : 0;
}
