#include "lib/base/openssh.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

enum { SETTINGS_MAX_BYTES = 1 << 20 };

static _Noreturn void execute(char *const *words, int output) {
    int nothing = open("/dev/null", O_RDWR);
    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDERR_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0) {
        // The system's comes first, since PATH may lead into a project, as a virtual environment's does.
        execv("/usr/bin/ssh", words);
        execvp("ssh", words);
    }
    _exit(STATUS_NOT_FOUND);
}

bool openssh_settings(const char *host, const char *user, const char *port, StringList *settings) {
    AUTO_LIST StringList words = {0}, lines = {0};
    list_split(&words, "ssh -G", ' ');
    if (user[0])
        list_adopt(&words, string_format("-l%s", user));
    if (port[0])
        list_adopt(&words, string_format("-p%s", port));
    list_add(&words, "--");
    list_add(&words, host);
    int ends[2];
    if (!descriptor_pipe(ends))
        return false;
    pid_t child = fork();
    if (child == 0)
        execute(words.items, ends[1]);
    close(ends[1]);
    AUTO_BUFFER Buffer said = {0};
    bool is_whole = file_read_descriptor(ends[0], SETTINGS_MAX_BYTES, &said, &(Error){0});
    close(ends[0]);
    if (child < 0 || process_wait(child) != 0 || !is_whole)
        return false;
    list_split(&lines, buffer_text(&said), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *blank = strchr(lines.items[i], ' ');
        if (blank) {
            *blank = '=';
            list_add(settings, lines.items[i]);
        }
    }
    return variables_get(settings, "hostname");
}
