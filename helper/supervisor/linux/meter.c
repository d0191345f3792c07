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

// For each gauge, its file under cgroup v1 and under v2.
static const Gauge gauges[GAUGES][2] = {
    [GAUGE_CPU] = {{"cpuacct.usage", "", 1000000}, {"cpu.stat", "usage_usec ", 1000}},
    [GAUGE_MEMORY] = {{"memory.max_usage_in_bytes", "", 1}, {"memory.peak", "", 1}},
    [GAUGE_PROCESSES] = {{"pids.peak", "", 1}, {"pids.peak", "", 1}},
    [GAUGE_KILLS] = {{"memory.oom_control", "oom_kill ", 1}, {"memory.events", "oom_kill ", 1}},
    [GAUGE_REFUSED_FORKS] = {{"pids.events", "max ", 1}, {"pids.events", "max ", 1}},
};

static bool unified;        // cgroup v2
static char *paths[GAUGES]; // NULL where this host has no such controller

void meter_prepare(Confinement *confinement) {
    AUTO_LIST StringList unused = {0};
    cgroup_find("", &unused); // makes it read /proc now, which the confinement will forbid
    unified = cgroup_is_unified();
    list_add(&confinement->read, CGROUPS);
}

bool meter_accept(Error *error) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(supervisor.id, &groups);
    for (int gauge = 0; gauge < GAUGES; gauge++)
        if (!paths[gauge])
            paths[gauge] = cgroup_find_file(&groups, gauges[gauge][unified].file);
    if (supervisor.policy.limits.cpu_time.number && !paths[GAUGE_CPU])
        return error_set(error,
                         "limits.cpu_time cannot be held: this host has no cpuacct cgroup; mount one, or drop the key");
    return true;
}

// A host without the controller still runs sessions that ask for no such limit.
bool meter_has_default(LimitKind kind) {
    if (kind == LIMIT_MEMORY)
        return paths[GAUGE_KILLS] != NULL;
    if (kind == LIMIT_PROCESSES)
        return paths[GAUGE_REFUSED_FORKS] != NULL;
    return false;
}

static uint64_t read_gauge(int index) {
    if (!paths[index])
        return 0;
    const Gauge *gauge = &gauges[index][unified];
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, "\n"); // so that the first line starts as the others do
    if (!file_read(AT_FDCWD, paths[index], 1 << 14, &text, &(Error){0}))
        return 0;
    AUTO_FREE char *start = string_format("\n%s", gauge->label);
    const char *line = strstr(text.data, start);
    if (!line)
        return 0;
    return strtoull(line + strlen(start), NULL, 10) / gauge->divisor;
}

Reading meter_read(const Limits *limits) {
    Reading reading = {
        .cpu_ms = read_gauge(GAUGE_CPU),
        .peak_memory = read_gauge(GAUGE_MEMORY),
        .peak_processes = read_gauge(GAUGE_PROCESSES),
        .kills = read_gauge(GAUGE_KILLS),
        .refused_forks = read_gauge(GAUGE_REFUSED_FORKS),
        .met = EXIT_REASON_EXITED,
    };
    if (reading.kills)
        reading.met = EXIT_REASON_MEMORY;
    else if (reading.refused_forks)
        reading.met = EXIT_REASON_PROCESSES;
    return reading;
}

bool meter_take_report(Message *report, Message *reply, Error *error) {
    return error_set(error, "the kernel measures a session here, and the guest does not");
}
