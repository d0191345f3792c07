// sandvault-guest: the first process inside. It confines itself, starts the command, reaps orphans, forwards signals,
// and reports the exit status once nothing else is left.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/disk.h"
#include "helper/inside/guest/guest.h"
#include "helper/inside/guest/programs.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/confine/acl.h"
#include "lib/confine/confine.h"
#include "lib/proto/upstream.h"

#ifdef __APPLE__
enum { MAXRSS_UNIT = 1 };
#else
enum { MAXRSS_UNIT = 1024 };
#endif

static pid_t command;
static int command_status = STATUS_SIGNAL_BASE + SIGKILL;
static uid_t caller;
static StringList acl_folders;
static int request_listener = -1;

static void reap(int signal, void *context) {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != command)
            continue;
        if (WIFSTOPPED(status)) {
            // There is no shell above it to bring it back.
            kill(-command, SIGCONT);
        } else {
            command_status = process_shell_status(status);
            loop_stop();
        }
    }
}

static void obey(void *context) {
    AUTO_MESSAGE Message order = {0};
    if (!wire_receive(SERVICE_CHANNEL, &order, NO_DEADLINE, &(Error){0}))
        loop_stop();
    else if (order.type == GUEST_SIGNAL)
        command_signal(command, (int)wire_get_number(&order, NSIG - 1));
    else if (order.type == GUEST_SIGNAL_ALL)
        processes_signal_all((int)wire_get_number(&order, NSIG - 1));
}

static bool make_session_folders(const Launch *launch, Error *error) {
    static const char *const names[] = {"tmp", "cache", "logs"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = string_format("%s/%s", variables_get(&launch->environment, "AGENT_ROOT"), names[i]);
        if (mkdir(path, 0700) != 0)
            return error_errno(error, "cannot make %s", path);
    }
    return true;
}

static bool listen_for_requests(const Launch *launch, Error *error) {
    AUTO_FREE char *path = string_format("%s/" INSIDE_SOCKET, variables_get(&launch->environment, "AGENT_ROOT"));
    return (request_listener = socket_listen(path)) >= 0 || error_errno(error, "cannot make %s", path);
}

static void hand_over_listener(void) {
    AUTO_MESSAGE Message report = {.type = GUEST_LISTENING};
    wire_put_descriptor(&report, request_listener);
    descriptor_close(&request_listener);
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
}

static bool write_certificates(const Launch *launch, const char *certificates, Error *error) {
    AUTO_FREE char *path = string_format("%s/" UPSTREAM_BUNDLE, variables_get(&launch->environment, "AGENT_ROOT"));
    return !certificates[0] || file_write_text(AT_FDCWD, path, certificates, 0444, error);
}

static bool start(Message *reply, Error *error) {
    AUTO_MESSAGE Message request = {0};
    AUTO_LAUNCH Launch launch = {0};
    AUTO_CONFINEMENT Confinement confinement = {0};
    AUTO(streams_close) Streams outer = NO_STREAMS;
    if (!wire_receive(SERVICE_CHANNEL, &request, NO_DEADLINE, error))
        return false;
    const char *certificates = wire_get_text(&request);
    launch_get(&request, &launch);
    confinement_get(&request, &confinement);
    caller = (uid_t)wire_get_number(&request, UINT32_MAX);
    wire_get_list(&request, &acl_folders);
    bool records_programs = wire_get_number(&request, 1);
    if (!wire_finish(&request, error) || !processes_adopt(&launch, &confinement, error) ||
        !make_session_folders(&launch, error) || !write_certificates(&launch, certificates, error) ||
        !confine_self(&confinement, error) || !listen_for_requests(&launch, error))
        return false;
    if (chdir(launch.directory) != 0)
        return error_errno(error, "the account cannot enter %s", launch.directory);
    if (records_programs && !programs_watch(confinement.nesting, error))
        return false;
    loop_on_signal(SIGCHLD, reap, NULL);
    disk_watch(&launch, &confinement.write);
    command = command_start(&launch, &outer, error);
    processes_follow(command);
    streams_put(reply, &outer);
    return command > 0;
}

// What the account made with an owner-only mode, or moved in, is closed to the caller until this has run.
static void mend_acls(void) {
    for (size_t i = 0; i < acl_folders.count; i++) {
        AUTO_CLOSE int fd = open(acl_folders.items[i], O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        Error error = {0};
        if (fd < 0 || acl_grant_tree(fd, &(AclGrant){caller, getuid(), true}, &error))
            continue;
        AUTO_MESSAGE Message notice = {.type = GUEST_NOTICE};
        error_wrap(&error, "some files in %s may be closed to you", acl_folders.items[i]);
        wire_put_text(&notice, error.message);
        wire_send(SERVICE_CHANNEL, &notice, &error);
    }
}

static void put_usage(Message *report) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    wire_put_number(report, (uint64_t)usage.ru_utime.tv_sec * 1000 + (uint64_t)usage.ru_utime.tv_usec / 1000);
    wire_put_number(report, (uint64_t)usage.ru_maxrss * MAXRSS_UNIT);
}

static void run_session(void) {
    AUTO_MESSAGE Message message = {0};
    Error error = {0};
    bool started = start(&message, &error);
    if (wire_reply(SERVICE_CHANNEL, &message, started ? NULL : &error) && started) {
        // The outer ends must be the CLI's alone, or neither side would see the other close.
        wire_free(&message);
        hand_over_listener();
        loop_watch(SERVICE_CHANNEL, POLLIN, obey, NULL);
        loop_run();
    }
    processes_end_all();
    if (!started)
        return;
    disk_settle(command_status);
    mend_acls();
    AUTO_MESSAGE Message report = {.type = GUEST_EXITED};
    wire_put_number(&report, (uint64_t)command_status);
    put_usage(&report);
    wire_send(SERVICE_CHANNEL, &report, &error);
}

int main(int argc, char **argv) {
    if (getuid() == 0)
        _exit(STATUS_REFUSED);
    if (argc > 1)
        maintenance_serve();
    else
        run_session();
    _exit(0);
}
