// The filter is assembled here from one table, since libseccomp takes longer to compile it than a session to start.
#include "lib/confine/linux/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "The seccomp filter knows x86-64 and arm64."
#endif

// Numbers that are the same on every architecture, and newer than some headers.
enum { CALL_FCHMODAT2 = 452, CALL_OPEN_TREE_ATTR = 467, LAST_REVIEWED_CALL = 469 };
enum { SET_ID = S_ISUID | S_ISGID, SOCKET_DOMAIN = 0, MAX_INSTRUCTIONS = 256 };

typedef enum { ALWAYS, UNLESS_NESTING, UNLESS_PROGRAMS } Applies;

// Refuses `call`: always, or only if `argument` has one of `bits`, or equals `value`.
typedef struct {
    unsigned call;
    int error;
    Applies applies;
    unsigned argument, bits, value;
} Refusal;

static const Refusal refusals[] = {
// In an idmapped share a file belongs to the caller, so a set-ID bit would hand out the caller's identity.
#ifdef SYS_chmod
    {SYS_chmod, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_creat, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_mknod, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_open, EPERM, .argument = 2, .bits = SET_ID},
#endif
    {SYS_openat, EPERM, .argument = 3, .bits = SET_ID},
    {SYS_fchmod, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_fchmodat, EPERM, .argument = 2, .bits = SET_ID},
    {CALL_FCHMODAT2, EPERM, .argument = 2, .bits = SET_ID},
    {SYS_mknodat, EPERM, .argument = 2, .bits = SET_ID},
    // These keep their arguments in memory, out of a filter's sight. ENOSYS makes programs fall back.
    {SYS_openat2, ENOSYS},
    {SYS_io_uring_setup, ENOSYS},
    {SYS_clone3, ENOSYS},
    {SYS_clone, EPERM, UNLESS_NESTING, .argument = 0, .bits = CLONE_NEWUSER},
    {SYS_unshare, EPERM, UNLESS_NESTING, .argument = 0, .bits = CLONE_NEWUSER},
    // Landlock lets nothing be mounted in a new mount namespace, and a path that is covered later stays open there.
    {SYS_clone, EPERM, .argument = 0, .bits = CLONE_NEWNS},
    {SYS_unshare, EPERM, .argument = 0, .bits = CLONE_NEWNS},
    {SYS_execve, EPERM, UNLESS_PROGRAMS},
    {SYS_execveat, EPERM, UNLESS_PROGRAMS},
    {SYS_ptrace, EPERM, UNLESS_PROGRAMS},
    // The guest has the command's uid. Left without descriptors, it could not watch the disk or mend ACLs.
    {SYS_prlimit64, EPERM, .argument = 0, .value = 1},
    // Typing into a terminal.
    {SYS_ioctl, EPERM, .argument = 1, .value = TIOCSTI},
    {SYS_ioctl, EPERM, .argument = 1, .value = TIOCLINUX},
    // State that no namespace of ours covers, and kernel surface that builds do not need.
    {SYS_add_key, ENOSYS},
    {SYS_request_key, ENOSYS},
    {SYS_keyctl, ENOSYS},
    {SYS_syslog, EPERM},
    {SYS_bpf, EPERM},
    {SYS_perf_event_open, EPERM},
    {SYS_userfaultfd, EPERM},
    {SYS_open_by_handle_at, EPERM},
    // Landlock refuses mount(2), but not all of the newer interface, which a nested namespace could reach.
    {SYS_open_tree, EPERM},
    {CALL_OPEN_TREE_ATTR, EPERM},
    {SYS_fsopen, EPERM},
    {SYS_fspick, EPERM},
    {SYS_mount_setattr, EPERM},
};

typedef struct {
    struct sock_filter code[MAX_INSTRUCTIONS];
    unsigned short length;
} Filter;

static void emit(Filter *filter, unsigned short code, uint32_t operand, uint8_t skip_if_true, uint8_t skip_if_false) {
    filter->code[filter->length++] = (struct sock_filter){code, skip_if_true, skip_if_false, operand};
}

static void load(Filter *filter, size_t offset) {
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

// The low half, which is all that the kernel reads of these arguments.
static void load_argument(Filter *filter, unsigned index) {
    load(filter, offsetof(struct seccomp_data, args) + index * sizeof(uint64_t));
}

static void refuse(Filter *filter, int error) {
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error, 0, 0);
}

// Begins and ends with the call's number loaded.
static void emit_refusal(Filter *filter, const Refusal *refusal) {
    bool conditional = refusal->bits || refusal->value;
    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, refusal->call, 0, conditional ? 4 : 1);
    if (conditional) {
        load_argument(filter, refusal->argument);
        emit(filter, BPF_JMP | (refusal->bits ? BPF_JSET : BPF_JEQ) | BPF_K, refusal->bits | refusal->value, 0, 1);
    }
    refuse(filter, refusal->error);
    if (conditional)
        load(filter, offsetof(struct seccomp_data, nr));
}

// Any other family, such as vsock, is a way out that a network namespace does not close.
static void emit_socket_families(Filter *filter, bool network) {
    static const uint32_t families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};
    uint8_t count = network ? COUNT_OF(families) : 1;
    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 1, 0);
    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, count + 2);
    load_argument(filter, SOCKET_DOMAIN);
    for (uint8_t i = 0; i < count; i++)
        emit(filter, BPF_JMP | BPF_JEQ | BPF_K, families[i], count - i, 0);
    refuse(filter, EAFNOSUPPORT);
}

bool seccomp_check(Error *error) {
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){SECCOMP_RET_ERRNO}) == 0 ||
           error_set(error, "this kernel has no seccomp filters; boot one built with CONFIG_SECCOMP_FILTER");
}

bool seccomp_apply(const Confinement *confinement, Error *error) {
    _Static_assert(COUNT_OF(refusals) * 5 + 20 <= MAX_INSTRUCTIONS, "the filter must fit");
    Filter filter = {0};
    load(&filter, offsetof(struct seccomp_data, arch));
    emit(&filter, BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCHITECTURE, 1, 0);
    emit(&filter, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0, 0);
    load(&filter, offsetof(struct seccomp_data, nr));
    // Also the x32 calls. A call that a later kernel adds might set a mode.
    emit(&filter, BPF_JMP | BPF_JGT | BPF_K, LAST_REVIEWED_CALL, 0, 1);
    refuse(&filter, ENOSYS);
    const bool applies[] = {
        [ALWAYS] = true, [UNLESS_NESTING] = !confinement->nesting, [UNLESS_PROGRAMS] = !confinement->programs};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (applies[refusals[i].applies])
            emit_refusal(&filter, &refusals[i]);
    emit_socket_families(&filter, confinement->network);
    emit(&filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    struct sock_fprog program = {filter.length, filter.code};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0 ||
           (seccomp_check(error) && error_errno(error, "cannot apply the seccomp filter"));
}
