// Which project a folder belongs to, and the caller's side of making and removing one.
#pragma once

#include "cli/client/service.h"
#include "cli/ui/command.h"

#define AUTO_PLACE AUTO(place_free)

typedef struct {
    char *project;        // its real path; "" for the scratch project
    char *directory;      // the real path of the folder that was asked about; NULL if it is not to be shared
    const Project *known; // NULL until the project has been used
    char *worktree;       // the linked worktree that holds `directory`, if it lies outside the project
} Place;

// `folder` may be NULL for the working directory. `projects` is the caller's, and may be empty.
bool place_find(const ProjectList *projects, const char *folder, Place *place, Error *error);
// Its first step: the folder's real path. NULL if the way there leaves a project by a link that an agent could have
// made.
char *place_resolve(const ProjectList *projects, const char *folder, Error *error);
void place_free(Place *place);
// Whether a new project can be made below this real path. Inside a known one, a session would get that one instead.
bool place_can_hold_project(const ProjectList *projects, const char *folder);

// The path, or "scratch".
const char *project_label(const char *path);
// The folder, below the caller's state folder, of what is kept about a project and goes with it.
char *project_state_name(const Project *project);
// Makes the account and its folders, or finishes making them. `folder` is -1 for the scratch project.
bool project_provide(const Service *service, int folder, Project *project, Error *error);
// The same, with the account of the project that was at `from`.
bool project_provide_moved(const Service *service, const char *from, int folder, Project *project, Error *error);
// Gives the caller the account's files in the caller's folders and in the shared folder. Then removes the account, its
// home, and what sandvault keeps about the project.
// It refuses, with nothing changed, while a session runs or changes are pending. It asks first, unless --yes was given.
bool project_remove(const Service *service, const Project *project, const Arguments *arguments, Error *error);
// The same with no question.
bool project_remove_all(const Service *service, const Project *project, Error *error);
// The same, with our word on whether its account could serve another session: see helper/root/accounts.h.
bool project_remove_throwaway(const Service *service, const Project *project, bool is_reusable, Error *error);
