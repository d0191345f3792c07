// sandvault-guest: the first process inside. It confines itself, starts the command, reaps orphans, forwards signals,
// and reports the exit status once nothing else is left.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/calls.h"
#include "helper/inside/guest/disk.h"
#include "helper/inside/guest/guest.h"
#include "helper/inside/guest/stand_ins.h"
#include "helper/inside/guest/trust.h"
#include "helper/inside/guest/writers.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/open_files.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/confine/acl.h"
#include "lib/confine/confine.h"

#ifdef __APPLE__
enum { MAXRSS_UNIT = 1 };
#else
enum { MAXRSS_UNIT = 1024 };
#endif

enum { MAX_OPEN_FILES_BYTES = 1 << 20 };

// The fields of GUEST_START, after the CA bundle.
typedef struct {
    Launch launch;
    Confinement confinement;
    bool records_programs;
    bool has_authority;
    int watch; // root's fanotify group, or -1
    GuestSetup setup;
} StartRequest;

static StartRequest request = {.watch = -1, .setup = {.channel = -1}};
static pid_t command;
static int command_status = STATUS_SIGNAL_BASE + SIGKILL; // unless it ends by itself
static uid_t caller;
static StringList acl_folders;
static int inside_listener = -1;
static bool has_replied;          // to GUEST_START
static StringList start_warnings; // they wait for that

const Launch *guest_launch(void) {
    return &request.launch;
}

const char *guest_variable(const char *name) {
    return variables_get(&request.launch.environment, name);
}

void guest_notice(const char *format, ...) {
    char text[sizeof(Error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!has_replied) {
        list_add(&start_warnings, text);
        return;
    }
    AUTO_MESSAGE Message notice = {.type = GUEST_NOTICE};
    wire_put_text(&notice, text);
    wire_send(SERVICE_CHANNEL, &notice, &(Error){0});
}

static void reap_children(int signal, void *context) {
    for (;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (pid <= 0)
            return;
        // While the session is frozen, the CLI knows that its processes have stopped.
        if (WIFSTOPPED(status) && channel_has_frozen())
            continue;
        if (pid != command) {
            exec_take_status(pid, status);
        } else if (!WIFSTOPPED(status)) {
            command_status = process_shell_status(status);
            loop_stop();
        } else if (!channel_report_stop()) {
            kill(-command, SIGCONT);
        }
    }
}

// The terminal has gone. Only the leader of its session is told, as a shell would be.
static void pass_hang_up(int signal, void *context) {
    command_signal(command, SIGHUP);
    kill(-command, SIGCONT);
}

static void put_open_file(void *reply, uint64_t device, uint64_t inode, pid_t process) {
    if (((Message *)reply)->body.length >= MAX_OPEN_FILES_BYTES)
        return;
    wire_put_number(reply, device);
    wire_put_number(reply, inode);
}

// So that an undo outside replaces no file that the session is writing.
static void tell_open_files(int socket) {
    AUTO_MESSAGE Message reply = {0};
    open_files_list(put_open_file, &reply);
    wire_reply(socket, &reply, NULL);
}

// So that the gateway can serve a program of ours that sends no password.
static void tell_of_connection(Message *question) {
    uint16_t from = (uint16_t)wire_get_number(question, UINT16_MAX);
    uint16_t to = (uint16_t)wire_get_number(question, UINT16_MAX);
    AUTO_MESSAGE Message answer = {.type = GUEST_CONNECTION};
    wire_put_number(&answer, processes_have_connection(from, to));
    wire_send(SERVICE_CHANNEL, &answer, &(Error){0});
}

static void serve_supervisor(void *context) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(SERVICE_CHANNEL, &message, NO_DEADLINE, &(Error){0})) {
        loop_stop();
        return;
    }
    if (message.type == GUEST_OPEN_FILES) {
        tell_open_files(wire_get_descriptor(&message));
        return;
    }
    if (message.type == GUEST_CONNECTION) {
        tell_of_connection(&message);
        return;
    }
    if (message.type == GUEST_EXEC) {
        exec_start(&message);
        return;
    }
    int signal = (int)wire_get_number(&message, NSIG - 1);
    if (signal == SIGCONT)
        channel_thaw();
    if (message.type == GUEST_SIGNAL)
        command_signal(command, signal);
    else if (message.type == GUEST_SIGNAL_ALL)
        processes_signal_all(signal);
}

static char *in_agent_root(const Launch *launch, const char *name) {
    return string_format("%s/%s", variables_get(&launch->environment, "AGENT_ROOT"), name);
}

static bool make_session_folders(const Launch *launch, Error *error) {
    static const char *const names[] = {"tmp", "cache", "logs"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = in_agent_root(launch, names[i]);
        if (mkdir(path, 0700) != 0)
            return error_errno(error, "cannot make %s", path);
    }
    processes_make_run_folders();
    return true;
}

// The supervisor cannot write in AGENT_ROOT, so the guest makes the socket on which it takes INSIDE requests.
static bool open_inside_listener(const Launch *launch, Error *error) {
    AUTO_FREE char *path = in_agent_root(launch, INSIDE_SOCKET);
    inside_listener = socket_listen(path);
    if (inside_listener < 0)
        return error_errno(error, "cannot make %s", path);
    return true;
}

static void hand_over_inside_listener(void) {
    AUTO_MESSAGE Message report = {.type = GUEST_LISTENING};
    wire_put_descriptor(&report, inside_listener);
    descriptor_close(&inside_listener);
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
}

static bool read_start_request(Message *message, Error *error) {
    launch_get(message, &request.launch);
    confinement_get(message, &request.confinement);
    request.confinement.warnings = &start_warnings;
    caller = (uid_t)wire_get_number(message, UINT32_MAX);
    wire_get_list(message, &acl_folders);
    request.records_programs = wire_get_number(message, 1);
    request.has_authority = wire_get_number(message, 1);
    if (wire_get_number(message, 1))
        request.watch = wire_take_descriptor(message);
    guest_setup_get(message, &request.setup);
    return wire_finish(message, error);
}

static CallOptions choose_held_calls(void) {
    const GuestSetup *setup = &request.setup;
    CallOptions options = {.records_programs = request.records_programs,
                           .notes_missing_paths = setup->notes_missing_paths};
    for (size_t i = 0; i < setup->stand_in_count; i++)
        if (setup->stand_ins[i].kind == STAND_IN_DOTENV || setup->stand_ins[i].kind == STAND_IN_FILE)
            options.has_stand_ins = true;
    return options;
}

// What a stand-in is for has been masked already, so a session can do without it, and the person is told.
static bool follow_setup(Error *error) {
    GuestSetup *setup = &request.setup;
    channel_open(descriptor_take(&setup->channel));
    for (size_t i = 0; i < setup->stand_in_count; i++) {
        Error failure;
        if (!stand_ins_make(&setup->stand_ins[i], true, &failure))
            guest_notice("%s", failure.message);
    }
    writers_begin(request.watch, &setup->watched_names);
    for (size_t i = 0; i < setup->watched_folders.count; i++)
        writers_watch(setup->watched_folders.items[i]);
    for (size_t i = 0; i < setup->carried.count; i++) {
        char *digest = setup->carried.items[i];
        const char *group = strsep(&digest, "=");
        if (digest && !carried_update(group, digest, error))
            return error_wrap(error, "your settings did not arrive");
    }
    return true;
}

// The command inherits all that this does to the guest.
static bool prepare_session(const char *certificates, Error *error) {
    const Launch *launch = &request.launch;
    if (!processes_adopt(launch, &request.confinement, error))
        return false;
    if (!make_session_folders(launch, error))
        return false;
    if (!trust_prepare(certificates, request.has_authority, error))
        return false;
    stand_ins_list_writable(&request.setup, &request.confinement.write);
    if (!calls_prepare(&request.confinement, choose_held_calls(), error))
        return false;
    if (!confine_self(&request.confinement, error))
        return false;
    if (!open_inside_listener(launch, error))
        return false;
    trust_finish_preparing();
    if (!follow_setup(error))
        return false;
    if (chdir(launch->directory) != 0)
        return error_errno(error, "the account cannot enter %s", launch->directory);
    return true;
}

// Takes GUEST_START, and fills its reply.
static bool start_session(Message *reply, Error *error) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_receive(SERVICE_CHANNEL, &message, NO_DEADLINE, error))
        return false;
    const char *certificates = wire_get_text(&message);
    if (!read_start_request(&message, error))
        return false;
    if (!prepare_session(certificates, error))
        return false;
    loop_on_signal(SIGCHLD, reap_children, NULL);
    loop_on_signal(SIGHUP, pass_hang_up, NULL);
    disk_watch(&request.launch, &request.confinement.write);
    AUTO(streams_close) Streams outer = NO_STREAMS;
    // It is left open, so that it lasts while the command closes and reopens it.
    int terminal = -1;
    command = command_start(&request.launch, true, &outer, &terminal, error);
    if (command < 0)
        return false;
    processes_follow(command);
    streams_put(reply, &outer);
    return true;
}

static void serve_session(void) {
    hand_over_inside_listener();
    for (size_t i = 0; i < start_warnings.count; i++)
        guest_notice("%s", start_warnings.items[i]);
    loop_watch(SERVICE_CHANNEL, POLLIN, serve_supervisor, NULL);
    loop_run();
}

// What the account made with an owner-only mode, or moved in, is closed to the caller until this has run.
static void repair_acls(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    Error error = {0};
    if (acl_grant_tree(fd, &(AclGrant){caller, getuid(), true}, &error))
        return;
    error_wrap(&error, "some files in %s may be closed to you", path);
    guest_notice("%s", error.message);
}

static void report_exit(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    struct timeval cpu_time;
    timeradd(&usage.ru_utime, &usage.ru_stime, &cpu_time);
    AUTO_MESSAGE Message report = {.type = GUEST_EXITED};
    wire_put_number(&report, (uint64_t)command_status);
    wire_put_number(&report, (uint64_t)cpu_time.tv_sec * 1000 + (uint64_t)cpu_time.tv_usec / 1000);
    wire_put_number(&report, (uint64_t)usage.ru_maxrss * MAXRSS_UNIT);
    wire_send(SERVICE_CHANNEL, &report, &(Error){0});
}

static void run_session(void) {
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    if (!start_session(&reply, &error)) {
        wire_reply(SERVICE_CHANNEL, &reply, &error);
        processes_end_all();
        return;
    }
    has_replied = wire_reply(SERVICE_CHANNEL, &reply, NULL);
    // The reply holds the streams' outer ends. They must be the CLI's alone, or neither side would see the other close.
    wire_free(&reply);
    if (has_replied)
        serve_session();
    // First, so that nothing still writes while the files are counted and their ACLs are repaired.
    processes_end_all();
    channel_close();
    disk_finish(command_status);
    for (size_t i = 0; i < acl_folders.count; i++)
        repair_acls(acl_folders.items[i]);
    report_exit();
}

// Root gives an argument to a guest that is to do maintenance, and none to a session's.
int main(int argc, char **argv) {
    if (getuid() == 0)
        _exit(STATUS_REFUSED);
    if (argc > 1)
        maintenance_serve();
    else
        run_session();
    _exit(0);
}
