// Calls that both systems have, made to behave as they do on macOS. The linker sends them here.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/confine/darwin/uid_processes.h"
#include "tests/macos_sim/include/macos.h"
#include "tests/macos_sim/machine.h"

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(accept);
WRAPPED(execve);
WRAPPED(execvp);
WRAPPED(fcntl64);
WRAPPED(kill);
WRAPPED(poll);
WRAPPED(native_can_mount);
WRAPPED(native_suits_overlayfs);

// The rest of the snapshots' Linux twin has to stay, since the ACLs here are POSIX ones.
bool __wrap_native_can_mount(void) {
    return false;
}

bool __wrap_native_suits_overlayfs(int folder) {
    return false;
}

// The new socket inherits O_NONBLOCK.
int __wrap_accept(int listener, __SOCKADDR_ARG address, socklen_t *size) {
    int fd = __real_accept(listener, address, size);
    if (fd >= 0 && fcntl(listener, F_GETFL) & O_NONBLOCK)
        descriptor_set_nonblocking(fd);
    return fd;
}

static _Noreturn void play(char *const *arguments) {
    enum { WAITS_ON_A_DIALOG = 256 };
    Message reply = {0};
    if (machine_ask((const char *const *)arguments, STDOUT_FILENO, &reply, &(Error){0}) < 0)
        _exit(EXIT_FAILURE);
    int status = (int)wire_get_number(&reply, WAITS_ON_A_DIALOG);
    if (status != WAITS_ON_A_DIALOG)
        _exit(status);
    // Nobody will answer, so a time limit may as well pass now.
    if (alarm(0) > 0)
        raise(SIGALRM);
    for (;;)
        pause();
}

// Does not return for one of macOS's own commands.
static void run_if_played(const char *program, char *const *arguments) {
    static const char *const played[] = {"dscl", "dseditgroup", "dsimport", "launchctl", "log"};
    for (size_t i = 0; i < COUNT_OF(played); i++)
        if (geteuid() == 0 && strcmp(path_name(program), played[i]) == 0)
            play(arguments);
}

int __wrap_execve(const char *program, char *const *arguments, char *const *environment) {
    run_if_played(program, arguments);
    return __real_execve(program, arguments, environment);
}

int __wrap_execvp(const char *program, char *const *arguments) {
    run_if_played(program, arguments);
    return __real_execvp(program, arguments);
}

int __wrap_fcntl64(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    char *argument = va_arg(rest, char *);
    va_end(rest);
    if (command != F_GETPATH)
        return __real_fcntl64(fd, command, argument);
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, argument, PATH_MAX - 1);
    argument[length < 0 ? 0 : length] = '\0';
    return argument[0] == '/' ? 0 : -1;
}

static bool is_on_throwaway_machine(void) {
    AUTO_BUFFER Buffer first = {0};
    const char words[] = "isolate.sh\0--inside";
    return file_read(AT_FDCWD, "/proc/1/cmdline", 1 << 20, &first, &(Error){0}) &&
           memmem(first.data, first.length, words, sizeof words);
}

// -1 takes in the caller too. It is real, so it is refused anywhere but in the tests' own pid namespace.
int __wrap_kill(pid_t pid, int signal) {
    if (pid != -1)
        return __real_kill(pid, signal);
    if (getuid() == 0 || geteuid() != getuid() || !uid_is_project_account(getuid()) || !is_on_throwaway_machine())
        abort();
    __real_kill(-1, signal);
    return raise(signal);
}

// A device is invalid.
int __wrap_poll(struct pollfd *watches, nfds_t count, int timeout_ms) {
    int devices = 0;
    for (nfds_t i = 0; i < count; i++) {
        struct stat status;
        bool is_device = fstat(watches[i].fd, &status) == 0 && S_ISCHR(status.st_mode);
        watches[i].revents = is_device ? POLLNVAL : 0;
        devices += is_device;
    }
    return devices ? devices : __real_poll(watches, count, timeout_ms);
}

int machine_ask(const char *const *words, int fd, Message *reply, Error *error) {
    AUTO_CLOSE int machine = socket_connect("/run/shape/machine.sock");
    AUTO_MESSAGE Message request = {.type = MACHINE_REQUEST};
    for (; *words; words++)
        wire_put_text(&request, *words);
    if (fd >= 0)
        wire_put_descriptor(&request, fd);
    if (machine < 0)
        error_errno(error, "the macOS shape runs only under tests/macos_sim/machine.py");
    return machine >= 0 && wire_call(machine, &request, reply, error) ? descriptor_take(&machine) : -1;
}
