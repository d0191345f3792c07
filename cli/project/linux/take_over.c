#include "cli/project/take_over.h"

const bool take_over_is_possible = false;

bool take_over(int folder, const ProjectList *projects, const StringList *spared, Error *error) {
    return true;
}
