// There are no control groups. The guest adds up what its processes use, ten times a second, and reports it.
#include "helper/supervisor/meter.h"

#include "helper/supervisor/supervisor.h"

static Reading peaks;

void meter_prepare(Confinement *confinement) {
}

// A preset's limits.cpus is passed over, since presets serve both platforms.
bool meter_accept(Error *error) {
    const Setting *cpus = &supervisor.policy.limits.cpus;
    if (cpus->present && cpus->layer.kind > LAYER_PRESET)
        return error_set(error, "limits.cpus (%s) cannot be held on macOS; drop the key, or use limits.cpu_time",
                         cpus->layer.name);
    return true;
}

// The system caps each account's processes itself, and a watch on memory would wake every idle session.
bool meter_has_default(LimitKind kind) {
    return false;
}

static void raise_peak(uint64_t *peak, uint64_t figure) {
    if (figure > *peak)
        *peak = figure;
}

bool meter_take_report(Message *report, Message *reply, Error *error) {
    raise_peak(&peaks.cpu_ms, wire_get_number(report, INT64_MAX));
    raise_peak(&peaks.peak_memory, wire_get_number(report, INT64_MAX));
    raise_peak(&peaks.peak_processes, wire_get_number(report, INT64_MAX));
    return wire_finish(report, error);
}

Reading meter_read(const Limits *limits) {
    Reading reading = peaks;
    uint64_t max_memory = limits->max[LIMIT_MEMORY];
    uint64_t max_processes = limits->max[LIMIT_PROCESSES];
    if (max_memory && peaks.peak_memory > max_memory) {
        reading.met = EXIT_REASON_MEMORY;
        reading.must_end = true;
    } else if (max_processes && peaks.peak_processes >= max_processes) {
        reading.met = EXIT_REASON_PROCESSES;
    }
    return reading;
}
