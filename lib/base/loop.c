#include "lib/base/loop.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"

// A watch, or a timer if `fd` is -1. A removed entry has no handler, and keeps its place until the next turn.
typedef struct {
    int fd;
    short event;
    int64_t deadline;
    LoopHandler *handler;
    void *context;
} Entry;

static Entry *entries;
static size_t entry_count;
static bool stopped;
static int signal_pipe[2] = {-1, -1};
static struct {
    LoopSignalHandler *handler;
    void *context;
} signal_handlers[NSIG];

static void add(Entry entry) {
    entries = memory_resize(entries, entry_count + 1, sizeof *entries);
    entries[entry_count++] = entry;
}

void loop_watch(int fd, short event, LoopHandler *handler, void *context) {
    loop_unwatch(fd, event);
    add((Entry){fd, event, NO_DEADLINE, handler, context});
}

void loop_unwatch(int fd, short event) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].fd == fd && entries[i].event == event)
            entries[i].handler = NULL;
}

void loop_after(int64_t milliseconds, LoopHandler *handler, void *context) {
    loop_cancel(handler, context);
    add((Entry){-1, 0, clock_now_ms() + milliseconds, handler, context});
}

void loop_cancel(LoopHandler *handler, void *context) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].fd < 0 && entries[i].handler == handler && entries[i].context == context)
            entries[i].handler = NULL;
}

static void note_signal(int signal) {
    int saved = errno;
    (void)!write(signal_pipe[1], &(unsigned char){(unsigned char)signal}, 1);
    errno = saved;
}

static void dispatch_signals(void *context) {
    for (unsigned char signal = 0; !stopped && read(signal_pipe[0], &signal, 1) == 1;)
        if (signal_handlers[signal].handler)
            signal_handlers[signal].handler(signal, signal_handlers[signal].context);
}

void loop_on_signal(int signal, LoopSignalHandler *handler, void *context) {
    if (signal_pipe[0] < 0) {
        if (!descriptor_pipe(signal_pipe) || !descriptor_set_nonblocking(signal_pipe[0]) ||
            !descriptor_set_nonblocking(signal_pipe[1]))
            abort();
        loop_watch(signal_pipe[0], POLLIN, dispatch_signals, NULL);
    }
    signal_handlers[signal].handler = handler;
    signal_handlers[signal].context = context;
    // No SA_RESTART: a signal must get through to the loop even while a write to a slow reader blocks.
    sigaction(signal, &(struct sigaction){.sa_handler = note_signal}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static void turn(void) {
    AUTO_FREE struct pollfd *polled = memory_allocate(entry_count, sizeof *polled);
    int64_t deadline = NO_DEADLINE;
    size_t count = 0;
    for (size_t i = 0; i < entry_count; i++) {
        if (!entries[i].handler)
            continue;
        deadline = entries[i].deadline < deadline ? entries[i].deadline : deadline;
        polled[count] = (struct pollfd){.fd = entries[i].fd, .events = entries[i].event};
        entries[count++] = entries[i];
    }
    entry_count = count;
    if (platform_poll(polled, count, clock_until(deadline)) < 0 && errno != EINTR)
        abort();
    int64_t now = clock_now_ms();
    for (size_t i = 0; i < count && i < entry_count && !stopped; i++) {
        Entry entry = entries[i];
        if (!entry.handler || (entry.fd < 0 ? entry.deadline > now : !polled[i].revents))
            continue;
        if (entry.fd < 0)
            entries[i].handler = NULL;
        entry.handler(entry.context);
    }
}

void loop_run(void) {
    while (!stopped)
        turn();
    stopped = false;
}

void loop_stop(void) {
    stopped = true;
}

void loop_reset(void) {
    for (int number = 1; number < NSIG; number++) {
        if (signal_handlers[number].handler)
            signal(number, SIG_DFL);
        signal_handlers[number].handler = NULL;
    }
    descriptor_close(&signal_pipe[0]);
    descriptor_close(&signal_pipe[1]);
    memory_release(&entries);
    entry_count = 0;
    stopped = false;
}
