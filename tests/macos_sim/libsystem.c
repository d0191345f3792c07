// Calls that only macOS has, done with what Linux has.
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <launch.h>
#include <libproc.h>
#include <mach-o/dyld.h>
#include <mach/mach_time.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/darwin/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/confine/acl.h"
#include "tests/macos_sim/include/macos.h"
#include "tests/macos_sim/machine.h"

// A tick as long as Apple silicon's, so that code which takes one for a nanosecond fails here too.
enum { TICK_NUMERATOR = 125, TICK_DENOMINATOR = 3 };
// The fields of /proc/PID/stat, counted from the state.
enum { PARENT = 1, USER_TIME = 11, SYSTEM_TIME, CHILD_USER_TIME, CHILD_SYSTEM_TIME, RESIDENT_PAGES = 21, FIELDS };

int getpeereid(int socket, uid_t *uid, gid_t *gid) {
    struct ucred peer = {.uid = (uid_t)-1};
    int result = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    *uid = peer.uid;
    *gid = peer.gid;
    return result;
}

int _NSGetExecutablePath(char *path, uint32_t *size) {
    strncpy(path, "/proc/self/exe", *size);
    return 0;
}

int mach_timebase_info(mach_timebase_info_data_t *tick) {
    *tick = (mach_timebase_info_data_t){TICK_NUMERATOR, TICK_DENOMINATOR};
    return 0;
}

int launch_activate_socket(const char *name, int **fds, size_t *count) {
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    AUTO_CLOSE int machine = machine_ask((const char *[]){"activate", name, NULL}, -1, &reply, &error);
    if (machine < 0)
        return error.code;
    *fds = memory_allocate(*count = 1, sizeof **fds);
    **fds = wire_take_descriptor(&reply);
    return 0;
}

int mbr_uid_to_uuid(uid_t uid, unsigned char uuid[UUID_SIZE]) {
    memcpy(memset(uuid, 0, UUID_SIZE), &uid, sizeof uid);
    return 0;
}

int mbr_gid_to_uuid(gid_t gid, unsigned char uuid[UUID_SIZE]) {
    return mbr_uid_to_uuid(gid, uuid);
}

int mbr_check_membership(const unsigned char user[UUID_SIZE], const unsigned char group[UUID_SIZE], int *is_member) {
    uid_t uid = 0;
    gid_t gid = 0, groups[256];
    memcpy(&uid, user, sizeof uid);
    memcpy(&gid, group, sizeof gid);
    // As on macOS, this leaves alone what an earlier getpwnam returned.
    char text[4096];
    struct passwd entry, *found = NULL;
    int count = COUNT_OF(groups);
    if (getpwuid_r(uid, &entry, text, sizeof text, &found) != 0 || !found ||
        getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) < 0)
        return ENOENT;
    for (*is_member = 0; count > 0; count--)
        *is_member |= groups[count - 1] == gid;
    return 0;
}

// False for a zombie.
static bool read_process(pid_t pid, uint64_t fields[FIELDS]) {
    AUTO_FREE char *path = string_format("/proc/%d/stat", pid);
    AUTO_BUFFER Buffer text = {0};
    char *at = file_read(AT_FDCWD, path, 4096, &text, &(Error){0}) ? strrchr(buffer_text(&text), ')') : NULL;
    errno = ESRCH;
    if (!at || at[2] == 'Z')
        return false;
    at += strlen(") S");
    for (int i = 1; i < FIELDS; i++)
        fields[i] = strtoull(at, &at, 10);
    return true;
}

int proc_listpids(uint32_t type, uint32_t uid, void *buffer, int size) {
    AUTO_FOLDER DIR *listing = opendir("/proc");
    int used = 0, saved = errno;
    for (const char *name = NULL; (name = folder_next(listing)) && (!buffer || used < size);) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        struct stat status;
        if (pid <= 0 || fstatat(dirfd(listing), name, &status, 0) != 0)
            continue;
        if (type != PROC_ALL_PIDS && status.st_uid != uid)
            continue;
        if (buffer)
            memcpy((char *)buffer + used, &pid, sizeof pid);
        used += sizeof pid;
    }
    errno = saved;
    return used;
}

// Asks the size of the kernel's table, since /proc/self/fd is closed to a process that has just changed its user.
static int list_descriptors(struct proc_fdinfo *list, int size) {
    char text[4096] = "";
    int status = open("/proc/self/status", O_RDONLY | O_CLOEXEC), used = 0;
    const char *field = read(status, text, sizeof text - 1) > 0 ? strstr(text, "FDSize:") : NULL;
    close(status);
    for (int fd = 0, end = field ? (int)strtol(field + strlen("FDSize:"), NULL, 10) : 0; fd < end && used < size;
         fd++) {
        struct stat file;
        if (fstat(fd, &file) != 0)
            continue;
        *list++ = (struct proc_fdinfo){fd, S_ISSOCK(file.st_mode) ? PROX_FDTYPE_SOCKET : PROX_FDTYPE_VNODE};
        used += sizeof *list;
    }
    return used;
}

int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size) {
    uint64_t fields[FIELDS];
    if (flavor == PROC_PIDLISTFDS && pid == getpid() && buffer)
        return list_descriptors(buffer, size);
    if (flavor == PROC_PIDTASKALLINFO)
        return processes_describe(pid, buffer);
    if (flavor != PROC_PIDT_SHORTBSDINFO)
        return open_files_describe(pid, flavor, argument, buffer, size);
    if (!read_process(pid, fields))
        return 0;
    ((struct proc_bsdshortinfo *)buffer)->pbsi_ppid = (uint32_t)fields[PARENT];
    return size;
}

int proc_pid_rusage(int pid, int flavor, rusage_info_t *buffer) {
    uint64_t fields[FIELDS], scale = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK) * TICK_DENOMINATOR / TICK_NUMERATOR;
    if (!read_process(pid, fields))
        return -1;
    *(struct rusage_info_v1 *)buffer = (struct rusage_info_v1){
        fields[USER_TIME] * scale, fields[SYSTEM_TIME] * scale, fields[CHILD_USER_TIME] * scale,
        fields[CHILD_SYSTEM_TIME] * scale, fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE)};
    return 0;
}

// The one part of lib/confine/darwin/acl.c that its Linux twin has no need of.
bool acl_grant_passage(int folder, uid_t account, bool may_list, Error *error) {
    char path[PATH_MAX];
    AUTO_FREE char *entry = string_format("user:%u:%s", account, may_list ? "rx" : "x");
    return (platform_descriptor_path(folder, path) || error_errno(error, "cannot find the folder")) &&
           process_run((const char *[]){"setfacl", "--modify", entry, "--", path, NULL}, error);
}
