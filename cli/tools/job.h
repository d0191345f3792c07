// Child processes whose streams are pipes to this one. Any number run at once, served by the loop of lib/base/loop.h.
#pragma once

#include "lib/proto/launch.h"

typedef struct Job Job;
struct Job {
    // What the caller sets.
    StringList command; // found on PATH; outside a sandbox it can only be sandvault itself
    bool is_self;       // set by job_name_self
    StringList variables;
    char *directory; // or NULL
    Buffer input;
    bool keeps_errors;                                           // its standard error is ours
    void (*on_output)(int stream, Buffer *bytes, void *context); // without one, all goes to `output`
    void (*on_end)(Job *job);                                    // which may free it
    void *context;
    // What the job sets.
    Buffer output;
    int status;
    pid_t pid;   // 0 once it has ended
    pid_t group; // its process group, which may outlive it
    int fds[STREAM_TERMINAL];
    Job *next;
};

// The job ends when its first process does, whatever that left in the background.
bool job_start(Job *job, Error *error);
// Signals its whole process group, unless it has ended.
void job_signal(const Job *job, int signal);
// The job must not be running.
void job_free(Job *job);

// Makes the command sandvault itself, with `words`, which are separated by spaces.
void job_name_self(Job *job, const char *words);
// Starts `job->command` on these three descriptors, in a session of its own, and returns its process ID or -1.
// The caller must wait for it.
pid_t job_spawn(const Job *job, const int streams[STREAM_TERMINAL], Error *error);
