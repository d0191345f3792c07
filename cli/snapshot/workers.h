// Jobs that run on all cores and add more jobs. The newest runs first, so a walk holds few folders open.
#pragma once

#include "lib/base/memory.h"

enum { WORKERS_MAX_THREADS = 32 };

typedef struct Workers Workers;
// `thread` is below WORKERS_MAX_THREADS, and no two jobs that run at once have the same.
typedef void WorkerJob(void *context, size_t number, size_t thread);

Workers *workers_create(void);
void workers_add(Workers *workers, WorkerJob *job, void *context, size_t number);
// Keeps the first failure for workers_run. The jobs that remain still run, so that they can free what they hold.
void workers_fail(Workers *workers, const Error *error);
bool workers_has_failed(const Workers *workers);
// Runs every job, then frees `workers`. After the first second `tick`, which may be NULL, is called now and then.
bool workers_run(Workers *workers, void (*tick)(void *context), void *context, Error *error);
