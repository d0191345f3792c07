// Templates: saved homes, in the caller's state folder. Each is a folder NAME that holds a file of metadata, and the
// home under the name that it had.
#pragma once

#include "lib/base/json.h"

#define TEMPLATES_FOLDER "templates"
#define TEMPLATE_METADATA "template.json"

enum { TEMPLATE_VERSION = 1 };

bool template_check_name(const char *name, Error *error);
// Its metadata, with "name" and the "path" of the home added.
json_t *template_read(const char *name, Error *error);
// The same for each, by name. One that cannot be read is left out.
json_t *template_list(void);
