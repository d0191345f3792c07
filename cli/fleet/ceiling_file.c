#include "cli/fleet/ceiling_file.h"

#include "cli/fs/agent_paths.h"
#include "lib/policy/source.h"

bool ceiling_file_read(const char *path, Buffer *bytes, Error *error) {
    if (!agent_paths_read(path, SOURCE_MAX_BYTES, bytes, error))
        return false;
    AUTO_SOURCE Source source = {0};
    if (!source_parse(path, buffer_text(bytes), bytes->length, &source, error))
        return false;
    if (source.empty)
        return error_set(error, "%s is empty; to lift every cap, write {} in it", path);
    AUTO_POLICY Policy policy = {0};
    return source_apply(&source, &policy, (Layer){.kind = LAYER_CEILING, .name = path}, NULL, error);
}
