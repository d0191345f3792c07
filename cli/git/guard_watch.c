#include "cli/git/guard_watch.h"

#include "lib/base/clock.h"
#include "lib/base/loop.h"

enum { WATCH_DELAY_MS = 1000, EARLY_MS = 30, SETTLE_MS = 10, UNWATCHED_MS = 500, MAX_REST_MS = 1000 };
// Each check that finds a plant is a strike, and one is forgiven every minute. A tool that installs its hooks once for
// each package of a project stays well below the limit.
enum { MAX_STRIKES = 30, FORGIVE_MS = 60000 };

typedef struct {
    Guard *guard;
    void (*on_failure)(const Error *failure, void *context);
    int64_t started;
    int64_t rested;   // when the next check may be, so that a large repository does not keep a core busy
    int64_t forgiven; // when the last strike will have been forgiven
    bool due, failed;
} GuardWatch;

static GuardWatch state;

static void check(void *context);

static void schedule(int64_t milliseconds) {
    int64_t rest = state.rested - clock_now_ms();
    state.due = true;
    loop_after(rest > milliseconds ? rest : milliseconds, check, NULL);
}

// A check that is due keeps its time, or a stream of changes could put it off for ever.
static void on_change(const char *folder, const char *name, void *context) {
    if (!state.due)
        schedule(SETTLE_MS);
}

// Each plant is in force until the next check, so enough of them would catch a git command of the person's.
static bool count_strike(int64_t now, Error *error) {
    state.forgiven = (state.forgiven > now ? state.forgiven : now) + FORGIVE_MS;
    if (state.forgiven - now <= (int64_t)(MAX_STRIKES - 1) * FORGIVE_MS)
        return true;
    return error_set(error,
                     "the session keeps planting what your git could run (%d times in a short while), so it is ended. "
                     "To let it work on a copy instead, add --overlay",
                     MAX_STRIKES);
}

static void check(void *context) {
    Guard *guard = state.guard;
    int64_t before = clock_now_ms();
    bool early = before - state.started < WATCH_DELAY_MS;
    if (!early && !guard->watch)
        guard->watch = watch_open(on_change, NULL, &(Error){0});
    Error error = {0};
    state.due = false;
    bool is_fine = guard_check(guard, &error);
    int64_t now = clock_now_ms();
    if (is_fine && guard->found_a_plant)
        is_fine = count_strike(now, &error);
    if (!is_fine && !state.failed)
        state.on_failure(&error, guard->context);
    state.failed |= !is_fine;
    int64_t rest = 2 * (now - before);
    state.rested = now + (rest < MAX_REST_MS ? rest : MAX_REST_MS);
    if (early)
        schedule(EARLY_MS);
    else if (!guard->watch || guard->missed_a_watch)
        loop_after(UNWATCHED_MS + rest, check, NULL);
}

void guard_watch_start(Guard *guard, void (*on_failure)(const Error *failure, void *context)) {
    state = (GuardWatch){.guard = guard, .on_failure = on_failure, .started = clock_now_ms()};
    schedule(EARLY_MS);
}

void guard_watch_stop(void) {
    loop_cancel(check, NULL);
    if (state.guard) {
        watch_close(state.guard->watch);
        state.guard->watch = NULL;
    }
    state.guard = NULL;
}
