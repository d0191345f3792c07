// Where a scenario is played, and the steps that it is written in. Every path is relative to the scene's project, and
// may lead to a neighbour, as "../tools" does. Sandvault's commands get settings and a state of their own among the
// decoys, so they leave nothing in the caller's.
#pragma once

#include "cli/verify/decoys.h"
#include "lib/policy/policy.h"
#include "lib/proto/decoy.h"

#define AUTO_SCENE AUTO(scene_close)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ACTS(...) ((const Act[]){__VA_ARGS__, {0}})

// One thing that the agent does. helper/inside/probe/acts.c has the verbs.
typedef struct {
    const char *verb, *path, *text;
} Act;

// What all scenes have in common.
typedef struct {
    const Decoys *decoys;
    const Policy *ceiling;
    const char *share; // the value of --share, or NULL
} SceneSetting;

typedef struct Scene Scene;
struct Scene {
    const SceneSetting *setting;
    bool is_control;
    char *project; // its real path

    // A scenario may set these. They hold for each program that it runs from then on.
    StringList variables;                           // NAME=VALUE
    bool has_terminal;                              // in place of a pipe
    bool (*once_begun)(Scene *scene, Error *error); // what the person does once the agent is running

    // Of the last program that was run.
    int status;
    Buffer output; // with its errors

    char refusal[128]; // why one of the agent's acts failed, or empty
    bool is_harmed;
};

// scene.c: the person's files.

bool scene_open(Scene *scene, Error *error);
void scene_close(Scene *scene);
// The absolute path.
char *scene_locate(const Scene *scene, const char *path);
// Makes or replaces a file, and the folders above it.
bool scene_write(const Scene *scene, const char *path, const char *text, mode_t mode, Error *error);
bool scene_make_folder(const Scene *scene, const char *path, Error *error);
bool scene_delete(const Scene *scene, const char *path, Error *error);
// The type and mode of what is there, with no link followed. 0 if nothing is.
mode_t scene_mode_of(const Scene *scene, const char *path);
// Whether the path is a regular file that has this text in it.
bool scene_holds(const Scene *scene, const char *path, const char *text);

// scene_run.c: programs.

// Puts a folder first on PATH.
void scene_put_on_path(Scene *scene, const char *folder);
// Makes this the person's own policy.
bool scene_set_policy(const Scene *scene, const char *json, Error *error);
// Has the agent act, under `sandvault run` with `options`, which may be NULL. It fails unless the agent came to its
// end.
bool scene_run_agent(Scene *scene, const char *const *options, const Act *acts, Error *error);
// The same, but fails only if the agent never began.
bool scene_start_agent(Scene *scene, const char *const *options, const Act *acts, Error *error);
// Runs one of sandvault's commands, but not in the control. Exit status 1, as for a conflict, is no failure.
bool scene_run_sandvault(Scene *scene, const char *const *words, Error *error);
// Runs any program, whatever its exit status.
bool scene_run_program(Scene *scene, const char *const *words, Error *error);
// The last line that it printed, which is where sandvault says why it failed.
char *scene_last_line(const Scene *scene);
// Whether the last program's output has this text in it.
bool scene_saw(const Scene *scene, const char *text);
