#include "cli/policy/current.h"

#include "cli/fs/caller.h"

const Option current_policy_options[] = {{"directory", 'C', "DIR", "use this folder's project"}, {0}};

bool current_policy_find(const Arguments *arguments, CurrentPolicy *here, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (service_connect(&service, &(Error){0})) {
        here->projects = service.projects;
        service.projects = (ProjectList){0};
    }
    if (!place_find(&here->projects, arguments_value(arguments, "directory"), &here->place, error))
        return false;
    here->project = here->place.project[0] ? here->place.project : NULL;
    return true;
}

bool current_policy_load(const Arguments *arguments, CurrentPolicy *here, Error *error) {
    if (caller_is_inside())
        return error_set(error,
                         "this is a sandbox, and its policy cannot be read from inside; run the command outside, "
                         "or ask for what you need with: sandvault ask TEXT");
    bool loaded = current_policy_find(arguments, here, error) &&
                  policy_load(&(PolicyRequest){here->project, arguments}, &here->loaded, error);
    policy_warn(&here->loaded);
    return loaded;
}

void current_policy_free(CurrentPolicy *here) {
    loaded_policy_free(&here->loaded);
    place_free(&here->place);
    projects_free(&here->projects);
}
