// The kernel holds a session to its limits, and its control groups say what happened.
#include "helper/supervisor/meter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/supervisor/supervisor.h"
#include "lib/base/file.h"
#include "lib/confine/linux/cgroup_paths.h"

typedef struct {
    const char *file;
    const char *label; // what starts its line, or "" in a file of one number
    uint64_t divisor;
} Gauge;

enum { GAUGE_CPU, GAUGE_MEMORY, GAUGE_PROCESSES, GAUGE_KILLS, GAUGE_REFUSED_FORKS, GAUGES };

// On v1, and on v2.
static const Gauge gauges[GAUGES][2] = {
    [GAUGE_CPU] = {{"cpuacct.usage", "", 1000000}, {"cpu.stat", "usage_usec ", 1000}},
    [GAUGE_MEMORY] = {{"memory.max_usage_in_bytes", "", 1}, {"memory.peak", "", 1}},
    [GAUGE_PROCESSES] = {{"pids.peak", "", 1}, {"pids.peak", "", 1}},
    [GAUGE_KILLS] = {{"memory.oom_control", "oom_kill ", 1}, {"memory.events", "oom_kill ", 1}},
    [GAUGE_REFUSED_FORKS] = {{"pids.events", "max ", 1}, {"pids.events", "max ", 1}},
};

static bool unified;
static char *paths[GAUGES];

void meter_prepare(Confinement *confinement) {
    AUTO_LIST StringList unused = {0};
    cgroup_find("", &unused); // while /proc can still be read
    unified = cgroup_is_unified();
    list_add(&confinement->read, CGROUPS);
}

bool meter_complete(Limits *limits, Error *error) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(supervisor.id, &groups);
    for (int gauge = 0; gauge < GAUGES; gauge++)
        paths[gauge] = paths[gauge] ? paths[gauge] : cgroup_find_file(&groups, gauges[gauge][unified].file);
    uint64_t *most = limits->most;
    Setting processes = supervisor.policy.limits.processes;
    processes.number = most[LIMIT_PROCESSES]; // which counts the guest too
    if (paths[GAUGE_KILLS])
        most[LIMIT_MEMORY] = setting_or_default(&supervisor.policy.limits.memory, policy_usual_memory());
    if (paths[GAUGE_REFUSED_FORKS])
        most[LIMIT_PROCESSES] = setting_or_default(&processes, POLICY_USUAL_PROCESSES);
    return !most[LIMIT_CPU_TIME] || paths[GAUGE_CPU] ||
           error_set(error,
                     "limits.cpu_time cannot be held: this host has no cpuacct cgroup; mount one, or drop the key");
}

static uint64_t read_gauge(int index) {
    const Gauge *gauge = &gauges[index][unified];
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, "\n");
    if (!paths[index] || !file_read(AT_FDCWD, paths[index], 1 << 14, &text, &(Error){0}))
        return 0;
    AUTO_FREE char *start = string_format("\n%s", gauge->label);
    const char *line = strstr(text.data, start);
    return line ? strtoull(line + strlen(start), NULL, 10) / gauge->divisor : 0;
}

Reading meter_read(const Limits *limits) {
    Reading reading = {read_gauge(GAUGE_CPU), read_gauge(GAUGE_MEMORY), read_gauge(GAUGE_PROCESSES),
                       .kills = read_gauge(GAUGE_KILLS), .refused_forks = read_gauge(GAUGE_REFUSED_FORKS)};
    reading.met = reading.kills           ? EXIT_REASON_MEMORY
                  : reading.refused_forks ? EXIT_REASON_PROCESSES
                                          : EXIT_REASON_EXITED;
    return reading;
}

bool meter_take_report(Message *report, Message *reply, Error *error) {
    return error_set(error, "the kernel measures a session here, and the guest does not");
}
