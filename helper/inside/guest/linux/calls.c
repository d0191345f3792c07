// Takes each held call, and gives it to the file that answers its kind.
#include "helper/inside/guest/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/inside/guest/linux/call.h"
#include "lib/base/loop.h"
#include "lib/confine/linux/seccomp.h"

// Since Linux 6.6 a held call can hand its processor straight to the guest, and get it back in the same way.
#define SET_LISTENER_FLAGS _IOW(SECCOMP_IOC_MAGIC, 4, uint64_t)
enum { WAKE_ON_SAME_PROCESSOR = 1 };

static const struct {
    int number;
    int (*answer)(const Call *call);
} answerers[] = {
#ifdef SYS_open
    {SYS_chmod, answer_chmod},      {SYS_open, answer_exclusive_open},   {SYS_unlink, answer_unlink},
    {SYS_rename, answer_rename},
#endif
    {SYS_openat2, answer_openat2},  {SYS_fchmod, answer_chmod},          {SYS_fchmodat, answer_chmod},
    {CALL_FCHMODAT2, answer_chmod}, {SYS_openat, answer_exclusive_open}, {SYS_unlinkat, answer_unlink},
    {SYS_renameat, answer_rename},  {SYS_renameat2, answer_rename},
};

// These are held only for --learn, or for audit.programs.
static const int lookups[] = {
#ifdef SYS_open
    SYS_stat,       SYS_lstat, SYS_access,
#endif
    SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_chdir, SYS_execve, SYS_execveat,
};

static const Confinement *confinement;
static CallOptions options;

// Each command loads its own filter. The guest's waits for the first held call, since loading one slows a start.
bool calls_prepare(Confinement *sessions, CallOptions wanted, Error *error) {
    sessions->defers_filter = true;
    confinement = sessions;
    options = wanted;
    return true;
}

static unsigned hold_reasons(void) {
    unsigned reasons = 0;
    if (options.has_stand_ins)
        reasons |= HOLD_NAMES;
    if (options.records_programs)
        reasons |= HOLD_PROGRAMS;
    if (options.notes_missing_paths)
        reasons |= HOLD_LOOKUPS;
    return reasons;
}

bool calls_confine_command(int *listener, Error *error) {
    *listener = seccomp_apply_to_command(confinement, hold_reasons(), error);
    // Until its exec this process is a copy of the guest, whose memory nobody may read, not even the guest.
    if (*listener >= 0 && hold_reasons() & (HOLD_PROGRAMS | HOLD_LOOKUPS))
        prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    if (*listener >= 0)
        return true;
    if (error->code != EBUSY)
        return false;
    // The machine is itself a container whose calls are held, and a process can have one such filter.
    if (hold_reasons() & (HOLD_PROGRAMS | HOLD_LOOKUPS))
        return error_set(error, "this machine runs under a seccomp listener, so a session cannot have one; leave out "
                                "--learn and audit.programs");
    return seccomp_apply(confinement, error);
}

static bool is_lookup(int number) {
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        if (lookups[i] == number)
            return true;
    return false;
}

static bool is_open(int number) {
#ifdef SYS_open
    if (number == SYS_open)
        return true;
#endif
    return number == SYS_openat || number == SYS_openat2;
}

// Before the guest reads anything of a command's.
static bool confine_guest(void) {
    static bool is_confined;
    if (!is_confined)
        is_confined = seccomp_apply_to_guest(confinement, &(Error){0});
    return is_confined;
}

static int decide(const Call *call) {
    if (!confine_guest())
        return -EPERM;
    int number = call->notification.data.nr;
    if (options.notes_missing_paths && (is_lookup(number) || is_open(number)))
        note_if_missing(call);
    if (options.records_programs && (number == SYS_execve || number == SYS_execveat))
        return answer_exec(call);
    for (size_t i = 0; i < COUNT_OF(answerers); i++)
        if (answerers[i].number == number)
            return answerers[i].answer(call);
    return is_lookup(number) ? CALL_GOES_ON : -ENOSYS;
}

static void answer_next(int listener) {
    Call call = {.listener = listener, .may_change_root = confinement->nesting};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call.notification) != 0)
        return;
    int answer = decide(&call);
    if (answer == CALL_ANSWERED)
        return;
    struct seccomp_notif_resp response = {
        .id = call.notification.id,
        .error = answer < 0 ? answer : 0,
        .flags = answer == CALL_GOES_ON ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    while (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) != 0 && errno == EINTR)
        continue;
}

// The loop does not tell a call from a hang-up, after which asking for one would wait for ever.
static void on_listener(void *context) {
    int *listener = context;
    struct pollfd state = {.fd = *listener, .events = POLLIN};
    poll(&state, 1, 0);
    if (state.revents & POLLIN) {
        answer_next(*listener);
    } else if (state.revents & POLLHUP) {
        loop_unwatch(*listener, POLLIN);
        close(*listener);
        free(listener);
    }
}

void calls_serve(int listener) {
    ioctl(listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    int *kept = memory_allocate(1, sizeof *kept);
    *kept = listener;
    loop_watch(listener, POLLIN, on_listener, kept);
}
