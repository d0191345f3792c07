// The filter is assembled here from one table, since libseccomp takes longer to compile it than a session to start.
#include "lib/confine/linux/seccomp.h"

#include <errno.h>
#include <fcntl.h>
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
enum { CALL_OPEN_TREE_ATTR = 467, LAST_REVIEWED_CALL = 469 };
enum { SET_ID = S_ISUID | S_ISGID, SOCKET_FAMILY_ARGUMENT = 0, GUEST_PID = 1 };
// Lengths in instructions: of the longest refusal, and of all that is not a refusal.
enum { MAX_INSTRUCTIONS = 384, MAX_REFUSAL_LENGTH = 5, MAX_FIXED_LENGTH = 20 };

typedef enum {
    ALWAYS,
    UNLESS_NESTING,
    UNLESS_PROGRAMS,
    UNLESS_ANSWERED, // a session's call waits for the guest, which makes it if it is harmless
} Applies;

typedef enum { ROLE_ALONE, ROLE_ASKS, ROLE_ANSWERS } Role;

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
    {SYS_chmod, EPERM, UNLESS_ANSWERED, .argument = 1, .bits = SET_ID},
    {SYS_creat, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_mknod, EPERM, .argument = 1, .bits = SET_ID},
    {SYS_open, EPERM, .argument = 2, .bits = SET_ID},
#endif
    {SYS_openat, EPERM, .argument = 3, .bits = SET_ID},
    {SYS_fchmod, EPERM, UNLESS_ANSWERED, .argument = 1, .bits = SET_ID},
    {SYS_fchmodat, EPERM, UNLESS_ANSWERED, .argument = 2, .bits = SET_ID},
    {CALL_FCHMODAT2, EPERM, UNLESS_ANSWERED, .argument = 2, .bits = SET_ID},
    {SYS_mknodat, EPERM, .argument = 2, .bits = SET_ID},
    // These keep their arguments in memory, out of a filter's sight. ENOSYS makes programs fall back.
    {SYS_openat2, ENOSYS, UNLESS_ANSWERED},
    {SYS_io_uring_setup, ENOSYS},
    {SYS_clone3, ENOSYS},
    {SYS_clone, EPERM, UNLESS_NESTING, .argument = 0, .bits = CLONE_NEWUSER},
    {SYS_unshare, EPERM, UNLESS_NESTING, .argument = 0, .bits = CLONE_NEWUSER},
    // Landlock lets nothing be mounted in a new mount namespace, and a path that is masked later stays open there.
    {SYS_clone, EPERM, .argument = 0, .bits = CLONE_NEWNS},
    {SYS_unshare, EPERM, .argument = 0, .bits = CLONE_NEWNS},
    {SYS_execve, EPERM, UNLESS_PROGRAMS},
    {SYS_execveat, EPERM, UNLESS_PROGRAMS},
    {SYS_ptrace, EPERM, UNLESS_PROGRAMS},
    // The guest has the command's uid, so the command could lower its limits. Left without descriptors, the guest could
    // not watch the disk or mend ACLs.
    {SYS_prlimit64, EPERM, .argument = 0, .value = GUEST_PID},
    // Typing into a terminal.
    {SYS_ioctl, EPERM, .argument = 1, .value = TIOCSTI},
    {SYS_ioctl, EPERM, .argument = 1, .value = TIOCLINUX},
    // State that no namespace of ours isolates, and kernel surface that builds do not need.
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

// A call that is allowed, but waits for the guest for any of these reasons. With `bits`, only if `argument` has one.
static const struct {
    unsigned call;
    unsigned reasons;
    unsigned argument, bits;
} holds[] = {
#ifdef SYS_open
    {SYS_open, HOLD_NAMES, .argument = 1, .bits = O_EXCL},
    {SYS_unlink, HOLD_NAMES},
    {SYS_rename, HOLD_NAMES},
    {SYS_open, HOLD_LOOKUPS},
    {SYS_stat, HOLD_LOOKUPS},
    {SYS_lstat, HOLD_LOOKUPS},
    {SYS_access, HOLD_LOOKUPS},
#endif
    {SYS_openat, HOLD_NAMES, .argument = 2, .bits = O_EXCL},
    {SYS_unlinkat, HOLD_NAMES},
    {SYS_renameat, HOLD_NAMES},
    {SYS_renameat2, HOLD_NAMES},
    {SYS_openat, HOLD_LOOKUPS},
    {SYS_newfstatat, HOLD_LOOKUPS},
    {SYS_statx, HOLD_LOOKUPS},
    {SYS_faccessat, HOLD_LOOKUPS},
    {SYS_faccessat2, HOLD_LOOKUPS},
    {SYS_chdir, HOLD_LOOKUPS},
    {SYS_execve, HOLD_LOOKUPS | HOLD_PROGRAMS},
    {SYS_execveat, HOLD_LOOKUPS | HOLD_PROGRAMS},
};

// Any other family, such as vsock, is a way out that a network namespace does not close.
static const uint32_t local_families[] = {AF_UNIX};
static const uint32_t network_families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};

// A classic BPF program. It has one register, which `load` fills and a jump compares with a constant.
typedef struct {
    struct sock_filter code[MAX_INSTRUCTIONS];
    unsigned short length;
} Filter;

// One branch of a jump whose target has not been emitted yet. Until `land` sets it, it goes to the next instruction.
typedef struct {
    uint8_t *distance;
    unsigned short next;
} Jump;

typedef enum { EQUALS = BPF_JEQ, IS_ABOVE = BPF_JGT, HAS_ANY_BIT = BPF_JSET } Comparison;

static struct sock_filter *emit(Filter *filter, unsigned short code, uint32_t operand) {
    struct sock_filter *instruction = &filter->code[filter->length++];
    *instruction = (struct sock_filter){.code = code, .k = operand};
    return instruction;
}

static Jump jump_if(Filter *filter, Comparison comparison, uint32_t constant) {
    struct sock_filter *jump = emit(filter, BPF_JMP | comparison | BPF_K, constant);
    return (Jump){.distance = &jump->jt, .next = filter->length};
}

static Jump jump_unless(Filter *filter, Comparison comparison, uint32_t constant) {
    struct sock_filter *jump = emit(filter, BPF_JMP | comparison | BPF_K, constant);
    return (Jump){.distance = &jump->jf, .next = filter->length};
}

// Points `jump` at the instruction that will be emitted next.
static void land(const Filter *filter, Jump jump) {
    *jump.distance = (uint8_t)(filter->length - jump.next);
}

static void load(Filter *filter, size_t offset) {
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static void load_call_number(Filter *filter) {
    load(filter, offsetof(struct seccomp_data, nr));
}

// The low half, which is all that the kernel reads of these arguments.
static void load_argument(Filter *filter, unsigned index) {
    load(filter, offsetof(struct seccomp_data, args) + index * sizeof(uint64_t));
}

static void decide(Filter *filter, uint32_t action) {
    emit(filter, BPF_RET | BPF_K, action);
}

static void refuse(Filter *filter, int error) {
    decide(filter, SECCOMP_RET_ERRNO | (uint32_t)error);
}

// Another architecture, such as 32-bit x86, numbers its calls differently, and so would slip past the table.
static void emit_architecture_check(Filter *filter) {
    load(filter, offsetof(struct seccomp_data, arch));
    Jump is_native = jump_if(filter, EQUALS, NATIVE_ARCHITECTURE);
    decide(filter, SECCOMP_RET_KILL_PROCESS);
    land(filter, is_native);
}

// A call that a later kernel adds might do what the table forbids, such as set a mode. This refuses x32's calls too.
static void emit_unknown_calls(Filter *filter) {
    Jump is_known = jump_unless(filter, IS_ABOVE, LAST_REVIEWED_CALL);
    refuse(filter, ENOSYS);
    land(filter, is_known);
}

// Takes `action` for the calls that `rule` describes. Begins and ends with the call's number loaded.
static void emit_rule(Filter *filter, const Refusal *rule, uint32_t action) {
    Jump is_other_call = jump_unless(filter, EQUALS, rule->call);
    if (rule->bits || rule->value) {
        load_argument(filter, rule->argument);
        Comparison comparison = rule->bits ? HAS_ANY_BIT : EQUALS;
        Jump is_harmless = jump_unless(filter, comparison, rule->bits | rule->value);
        decide(filter, action);
        land(filter, is_harmless);
        load_call_number(filter);
    } else {
        decide(filter, action);
    }
    land(filter, is_other_call);
}

// Comes last, since it does not load the call's number again.
static void emit_socket_families(Filter *filter, const uint32_t *families, size_t count) {
    Jump is_socketpair = jump_if(filter, EQUALS, SYS_socketpair);
    Jump is_other_call = jump_unless(filter, EQUALS, SYS_socket);
    land(filter, is_socketpair);
    load_argument(filter, SOCKET_FAMILY_ARGUMENT);
    Jump is_allowed[COUNT_OF(network_families)];
    for (size_t i = 0; i < count; i++)
        is_allowed[i] = jump_if(filter, EQUALS, families[i]);
    refuse(filter, EAFNOSUPPORT);
    for (size_t i = 0; i < count; i++)
        land(filter, is_allowed[i]);
    land(filter, is_other_call);
}

static bool applies(const Refusal *refusal, const Confinement *confinement) {
    if (refusal->applies == UNLESS_NESTING)
        return !confinement->nesting;
    if (refusal->applies == UNLESS_PROGRAMS)
        return !confinement->programs;
    return true;
}

static void emit_refusals(Filter *filter, const Confinement *confinement, Role role) {
    for (const Refusal *refusal = refusals; refusal < refusals + COUNT_OF(refusals); refusal++) {
        bool is_answered = refusal->applies == UNLESS_ANSWERED && role != ROLE_ALONE;
        if (is_answered && role == ROLE_ASKS)
            emit_rule(filter, refusal, SECCOMP_RET_USER_NOTIF);
        else if (!is_answered && applies(refusal, confinement))
            emit_rule(filter, refusal, SECCOMP_RET_ERRNO | (uint32_t)refusal->error);
    }
}

// After the refusals, since the guest lets most of these go on.
static void emit_holds(Filter *filter, unsigned reasons) {
    for (size_t i = 0; i < COUNT_OF(holds); i++) {
        Refusal rule = {.call = holds[i].call, .argument = holds[i].argument, .bits = holds[i].bits};
        if (holds[i].reasons & reasons)
            emit_rule(filter, &rule, SECCOMP_RET_USER_NOTIF);
    }
}

static void assemble(Filter *filter, const Confinement *confinement, Role role, unsigned hold_reasons) {
    _Static_assert((COUNT_OF(refusals) + COUNT_OF(holds)) * MAX_REFUSAL_LENGTH + MAX_FIXED_LENGTH <= MAX_INSTRUCTIONS,
                   "the filter must fit");
    emit_architecture_check(filter);
    load_call_number(filter);
    emit_unknown_calls(filter);
    emit_refusals(filter, confinement, role);
    emit_holds(filter, hold_reasons);
    if (confinement->network)
        emit_socket_families(filter, network_families, COUNT_OF(network_families));
    else
        emit_socket_families(filter, local_families, COUNT_OF(local_families));
    decide(filter, SECCOMP_RET_ALLOW);
}

bool seccomp_check(Error *error) {
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){SECCOMP_RET_ERRNO}) != 0)
        return error_set(error, "this kernel has no seccomp filters; boot one built with CONFIG_SECCOMP_FILTER");
    return true;
}

// Returns what the kernel does, which for ROLE_ASKS is the listener.
static int install(const Confinement *confinement, Role role, unsigned hold_reasons, Error *error) {
    Filter filter = {0};
    assemble(&filter, confinement, role, hold_reasons);
    struct sock_fprog program = {.len = filter.length, .filter = filter.code};
    // Once the guest has taken a call, no signal makes it start again, which could repeat its effect.
    unsigned flags = role == ROLE_ASKS ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (result >= 0)
        return result;
    error_errno(error, "cannot apply the seccomp filter");
    // If the kernel has no filters at all, this puts a better message in its place.
    seccomp_check(error);
    return -1;
}

bool seccomp_apply(const Confinement *confinement, Error *error) {
    return install(confinement, ROLE_ALONE, 0, error) == 0;
}

int seccomp_apply_to_command(const Confinement *confinement, unsigned hold_reasons, Error *error) {
    return install(confinement, ROLE_ASKS, hold_reasons, error);
}

bool seccomp_apply_to_guest(const Confinement *confinement, Error *error) {
    return install(confinement, ROLE_ANSWERS, 0, error) == 0;
}
