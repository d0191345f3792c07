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
    Workers *pool = memory_allocate(1, sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    return pool;
}

void workers_add(Workers *pool, WorkerJob *job, void *context, size_t number) {
    pthread_mutex_lock(&pool->lock);
    if (pool->count == pool->capacity)
        pool->jobs = memory_resize(pool->jobs, pool->capacity = 2 * pool->capacity + 64, sizeof *pool->jobs);
    pool->jobs[pool->count++] = (Job){job, context, number};
    pthread_cond_signal(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

void workers_fail(Workers *pool, const Error *error) {
    pthread_mutex_lock(&pool->lock);
    if (!pool->failed)
        pool->error = *error;
    pool->failed = true;
    pthread_mutex_unlock(&pool->lock);
}

bool workers_has_failed(const Workers *pool) {
    return pool->failed;
}

static void *work(void *context) {
    Workers *pool = context;
    pthread_mutex_lock(&pool->lock);
    for (size_t thread = pool->threads++; pool->count || pool->busy;) {
        if (!pool->count) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        if (pool->tick && clock_now_ms() >= pool->next_tick) {
            pool->tick(pool->context);
            pool->next_tick = clock_now_ms() + TICK_MS;
        }
        Job job = pool->jobs[--pool->count];
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        job.run(job.context, job.number, thread);
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
    }
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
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

bool workers_run(Workers *pool, void (*tick)(void *context), void *context, Error *error) {
    allow_descriptors();
    pool->tick = tick;
    pool->context = context;
    pool->next_tick = clock_now_ms() + FIRST_TICK_MS;
    pthread_t others[WORKERS_MAX_THREADS - 1];
    long count = 0, cores = sysconf(_SC_NPROCESSORS_ONLN);
    while (count < cores - 1 && count < (long)COUNT_OF(others) && pthread_create(&others[count], NULL, work, pool) == 0)
        count++;
    work(pool);
    while (count)
        pthread_join(others[--count], NULL);
    bool succeeded = !pool->failed;
    if (!succeeded)
        *error = pool->error;
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    free(pool->jobs);
    free(pool);
    return succeeded;
}
