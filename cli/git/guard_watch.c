#include "cli/git/guard_watch.h"

#include "lib/base/clock.h"
#include "lib/base/loop.h"

enum { WATCH_DELAY_MS = 1000, EARLY_MS = 30, SETTLE_MS = 10, UNWATCHED_MS = 500 };

typedef struct {
    Guard *guard;
    void (*on_failure)(const Error *failure, void *context);
    int64_t started;
    bool due, failed;
} GuardWatch;

static GuardWatch state;

static void check(void *context);

static void schedule(int64_t milliseconds) {
    state.due = true;
    loop_after(milliseconds, check, NULL);
}

// A check that is due keeps its time, or a stream of changes could put it off for ever.
static void on_change(const char *folder, const char *name, void *context) {
    if (!state.due && !state.failed)
        schedule(SETTLE_MS);
}

static void check(void *context) {
    GitScan *scan = &state.guard->scan;
    bool early = clock_now_ms() - state.started < WATCH_DELAY_MS;
    if (!early && !scan->watch)
        scan->watch = watch_open(on_change, NULL, &(Error){0});
    Error error = {0};
    state.due = false;
    state.failed = !guard_check(state.guard, &error);
    if (state.failed)
        state.on_failure(&error, state.guard->context);
    else if (early)
        schedule(EARLY_MS);
    else if (!scan->watch || scan->missed_a_watch)
        loop_after(UNWATCHED_MS, check, NULL);
}

void guard_watch_start(Guard *guard, void (*on_failure)(const Error *failure, void *context)) {
    state = (GuardWatch){.guard = guard, .on_failure = on_failure, .started = clock_now_ms()};
    schedule(EARLY_MS);
}

void guard_watch_stop(void) {
    loop_cancel(check, NULL);
    if (state.guard) {
        watch_close(state.guard->scan.watch);
        state.guard->scan.watch = NULL;
    }
    state.guard = NULL;
}
