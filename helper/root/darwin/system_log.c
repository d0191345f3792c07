#include "helper/root/darwin/system_log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/seatbelt/names.h"

// `log` notices that nobody listens only when it next writes, which may be never. So it has a parent to end it.
static _Noreturn void feed(const char *id, int output, int lifeline) {
    // Only the kernel is process 0, so no program can forge a denial.
    char *predicate = string_format("processID == 0 AND eventMessage CONTAINS \"%s%s\"", SEATBELT_TAG_PREFIX, id);
    char *command[] = {"log", "stream", "--style", "ndjson", "--predicate", predicate, NULL};
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(lifeline, STDIN_FILENO) < 0 ||
        !process_keep_only(open("/dev/null", O_WRONLY), STDERR_FILENO))
        _exit(STATUS_REFUSED);
    pid_t log = fork();
    if (log == 0) {
        execve("/usr/bin/log", command, (char *[]){NULL});
        _exit(STATUS_NOT_FOUND);
    }
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    eviction_await(log, -1);
    _exit(0);
}

int system_log_follow(const char *id, int *lifeline) {
    int ends[2] = {-1, -1}, life[2] = {-1, -1};
    if (descriptor_pipe(ends) && descriptor_pipe(life) && fork() == 0)
        feed(id, ends[1], life[0]);
    descriptor_close(&ends[1]);
    descriptor_close(&life[0]);
    *lifeline = life[1];
    return ends[0];
}
