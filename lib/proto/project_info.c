#include "lib/proto/project_info.h"

#include <stdlib.h>
#include <string.h>

void project_put(Message *message, const Project *project) {
    wire_put_text(message, project->path);
    wire_put_text(message, project->account);
    wire_put_number(message, project->uid);
    wire_put_text(message, project->home);
    wire_put_text(message, project->shared);
    wire_put_number(message, project->ready);
}

void project_get(Message *message, Project *project) {
    wire_copy_text(message, project->path, sizeof project->path);
    wire_copy_text(message, project->account, sizeof project->account);
    project->uid = (uid_t)wire_get_number(message, INT32_MAX);
    wire_copy_text(message, project->home, sizeof project->home);
    wire_copy_text(message, project->shared, sizeof project->shared);
    project->ready = wire_get_number(message, 1);
}

Project *projects_add(ProjectList *projects, const Project *project) {
    projects->items = memory_resize(projects->items, projects->count + 1, sizeof *project);
    projects->items[projects->count] = *project;
    return &projects->items[projects->count++];
}

Project *projects_find(const ProjectList *projects, const char *path) {
    for (size_t i = 0; i < projects->count; i++)
        if (strcmp(projects->items[i].path, path) == 0)
            return &projects->items[i];
    return NULL;
}

void projects_put(Message *message, const ProjectList *projects) {
    for (size_t i = 0; i < projects->count; i++)
        project_put(message, &projects->items[i]);
}

void projects_get(Message *message, ProjectList *projects) {
    while (wire_has_more(message))
        project_get(message, projects_add(projects, &(Project){0}));
}

void projects_free(ProjectList *projects) {
    free(projects->items);
    *projects = (ProjectList){0};
}
