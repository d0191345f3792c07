#include "lib/base/openssh.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"

#define SYSTEM_SSH "/usr/bin/ssh"

enum { SETTINGS_MAX_BYTES = 1 << 20 };

static pid_t start_ssh(SpawnStarter *start, const StringList *words, int output) {
    Spawn spawn = spawn_new((const char *const *)words->items);
    // The system's comes first, since its settings are those that an administrator has written.
    if (access(SYSTEM_SSH, X_OK) == 0)
        spawn.program = SYSTEM_SSH;
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = output;
    spawn.fds[STDERR_FILENO] = SPAWN_NULL;
    // A signal to the whole job that the caller ignores must not end ssh, which would look like a refusal.
    spawn.keeps_signals = true;
    return start(&spawn, &(Error){0});
}

// False unless ssh succeeds, and all that it printed is in `output`.
static bool run_ssh(SpawnStarter *start, const StringList *words, Buffer *output) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return false;
    AUTO_CLOSE int reader = ends[0];
    pid_t child = start_ssh(start, words, ends[1]);
    close(ends[1]);
    if (child < 0)
        return false;
    bool is_whole = file_read_descriptor(reader, SETTINGS_MAX_BYTES, output, &(Error){0});
    // Closed before the wait, so that an ssh with more to print does not block.
    descriptor_close(&reader);
    int status = process_wait(child);
    return is_whole && status == 0;
}

void openssh_parse_settings(const char *printed, StringList *settings) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, printed, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *blank = strchr(lines.items[i], ' ');
        if (blank) {
            *blank = '=';
            list_add(settings, lines.items[i]);
        }
    }
}

bool openssh_settings(SpawnStarter *start, const char *host, const char *user, const char *port, StringList *settings) {
    AUTO_LIST StringList words = {0};
    list_split(&words, "ssh -G", ' ');
    if (user[0])
        list_adopt(&words, string_format("-l%s", user));
    if (port[0])
        list_adopt(&words, string_format("-p%s", port));
    list_add(&words, "--");
    list_add(&words, host);
    AUTO_BUFFER Buffer output = {0};
    if (!run_ssh(start, &words, &output))
        return false;
    openssh_parse_settings(buffer_text(&output), settings);
    return variables_get(settings, "hostname") != NULL;
}
