#include "cli/git/guard_watch.h"

#include "lib/base/clock.h"
#include "lib/base/loop.h"

enum { WATCH_DELAY_MS = 1000, EARLY_MS = 30, SETTLE_MS = 10, UNWATCHED_MS = 500 };

static struct {
    Guard *guard;
    void (*on_failure)(const Error *failure, void *context);
    int64_t started;
    bool due, failed;
} rounds;

static void go_round(void *context);

static void schedule(int64_t milliseconds) {
    rounds.due = true;
    loop_after(milliseconds, go_round, NULL);
}

// A stream of changes must not put the round off.
static void on_change(const char *folder, const char *name, void *context) {
    if (!rounds.due && !rounds.failed)
        schedule(SETTLE_MS);
}

static void go_round(void *context) {
    GitScan *survey = &rounds.guard->scan;
    bool early = clock_now_ms() - rounds.started < WATCH_DELAY_MS;
    if (!early && !survey->watch)
        survey->watch = watch_open(on_change, NULL, &(Error){0});
    Error error = {0};
    rounds.due = false;
    rounds.failed = !guard_check(rounds.guard, &error);
    if (rounds.failed)
        rounds.on_failure(&error, rounds.guard->context);
    else if (early)
        schedule(EARLY_MS);
    else if (!survey->watch || survey->missed_a_watch)
        loop_after(UNWATCHED_MS, go_round, NULL);
}

void guard_watch_start(Guard *guard, void (*on_failure)(const Error *failure, void *context)) {
    rounds = (__typeof__(rounds)){guard, on_failure, clock_now_ms()};
    schedule(EARLY_MS);
}

void guard_watch_stop(void) {
    loop_cancel(go_round, NULL);
    if (rounds.guard) {
        watch_close(rounds.guard->scan.watch);
        rounds.guard->scan.watch = NULL;
    }
    rounds.guard = NULL;
}
