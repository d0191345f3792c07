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

#include "helper/root/linux/mount.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

// How many files the guest makes in /run, which do not count against the agent.
enum { GUEST_FILES = 9 };

typedef struct {
    const char *path;
    mode_t mode;
    unsigned major, minor; // of a device
    const char *text;      // a link's target, or a file's contents
} Node;

static const Node nodes[] = {
    {"/tmp", S_IFDIR | 01777},
    {"/var", S_IFDIR | 0755},
    {"/var/tmp", S_IFDIR | 01777},
    {"/var/run", S_IFLNK, .text = "../run"},
    {"/var/lock", S_IFLNK, .text = "../run/lock"},
    {"/run", S_IFDIR | 01777},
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
    {ROOTFS_PRIVATE, S_IFDIR | 0700},
    {ROOTFS_PINS, S_IFDIR | 0700},
    {ROOTFS_BLANK_FOLDER, S_IFDIR},
    {ROOTFS_BLANK_FILE, S_IFREG},
    {ROOTFS_PRIVATE "/hosts", S_IFREG | 0644, .text = "127.0.0.1 localhost " LAYOUT_HOST_NAME "\n::1 localhost\n"},
    {ROOTFS_PRIVATE "/resolv.conf", S_IFREG | 0644, .text = "nameserver 127.0.0.53\n"},
};

// Each is the namespace's own instance, and shows nothing of the host's processes, network or terminals.
static const struct {
    const char *type, *path, *options;
    unsigned long flags;
} file_systems[] = {
    {"proc", "/proc", NULL, MS_NODEV},
    {"sysfs", "/sys", NULL, MS_NODEV | MS_RDONLY},
    {"devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0600,max=128"},
    // Apart from the root's, so that an agent who fills that one cannot keep a folder from being pinned.
    {"tmpfs", ROOTFS_PINS, "mode=0700", MS_NODEV},
};

// Those that the host lacks are left out.
static const char *const system_paths[] = {LAYOUT_SYSTEM_PATHS};

// What the host's /etc has that the session must not use, and what it sees there instead.
static const struct {
    const char *path, *replacement;
} replaced[] = {
    {"/etc/hosts", ROOTFS_PRIVATE "/hosts"},
    {"/etc/resolv.conf", ROOTFS_PRIVATE "/resolv.conf"},
    {LAYOUT_CONFIG, ROOTFS_BLANK_FOLDER},
};

// While the new root is being built it is the working directory, and absolute paths still lead to the host's.
static const char *in_new_root(const char *path) {
    return path + 1;
}

static bool make_node(const Node *node, Error *error) {
    const char *path = in_new_root(node->path);
    int result = 0;
    if (S_ISDIR(node->mode))
        result = mkdir(path, node->mode & 07777);
    else if (S_ISLNK(node->mode))
        result = symlink(node->text, path);
    else
        result = mknod(path, node->mode, makedev(node->major, node->minor));
    if (result != 0)
        return error_errno(error, "cannot make %s", node->path);
    if (S_ISREG(node->mode) && node->text)
        return file_write_text(AT_FDCWD, path, node->text, 0, error);
    return true;
}

static bool mount_system_path(const char *path, Error *error) {
    // Where /bin is a link into /usr, it is the same link inside.
    char target[PATH_MAX] = "";
    bool is_top_level = !strchr(path + 1, '/');
    if (is_top_level && readlink(path, target, sizeof target - 1) > 0) {
        if (symlink(target, in_new_root(path)) != 0)
            return error_errno(error, "cannot link %s", path);
        return true;
    }
    AUTO_CLOSE int source = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (source < 0 && errno == ENOENT)
        return true;
    if (source < 0)
        return error_errno(error, "cannot open %s", path);
    AUTO_CLOSE int clone = mount_clone(source, false, error);
    if (clone < 0)
        return error_wrap(error, "cannot mount %s", path);
    if (!mount_attach(clone, ".", path, error))
        return error_wrap(error, "cannot mount %s", path);
    return true;
}

static bool fill_new_root(Error *error) {
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        if (!make_node(&nodes[i], error))
            return false;
    for (size_t i = 0; i < COUNT_OF(file_systems); i++) {
        const char *type = file_systems[i].type;
        unsigned long flags = file_systems[i].flags | MS_NOSUID | MS_NOEXEC;
        if (mount(type, in_new_root(file_systems[i].path), type, flags, file_systems[i].options) != 0)
            return error_errno(error, "cannot mount %s", file_systems[i].path);
    }
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        if (!mount_system_path(system_paths[i], error))
            return false;
    return true;
}

static bool set_up_network(Error *error) {
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_errno(error, "cannot make a socket");
    if (ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) != 0)
        return error_errno(error, "cannot set up loopback");
    if (sethostname(LAYOUT_HOST_NAME, strlen(LAYOUT_HOST_NAME)) != 0)
        return error_errno(error, "cannot set the host name");
    // The network is the session's own, so the agent may listen on any port of it.
    return file_write_text(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", 0, error);
}

bool rootfs_build(Error *error) {
    umask(0);
    // From here on, no mount of ours reaches the host, and none of the host's reaches us.
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return error_errno(error, "cannot make the mounts private");
    // Any folder would do to build on, since the mount is seen in this namespace alone.
    if (mount("sandvault", LAYOUT_RUN, "tmpfs", MS_NOSUID, "mode=0755") != 0)
        return error_errno(error, "cannot mount the new root");
    if (chdir(LAYOUT_RUN) != 0)
        return error_errno(error, "cannot enter the new root");
    if (!fill_new_root(error))
        return false;
    // Given the same folder twice, pivot_root leaves the old root mounted on top of the new. Unmounting that takes the
    // rest of the host out of the namespace.
    if (syscall(SYS_pivot_root, ".", ".") != 0)
        return error_errno(error, "cannot move into the new root");
    if (umount2(".", MNT_DETACH) != 0)
        return error_errno(error, "cannot detach the host's root");
    if (chdir("/") != 0)
        return error_errno(error, "cannot change to the new root");
    return set_up_network(error);
}

bool rootfs_finish(uid_t account, Error *error) {
    // These are not mounted ahead of time, because a mount on a file is lost when the host replaces that file.
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        AUTO_CLOSE int target = open(replaced[i].path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (target < 0 && errno == ENOENT)
            continue;
        if (target < 0)
            return error_errno(error, "cannot open %s", replaced[i].path);
        if (!mount_over(target, replaced[i].replacement, error))
            return error_wrap(error, "cannot cover %s", replaced[i].path);
    }
    if (chown(ROOTFS_AGENT_ROOT, account, account) != 0)
        return error_errno(error, "cannot make the session's folder");
    return true;
}

// The host's own node would still refuse the account. So this makes another, in a folder that only root can enter, and
// returns a mount of it that allows devices. That the caller opened the device shows their right to it.
static int clone_device(const struct stat *status, Error *error) {
    AUTO_FREE char *node =
        string_format(ROOTFS_PRIVATE "/%jx-%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    // If either of these fails, so does the next call, or the account's opening of the node.
    mknod(node, status->st_mode & S_IFMT, status->st_rdev);
    chmod(node, 0666);
    int clone = (int)syscall(SYS_open_tree, AT_FDCWD, node, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (clone < 0)
        error_errno(error, "cannot make a node for the device");
    return clone;
}

bool rootfs_mount(int source, const char *path, bool is_writable, Error *error) {
    // Masks are made from what root's own folder holds, so nothing may cover that.
    if (!path_is_plain(path) || path_overlaps(path, ROOTFS_PRIVATE))
        return error_set(error, "nothing can be mounted there");
    struct stat status;
    if (fstat(source, &status) != 0)
        return error_errno(error, "cannot examine it");
    bool is_open_both_ways = (fcntl(source, F_GETFL) & (O_PATH | O_ACCMODE)) == O_RDWR;
    bool is_device = is_open_both_ways && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
    // For anything else, the kernel clones only a mount of this namespace, and keeps one read-only that is so already.
    AUTO_CLOSE int clone = is_device ? clone_device(&status, error) : mount_clone(source, is_writable, error);
    if (clone < 0)
        return false;
    return mount_attach(clone, "/", path, error);
}

bool rootfs_limit(const Limits *limits, Error *error) {
    uintmax_t max_bytes = limits->max[LIMIT_DISK];
    uintmax_t max_files = limits->max[LIMIT_FILES];
    if (max_bytes == 0 && max_files == 0)
        return true;
    struct statvfs now;
    if (statvfs("/", &now) != 0)
        return error_errno(error, "cannot measure the session's disk");
    // A limit is on top of what is there already. Where there is none, the tmpfs keeps its size.
    uintmax_t used_bytes = (now.f_blocks - now.f_bfree) * now.f_frsize;
    uintmax_t used_files = now.f_files - now.f_ffree + GUEST_FILES;
    uintmax_t size = max_bytes ? used_bytes + max_bytes : now.f_blocks * now.f_frsize;
    uintmax_t inodes = max_files ? used_files + max_files : now.f_files;
    AUTO_FREE char *options = string_format("size=%ju,nr_inodes=%ju", size, inodes);
    if (mount(NULL, "/", NULL, MS_REMOUNT | MS_NOSUID, options) != 0)
        return error_errno(error, "cannot limit the disk");
    return true;
}
