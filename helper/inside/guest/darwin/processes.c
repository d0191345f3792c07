// The session's processes are those of the account that Seatbelt lets the guest see, which are those of its own
// sandbox. With no sandbox they are the command's descendants, and the members of its terminal session.
#include <errno.h>
#include <libproc.h>
#include <mach/mach_time.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"
#include "lib/confine/darwin/uid_processes.h"

enum { WATCH_MS = 100, ENDING_PATIENCE_MS = 2000, MOST_GENERATIONS = 1000 };

static bool adopted, unconfined;
static pid_t leader;
static Limits limits;

bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error) {
    if (getuid() != geteuid() || !uid_is_project_account(getuid()))
        return error_set(error, "the guest does not run as an account that sandvault made");
    adopted = true;
    unconfined = confinement->unconfined;
    limits = launch->limits;
    // This counts every process of the account. Nothing but root can raise it again.
    struct rlimit allowed;
    rlim_t most = limits.most[LIMIT_PROCESSES];
    return getrlimit(RLIMIT_NPROC, &allowed) != 0 || !most || most >= allowed.rlim_max ||
           setrlimit(RLIMIT_NPROC, &(struct rlimit){most, most}) == 0 || error_errno(error, "cannot limit processes");
}

static bool is_of_session(pid_t pid) {
    if (!unconfined)
        return pid != getpid() && kill(pid, 0) == 0;
    for (int generation = 0; pid > 1 && generation < MOST_GENERATIONS; generation++, pid = uid_processes_parent(pid))
        if (getsid(pid) == leader)
            return true;
    return false;
}

// Empty until the command has started: before that there may be no sandbox to tell sessions apart.
static void list_session(UidProcesses *session) {
    if (!adopted || leader <= 0 || !uid_processes_list(getuid(), session))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < session->count; i++)
        if (is_of_session(session->pids[i]))
            session->pids[kept++] = session->pids[i];
    session->count = kept;
}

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
    mach_timebase_info_data_t tick = {1, 1};
    mach_timebase_info(&tick);
    AUTO_MESSAGE Message report = {.type = GUEST_USAGE};
    wire_put_number(&report, ticks * tick.numer / tick.denom / 1000000);
    wire_put_number(&report, memory);
    // At the end the command has gone, but a moment ago it was there beside what it left.
    wire_put_number(&report, session.count + 1 + (at_end && session.count));
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
    if (limits.most[LIMIT_MEMORY] && memory > limits.most[LIMIT_MEMORY])
        signal_session(SIGKILL);
}

static void watch(void *context) {
    report_usage(false);
    loop_after(WATCH_MS, watch, NULL);
}

void processes_follow(pid_t command) {
    leader = command;
    if (limits.most[LIMIT_MEMORY] || limits.most[LIMIT_PROCESSES] || limits.most[LIMIT_CPU_TIME])
        loop_after(WATCH_MS, watch, NULL);
}

// What outruns this is still confined, and root kills it when the project's last session ends.
void processes_end_all(void) {
    if (leader > 0)
        report_usage(true);
    for (int64_t deadline = clock_now_ms() + ENDING_PATIENCE_MS; signal_session(SIGKILL) && clock_now_ms() < deadline;)
        clock_sleep_ms(1);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}
