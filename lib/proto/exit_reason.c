#include "lib/proto/exit_reason.h"

#include <stddef.h>

const ExitReasonName exit_reasons[EXIT_REASON_COUNT] = {
    [EXIT_REASON_STOPPED] = {"stopped", NULL, "the session was stopped"},
    [EXIT_REASON_FAILED] = {"a part of the sandbox failed", NULL,
                            "a part of the sandbox failed, so the session was ended; see: sandvault doctor"},
    [EXIT_REASON_TIME] = {"time limit", "time", "the session reached its time limit (limits.time, or --timeout)", true},
    [EXIT_REASON_MEMORY] = {"memory limit", "memory",
                            "the session reached its memory limit (limits.memory, or --memory)"},
    [EXIT_REASON_PROCESSES] = {"process limit", "processes",
                               "the session reached its limit of processes (limits.processes, or --processes)"},
    [EXIT_REASON_DISK] = {"disk limit", "disk", "the session reached its disk limit (limits.disk, or --disk)"},
    [EXIT_REASON_FILES] = {"file limit", "files", "the session reached its limit of files, or inodes (limits.files)"},
    [EXIT_REASON_CPU_TIME] = {"CPU time limit", "cpu_time",
                              "the session reached its CPU time limit (limits.cpu_time, or --cpu-time)"},
    [EXIT_REASON_LEASE] = {"lease", "lease", "the session's lease ran out (limits.lease; see: sandvault renew --help)",
                           true},
    [EXIT_REASON_FUSE] = {"fuse", "fuse", "the workflow's fuse has blown (workflow.fuse)", true},
    [EXIT_REASON_DEPTH] = {"depth limit", "depth", "tool calls were nested too deep (workflow.depth)"},
    [EXIT_REASON_CALLS] = {"call limit", "calls",
                           "the workflow has made all the tool calls that it may (workflow.calls)"},
    [EXIT_REASON_PARALLEL] = {"parallel limit", "parallel",
                              "too many tool calls were running at once (workflow.parallel)"},
};
