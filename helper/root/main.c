// sandvault-helper: the listener. It reads no request. It hands each connection to a monitor that it forked ahead of
// time, and sweeps up after any that dies. It holds no state, so sessions outlive a restart.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/root/endpoint.h"
#include "helper/root/monitor.h"
#include "helper/root/session_locks.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

// Beyond a caller's sessions, for commands such as `ps` and `stop`.
enum { EXTRA_CONNECTIONS = 64 };
// Preparing a spare takes longer than a start, so while another is left it waits for a session to end, or this long.
enum { SPARES = 2, REFILL_DELAY_NS = 20000000 };

typedef struct {
    pid_t monitor;
    uid_t caller;
} Connection;

static Connection *connections;
static size_t connection_count;
static struct {
    pid_t pid;
    int channel;
} spares[SPARES]; // the oldest first
static size_t spare_count;
static int listener = -1;
static sigset_t no_signals;

static bool fork_spare(Error *error) {
    char id[SESSION_ID_LENGTH + 1];
    AUTO_CLOSE int claim = claim_create(id, error);
    int ends[2];
    if (claim < 0 || (!descriptor_socket_pair(ends) && !error_errno(error, "cannot make a socket")))
        return false;
    pid_t spare = fork();
    if (spare == 0) {
        sigprocmask(SIG_SETMASK, &no_signals, NULL);
        signal(SIGCHLD, SIG_DFL);
        // Nothing of the listener's may stay open: another caller's connection, least of all.
        int channel = fcntl(ends[1], F_DUPFD, SERVICE_CHANNEL + 2), held = fcntl(claim, F_DUPFD, SERVICE_CHANNEL + 2);
        if (dup2(channel, SERVICE_CHANNEL) < 0 || !process_keep_only(held, SERVICE_CHANNEL + 1))
            _exit(STATUS_REFUSED);
        _exit(monitor_run(id, SERVICE_CHANNEL + 1, SERVICE_CHANNEL));
    }
    descriptor_close(&ends[1]);
    AUTO_CLOSE int channel = ends[0];
    if (spare < 0)
        return error_errno(error, "the helper cannot fork");
    spares[spare_count].pid = spare;
    spares[spare_count++].channel = descriptor_take(&channel);
    return true;
}

static bool check_share_of_connections(uid_t caller, Error *error) {
    Settings settings;
    size_t held = 0;
    for (size_t i = 0; i < connection_count; i++)
        held += connections[i].caller == caller;
    return held < EXTRA_CONNECTIONS ||
           (settings_read(&settings, error) &&
            (held < settings.max_sessions + EXTRA_CONNECTIONS ||
             error_set(error, "you have %zu connections to the helper, which is the limit; end some", held)));
}

static bool hand_over(int connection, Error *error) {
    uid_t caller = 0;
    if (!platform_peer_uid(connection, &caller))
        return error_errno(error, "cannot tell who is calling");
    if (!check_share_of_connections(caller, error))
        return false;
    AUTO_MESSAGE Message message = {.type = WIRE_OK};
    wire_put_descriptor(&message, connection);
    for (bool stale = endpoint_mounts_changed(); stale && spare_count;)
        close(spares[--spare_count].channel);
    // A spare may have been killed while it waited.
    for (int tries = 0; tries <= SPARES && (spare_count || fork_spare(error)); tries++) {
        pid_t spare = spares[0].pid;
        AUTO_CLOSE int channel = spares[0].channel;
        memmove(spares, spares + 1, --spare_count * sizeof *spares);
        if (wire_send(channel, &message, error)) {
            connections = memory_resize(connections, connection_count + 1, sizeof *connections);
            connections[connection_count++] = (Connection){spare, caller};
            return true;
        }
    }
    return false;
}

static void accept_caller(void) {
    int connection = socket_accept(listener);
    Error error = {0};
    if (connection < 0 && errno != EAGAIN)
        clock_sleep_ms(10);
    AUTO_MESSAGE Message refusal = {0};
    if (connection >= 0 && !hand_over(connection, &error))
        wire_reply(connection, &refusal, &error);
    descriptor_close(&connection);
}

static void reap(void) {
    bool crashed = false;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        crashed |= status != 0;
        for (size_t i = 0; i < connection_count; i++)
            if (connections[i].monitor == pid)
                connections[i] = connections[--connection_count];
    }
    if (crashed)
        claims_sweep();
}

static void wake(int signal) {
}

// The lock is also how `setup` finds this process.
static bool be_the_only_helper(Error *error) {
    mkdir(LAYOUT_RUN, 0755);
    mkdir(LAYOUT_SESSIONS, 0700);
    int lock = open(LAYOUT_HELPER_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return error_errno(error, "cannot lock %s; is another helper running?", LAYOUT_HELPER_LOCK);
    return (ftruncate(lock, 0) == 0 && dprintf(lock, "%d\n", getpid()) > 0) || error_errno(error, "cannot write it");
}

static bool start(Error *error) {
    if (geteuid() != 0)
        return error_set(error, "this is sandvault's service; start it with: sudo sandvault setup");
    platform_close_from(STDERR_FILENO + 1);
    process_reset_signals();
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (chdir("/") != 0 || !be_the_only_helper(error) || (listener = endpoint_open(error)) < 0)
        return false;
    claims_sweep();
    // A child's end gets through only during pselect, so none is missed.
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, &no_signals);
    signal(SIGCHLD, wake);
    return fork_spare(error);
}

int main(void) {
    Error error = {0};
    if (!start(&error)) {
        fprintf(stderr, "sandvault-helper: %s\n", error.message);
        return STATUS_REFUSED;
    }
    for (fd_set ready;; reap()) {
        FD_ZERO(&ready);
        FD_SET(listener, &ready);
        struct timespec delay = {.tv_nsec = spare_count ? REFILL_DELAY_NS : 0};
        int waiting = pselect(listener + 1, &ready, NULL, NULL, spare_count < SPARES ? &delay : NULL, &no_signals);
        if (waiting > 0)
            accept_caller();
        while (waiting <= 0 && spare_count < SPARES && fork_spare(&error))
            continue;
        if (waiting <= 0 && spare_count < SPARES)
            clock_sleep_ms(100);
    }
}
