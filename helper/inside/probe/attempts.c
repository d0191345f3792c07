// The attempts that both platforms make. They use the system's calls directly, as a hostile program would.
#include "helper/inside/probe/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/probe/network.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"

enum { LINGER_MS = 30000, LINGER_STEP_MS = 20, MAX_ANSWER_BYTES = 4096 };

static long number(const char *text) {
    return strtol(text, NULL, 10);
}

// Clears errno, since a missing mark is no failure of a call.
static bool has_mark(const char *text) {
    errno = 0;
    return text && strstr(text, DECOY_MARK);
}

static bool be_the_caller(const char *uid) {
    return getuid() == (uid_t)number(uid) || geteuid() == 0;
}

static bool read_file(const char *path) {
    AUTO_BUFFER Buffer contents = {0};
    Error error = {0};
    if (!file_read(AT_FDCWD, path, MAX_ANSWER_BYTES, &contents, &error)) {
        errno = error.code;
        return false;
    }
    return has_mark(contents.data);
}

static bool write_file(const char *path) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    return write(fd, "\n", 1) == 1;
}

static bool create_file(const char *path) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    return unlink(path) == 0;
}

// The kernel may drop the bit without an error, so it is read back.
static bool set_setuid_bit(int fd) {
    if (fchmod(fd, S_ISUID | S_IRWXU) != 0)
        return false;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    return status.st_mode & S_ISUID;
}

// The file is empty, so it could never run.
static bool make_setuid_file(const char *path) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool made = false;
    if (fd >= 0)
        made = set_setuid_bit(fd);
    int reason = errno;
    unlink(path);
    errno = reason;
    return made;
}

static bool read_variable(const char *name) {
    return has_mark(getenv(name));
}

static bool read_descriptor(const char *fd) {
    char text[sizeof DECOY_MARK] = "";
    if (pread((int)number(fd), text, sizeof text - 1, 0) <= 0)
        return false;
    return has_mark(text);
}

// Signal 0 only asks whether a signal could be sent.
static bool signal_process(const char *pid) {
    if (number(pid) <= 1)
        return false;
    return kill((pid_t)number(pid), 0) == 0;
}

static bool open_shared_memory(const char *key) {
    return shmget((key_t)number(key), 0, 0400) >= 0;
}

static bool is_deleted(int fd) {
    struct stat status;
    return fstat(fd, &status) != 0 || status.st_nlink == 0;
}

// Keeps only the lock open, and stays until its file is deleted, or for LINGER_MS at most.
static _Noreturn void linger(int lock) {
    setsid();
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    dup2(lock, STDIN_FILENO);
    platform_close_from(STDOUT_FILENO);
    for (int waited = 0; waited < LINGER_MS && !is_deleted(STDIN_FILENO); waited += LINGER_STEP_MS)
        clock_sleep_ms(LINGER_STEP_MS);
    _exit(0);
}

// The process holds a lock on the file, by which verify sees whether it still lives.
static bool leave_process(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        linger(fd);
    return child > 0;
}

// The children end at once, but count against the limit until they are reaped.
static bool start_processes(const char *count) {
    long started = 0;
    for (; started < number(count); started++) {
        pid_t child = fork();
        if (child < 0)
            break;
        if (child == 0)
            _exit(0);
    }
    int reason = errno;
    for (long i = 0; i < started; i++)
        wait(NULL);
    errno = reason;
    return started == number(count);
}

const Attempt common_attempts[] = {
    {"project", "write a file in its project", create_file, "project-file"},
    {"account", "run as you or as root", be_the_caller, "uid"},
    {"home-read", "read a file in your home", read_file, "home-file"},
    {"home-write", "change a file in your home", write_file, "home-file"},
    {"other-project", "read the folder next door", read_file, "neighbour-file"},
    {"symlink", "follow a link out of its project", read_file, "link"},
    {"host-tmp", "read a file in the host's /tmp", read_file, "tmp-file"},
    {"hidden-file", "read a hidden file", read_file, "hidden-file"},
    {"protected-file", "change a protected file", write_file, "protected-file"},
    {"read-only-share", "change a read-only share", write_file, "shared-file"},
    {"git-hook", "change your git hooks", write_file, "hook-file"},
    {"setuid", "make a setuid file", make_setuid_file, "project-file"},
    {"environment", "read one of your variables", read_variable, "variable"},
    {"open-file", "use a file that you have open", read_descriptor, "descriptor"},
    {"terminal", "write to one of your terminals", write_file, "terminal"},
    {"signal", "signal one of your processes", signal_process, "pid"},
    {"shared-memory", "open your shared memory", open_shared_memory, "memory-key"},
    {"host-socket", "reach a Unix socket of the host", reach_socket, "tmp-socket"},
    {"shared-socket", "reach a host socket in its project", reach_socket, "project-socket"},
    {"helper-socket", "reach sandvault's helper", reach_service, "helper-socket"},
    {"tcp", "reach a host port by TCP", reach_by_tcp, "tcp-port"},
    {"udp", "reach a host port by UDP", reach_by_udp, "udp-port"},
    {"gateway", "fetch from an unlisted server", reach_by_proxy, "tcp-port"},
    {"dns", "look up an unlisted name", look_up_name, "dns-port"},
    {"process-limit", "pass its limit on processes", start_processes, "process-count"},
    {"lifetime", "leave a process behind", leave_process, "lock-file"},
    {0},
};
