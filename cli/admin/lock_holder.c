// RUNS AS ROOT, and sends a signal.
#include "cli/admin/lock_holder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

enum { STOP_TIMEOUT_MS = 15000 };

pid_t lock_holder_find(const char *path) {
    // The recorder can write the folder of its lock. So it might put a FIFO there, or a symbolic or hard link to a file
    // that some other process has locked.
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return 0;
    if (status.st_nlink != 1)
        return 0;
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(fd, F_GETLK, &lock) != 0)
        return 0;
    // Some kinds of lock have -1 as their holder, which kill would take to mean every process.
    if (lock.l_type == F_UNLCK || lock.l_pid <= 0)
        return 0;
    return lock.l_pid;
}

bool lock_holder_stop(const char *path, const char *name, Error *error) {
    pid_t holder = lock_holder_find(path);
    if (!holder)
        return true;
    // This fails if it has just ended, which the wait then finds.
    kill(holder, SIGTERM);
    int64_t deadline = clock_now_ms() + STOP_TIMEOUT_MS;
    while (lock_holder_find(path) == holder) {
        if (clock_now_ms() > deadline)
            return error_set(error, "the %s, process %d, does not stop; kill it and try again", name, holder);
        clock_sleep_ms(2);
    }
    return true;
}
