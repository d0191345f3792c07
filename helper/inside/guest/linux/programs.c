// A seccomp filter holds each execve until it has been reported. The name and arguments are read from the memory of a
// process that may be hostile, so they are a witness's account, and decide nothing.
#include "helper/inside/guest/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/list.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire.h"

enum { MOST_ARGUMENTS = 512, MOST_BYTES = 32 << 10 };

static int listener = -1;
static bool may_change_root;

// A read stops at the end of a mapping, so asking for more than is there does no harm.
static bool read_text(int memory, uint64_t address, char text[PATH_MAX]) {
    ssize_t count = pread(memory, text, PATH_MAX - 1, (off_t)address);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

static void read_arguments(int memory, uint64_t address, StringList *arguments) {
    char text[PATH_MAX];
    uint64_t pointer = 0;
    for (size_t bytes = 0; pread(memory, &pointer, sizeof pointer, (off_t)address) == sizeof pointer && pointer;
         address += sizeof pointer) {
        bool fits = arguments->count < MOST_ARGUMENTS && bytes < MOST_BYTES && read_text(memory, pointer, text);
        list_add(arguments, fits ? text : "...");
        if (!fits)
            return;
        bytes += strlen(text);
    }
}

// The path as the guest can follow it. An empty `name` stands for the descriptor itself.
static char *absolute_path(pid_t pid, int folder, const char *name) {
    if (name[0] == '/')
        return string_copy(name);
    AUTO_FREE char *link =
        folder == AT_FDCWD ? string_format("/proc/%d/cwd", pid) : string_format("/proc/%d/fd/%d", pid, folder);
    char base[PATH_MAX] = "";
    if (readlink(link, base, sizeof base - 1) < 0)
        return string_copy(name);
    return string_format("%s%s%s", base, name[0] ? "/" : "", text_starts_with(name, "./") ? name + 2 : name);
}

// A search of PATH tries many names that are not there. Those are not recorded, so they are refused here: left to the
// kernel, the name could be swapped for a real one.
static bool is_plainly_missing(const char *name) {
    struct stat status;
    return !may_change_root && name[0] == '/' && !text_starts_with(name, "/proc/") &&
           !text_starts_with(name, "/dev/") && lstat(name, &status) != 0 && errno == ENOENT;
}

// Returns 0 to let the call go on, or the errno with which it fails.
static int report(const struct seccomp_notif *call) {
    bool at = call->data.nr == SYS_execveat;
    AUTO_FREE char *memory_path = string_format("/proc/%u/mem", call->pid);
    AUTO_CLOSE int memory = open(memory_path, O_RDONLY | O_CLOEXEC);
    char name[PATH_MAX];
    bool readable = read_text(memory, call->data.args[at], name);
    if (readable && is_plainly_missing(name))
        return ENOENT;
    AUTO_FREE char *program =
        readable ? absolute_path((pid_t)call->pid, at ? (int)call->data.args[0] : AT_FDCWD, name) : string_copy("?");
    AUTO_LIST StringList arguments = {0};
    read_arguments(memory, call->data.args[at + 1], &arguments);
    AUTO_MESSAGE Message message = {.type = GUEST_PROGRAM};
    wire_put_text(&message, program);
    wire_put_list(&message, &arguments);
    return wire_send(SERVICE_CHANNEL, &message, &(Error){0}) ? 0 : EPERM;
}

static void take_call(void *context) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    int refusal = report(&call);
    struct seccomp_notif_resp answer = {
        .id = call.id, .error = -refusal, .flags = refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

// Or the first command could not be read: until it is executed it is a copy of the guest.
static void become_readable(void) {
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

bool programs_watch(bool nesting, Error *error) {
    // The sandbox's own filter has already dealt with other architectures.
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                            &(struct sock_fprog){COUNT_OF(code), code});
    if (listener < 0 || (errno = pthread_atfork(NULL, NULL, become_readable)) != 0)
        return error_errno(error, "cannot record the programs that run, as audit.programs asks");
    may_change_root = nesting;
    loop_watch(listener, POLLIN, take_call, NULL);
    return true;
}
