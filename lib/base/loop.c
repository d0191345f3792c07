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
static volatile sig_atomic_t was_typed[NSIG];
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
    add((Entry){.fd = fd, .event = event, .deadline = NO_DEADLINE, .handler = handler, .context = context});
}

void loop_unwatch(int fd, short event) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].fd == fd && entries[i].event == event)
            entries[i].handler = NULL;
}

void loop_after(int64_t milliseconds, LoopHandler *handler, void *context) {
    loop_cancel(handler, context);
    add((Entry){.fd = -1, .deadline = clock_now_ms() + milliseconds, .handler = handler, .context = context});
}

void loop_cancel(LoopHandler *handler, void *context) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].fd < 0 && entries[i].handler == handler && entries[i].context == context)
            entries[i].handler = NULL;
}

// Little is safe inside a signal handler, so this only writes the number to a pipe that the loop watches.
static void note_signal(int signal, siginfo_t *sender, void *context) {
    int saved = errno;
    was_typed[signal] = sender->si_pid == 0 && sender->si_code != SI_USER;
    (void)!write(signal_pipe[1], &(unsigned char){(unsigned char)signal}, 1);
    errno = saved;
}

static void dispatch_signals(void *context) {
    while (!stopped) {
        unsigned char signal = 0;
        if (read(signal_pipe[0], &signal, 1) != 1)
            return;
        if (signal_handlers[signal].handler)
            signal_handlers[signal].handler(signal, signal_handlers[signal].context);
    }
}

static void open_signal_pipe(void) {
    if (!descriptor_pipe(signal_pipe))
        abort();
    for (int end = 0; end < 2; end++)
        if (!descriptor_set_nonblocking(signal_pipe[end]))
            abort();
    loop_watch(signal_pipe[0], POLLIN, dispatch_signals, NULL);
}

void loop_on_signal(int signal, LoopSignalHandler *handler, void *context) {
    if (signal_pipe[0] < 0)
        open_signal_pipe();
    signal_handlers[signal].handler = handler;
    signal_handlers[signal].context = context;
    // No SA_RESTART: a signal must get through to the loop even while a write to a slow reader blocks.
    sigaction(signal, &(struct sigaction){.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

bool loop_signal_was_typed(int signal) {
    return was_typed[signal];
}

static void drop_removed_entries(void) {
    size_t kept = 0;
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].handler)
            entries[kept++] = entries[i];
    entry_count = kept;
}

static void turn(void) {
    drop_removed_entries();
    size_t count = entry_count;
    AUTO_FREE struct pollfd *polled = memory_allocate(count, sizeof *polled);
    int64_t deadline = NO_DEADLINE;
    for (size_t i = 0; i < count; i++) {
        // poll passes over a timer's -1, so an entry has the same index in both arrays.
        polled[i] = (struct pollfd){.fd = entries[i].fd, .events = entries[i].event};
        if (entries[i].deadline < deadline)
            deadline = entries[i].deadline;
    }
    if (platform_poll(polled, count, clock_until(deadline)) < 0 && errno != EINTR)
        abort();
    int64_t now = clock_now_ms();
    // A handler may add entries, which moves the array and which wait for the next turn, or empty it with loop_reset.
    for (size_t i = 0; i < count && i < entry_count && !stopped; i++) {
        Entry entry = entries[i];
        bool is_timer = entry.fd < 0;
        bool is_due = is_timer ? entry.deadline <= now : polled[i].revents != 0;
        if (!entry.handler || !is_due)
            continue;
        if (is_timer)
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
