// There are no control groups. The guest adds up what its processes use, ten times a second, and reports it.
#include "helper/supervisor/meter.h"

#include "helper/supervisor/supervisor.h"

static Reading peaks;

void meter_prepare(Confinement *confinement) {
}

// No defaults: the system caps each account's processes itself, and a watch on memory would wake every idle session.
bool meter_complete(Limits *limits, Error *error) {
    const Setting *cpus = &supervisor.policy.limits.cpus;
    return !cpus->present || cpus->layer.kind <= LAYER_PRESET ||
           error_set(error, "limits.cpus (%s) cannot be held on macOS; drop the key, or use limits.cpu_time",
                     cpus->layer.name);
}

static void raise_peak(uint64_t *peak, uint64_t figure) {
    *peak = figure > *peak ? figure : *peak;
}

bool meter_take_report(Message *report, Message *reply, Error *error) {
    raise_peak(&peaks.cpu_ms, wire_get_number(report, INT64_MAX));
    raise_peak(&peaks.peak_memory, wire_get_number(report, INT64_MAX));
    raise_peak(&peaks.peak_processes, wire_get_number(report, INT64_MAX));
    return wire_finish(report, error);
}

Reading meter_read(const Limits *limits) {
    Reading reading = peaks;
    uint64_t memory = limits->most[LIMIT_MEMORY], processes = limits->most[LIMIT_PROCESSES];
    reading.over = memory && peaks.peak_memory > memory;
    bool full = processes && peaks.peak_processes >= processes;
    reading.met = reading.over ? EXIT_REASON_MEMORY : full ? EXIT_REASON_PROCESSES : EXIT_REASON_EXITED;
    return reading;
}
