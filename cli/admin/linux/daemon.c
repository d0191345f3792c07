// Under systemd where that runs, and else as a plain daemon.
#include "cli/admin/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "cli/admin/lock_holder.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

#define UNIT "sandvault.service"
#define UNIT_PATH "/etc/systemd/system/" UNIT

static bool has_systemd(void) {
    return access("/run/systemd/system", F_OK) == 0;
}

static bool systemctl(const char *verb, const char *unit, Error *error) {
    return process_run((const char *[]){"systemctl", verb, unit, NULL}, error);
}

static bool stop_plain(Error *error) {
    return lock_holder_stop(LAYOUT_HELPER_LOCK, "helper", error);
}

static bool start_plain(Error *error) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int log = open(LAYOUT_HELPER_LOG, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    pid_t child = nothing < 0 || log < 0 ? -1 : fork();
    if (child == 0) {
        if (setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
            !process_keep_only(log, STDERR_FILENO))
            _exit(STATUS_REFUSED);
        if (fork() == 0)
            execve(LAYOUT_PROGRAMS "/sandvault-helper", (char *[]){"sandvault-helper", NULL}, (char *[]){NULL});
        _exit(0);
    }
    return (child > 0 && process_wait(child) == 0) || error_errno(error, "cannot start the helper");
}

static bool start_unit(bool restart, Error *error) {
    bool changed = false;
    if (!install_embedded("pkg/systemd/" UNIT, UNIT_PATH, &changed, error) ||
        (changed && !systemctl("daemon-reload", NULL, error)))
        return false;
    return systemctl("enable", UNIT, error) && systemctl(restart || changed ? "restart" : "start", UNIT, error);
}

bool daemon_start(bool restart, Error *error) {
    if (has_systemd())
        return start_unit(restart, error);
    bool stale = restart || access(LAYOUT_SOCKET, F_OK) != 0;
    return (!stale || stop_plain(error)) && (lock_holder_find(LAYOUT_HELPER_LOCK) || start_plain(error));
}

bool daemon_remove(Error *error) {
    bool managed = has_systemd() && access(UNIT_PATH, F_OK) == 0;
    if (managed && !(systemctl("stop", UNIT, error) && systemctl("disable", UNIT, error)))
        return false;
    if (unlink(UNIT_PATH) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", UNIT_PATH);
    return (!managed || systemctl("daemon-reload", NULL, error)) && stop_plain(error);
}
