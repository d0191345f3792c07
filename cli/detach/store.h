// Where detached sessions are found, in the caller's state: a socket while one runs, and a log once it has ended.
#pragma once

#include "lib/proto/project_info.h"

// The one request that a holder's socket takes, and what follows it in each direction.
enum {
    HOLDER_VIEW = 1000, // Viewing, rows, columns -> a socket that carries the output, and takes keys
    HOLDER_RESIZE,      // from the viewer: rows, columns
    HOLDER_ENDED,       // from the holder, after the last of the output: the exit status
};

typedef enum {
    VIEWING_SO_FAR, // `logs`
    VIEWING_FOLLOW, // `logs --follow`
    VIEWING_ATTACH, // `attach`
} Viewing;

// Start one as `AUTO_DETACHED Detached detached = {.folder = -1}`.
typedef struct {
    int folder;
    char name[32]; // of its files, before their suffix: when it started, in hex so that they sort, a dash and its ID
} Detached;

#define AUTO_DETACHED AUTO(detached_close)

bool detached_create(const Project *project, const char *id, Detached *detached, Error *error);
// The one whose ID starts with `typed`, or if that is NULL the latest of the project here.
bool detached_find(const char *typed, Detached *detached, Error *error);
const char *detached_id(const Detached *detached);
// Each returns a socket, or -1 with errno, and changes the working directory.
int detached_listen(const Detached *detached);
int detached_connect(const Detached *detached);
// Puts the log in the socket's place, and deletes the project's oldest logs.
bool detached_save(const Detached *detached, const Buffer *output, int status, Error *error);
bool detached_load(const Detached *detached, Buffer *output, int *status, Error *error);
void detached_close(Detached *detached);
