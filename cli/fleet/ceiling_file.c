#include "cli/fleet/ceiling_file.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/policy/source.h"

bool ceiling_file_read(const char *path, Buffer *bytes, Error *error) {
    AUTO_SOURCE Source source = {0};
    AUTO_POLICY Policy policy = {0};
    if (!file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, bytes, error) ||
        !source_parse(path, buffer_text(bytes), bytes->length, &source, error))
        return false;
    return source.empty ? error_set(error, "%s is empty; to lift every cap, write {} in it", path)
                        : source_apply(&source, &policy, (Layer){LAYER_CEILING, path}, NULL, error);
}
