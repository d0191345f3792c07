#include "helper/root/accounts.h"

// Nothing here depends on them.
size_t accounts_count_spare(const Settings *settings) {
    return 0;
}

bool accounts_take_emptied(const Monitor *monitor, Project *project) {
    return false;
}

bool accounts_provide(const Monitor *monitor, Project *project, Error *error) {
    return account_create(project->account, project->uid, project->home, error);
}

// All else that a session has goes with its namespaces.
void accounts_close(const Project *project) {
}

bool accounts_release(const Monitor *monitor, const Project *project, bool is_reusable, Error *error) {
    return account_remove(project->account, error);
}
