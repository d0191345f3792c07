#include "cli/audit/output_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

bool output_file_open(const char *path, OutputFile *output, Error *error) {
    *output = (OutputFile){.stream = stdout, .path = "standard output"};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; for standard output, write -o -", path);
    AUTO_FREE char *draft = string_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkstemp(draft);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!stream)
        return error_errno(error, "cannot write %s", path);
    descriptor_take(&fd);
    *output = (OutputFile){stream, path, TAKE(draft)};
    return true;
}

bool output_file_commit(OutputFile *output, Error *error) {
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->draft && (fsync(fileno(output->stream)) != 0 || rename(output->draft, output->path) != 0)))
        return error_errno(error, "cannot write %s", output->path);
    memory_release(&output->draft);
    return true;
}

void output_file_discard(OutputFile *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->draft)
        unlink(output->draft);
    memory_release(&output->draft);
}
