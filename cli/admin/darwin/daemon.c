// RUNS AS ROOT. There are two launchd jobs: the helper, whose socket launchd listens on, and a check of its health.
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

enum { UNLOAD_TIMEOUT_MS = 25000 };

static bool launchctl(const char *verb, const char *job, Error *error) {
    AUTO_FREE char *target = string_format("system/%s", job);
    return process_run((const char *[]){"launchctl", verb, target, NULL}, error);
}

// Only the exit status is used, since the text that `print` writes may change with any release of macOS.
static bool is_loaded(const char *job) {
    return launchctl("print", job, &(Error){0});
}

static char *plist_path(const char *job) {
    return string_format("%s/%s.plist", LAYOUT_LAUNCH_DAEMONS, job);
}

static bool unload(const char *job, Error *error) {
    // bootout can return while the job is still there, and loading it again would then fail. So its status is ignored,
    // and the wait decides.
    if (is_loaded(job))
        launchctl("bootout", job, &(Error){0});
    int64_t deadline = clock_now_ms() + UNLOAD_TIMEOUT_MS;
    while (is_loaded(job)) {
        if (clock_now_ms() > deadline)
            return error_set(error, "launchd does not let go of %s; see: sudo launchctl print system/%s", job, job);
        clock_sleep_ms(20);
    }
    return true;
}

static bool reload(const char *job, const char *plist, Error *error) {
    if (!unload(job, error))
        return false;
    // A job that was once disabled stays so, even across restarts of the machine.
    if (!launchctl("enable", job, error))
        return false;
    return process_run((const char *[]){"launchctl", "bootstrap", "system", plist, NULL}, error);
}

static bool start_job(const char *job, bool restart, Error *error) {
    AUTO_FREE char *source = string_format("launchd/%s.plist", job);
    AUTO_FREE char *plist = plist_path(job);
    bool changed = false;
    if (!install_embedded(source, plist, &changed, error))
        return false;
    if (!restart && !changed && is_loaded(job))
        return true;
    if (!reload(job, plist, error))
        return error_wrap(error, "cannot load %s, which must be allowed under Login Items in System Settings", job);
    return true;
}

bool daemon_start(bool restart, Error *error) {
    // launchd makes the socket only when it loads the job.
    bool has_socket = access(LAYOUT_SOCKET, F_OK) == 0;
    if (!start_job(HELPER_JOB, restart || !has_socket, error))
        return false;
    return start_job(HEALTH_JOB, false, error);
}

static bool remove_job(const char *job, Error *error) {
    if (!unload(job, error))
        return false;
    AUTO_FREE char *plist = plist_path(job);
    if (unlink(plist) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", plist);
    return true;
}

bool daemon_remove(Error *error) {
    // The health check goes first, since it connects to the helper.
    if (!remove_job(HEALTH_JOB, error))
        return false;
    if (!remove_job(HELPER_JOB, error))
        return false;
    unlink(LAYOUT_SOCKET);
    return true;
}
