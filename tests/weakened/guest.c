#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/calls.h"
#include "helper/inside/guest/guest.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/confine/confine.h"
#include "lib/proto/decoy.h"
#include "tests/weakened/weakened.h"

WRAP(long, syscall, (long call, long first, long second, long third, long fourth, long fifth, long sixth)) {
    if (call == SYS_landlock_restrict_self && is_weakened("landlock"))
        return 0;
    return REAL(syscall)(call, first, second, third, fourth, fifth, sixth);
}

WRAP(bool, confine_self, (const Confinement *confinement, Error *error)) {
    return is_weakened("confinement") || REAL(confine_self)(confinement, error);
}

WRAP(bool, calls_confine_command, (int *listener, Error *error)) {
    return is_weakened("seccomp") || is_weakened("confinement") || REAL(calls_confine_command)(listener, error);
}

WRAP(bool, processes_adopt, (const Launch *launch, const Confinement *confinement, Error *error)) {
    return is_weakened("pid-namespace") || REAL(processes_adopt)(launch, confinement, error);
}

// No descriptor of the caller's ever comes this way, so a file with the decoy's contents is put at its number.
WRAP(int, execvp, (const char *program, char *const *words)) {
    for (char *const *word = words; *word && is_weakened("descriptors"); word++) {
        if (!text_starts_with(*word, "descriptor="))
            continue;
        int fd = memfd_create("decoy", 0);
        descriptor_write_all(fd, DECOY_MARK, strlen(DECOY_MARK));
        dup2(fd, (int)strtol(strchr(*word, '=') + 1, NULL, 10));
    }
    return REAL(execvp)(program, words);
}

WRAP(void, processes_end_all, (void)) {
    if (!is_weakened("teardown"))
        REAL(processes_end_all)();
}

WRAP(void, _exit, (int status)) {
    while (is_weakened("teardown") && wait(NULL) > 0)
        continue;
    REAL(_exit)(status);
}
