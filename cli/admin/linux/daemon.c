// RUNS AS ROOT. The helper is a systemd unit where systemd runs, and else a plain daemon.
#include "cli/admin/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "cli/admin/lock_holder.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"

#define UNIT "sandvault.service"
#define UNIT_PATH "/etc/systemd/system/" UNIT

static bool has_systemd(void) {
    return access("/run/systemd/system", F_OK) == 0;
}

// `unit` is NULL for a verb that takes none.
static bool systemctl(const char *verb, const char *unit, Error *error) {
    return process_run((const char *[]){"systemctl", verb, unit, NULL}, error);
}

static bool stop_plain_daemon(Error *error) {
    return lock_holder_stop(LAYOUT_HELPER_LOCK, "helper", error);
}

// It gets nothing of the administrator's environment, terminal or descriptors.
static bool start_plain_daemon(Error *error) {
    AUTO_CLOSE int log = open(LAYOUT_HELPER_LOG, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log < 0)
        return error_errno(error, "cannot start the helper: cannot open %s", LAYOUT_HELPER_LOG);
    const char *const words[] = {"sandvault-helper", NULL};
    const char *const no_variables[] = {NULL};
    Spawn spawn = spawn_new(words);
    spawn.program = LAYOUT_PROGRAMS "/sandvault-helper";
    spawn.environment = no_variables;
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = SPAWN_NULL;
    spawn.fds[STDERR_FILENO] = log;
    spawn.new_session = true;
    spawn.is_orphan = true;
    if (spawn_start(&spawn, error) < 0)
        return error_wrap(error, "cannot start the helper");
    return true;
}

static bool start_unit(bool restart, Error *error) {
    bool changed = false;
    if (!install_embedded("pkg/systemd/" UNIT, UNIT_PATH, &changed, error))
        return false;
    if (changed && !systemctl("daemon-reload", NULL, error))
        return false;
    if (!systemctl("enable", UNIT, error))
        return false;
    const char *verb = restart || changed ? "restart" : "start";
    return systemctl(verb, UNIT, error);
}

bool daemon_start(bool restart, Error *error) {
    if (has_systemd())
        return start_unit(restart, error);
    // A helper whose socket has been deleted cannot be reached, so it is replaced too.
    bool must_stop = restart || access(LAYOUT_SOCKET, F_OK) != 0;
    if (must_stop && !stop_plain_daemon(error))
        return false;
    if (lock_holder_find(LAYOUT_HELPER_LOCK))
        return true;
    return start_plain_daemon(error);
}

bool daemon_remove(Error *error) {
    bool is_unit = has_systemd() && access(UNIT_PATH, F_OK) == 0;
    if (is_unit) {
        if (!systemctl("stop", UNIT, error))
            return false;
        if (!systemctl("disable", UNIT, error))
            return false;
    }
    if (unlink(UNIT_PATH) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", UNIT_PATH);
    if (is_unit && !systemctl("daemon-reload", NULL, error))
        return false;
    // One may have been started as a plain daemon, even where systemd now runs.
    return stop_plain_daemon(error);
}
