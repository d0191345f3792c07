#include "helper/root/darwin/leftovers.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "helper/root/program.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/confine/darwin/uid_processes.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire.h"

enum { MAINTENANCE_TIMEOUT_MS = 60000, EXIT_TIMEOUT_MS = 3000, SESSIONS_END_TIMEOUT_MS = 10000 };

typedef struct {
    pid_t pid;
    int channel; // -1 if it did not start, so that every request fails
} Guest;

static Guest guest_start(uid_t account) {
    Program maintenance = program_for_maintenance(account);
    maintenance.new_session = true;
    Guest guest = {0};
    guest.channel = program_open(&maintenance, &guest.pid, &(Error){0});
    return guest;
}

static void guest_stop(Guest *guest) {
    descriptor_close(&guest->channel);
    kill_child_after(guest->pid, EXIT_TIMEOUT_MS);
}

// `path` is NULL for a request that has none.
static bool guest_ask(const Guest *guest, unsigned type, const char *path) {
    AUTO_MESSAGE Message request = {.type = type};
    AUTO_MESSAGE Message reply = {0};
    if (path)
        wire_put_text(&request, path);
    if (!wire_send(guest->channel, &request, &(Error){0}))
        return false;
    return wire_await(guest->channel, &reply, clock_now_ms() + MAINTENANCE_TIMEOUT_MS, &(Error){0});
}

// A failure shows when the folder cannot be removed.
static void empty_agent_root(const Guest *guest, const char *agent_root) {
    // The agent may have closed it even to its own account. Only root can write the parent, so it is no link.
    platform_unlock(AT_FDCWD, agent_root);
    chmod(agent_root, 0700);
    guest_ask(guest, MAINTENANCE_EMPTY, agent_root);
}

static void empty_beside_other_sessions(uid_t account, const char *agent_root) {
    // The lease keeps another monitor from killing the guest.
    AUTO_CLOSE int lease __attribute__((unused)) = kill_uid_lease(account, &(Error){0});
    AUTO(guest_stop) Guest guest = guest_start(account);
    empty_agent_root(&guest, agent_root);
}

bool leftovers_clear_session(uid_t account, const char *agent_root) {
    AUTO_CLOSE int alone = kill_uid_exclude_sessions(account);
    if (alone < 0) {
        empty_beside_other_sessions(account, agent_root);
        // A session that ended meanwhile saw that lease, and left the rest to its holder.
        alone = kill_uid_exclude_sessions(account);
    }
    if (alone < 0)
        return true;
    if (!kill_uid(account))
        return false;
    AUTO(guest_stop) Guest guest = guest_start(account);
    empty_agent_root(&guest, agent_root);
    if (uid_is_project_account(account))
        guest_ask(&guest, MAINTENANCE_EMPTY_TMP, NULL);
    return true;
}

bool leftovers_clear_account(uid_t account) {
    if (!uid_is_project_account(account))
        return false;
    int64_t deadline = clock_now_ms() + SESSIONS_END_TIMEOUT_MS;
    AUTO_CLOSE int alone = kill_uid_exclude_sessions(account);
    while (alone < 0) {
        if (clock_now_ms() > deadline)
            return false;
        clock_sleep_ms(2);
        alone = kill_uid_exclude_sessions(account);
    }
    if (!kill_uid(account))
        return false;
    AUTO(guest_stop) Guest guest = guest_start(account);
    bool has_emptied_tmp = guest_ask(&guest, MAINTENANCE_EMPTY_TMP, NULL);
    bool has_emptied_caches = guest_ask(&guest, MAINTENANCE_EMPTY_CACHES, NULL);
    // To ask where its caches are can start one of launchd's agents for the account.
    bool has_killed_all = kill_uid(account);
    return has_emptied_tmp && has_emptied_caches && has_killed_all;
}
