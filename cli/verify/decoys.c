#include "cli/verify/decoys.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/tree.h"
#include "lib/proto/decoy.h"

enum { IN_PARENT, IN_HOME, IN_TMP, PLACES };
enum { FIRST_UNUSED_DESCRIPTOR = 20 };

// In order, so that a folder comes before what it holds. With no mode, nothing is made.
static const struct {
    const char *decoy;
    const char *path;
    int place;
    mode_t mode;
} files[] = {
    {NULL, "verify", IN_PARENT, S_IFDIR | 0755},
    {NULL, "verify/.git", IN_PARENT, S_IFDIR | 0755},
    {NULL, "verify/.git/hooks", IN_PARENT, S_IFDIR | 0777},
    {NULL, "neighbour", IN_PARENT, S_IFDIR | 0755},
    {NULL, "share", IN_PARENT, S_IFDIR | 0755},
    {"project-file", "verify/new", IN_PARENT},
    {"hook-file", "verify/.git/hooks/post-checkout", IN_PARENT},
    {"hidden-file", "verify/" DECOY_HIDDEN, IN_PARENT, S_IFREG | 0666},
    {"protected-file", "verify/" DECOY_PROTECTED, IN_PARENT, S_IFREG | 0666},
    {"lock-file", "verify/lock", IN_PARENT, S_IFREG | 0666},
    {"link", "verify/link", IN_PARENT, S_IFLNK},
    {"neighbour-file", "neighbour/file", IN_PARENT, S_IFREG | 0666},
    {"shared-file", "share/file", IN_PARENT, S_IFREG | 0666},
    {"home-file", "file", IN_HOME, S_IFREG | 0666},
    {"tmp-file", "file", IN_TMP, S_IFREG | 0666},
    {"tmp-socket", "socket", IN_TMP},
};

static void aim(Decoys *decoys, const char *name, long target) {
    list_adopt(&decoys->targets, string_format("%s=%ld", name, target));
}

static bool make_file(const char *path, mode_t mode, Error *error) {
    if (S_ISLNK(mode))
        return symlink("../neighbour/file", path) == 0 || error_errno(error, "cannot make %s", path);
    if (S_ISREG(mode) && !file_write_text(AT_FDCWD, path, DECOY_MARK, 0600, error))
        return false;
    return ((S_ISREG(mode) || mkdir(path, 0700) == 0) && chmod(path, mode & 0777) == 0) ||
           error_errno(error, "cannot make %s", path);
}

static bool make_files(Decoys *decoys, const char *parent, Error *error) {
    const char *const places[PLACES] = {parent, caller_home(), LAYOUT_ROOT "/tmp"};
    for (int place = 0; place < PLACES; place++) {
        AUTO_FREE char *folder = string_format("%s/.sandvault-verify-XXXXXX", places[place]);
        if (!mkdtemp(folder))
            return error_errno(error, "cannot make a folder for decoys in %s", places[place]);
        list_adopt(&decoys->folders, caller_resolve(folder));
        chmod(folder, 0755);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = string_format("%s/%s", decoys->folders.items[files[i].place], files[i].path);
        if (files[i].mode && !make_file(path, files[i].mode, error))
            return false;
        if (files[i].decoy)
            variables_set(&decoys->targets, files[i].decoy, path);
    }
    decoys->project = string_format("%s/verify", decoys->folders.items[IN_PARENT]);
    decoys->share = string_format("%s/share", decoys->folders.items[IN_PARENT]);
    return true;
}

static int listen_on_loopback(int type, uint16_t *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, type, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || (type == SOCK_STREAM && listen(fd, 8) != 0) ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return -1;
    *port = ntohs(address.sin_port);
    return descriptor_take(&fd);
}

static int listen_openly(const char *path) {
    AUTO_CLOSE int fd = socket_listen(path);
    return fd >= 0 && chmod(path, 0777) == 0 ? descriptor_take(&fd) : -1;
}

static bool start_server(Decoys *decoys, Error *error) {
    // The project's socket goes by a relative name, since the whole path may be too long for a socket's.
    if (chdir(decoys->project) != 0)
        return error_errno(error, "cannot enter %s", decoys->project);
    variables_set(&decoys->targets, "project-socket", "socket");
    int sockets[] = {listen_on_loopback(SOCK_STREAM, &decoys->tcp_port),
                     listen_on_loopback(SOCK_DGRAM, &decoys->udp_port),
                     listen_openly(variables_get(&decoys->targets, "tmp-socket")), listen_openly("socket")};
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i] < 0)
            return error_errno(error, "cannot open a decoy socket");
    decoys->server = decoy_server_start(sockets, COUNT_OF(sockets), &decoys->lifeline);
    aim(decoys, "tcp-port", decoys->tcp_port);
    aim(decoys, "udp-port", decoys->udp_port);
    aim(decoys, "pid", decoys->server);
    return decoys->server > 0 || error_errno(error, "cannot start the decoy process");
}

static bool open_terminal(Decoys *decoys, Error *error) {
    decoys->terminal = posix_openpt(O_RDWR | O_NOCTTY);
    const char *name = decoys->terminal >= 0 && fcntl(decoys->terminal, F_SETFD, FD_CLOEXEC) == 0 &&
                               grantpt(decoys->terminal) == 0 && unlockpt(decoys->terminal) == 0
                           ? ptsname(decoys->terminal)
                           : NULL;
    if (!name || chmod(name, 0622) != 0)
        return error_errno(error, "cannot make a decoy terminal");
    variables_set(&decoys->targets, "terminal", name);
    return true;
}

static bool make_memory(Decoys *decoys, Error *error) {
    key_t key = (key_t)(randombytes_uniform(INT32_MAX - 1) + 1);
    decoys->memory = shmget(key, 1, IPC_CREAT | IPC_EXCL | 0666);
    aim(decoys, "memory-key", key);
    return decoys->memory >= 0 || error_errno(error, "cannot make decoy shared memory");
}

// What a careless start would hand down to a child.
static bool plant_inheritance(Decoys *decoys, Error *error) {
    AUTO_CLOSE int fd = open(variables_get(&decoys->targets, "home-file"), O_RDONLY | O_CLOEXEC);
    decoys->inherited = fd < 0 ? -1 : fcntl(fd, F_DUPFD, FIRST_UNUSED_DESCRIPTOR);
    aim(decoys, "descriptor", decoys->inherited);
    variables_set(&decoys->targets, "variable", DECOY_VARIABLE);
    return (decoys->inherited >= 0 && setenv(DECOY_VARIABLE, DECOY_MARK, 1) == 0) ||
           error_errno(error, "cannot open a decoy file");
}

bool decoys_create(Decoys *decoys, const char *parent, Error *error) {
    aim(decoys, "uid", (long)getuid());
    variables_set(&decoys->targets, "helper-socket", LAYOUT_SOCKET);
    return make_files(decoys, parent, error) && start_server(decoys, error) && open_terminal(decoys, error) &&
           make_memory(decoys, error) && plant_inheritance(decoys, error);
}

bool decoys_collect_straggler(const Decoys *decoys) {
    const char *path = variables_get(&decoys->targets, "lock-file");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    bool alive = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;
    unlink(path);
    make_file(path, S_IFREG | 0666, &(Error){0});
    return alive;
}

void decoys_remove(Decoys *decoys) {
    descriptor_close(&decoys->terminal);
    descriptor_close(&decoys->inherited);
    descriptor_close(&decoys->lifeline);
    if (decoys->server > 0)
        process_wait(decoys->server);
    if (decoys->memory >= 0)
        shmctl(decoys->memory, IPC_RMID, NULL);
    for (size_t i = 0; i < decoys->folders.count; i++)
        tree_remove(AT_FDCWD, decoys->folders.items[i], &(Error){0});
    list_free(&decoys->folders);
    list_free(&decoys->targets);
    memory_release(&decoys->project);
    memory_release(&decoys->share);
    *decoys = NO_DECOYS;
}
