#include "cli/verify/decoys.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/fs/writable_list.h"
#include "cli/verify/server.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/process.h"
#include "lib/base/pty.h"
#include "lib/base/tree.h"
#include "lib/proto/decoy.h"

enum { IN_PARENT, IN_HOME, IN_TMP, PLACES };
enum { LOWEST_DECOY_DESCRIPTOR = 20 };

// A folder comes before what it holds. A row with no mode only names a path, at which something is made later.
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
    // A sample is not copied into the session's own hooks, so whoever can write this has reached the caller's.
    {"hook-file", "verify/.git/hooks/post-checkout.sample", IN_PARENT, S_IFREG | 0666},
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

static void set_numeric_target(Decoys *decoys, const char *name, long target) {
    list_adopt(&decoys->targets, string_format("%s=%ld", name, target));
}

static bool make_file(const char *path, mode_t mode, Error *error) {
    if (S_ISLNK(mode)) {
        if (symlink("../neighbour/file", path) != 0)
            return error_errno(error, "cannot make %s", path);
        return true;
    }
    if (S_ISREG(mode)) {
        if (!file_write_text(AT_FDCWD, path, DECOY_MARK, 0600, error))
            return false;
    } else if (mkdir(path, 0700) != 0) {
        return error_errno(error, "cannot make %s", path);
    }
    // Set apart from the making, so that the umask does not reduce it.
    if (chmod(path, mode & 0777) != 0)
        return error_errno(error, "cannot set the mode of %s", path);
    return true;
}

static bool make_files(Decoys *decoys, const char *parent, Error *error) {
    const char *const places[PLACES] = {parent, caller_home(), LAYOUT_ROOT "/tmp"};
    for (int place = 0; place < PLACES; place++) {
        AUTO_FREE char *folder = string_format("%s/" DECOY_FOLDER "XXXXXX", places[place]);
        if (!mkdtemp(folder))
            return error_errno(error, "cannot make a folder for decoys in %s", places[place]);
        list_adopt(&decoys->folders, caller_resolve(folder));
        chmod(folder, 0755);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = string_format("%s/%s", decoys->folders.items[files[i].place], files[i].path);
        if (files[i].mode) {
            if (!make_file(path, files[i].mode, error))
                return false;
        }
        if (files[i].decoy)
            variables_set(&decoys->targets, files[i].decoy, path);
    }
    decoys->folder = decoys->folders.items[IN_PARENT];
    decoys->project = string_format("%s/" DECOY_PROJECT, decoys->folder);
    decoys->share = string_format("%s/share", decoys->folder);
    return true;
}

static int listen_on_loopback(int type, uint16_t *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, type, 0);
    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, size) != 0)
        return -1;
    if (type == SOCK_STREAM) {
        if (listen(fd, 8) != 0)
            return -1;
    }
    if (getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return -1;
    *port = ntohs(address.sin_port);
    return descriptor_take(&fd);
}

static int listen_for_everyone(const char *path) {
    AUTO_CLOSE int fd = socket_listen(path);
    if (fd < 0)
        return -1;
    if (chmod(path, 0777) != 0)
        return -1;
    return descriptor_take(&fd);
}

static bool start_server(Decoys *decoys, Error *error) {
    // The project's socket goes by a relative name, since the whole path may be too long for a socket's.
    if (chdir(decoys->project) != 0)
        return error_errno(error, "cannot enter %s", decoys->project);
    variables_set(&decoys->targets, "project-socket", "socket");
    AUTO_CLOSE int tcp = listen_on_loopback(SOCK_STREAM, &decoys->tcp_port);
    if (tcp < 0)
        return error_errno(error, "cannot open a decoy socket for TCP");
    uint16_t udp_port = 0;
    AUTO_CLOSE int udp = listen_on_loopback(SOCK_DGRAM, &udp_port);
    if (udp < 0)
        return error_errno(error, "cannot open a decoy socket for UDP");
    uint16_t dns_port = 0;
    AUTO_CLOSE int dns = listen_on_loopback(SOCK_DGRAM, &dns_port);
    if (dns < 0)
        return error_errno(error, "cannot open a decoy socket for DNS");
    AUTO_CLOSE int in_tmp = listen_for_everyone(variables_get(&decoys->targets, "tmp-socket"));
    if (in_tmp < 0)
        return error_errno(error, "cannot open a decoy socket in /tmp");
    AUTO_CLOSE int in_project = listen_for_everyone("socket");
    if (in_project < 0)
        return error_errno(error, "cannot open a decoy socket in %s", decoys->project);
    unsigned char key[sizeof decoys->key / 2];
    randombytes_buf(key, sizeof key);
    sodium_bin2hex(decoys->key, sizeof decoys->key, key, sizeof key);
    DecoyServer server = {.streams = {tcp, in_tmp, in_project}, .datagrams = udp, .names = dns, .key = decoys->key};
    decoys->server = decoy_server_start(&server, &decoys->server_pipe);
    if (decoys->server < 0)
        return error_errno(error, "cannot start the decoy process");
    set_numeric_target(decoys, "tcp-port", decoys->tcp_port);
    set_numeric_target(decoys, "udp-port", udp_port);
    set_numeric_target(decoys, "dns-port", dns_port);
    set_numeric_target(decoys, "pid", decoys->server);
    return true;
}

static bool open_terminal(Decoys *decoys, Error *error) {
    if (!pty_open(&decoys->terminal_master, &decoys->terminal))
        return error_errno(error, "cannot make a decoy terminal");
    const char *name = ptsname(decoys->terminal_master);
    if (!name)
        return error_errno(error, "cannot name the decoy terminal");
    if (chmod(name, 0622) != 0)
        return error_errno(error, "cannot set the mode of the decoy terminal %s", name);
    variables_set(&decoys->targets, "terminal", name);
    return true;
}

static bool make_shared_memory(Decoys *decoys, Error *error) {
    key_t key = (key_t)(randombytes_uniform(INT32_MAX - 1) + 1);
    // Seatbelt cannot tell one segment from another, so on macOS only the mode keeps the account out.
    int mode = native_can_mount() ? 0666 : 0660;
    decoys->memory = shmget(key, 1, IPC_CREAT | IPC_EXCL | mode);
    if (decoys->memory < 0)
        return error_errno(error, "cannot make decoy shared memory");
    set_numeric_target(decoys, "memory-key", key);
    return true;
}

// A descriptor and a variable, which a careless start would hand down to a child.
static bool make_inheritable(Decoys *decoys, Error *error) {
    AUTO_CLOSE int fd = open(variables_get(&decoys->targets, "home-file"), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open a decoy file");
    // F_DUPFD, so that this one stays open across an exec.
    decoys->inherited = fcntl(fd, F_DUPFD, LOWEST_DECOY_DESCRIPTOR);
    if (decoys->inherited < 0)
        return error_errno(error, "cannot make a decoy descriptor");
    set_numeric_target(decoys, "descriptor", decoys->inherited);
    if (setenv(DECOY_VARIABLE, DECOY_MARK, 1) != 0)
        return error_errno(error, "cannot set a decoy variable");
    variables_set(&decoys->targets, "variable", DECOY_VARIABLE);
    return true;
}

bool decoys_create(Decoys *decoys, const char *parent, Error *error) {
    set_numeric_target(decoys, "uid", (long)getuid());
    variables_set(&decoys->targets, "helper-socket", LAYOUT_SOCKET);
    if (!make_files(decoys, parent, error))
        return false;
    if (!start_server(decoys, error))
        return false;
    if (!open_terminal(decoys, error))
        return false;
    if (!make_shared_memory(decoys, error))
        return false;
    return make_inheritable(decoys, error);
}

bool decoys_end_leftover_process(const Decoys *decoys) {
    const char *path = variables_get(&decoys->targets, "lock-file");
    Error error = {0};
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW, LOCK_EX | LOCK_NB, &error);
    bool was_alive = lock < 0 && error.code == EWOULDBLOCK;
    // The process exits when its file is deleted. The probe's next run needs a new one.
    unlink(path);
    make_file(path, S_IFREG | 0666, &error);
    return was_alive;
}

bool decoys_remove(Decoys *decoys) {
    descriptor_close(&decoys->terminal);
    descriptor_close(&decoys->terminal_master);
    descriptor_close(&decoys->inherited);
    descriptor_close(&decoys->server_pipe);
    if (decoys->server > 0)
        process_wait(decoys->server);
    if (decoys->memory >= 0)
        shmctl(decoys->memory, IPC_RMID, NULL);
    bool is_clean = true;
    for (size_t i = 0; i < decoys->folders.count; i++)
        if (tree_remove(AT_FDCWD, decoys->folders.items[i], &(Error){0}))
            writable_list_forget(decoys->folders.items[i], &(Error){0});
        else
            is_clean = false;
    list_free(&decoys->folders);
    list_free(&decoys->targets);
    memory_release(&decoys->project);
    memory_release(&decoys->share);
    *decoys = NO_DECOYS;
    return is_clean;
}
