// Seatbelt's stand-in. machine.py compiles the profile, and seccomp then asks it about each call below. It reads the
// arguments from our memory, which a program could change afterwards: this tests a profile, and would hold no attacker.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/darwin/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/list.h"
#include "tests/macos_sim/include/macos.h"
#include "tests/macos_sim/machine.h"

#define CALL(name)                                                                                                     \
    { #name, SYS_##name }

enum { LANDLOCK_SCOPE_SIGNALS = 2, SENDTO_ADDRESS = 4, FCNTL_COMMAND = 1 };
// Two commands of fcntl that only macOS has.
enum { MAKE_COMPRESSED = 80, TRANSFER_EXTENTS = 110 };

static const struct {
    const char *name;
    unsigned number;
} judged[] = {
#ifdef SYS_open
    CALL(open),      CALL(mkdir),    CALL(rmdir),     CALL(unlink),   CALL(rename),   CALL(link),   CALL(symlink),
    CALL(chmod),
#endif
    CALL(openat),    CALL(mkdirat),  CALL(mknodat),   CALL(unlinkat), CALL(renameat), CALL(linkat), CALL(symlinkat),
    CALL(renameat2), CALL(fchmodat), CALL(fchmod),    CALL(truncate), CALL(execve),   CALL(bind),   CALL(connect),
    CALL(sendto),    CALL(shmget),   CALL(utimensat), CALL(fcntl),    CALL(fchownat),
};

static int install_filter(void) {
    struct sock_filter code[2 * COUNT_OF(judged) + 13] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        // Sending on a connected socket names no address.
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[SENDTO_ADDRESS])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[FCNTL_COMMAND])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MAKE_COMPRESSED, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TRANSFER_EXTENTS, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    unsigned short length = 12;
    for (size_t i = 0; i < COUNT_OF(judged); i++) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, judged[i].number, 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &(struct sock_fprog){length, code});
}

// (allow signal (target same-sandbox)), which every profile has.
static bool scope_signals(void) {
    uint64_t ruleset[] = {0, 0, LANDLOCK_SCOPE_SIGNALS};
    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, ruleset, sizeof ruleset, 0);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, fd, 0) == 0;
}

static bool enter(const char *profile, const char *const *parameters, Error *error) {
    AUTO_LIST StringList words = {0};
    AUTO_MESSAGE Message reply = {0};
    AUTO_MESSAGE Message handover = {.type = MACHINE_REQUEST};
    list_add(&words, "sandbox");
    list_add(&words, profile);
    for (; *parameters; parameters++)
        list_add(&words, *parameters);
    // No profile lets that socket be reached, so a second one fails here, as it does on a Mac.
    AUTO_CLOSE int machine = machine_ask((const char *const *)words.items, -1, &reply, error);
    if (machine < 0)
        return false;
    AUTO_CLOSE int listener = scope_signals() ? install_filter() : -1;
    if (listener < 0)
        return error_errno(error, "the macOS shape needs Linux 6.12 or later");
    for (size_t i = 0; i < COUNT_OF(judged); i++) {
        AUTO_FREE char *word = string_format("%u %s", judged[i].number, judged[i].name);
        wire_put_text(&handover, word);
    }
    wire_put_descriptor(&handover, listener);
    return wire_send(machine, &handover, error);
}

int sandbox_init_with_parameters(const char *profile, uint64_t flags, const char *const parameters[], char **message) {
    Error error = {0};
    *message = enter(profile, parameters, &error) ? NULL : string_copy(error.message);
    return *message ? -1 : 0;
}

void sandbox_free_error(char *message) {
    free(message);
}
