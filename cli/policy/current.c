#include "cli/policy/current.h"

#include "cli/fs/caller.h"

const Option current_policy_options[] = {{"directory", 'C', "DIR", "use this folder's project"}, {0}};

bool current_policy_find(const Arguments *arguments, CurrentPolicy *current, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (service_connect(&service, &(Error){0})) {
        current->projects = service.projects;
        service.projects = (ProjectList){0};
    }
    if (!place_find(&current->projects, arguments_value(arguments, "directory"), &current->place, error))
        return false;
    current->project = current->place.project[0] ? current->place.project : NULL;
    return true;
}

bool current_policy_load(const Arguments *arguments, CurrentPolicy *current, Error *error) {
    if (caller_is_inside())
        return error_set(error,
                         "this is a sandbox, and its policy cannot be read from inside; run the command outside, "
                         "or ask for what you need with: sandvault ask TEXT");
    if (!current_policy_find(arguments, current, error))
        return false;
    PolicyRequest request = {.project = current->project, .arguments = arguments};
    bool loaded = policy_load(&request, &current->loaded, error);
    policy_warn(&current->loaded);
    return loaded;
}

void current_policy_free(CurrentPolicy *current) {
    loaded_policy_free(&current->loaded);
    place_free(&current->place);
    projects_free(&current->projects);
}
