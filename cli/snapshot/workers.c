#include "cli/snapshot/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum { FIRST_TICK_MS = 1000, TICK_MS = 200, WANTED_DESCRIPTORS = 10240 };

typedef struct {
    WorkerJob *run;
    void *context;
    size_t number;
} Job;

struct Workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Job *jobs;
    size_t count, capacity, busy, threads;
    _Atomic bool failed;
    Error error;
    void (*tick)(void *context);
    void *context;
    int64_t next_tick;
};

Workers *workers_create(void) {
    Workers *workers = memory_allocate(1, sizeof *workers);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wake, NULL);
    return workers;
}

void workers_add(Workers *workers, WorkerJob *job, void *context, size_t number) {
    pthread_mutex_lock(&workers->lock);
    if (workers->count == workers->capacity) {
        workers->capacity = 2 * workers->capacity + 64;
        workers->jobs = memory_resize(workers->jobs, workers->capacity, sizeof *workers->jobs);
    }
    workers->jobs[workers->count++] = (Job){job, context, number};
    pthread_cond_signal(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
}

void workers_fail(Workers *workers, const Error *error) {
    pthread_mutex_lock(&workers->lock);
    if (!workers->failed)
        workers->error = *error;
    workers->failed = true;
    pthread_mutex_unlock(&workers->lock);
}

bool workers_has_failed(const Workers *workers) {
    return workers->failed;
}

static void *work(void *context) {
    Workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    size_t thread = workers->threads++;
    // A job that is running may add more, so an empty queue is not yet the end.
    while (workers->count || workers->busy) {
        if (!workers->count) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        if (workers->tick && clock_now_ms() >= workers->next_tick) {
            workers->tick(workers->context);
            workers->next_tick = clock_now_ms() + TICK_MS;
        }
        Job job = workers->jobs[--workers->count];
        workers->busy++;
        pthread_mutex_unlock(&workers->lock);
        job.run(job.context, job.number, thread);
        pthread_mutex_lock(&workers->lock);
        workers->busy--;
    }
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

// Each thread holds a folder open for each level above it, and macOS starts a process with room for 256.
static void allow_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_DESCRIPTORS) {
        limit.rlim_cur = limit.rlim_max < WANTED_DESCRIPTORS ? limit.rlim_max : WANTED_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool workers_run(Workers *workers, void (*tick)(void *context), void *context, Error *error) {
    allow_descriptors();
    workers->tick = tick;
    workers->context = context;
    workers->next_tick = clock_now_ms() + FIRST_TICK_MS;
    pthread_t others[WORKERS_MAX_THREADS - 1];
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    long count = 0;
    // This thread works too, so a thread that cannot be made costs only time.
    while (count < cores - 1 && count < (long)COUNT_OF(others)) {
        if (pthread_create(&others[count], NULL, work, workers) != 0)
            break;
        count++;
    }
    work(workers);
    while (count)
        pthread_join(others[--count], NULL);
    bool succeeded = !workers->failed;
    if (!succeeded)
        *error = workers->error;
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->lock);
    free(workers->jobs);
    free(workers);
    return succeeded;
}
