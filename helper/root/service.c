#include "helper/root/service.h"

#include <pwd.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/proto/root_protocol.h"
#include "lib/proto/wire.h"

void service_execute(const char *program, const char *argument, int channel) {
    char *path = string_format("%s/%s", LAYOUT_PROGRAMS, program);
    if (process_keep_only(channel, SERVICE_CHANNEL))
        execve(path, (char *[]){(char *)program, (char *)argument, NULL}, (char *[]){NULL});
    Error error;
    error_errno(&error, "cannot run %s, which `sudo sandvault setup` installs", path);
    wire_reply(SERVICE_CHANNEL, &(Message){0}, &error);
    _exit(STATUS_REFUSED);
}

int service_spawn_as(const char *program, const char *argument, uid_t uid, gid_t gid, Error *error) {
    int ends[2] = {-1, -1};
    pid_t pid = descriptor_socket_pair(ends) ? fork() : -1;
    if (pid == 0 && uid != 0 && process_become(uid, gid, error))
        service_execute(program, argument, ends[1]);
    if (pid == 0)
        _exit(STATUS_REFUSED);
    if (pid < 0) {
        error_errno(error, "cannot start %s", program);
        descriptor_close(&ends[0]);
    }
    descriptor_close(&ends[1]);
    return ends[0];
}

int service_spawn(const char *program, const char *account, Error *error) {
    const struct passwd *entry = getpwnam(account);
    if (entry)
        return service_spawn_as(program, NULL, entry->pw_uid, entry->pw_gid, error);
    error_set(error, "the account %s is missing; run: sudo sandvault setup", account);
    return -1;
}
