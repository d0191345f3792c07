// Why a session ended, and the words for each reason.
#pragma once

#include <stdbool.h>

typedef enum {
    EXIT_REASON_EXITED, // the command ended by itself; also the value until another reason is known
    EXIT_REASON_STOPPED,
    EXIT_REASON_TIME,
    EXIT_REASON_FAILED, // a part of the sandbox died
    // A session that meets one of the next four is given that reason even if its command carries on and ends by itself.
    EXIT_REASON_MEMORY,
    EXIT_REASON_PROCESSES,
    EXIT_REASON_DISK,
    EXIT_REASON_FILES,
    EXIT_REASON_CPU_TIME,
    EXIT_REASON_LEASE,
    EXIT_REASON_FUSE,
    // The command failed after its workflow had refused a call.
    EXIT_REASON_DEPTH,
    EXIT_REASON_CALLS,
    EXIT_REASON_PARALLEL,
    EXIT_REASON_COUNT,
} ExitReason;

typedef struct {
    const char *reason;      // in the audit log; NULL for a command that ended by itself
    const char *limit;       // its name in a JSON answer; NULL if it is no limit
    const char *explanation; // for the person
    bool is_clock;           // time ran out, so the exit status is 124
} ExitReasonName;

extern const ExitReasonName exit_reasons[EXIT_REASON_COUNT];
