#include "cli/fleet/fanout.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fleet/progress.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/units.h"

enum { DEFAULT_FORKS = 32, MAX_FORKS = 256, KEPT_BYTES = 1 << 20, CHUNK = 1 << 16, ROW_FD = 3 };
enum { FROM_OUTPUT, FROM_ERRORS, FROM_ROW, FROM_COUNT };

const Option fanout_options[] = {
    {"inventory", 'i', "FILE", "the hosts: Ansible's INI, or one [USER@]HOST[:PORT] on each line"},
    {"limit", 'l', "PATTERNS", "only these hosts and groups, such as linux,mac*,!mac7"},
    {"forks", 'f', "N", "how many hosts at once; by default 32"},
    {"host-timeout", 0, "TIME", "the longest that one host may take"},
    {"link-timeout", 0, "TIME", "give up on a host that is silent for this long; by default 20s"},
    {"json", 0, NULL, "print JSON"},
    {0},
};

typedef struct Worker Worker;
typedef struct {
    Worker *worker;
    int fd;
    Buffer bytes;
} Tap;

struct Worker {
    const Member *member;
    pid_t pid; // 0 unless it runs
    int64_t started;
    bool timed_out, truncated;
    Tap taps[FROM_COUNT];
};

static struct {
    Fanout order;
    Worker *workers;
    size_t count, next, running;
    uint64_t forks;
    bool collects, interrupted;
    json_t *rows;
} crew;

static void leave(void *context) {
    _exit(STATUS_REFUSED);
}

static _Noreturn void work(const Member *member, const int ends[FROM_COUNT]) {
    loop_reset();
    int nothing = open("/dev/null", O_RDONLY);
    if (setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(ends[FROM_OUTPUT], STDOUT_FILENO) < 0 ||
        dup2(ends[FROM_ERRORS], STDERR_FILENO) < 0 || !process_keep_only(ends[FROM_ROW], ROW_FD))
        _exit(STATUS_REFUSED);
    // The only news on a pipe's writing end is that its reader has died. A session then ends, as with its own CLI.
    loop_watch(ROW_FD, POLLIN, leave, NULL);
    json_t *row = json_object();
    Error error = {0};
    bool done = crew.order.job(member, row, crew.order.context, &error);
    json_object_set_new(row, "ok", json_boolean(done));
    if (!done)
        json_object_set_new(row, "error", json_from_text(error.message));
    _exit(json_dumpfd(row, ROW_FD, 0) == 0 ? 0 : STATUS_REFUSED);
}

static void set_failure(json_t *row, const char *text) {
    json_object_set_new(row, "ok", json_false());
    json_object_set_new(row, "error", json_from_text(text));
}

static void fill_row(const Worker *worker, int status, json_t *row) {
    const Buffer *said = &worker->taps[FROM_ROW].bytes;
    AUTO_JSON *learnt = json_loadb(buffer_text(said), said->length, 0, NULL);
    AUTO_FREE char *limit = units_format_duration(crew.order.timeout_ms);
    AUTO_FREE char *cause = worker->timed_out ? string_format("not done after %s (--host-timeout)", limit)
                                              : string_format("its process here ended with status %d", status);
    json_object_del(row, "error");
    if (json_object_update(row, learnt) != 0)
        set_failure(row, cause);
    json_object_set_new(row, "duration_ms", json_integer(clock_now_ms() - worker->started));
    if (!crew.collects)
        return;
    const Buffer *output = &worker->taps[FROM_OUTPUT].bytes, *errors = &worker->taps[FROM_ERRORS].bytes;
    json_object_set_new(row, "stdout", json_from_bytes(buffer_text(output), output->length));
    json_object_set_new(row, "stderr", json_from_bytes(buffer_text(errors), errors->length));
    json_object_set_new(row, "truncated", json_boolean(worker->truncated));
}

static void start_more(void);

static void time_out(void *context) {
    Worker *worker = context;
    worker->timed_out = true;
    kill(-worker->pid, SIGKILL);
    kill(worker->pid, SIGKILL);
}

static void finish(Worker *worker) {
    loop_cancel(time_out, worker);
    // Its group holds its sandvault-ssh and any ProxyCommand. Until it is reaped, that number is nobody else's.
    kill(-worker->pid, SIGKILL);
    json_t *row = json_array_get(crew.rows, (size_t)(worker - crew.workers));
    fill_row(worker, process_wait(worker->pid), row);
    worker->pid = 0;
    for (int from = 0; from < FROM_COUNT; from++)
        buffer_free(&worker->taps[from].bytes);
    crew.running--;
    progress_finish(row);
    start_more();
}

static void hear(void *context) {
    Tap *tap = context;
    Worker *worker = tap->worker;
    long from = tap - worker->taps;
    ssize_t count = read(tap->fd, buffer_reserve(&tap->bytes, CHUNK), CHUNK);
    if (count < 0 && errno == EINTR)
        return;
    size_t room = KEPT_BYTES - tap->bytes.length, size = count > 0 ? (size_t)count : 0;
    worker->truncated |= size > room;
    buffer_commit(&tap->bytes, size > room ? room : size);
    if (from != FROM_ROW && !crew.collects)
        progress_show(from == FROM_OUTPUT ? stdout : stderr, worker->member->destination.label, &tap->bytes, !size);
    if (size)
        return;
    loop_unwatch(tap->fd, POLLIN);
    descriptor_close(&tap->fd);
    if (worker->taps[FROM_OUTPUT].fd < 0 && worker->taps[FROM_ERRORS].fd < 0 && worker->taps[FROM_ROW].fd < 0)
        finish(worker);
}

static bool start(Worker *worker) {
    int ends[FROM_COUNT];
    bool ready = true;
    for (int from = 0; from < FROM_COUNT; from++) {
        int pair[2] = {-1, -1};
        ready = ready && descriptor_pipe(pair);
        worker->taps[from] = (Tap){worker, pair[0]};
        ends[from] = pair[1];
    }
    fflush(NULL);
    pid_t pid = ready ? fork() : -1;
    if (pid == 0)
        work(worker->member, ends);
    for (int from = 0; from < FROM_COUNT; from++) {
        descriptor_close(&ends[from]);
        if (pid < 0)
            descriptor_close(&worker->taps[from].fd);
        else
            loop_watch(worker->taps[from].fd, POLLIN, hear, &worker->taps[from]);
    }
    worker->pid = pid < 0 ? 0 : pid;
    worker->started = clock_now_ms();
    if (pid > 0 && crew.order.timeout_ms)
        loop_after((int64_t)crew.order.timeout_ms, time_out, worker);
    return pid > 0;
}

static void start_more(void) {
    while (!crew.interrupted && crew.next < crew.count && crew.running < crew.forks) {
        Worker *worker = &crew.workers[crew.next];
        if (start(worker)) {
            crew.running++;
            progress_start(worker->member->destination.label);
        } else if (crew.running) {
            break; // out of descriptors or processes, until one ends
        } else {
            set_failure(json_array_get(crew.rows, crew.next), strerror(errno));
        }
        crew.next++;
    }
    if (!crew.running)
        loop_stop();
}

// A second signal does not ask.
static void interrupt(int signal, void *context) {
    for (const Worker *worker = crew.workers; worker < crew.workers + crew.count; worker++)
        if (worker->pid)
            kill(worker->pid, crew.interrupted ? SIGKILL : signal);
    crew.interrupted = true;
}

static bool read_members(const Arguments *arguments, Inventory *inventory, MemberList *members, Error *error) {
    const char *path = arguments_value(arguments, "inventory");
    if (!path)
        return error_set(error, "name the hosts' file with -i INVENTORY");
    AUTO_BUFFER Buffer text = {0};
    AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    if (!file_read_descriptor(fd, INVENTORY_MAX_BYTES, &text, error))
        return error_wrap(error, "%s", path);
    if (!inventory_parse(buffer_text(&text), text.length, inventory, error))
        return error_set(error, "%s:%s", path, error->message);
    if (!inventory_select(inventory, arguments_value(arguments, "limit"), members, error))
        return error_wrap(error, "%s", path);
    for (size_t i = 0; i < members->count; i++)
        if (!destination_set_patience(&members->items[i].destination, arguments, error))
            return false;
    return true;
}

json_t *fanout_run(const Arguments *arguments, const Fanout *order, Error *error) {
    AUTO_INVENTORY Inventory inventory = {0};
    AUTO_MEMBERS MemberList members = {0};
    crew.order = *order;
    crew.forks = DEFAULT_FORKS;
    if (!arguments_count(arguments, "forks", MAX_FORKS, &crew.forks, error) ||
        !arguments_duration(arguments, "host-timeout", &crew.order.timeout_ms, error) ||
        !read_members(arguments, &inventory, &members, error))
        return NULL;
    AUTO_FREE Worker *workers = crew.workers = memory_allocate(members.count, sizeof *workers);
    crew.count = members.count;
    crew.collects = order->has_output && arguments_has(arguments, "json");
    crew.rows = json_array();
    for (size_t i = 0; i < members.count; i++) {
        workers[i].member = &members.items[i];
        json_array_append_new(crew.rows, json_pack("{ss sb ss}", "host", members.items[i].destination.label, "ok",
                                                   false, "error", "not tried, after an interruption"));
    }
    const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            loop_on_signal(signals[i], interrupt, NULL);
    progress_begin(members.count);
    start_more();
    loop_run();
    loop_reset();
    progress_end();
    return TAKE(crew.rows);
}

int fanout_report(const Arguments *arguments, const json_t *rows, const char *const *columns) {
    size_t failed = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        failed += !json_is_true_at(json_array_get(rows, i), "ok");
    if (columns || arguments_has(arguments, "json"))
        output_rows(arguments, rows, columns, "");
    if (failed)
        output_notice("%zu of %zu hosts failed", failed, json_array_size(rows));
    return failed ? STATUS_NO : 0;
}
