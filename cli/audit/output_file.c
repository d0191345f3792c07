#include "cli/audit/output_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

bool output_file_open(const char *path, OutputFile *output, Error *error) {
    *output = (OutputFile){.stream = stdout, .path = "standard output", .folder = -1};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; for standard output, write -o -", path);
    // The folder is held open, so that no link can take its place. One at the name itself is replaced.
    AUTO_FREE char *folder = string_format("%.*s.", (int)(path_name(path) - path), path);
    output->folder = agent_paths_open(folder, O_RDONLY | O_DIRECTORY, error);
    if (output->folder < 0)
        return error_wrap(error, "cannot write %s", path);
    AUTO_FREE char *name = draft_unique_name(path_name(path));
    if (!draft_create(&output->draft, output->folder, name, 0600))
        return error_errno(error, "cannot write %s", path);
    FILE *stream = fdopen(output->draft.fd, "w");
    if (!stream)
        return error_errno(error, "cannot open a stream to %s", path);
    descriptor_take(&output->draft.fd);
    output->stream = stream;
    output->path = path;
    return true;
}

bool output_file_commit(OutputFile *output, Error *error) {
    fflush(output->stream);
    // This also tells of any earlier write that failed.
    if (ferror(output->stream))
        return error_errno(error, "cannot write %s", output->path);
    if (output->stream == stdout)
        return true;
    if (fsync(fileno(output->stream)) != 0)
        return error_errno(error, "cannot write %s to the disk", output->path);
    if (!draft_commit(&output->draft, path_name(output->path)))
        return error_errno(error, "cannot put %s in place", output->path);
    return true;
}

void output_file_discard(OutputFile *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    draft_discard(&output->draft);
    // One that was never opened is all zeroes.
    if (output->stream)
        descriptor_close(&output->folder);
}
