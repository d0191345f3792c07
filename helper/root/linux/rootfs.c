#include "helper/root/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "helper/root/linux/mounts.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"

#define HOST_NAME "sandvault"

enum { GUEST_FILES = 4 }; // that it makes in AGENT_ROOT

// Every path here is absolute. While the root is built it is the working directory, so they are used without the slash.
static const struct {
    const char *path;
    mode_t mode;
    unsigned major, minor;
    const char *text; // a link's target, or a file's contents
} nodes[] = {
    {"/tmp", S_IFDIR | 01777},
    {"/var", S_IFDIR | 0755},
    {"/var/tmp", S_IFDIR | 01777},
    {"/var/run", S_IFLNK, .text = "../run"},
    {"/run", S_IFDIR | 0755},
    {"/proc", S_IFDIR | 0555},
    {"/sys", S_IFDIR | 0555},
    {"/dev", S_IFDIR | 0755},
    {"/dev/pts", S_IFDIR | 0755},
    {"/dev/shm", S_IFDIR | 01777},
    {"/dev/null", S_IFCHR | 0666, 1, 3},
    {"/dev/zero", S_IFCHR | 0666, 1, 5},
    {"/dev/full", S_IFCHR | 0666, 1, 7},
    {"/dev/random", S_IFCHR | 0666, 1, 8},
    {"/dev/urandom", S_IFCHR | 0666, 1, 9},
    {"/dev/tty", S_IFCHR | 0666, 5, 0},
    {"/dev/ptmx", S_IFLNK, .text = "pts/ptmx"},
    {"/dev/fd", S_IFLNK, .text = "/proc/self/fd"},
    {"/dev/stdin", S_IFLNK, .text = "/proc/self/fd/0"},
    {"/dev/stdout", S_IFLNK, .text = "/proc/self/fd/1"},
    {"/dev/stderr", S_IFLNK, .text = "/proc/self/fd/2"},
    {ROOTFS_AGENT_ROOT, S_IFDIR | 0700},
    {ROOTFS_MASKS, S_IFDIR | 0700},
    {ROOTFS_BLANK_FOLDER, S_IFDIR},
    {ROOTFS_BLANK_FILE, S_IFREG},
    {ROOTFS_MASKS "/hosts", S_IFREG | 0644, .text = "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n"},
    {ROOTFS_MASKS "/resolv.conf", S_IFREG | 0644, .text = "nameserver 127.0.0.53\n"},
};

static const struct {
    const char *type, *path, *options;
    unsigned long flags;
} file_systems[] = {
    {"proc", "/proc", NULL, MS_NODEV},
    {"sysfs", "/sys", NULL, MS_NODEV | MS_RDONLY},
    {"devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0600,max=128"},
};

// Those that the host lacks are left out.
static const char *const system_paths[] = {LAYOUT_SYSTEM_PATHS};

static const struct {
    const char *path, *mask;
} replaced[] = {
    {"/etc/hosts", ROOTFS_MASKS "/hosts"},
    {"/etc/resolv.conf", ROOTFS_MASKS "/resolv.conf"},
    {LAYOUT_CONFIG, ROOTFS_BLANK_FOLDER},
};

static bool make_nodes(Error *error) {
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        const char *path = nodes[i].path + 1;
        mode_t mode = nodes[i].mode;
        if (S_ISDIR(mode)   ? mkdir(path, mode & 07777)
            : S_ISLNK(mode) ? symlink(nodes[i].text, path)
                            : mknod(path, mode, makedev(nodes[i].major, nodes[i].minor)))
            return error_errno(error, "cannot make %s", nodes[i].path);
        if (S_ISREG(mode) && nodes[i].text && !file_write_text(AT_FDCWD, path, nodes[i].text, 0, error))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(file_systems); i++)
        if (mount(file_systems[i].type, file_systems[i].path + 1, file_systems[i].type,
                  file_systems[i].flags | MS_NOSUID | MS_NOEXEC, file_systems[i].options) != 0)
            return error_errno(error, "cannot mount %s", file_systems[i].path);
    return true;
}

static bool bind_system_path(const char *path, Error *error) {
    char target[PATH_MAX] = "";
    if (!strchr(path + 1, '/') && readlink(path, target, sizeof target - 1) > 0)
        return symlink(target, path + 1) == 0 || error_errno(error, "cannot link %s", path);
    AUTO_CLOSE int source = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (source < 0)
        return errno == ENOENT || error_errno(error, "cannot open %s", path);
    AUTO_CLOSE int tree = mount_clone(source, false);
    return (tree >= 0 && mount_attach(tree, ".", path)) || error_errno(error, "cannot mount %s", path);
}

static bool raise_loopback(Error *error) {
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) != 0 ||
        sethostname(HOST_NAME, strlen(HOST_NAME)) != 0)
        return error_errno(error, "cannot set up loopback");
    return file_write_text(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", 0, error);
}

bool rootfs_build(Error *error) {
    umask(0);
    // Any folder would do to build on: the mount is seen in this namespace alone.
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("sandvault", LAYOUT_RUN, "tmpfs", MS_NOSUID, "mode=0755") != 0 || chdir(LAYOUT_RUN) != 0)
        return error_errno(error, "cannot mount the new root");
    if (!make_nodes(error))
        return false;
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        if (!bind_system_path(system_paths[i], error))
            return false;
    if (syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)
        return error_errno(error, "cannot move into the new root");
    return raise_loopback(error);
}

bool rootfs_finish(uid_t account, Error *error) {
    // Not ahead of time: a mount on a file is lost when the host replaces the file.
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        AUTO_CLOSE int target = open(replaced[i].path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (target >= 0 && !mount_over(target, replaced[i].mask))
            return error_errno(error, "cannot cover %s", replaced[i].path);
    }
    return chown(ROOTFS_AGENT_ROOT, account, account) == 0 || error_errno(error, "cannot make the session's folder");
}

bool rootfs_limit(const Limits *limits, Error *error) {
    uintmax_t bytes = limits->most[LIMIT_DISK], files = limits->most[LIMIT_FILES];
    struct statvfs now;
    if ((!bytes && !files) || statvfs("/", &now) != 0)
        return (!bytes && !files) || error_errno(error, "cannot measure the session's disk");
    bytes = bytes ? bytes + (now.f_blocks - now.f_bfree) * now.f_frsize : now.f_blocks * now.f_frsize;
    files = files ? files + now.f_files - now.f_ffree + GUEST_FILES : now.f_files;
    AUTO_FREE char *options = string_format("size=%ju,nr_inodes=%ju", bytes, files);
    return mount(NULL, "/", NULL, MS_REMOUNT | MS_NOSUID, options) == 0 || error_errno(error, "cannot limit the disk");
}
