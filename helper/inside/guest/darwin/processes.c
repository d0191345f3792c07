// The session's processes are those of the account that Seatbelt lets the guest see, which are those of its own
// sandbox. With no sandbox they are the command's descendants, and the members of its terminal session.
#include <errno.h>
#include <libproc.h>
#include <mach/mach_time.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/darwin/connections.h"
#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"
#include "lib/confine/darwin/uid_processes.h"

enum { WATCH_MS = 100, KILL_TIMEOUT_MS = 2000, MAX_GENERATIONS = 1000 };

static bool adopted, unconfined, has_started;
static Limits limits;

// The kernel counts every process of the account against this limit. Nothing but root can raise it again.
static bool limit_processes(rlim_t wanted, Error *error) {
    struct rlimit allowed;
    if (getrlimit(RLIMIT_NPROC, &allowed) != 0)
        return true;
    if (!wanted || wanted >= allowed.rlim_max)
        return true;
    if (setrlimit(RLIMIT_NPROC, &(struct rlimit){wanted, wanted}) != 0)
        return error_errno(error, "cannot limit processes");
    return true;
}

bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error) {
    // This file kills processes that it finds by uid, so the uid must be a project's.
    if (getuid() != geteuid() || !uid_is_project_account(getuid()))
        return error_set(error, "the guest does not run as an account that sandvault made");
    adopted = true;
    unconfined = confinement->unconfined;
    limits = launch->limits;
    return limit_processes(limits.max[LIMIT_PROCESSES], error);
}

void processes_make_run_folders(void) {
}

static bool is_of_session(pid_t pid) {
    if (pid == getpid())
        return false;
    // Seatbelt lets the guest signal only the processes of its own sandbox, and signal 0 asks whether it may.
    if (!unconfined)
        return kill(pid, 0) == 0;
    for (int generation = 0; pid > 1 && generation < MAX_GENERATIONS; generation++) {
        if (getsid(pid) == getpid())
            return true;
        pid = uid_processes_parent(pid);
    }
    return false;
}

// Empty until the command has started: before that there may be no sandbox to tell sessions apart.
static void list_session(UidProcesses *session) {
    if (!adopted || !has_started)
        return;
    if (!uid_processes_list(getuid(), session))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < session->count; i++)
        if (is_of_session(session->pids[i]))
            session->pids[kept++] = session->pids[i];
    session->count = kept;
}

bool processes_have_connection(uint16_t from, uint16_t to) {
    AUTO_UID_PROCESSES UidProcesses session = {0};
    list_session(&session);
    for (size_t i = 0; i < session.count; i++)
        if (connection_is_held_by(session.pids[i], from, to))
            return true;
    return false;
}

// Returns how many processes there were.
static size_t signal_session(int signal) {
    AUTO_UID_PROCESSES UidProcesses session = {0};
    list_session(&session);
    for (size_t i = 0; i < session.count; i++)
        kill(session.pids[i], signal);
    return session.count;
}

void processes_signal_all(int signal) {
    signal_session(signal);
}

static void add_usage(pid_t pid, uint64_t *ticks, uint64_t *memory) {
    struct rusage_info_v1 usage;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V1, (rusage_info_t *)&usage) != 0)
        return;
    *ticks += usage.ri_user_time + usage.ri_system_time + usage.ri_child_user_time + usage.ri_child_system_time;
    *memory += usage.ri_phys_footprint;
}

// Only the account and root may ask what a process uses, so the supervisor has to be told.
static void report_usage(bool at_end) {
    AUTO_UID_PROCESSES UidProcesses session = {0};
    list_session(&session);
    uint64_t ticks = 0, memory = 0;
    add_usage(getpid(), &ticks, &memory);
    for (size_t i = 0; i < session.count; i++)
        add_usage(session.pids[i], &ticks, &memory);
    size_t processes = session.count + 1; // with the guest
    // At the end the command has gone, but a moment ago it ran beside the processes that it left behind.
    if (at_end && session.count)
        processes++;
    mach_timebase_info_data_t tick = {1, 1};
    mach_timebase_info(&tick);
    AUTO_MESSAGE Message report = {.type = GUEST_USAGE};
    wire_put_number(&report, ticks * tick.numer / tick.denom / 1000000);
    wire_put_number(&report, memory);
    wire_put_number(&report, processes);
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
    if (limits.max[LIMIT_MEMORY] && memory > limits.max[LIMIT_MEMORY])
        signal_session(SIGKILL);
}

static void watch(void *context) {
    report_usage(false);
    loop_after(WATCH_MS, watch, NULL);
}

void processes_follow(pid_t command) {
    has_started = true;
    if (limits.max[LIMIT_MEMORY] || limits.max[LIMIT_PROCESSES] || limits.max[LIMIT_CPU_TIME])
        loop_after(WATCH_MS, watch, NULL);
}

// A process that forks faster than this kills is still confined, and root kills it when the project's last session
// ends.
void processes_end_all(void) {
    if (has_started)
        report_usage(true);
    int64_t deadline = clock_now_ms() + KILL_TIMEOUT_MS;
    while (signal_session(SIGKILL) > 0) {
        if (clock_now_ms() >= deadline)
            break;
        clock_sleep_ms(1);
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}
