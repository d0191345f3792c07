#include "helper/root/darwin/system_log.h"

#include <errno.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/spawn.h"
#include "lib/seatbelt/names.h"

// `log` notices that nobody listens only when it next writes, which may be never. So it gets a parent that kills it
// when the lifeline closes, which also happens if the monitor crashes.
static _Noreturn void run_log(const char *id, int output, int lifeline) {
    // Only the kernel is process 0, so no program can forge a denial. The ID is root's own.
    char *predicate = string_format("processID == 0 AND eventMessage CONTAINS \"%s%s\"", SEATBELT_TAG_PREFIX, id);
    const char *const words[] = {"log", "stream", "--style", "ndjson", "--predicate", predicate, NULL};
    const char *const empty_environment[] = {NULL};
    Spawn spawn = spawn_new(words);
    spawn.program = "/usr/bin/log";
    spawn.environment = empty_environment;
    spawn.fds[STDOUT_FILENO] = output;
    spawn.fds[STDERR_FILENO] = SPAWN_NULL;
    pid_t log = spawn_start(&spawn, &(Error){0});
    // This process must hold none of the monitor's descriptors open, the lifeline's other end least of all.
    bool has_lifeline = dup2(lifeline, STDIN_FILENO) >= 0;
    platform_close_from(STDERR_FILENO + 1);
    while (has_lifeline && read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    kill_child_after(log, 0);
    _exit(0);
}

int system_log_follow(const char *id, int *lifeline, Error *error) {
    int output[2];
    if (!descriptor_pipe(output)) {
        error_errno(error, "cannot make a pipe for the system log");
        return -1;
    }
    AUTO_CLOSE int denials = output[0];
    AUTO_CLOSE int its_output = output[1];
    int life[2];
    if (!descriptor_pipe(life)) {
        error_errno(error, "cannot make a pipe to end the system log's reader");
        return -1;
    }
    AUTO_CLOSE int its_lifeline = life[0];
    *lifeline = life[1];
    // If this fails the pipe just ends, and the session goes without reports of denials.
    if (fork() == 0)
        run_log(id, its_output, its_lifeline);
    return descriptor_take(&denials);
}
