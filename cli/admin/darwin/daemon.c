// Two jobs of launchd's: the helper, which launchd listens for, and a check of its health.
#include "cli/admin/daemon.h"

#include <errno.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"

#define HELPER_JOB "org.sandvault.helper"
#define HEALTH_JOB "org.sandvault.health"

enum { UNLOAD_PATIENCE_MS = 25000 };

static bool launchctl(const char *verb, const char *job, Error *error) {
    AUTO_FREE char *target = string_format("system/%s", job);
    return process_run((const char *[]){"launchctl", verb, target, NULL}, error);
}

// Only the exit status is used: what `print` writes is no interface.
static bool is_loaded(const char *job) {
    return launchctl("print", job, &(Error){0});
}

static char *locate_list(const char *job) {
    return string_format("%s/%s.plist", LAYOUT_LAUNCH_DAEMONS, job);
}

// bootout can return while the job is still there, and loading it again would then fail.
static bool unload(const char *job, Error *error) {
    if (is_loaded(job))
        launchctl("bootout", job, error);
    for (int64_t deadline = clock_now_ms() + UNLOAD_PATIENCE_MS; is_loaded(job); clock_sleep_ms(20))
        if (clock_now_ms() > deadline)
            return error_set(error, "launchd does not let go of %s; see: sudo launchctl print system/%s", job, job);
    return true;
}

static bool load(const char *job, bool restart, Error *error) {
    AUTO_FREE char *source = string_format("launchd/%s.plist", job), *path = locate_list(job);
    if (!install_embedded(source, path, &restart, error))
        return false;
    if (!restart && is_loaded(job))
        return true;
    // A job that was once disabled stays so, across restarts of the machine.
    return (unload(job, error) && launchctl("enable", job, error) &&
            process_run((const char *[]){"launchctl", "bootstrap", "system", path, NULL}, error)) ||
           error_wrap(error, "cannot load %s, which must be allowed under Login Items in System Settings", job);
}

bool daemon_start(bool restart, Error *error) {
    return load(HELPER_JOB, restart || access(LAYOUT_SOCKET, F_OK) != 0, error) && load(HEALTH_JOB, false, error);
}

static bool remove_job(const char *job, Error *error) {
    AUTO_FREE char *path = locate_list(job);
    return unload(job, error) && (unlink(path) == 0 || errno == ENOENT || error_errno(error, "cannot remove %s", path));
}

bool daemon_remove(Error *error) {
    if (!remove_job(HEALTH_JOB, error) || !remove_job(HELPER_JOB, error))
        return false;
    unlink(LAYOUT_SOCKET);
    return true;
}
