#include "cli/project/logouts.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"

// In the project's state.
#define NOTES_NAME "logouts"

// The notes become one argument of a program.
enum { MAX_NOTES_BYTES = 100 << 10 };

static char *locate_notes(const Project *project) {
    AUTO_FREE char *state = project_state_name(project);
    return string_format("%s/%s/" NOTES_NAME, caller_state_folder(), state);
}

char *logouts_read(const Project *project) {
    AUTO_FREE char *path = locate_notes(project);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, MAX_NOTES_BYTES, &text, &(Error){0}))
        return NULL;
    AUTO_JSON *notes = json_loads(buffer_text(&text), 0, NULL);
    return json_is_object(notes) ? string_copy(buffer_text(&text)) : NULL;
}

static bool add_note(const Project *project, const char *agent, const json_t *login, Error *error) {
    AUTO_FREE char *state = project_state_name(project);
    AUTO_CLOSE int folder = caller_lock_state(state, error);
    if (folder < 0)
        return false;
    AUTO_FREE char *earlier = logouts_read(project);
    AUTO_JSON *notes = earlier ? json_loads(earlier, 0, NULL) : json_object();
    json_object_set_new(notes, agent, json_deep_copy(login));
    AUTO_FREE char *text = json_dumps(notes, JSON_COMPACT);
    return file_replace(folder, NOTES_NAME, text, strlen(text), 0600, error);
}

bool logouts_add(const ProjectList *projects, const char *agent, const json_t *login, Error *error) {
    for (size_t i = 0; i < projects->count; i++)
        if (!add_note(&projects->items[i], agent, login, error))
            return false;
    return true;
}

void logouts_clear(const Project *project) {
    AUTO_FREE char *path = locate_notes(project);
    unlink(path);
}
