#include "cli/project/acl_parents.h"

bool acl_parents_check(const char *path, Error *error) {
    return true;
}

bool acl_parents_open(const Project *project, const char *path, Error *error) {
    return true;
}

bool acl_parents_close(const Project *project, const char *path, Error *error) {
    return true;
}
