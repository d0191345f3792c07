// The part of spawn.h that confirms a start, or makes an orphan. Root does not link it.
#include <errno.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"
#include "lib/base/status.h"

// The pipe ends with nothing in it if the program runs.
static bool read_report(int report, Error *error) {
    size_t total = 0;
    while (total < sizeof *error) {
        ssize_t count = read(report, (char *)error + total, sizeof *error - total);
        if (count > 0)
            total += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return total == 0;
}

// Returns a child that forks the program and exits. The child takes the new session, so that the program does not lead
// it, and can never gain a terminal.
static pid_t fork_orphan(const Spawn *spawn, int report, Error *error) {
    pid_t child = fork();
    if (child < 0)
        error_errno(error, "cannot start %s", spawn->program);
    if (child != 0)
        return child;
    if (spawn->new_session && setsid() < 0)
        _exit(STATUS_REFUSED);
    Spawn orphan = *spawn;
    orphan.new_session = false;
    _exit(spawn_fork(&orphan, report, error) < 0 ? STATUS_REFUSED : 0);
}

pid_t spawn_start(const Spawn *spawn, Error *error) {
    int ends[2] = {-1, -1};
    if (spawn->confirms_start && !descriptor_pipe(ends)) {
        error_errno(error, "cannot make a pipe to %s", spawn->program);
        return -1;
    }
    AUTO_CLOSE int report = ends[0];
    pid_t child = spawn->is_orphan ? fork_orphan(spawn, ends[1], error) : spawn_fork(spawn, ends[1], error);
    descriptor_close(&ends[1]);
    if (child < 0)
        return -1;
    if (spawn->confirms_start && !read_report(report, error)) {
        process_wait(child);
        return -1;
    }
    if (!spawn->is_orphan)
        return child;
    // The child has only forked the orphan, and has gone or is about to.
    if (process_wait(child) == 0)
        return 0;
    error_set(error, "cannot start %s", spawn->program);
    return -1;
}
