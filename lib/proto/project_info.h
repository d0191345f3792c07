// What the service knows of a project, as it is stored in the registry and sent to the CLI.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/account.h"
#include "lib/base/layout.h"
#include "lib/proto/wire.h"

#define AUTO_PROJECTS AUTO(projects_free)

typedef struct {
    char path[PATH_MAX]; // "" for the caller's scratch project, which has no folder in place
    char account[ACCOUNT_NAME_SIZE];
    uid_t uid; // also the ID of the account's group
    char home[VOLUME_PATH_SIZE + 64], shared[VOLUME_PATH_SIZE + 64];
    bool ready; // false while it is half made or half removed; opening it again mends that
} Project;

typedef struct {
    Project *items;
    size_t count;
} ProjectList;

void project_put(Message *message, const Project *project);
void project_get(Message *message, Project *project);

Project *projects_add(ProjectList *projects, const Project *project);
// NULL if there is none.
Project *projects_find(const ProjectList *projects, const char *path);
// A list runs to the end of its message.
void projects_put(Message *message, const ProjectList *projects);
void projects_get(Message *message, ProjectList *projects);
void projects_free(ProjectList *projects);
