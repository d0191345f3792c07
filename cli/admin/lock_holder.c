#include "cli/admin/lock_holder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

enum { STOP_PATIENCE_MS = 15000 };

pid_t lock_holder_find(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    struct flock lock = {.l_type = F_WRLCK};
    bool held = fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 1 && fcntl(fd, F_GETLK, &lock) == 0 &&
                lock.l_type != F_UNLCK && lock.l_pid > 0;
    return held ? lock.l_pid : 0;
}

bool lock_holder_stop(const char *path, const char *name, Error *error) {
    pid_t holder = lock_holder_find(path);
    if (holder)
        kill(holder, SIGTERM);
    for (int64_t deadline = clock_now_ms() + STOP_PATIENCE_MS; holder && lock_holder_find(path) == holder;
         clock_sleep_ms(2))
        if (clock_now_ms() > deadline)
            return error_set(error, "the %s, process %d, does not stop; kill it and try again", name, holder);
    return true;
}
