#include "helper/root/program.h"

#include <pwd.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"
#include "lib/proto/root_protocol.h"
#include "lib/proto/wire.h"

_Static_assert((int)SERVICE_CHANNEL == (int)SPAWN_CHANNEL, "a program looks for its socket where spawn puts it");

static const char *const empty_environment[] = {NULL};

Program program_for_maintenance(uid_t account) {
    return (Program){.name = "sandvault-guest", .argument = "maintenance", .uid = account, .gid = account};
}

// The last step before the program runs. Whatever was asked for, it does not run as root.
static bool drop_root(void *context, Error *error) {
    const Program *program = context;
    if (program && !process_become(program->uid, program->gid, error))
        return false;
    if (getuid() == 0 || geteuid() == 0)
        return error_set(error, "its account has the uid of root");
    return true;
}

static void report_failure(const Error *cause, void *context) {
    Error error = *cause;
    error_wrap(&error, "cannot run a program that `sudo sandvault setup` installs");
    wire_reply(SERVICE_CHANNEL, &(Message){0}, &error);
}

static Spawn describe(const char *path, const char *const *words, int channel) {
    Spawn spawn = spawn_new(words);
    spawn.program = path;
    spawn.environment = empty_environment;
    spawn.fds[SPAWN_CHANNEL] = channel;
    spawn.keeps_signals = true; // the listener has reset them all, and ignores SIGPIPE as these programs want
    spawn.prepare = drop_root;
    spawn.on_failure = report_failure;
    return spawn;
}

pid_t program_spawn(const Program *program, int channel, Error *error) {
    AUTO_FREE char *path = string_format("%s/%s", LAYOUT_PROGRAMS, program->name);
    const char *const words[] = {program->name, program->argument, NULL};
    Spawn spawn = describe(path, words, channel);
    spawn.new_session = program->new_session;
    spawn.context = (void *)program;
    return spawn_fork(&spawn, -1, error);
}

void program_become(const char *name, int channel) {
    const char *const words[] = {name, NULL};
    Spawn spawn = describe(string_format("%s/%s", LAYOUT_PROGRAMS, name), words, channel);
    spawn_become(&spawn);
}

int program_open(const Program *program, pid_t *pid, Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends)) {
        error_errno(error, "cannot make a socket to %s", program->name);
        return -1;
    }
    AUTO_CLOSE int our_end = ends[0];
    AUTO_CLOSE int its_end = ends[1];
    pid_t child = program_spawn(program, its_end, error);
    if (child < 0)
        return -1;
    if (pid)
        *pid = child;
    return descriptor_take(&our_end);
}

int program_open_service(const char *name, const char *account, Error *error) {
    const struct passwd *entry = getpwnam(account);
    if (!entry) {
        error_set(error, "the account %s is missing; run: sudo sandvault setup", account);
        return -1;
    }
    return program_open(&(Program){.name = name, .uid = entry->pw_uid, .gid = entry->pw_gid}, NULL, error);
}
