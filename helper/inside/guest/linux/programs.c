// A seccomp filter holds each execve until it has been reported. The name and arguments are read from the memory of a
// process that may be hostile, and may change them afterwards. So they are only recorded, and no access rests on them.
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

enum { MAX_ARGUMENTS = 512, MAX_ARGUMENT_BYTES = 32 << 10 };

// The arguments of execve or execveat. The last two are addresses in the calling process.
typedef struct {
    int folder;
    uint64_t name, arguments;
} ExecCall;

static int listener = -1;
static bool may_change_root;

// A read stops at the end of a mapping, so asking for more than is there does no harm.
static bool read_text(int memory, uint64_t address, char text[PATH_MAX]) {
    ssize_t count = pread(memory, text, PATH_MAX - 1, (off_t)address);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

// NULL, as 0, if it cannot be read.
static uint64_t read_pointer(int memory, uint64_t address) {
    uint64_t pointer = 0;
    if (pread(memory, &pointer, sizeof pointer, (off_t)address) != sizeof pointer)
        return 0;
    return pointer;
}

// A list that is cut short ends with "...".
static void read_arguments(int memory, uint64_t address, StringList *arguments) {
    for (size_t bytes = 0;; address += sizeof(uint64_t)) {
        uint64_t pointer = read_pointer(memory, address);
        if (!pointer)
            return;
        if (arguments->count >= MAX_ARGUMENTS || bytes >= MAX_ARGUMENT_BYTES)
            break;
        char text[PATH_MAX];
        if (!read_text(memory, pointer, text))
            break;
        list_add(arguments, text);
        bytes += strlen(text);
    }
    list_add(arguments, "...");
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
    if (!name[0])
        return string_copy(base);
    return string_format("%s/%s", base, text_starts_with(name, "./") ? name + 2 : name);
}

// A search of PATH tries many names that do not exist. Those are not recorded, so the guest must fail them itself: if
// the call went on to the kernel, the process could first swap the name for a real one.
static bool is_plainly_missing(const char *name) {
    // In these cases the name may mean another file to the caller than it does to the guest.
    if (may_change_root || name[0] != '/')
        return false;
    if (text_starts_with(name, "/proc/") || text_starts_with(name, "/dev/"))
        return false;
    struct stat status;
    if (lstat(name, &status) == 0)
        return false;
    return errno == ENOENT;
}

static ExecCall decode_call(const struct seccomp_data *data) {
    if (data->nr == SYS_execveat)
        return (ExecCall){.folder = (int)data->args[0], .name = data->args[1], .arguments = data->args[2]};
    return (ExecCall){.folder = AT_FDCWD, .name = data->args[0], .arguments = data->args[1]};
}

// Returns 0 to let the call go on, or the errno with which it fails.
static int report(const struct seccomp_notif *notification) {
    pid_t pid = (pid_t)notification->pid;
    ExecCall call = decode_call(&notification->data);
    AUTO_FREE char *memory_path = string_format("/proc/%d/mem", pid);
    AUTO_CLOSE int memory = open(memory_path, O_RDONLY | O_CLOEXEC);
    char name[PATH_MAX];
    bool readable = read_text(memory, call.name, name);
    if (readable && is_plainly_missing(name))
        return ENOENT;
    AUTO_FREE char *program = readable ? absolute_path(pid, call.folder, name) : string_copy("?");
    AUTO_LIST StringList arguments = {0};
    read_arguments(memory, call.arguments, &arguments);
    AUTO_MESSAGE Message message = {.type = GUEST_PROGRAM};
    wire_put_text(&message, program);
    wire_put_list(&message, &arguments);
    // What cannot be recorded does not run.
    if (!wire_send(SERVICE_CHANNEL, &message, &(Error){0}))
        return EPERM;
    return 0;
}

static void answer_notification(void *context) {
    struct seccomp_notif notification = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) != 0)
        return;
    int refusal = report(&notification);
    struct seccomp_notif_resp answer = {
        .id = notification.id,
        .error = -refusal,
        .flags = refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
    };
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

// Runs in the guest's child. Until its exec that is a copy of the guest, whose memory nobody may read, so without this
// the session's own command could not be recorded.
static void become_readable(void) {
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

// Returns the descriptor on which the held calls arrive, or -1 with errno.
static int install_filter(void) {
    // The sandbox's own filter has already dealt with other architectures.
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),   // to the last instruction
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 1, 0), // likewise
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &(struct sock_fprog){COUNT_OF(code), code});
}

bool programs_watch(bool nesting, Error *error) {
    listener = install_filter();
    if (listener < 0)
        return error_errno(error, "cannot record the programs that run, as audit.programs asks");
    errno = pthread_atfork(NULL, NULL, become_readable);
    if (errno != 0)
        return error_errno(error, "cannot record the session's command, as audit.programs asks");
    may_change_root = nesting;
    loop_watch(listener, POLLIN, answer_notification, NULL);
    return true;
}
