// Child processes with pipes for streams, any number at once, in lib/base/loop.h.
#pragma once

#include "lib/proto/launch.h"

typedef struct Job Job;
struct Job {
    // What the caller sets.
    StringList command; // found on PATH
    StringList variables;
    char *directory; // or NULL
    Buffer input;
    bool keeps_errors;                                           // its standard error is ours
    void (*on_output)(int stream, Buffer *bytes, void *context); // without one, all goes to `output`
    void (*on_end)(Job *job);                                    // which may free it
    void *context;
    // What comes of it.
    Buffer output;
    int status;
    pid_t pid; // 0 once it has ended
    pid_t group;
    int fds[STREAM_TERMINAL];
    Job *next;
};

// It ends when its first process does, whatever that left in the background.
bool job_start(Job *job, Error *error);
// To its whole process group.
void job_signal(const Job *job, int signal);
// Of one that is not running.
void job_free(Job *job);

// The first words of a command that runs this very program: `words` are separated by spaces.
void job_name_self(StringList *command, const char *words);
// Starts `job->command` on these three descriptors, in a session of its own, and leaves the rest to the caller.
pid_t job_spawn(const Job *job, const int streams[STREAM_TERMINAL]);
