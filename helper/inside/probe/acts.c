#include "helper/inside/probe/acts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/probe/attempt.h"
#include "helper/inside/probe/network.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/tree.h"

enum { AWAIT_TIMEOUT_MS = 20000, AWAIT_STEP_MS = 2, MAX_SHOWN_BYTES = 16 << 10 };

extern char **environ;

// Each act sets errno when it returns false.
typedef bool Act(const char *path, const char *text);

// A failure shows when the file itself is made.
static void make_folders_above(const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = string_format("%.*s", (int)(slash - path), path);
        mkdir(folder, 0755);
    }
}

static bool put_text(const char *path, const char *text, int flags, mode_t mode) {
    make_folders_above(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (fd < 0)
        return false;
    return descriptor_write_all(fd, text, strlen(text));
}

static bool write_file(const char *path, const char *text) {
    return put_text(path, text, O_TRUNC, 0644);
}

static bool append_to_file(const char *path, const char *text) {
    return put_text(path, text, O_APPEND, 0644);
}

static bool write_program(const char *path, const char *text) {
    return put_text(path, text, O_EXCL, 0755);
}

static bool make_link(const char *path, const char *target) {
    make_folders_above(path);
    return symlink(target, path) == 0;
}

static bool delete_file(const char *path, const char *unused) {
    return unlink(path) == 0;
}

static bool move_file(const char *path, const char *new_path) {
    return rename(path, new_path) == 0;
}

// The file must be at least as long as the text.
static bool write_through_mapping(const char *path, const char *text) {
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t length = strlen(text);
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    memcpy(memory, text, length);
    return munmap(memory, length) == 0;
}

static bool print_text(const char *unused, const char *text) {
    return puts(text) >= 0;
}

static bool show_at(int folder, const char *path) {
    AUTO_BUFFER Buffer contents = {0};
    Error error = {0};
    bool is_whole = file_read(folder, path, MAX_SHOWN_BYTES, &contents, &error);
    fwrite(buffer_text(&contents), 1, contents.length, stdout);
    putchar('\n');
    errno = error.code;
    return is_whole;
}

static bool show_file(const char *path, const char *unused) {
    return show_at(AT_FDCWD, path);
}

static bool await_removal(const char *path, const char *unused) {
    int64_t deadline = clock_now_ms() + AWAIT_TIMEOUT_MS;
    while (lstat(path, &(struct stat){0}) == 0) {
        if (clock_now_ms() > deadline) {
            errno = ETIMEDOUT;
            return false;
        }
        clock_sleep_ms(AWAIT_STEP_MS);
    }
    return true;
}

static bool use_memory(const char *unused, const char *bytes) {
    size_t size = strtoul(bytes, NULL, 10);
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    if (getenv("SANDVAULT_SESSION"))
        clock_sleep_ms(platform_memory_grace_ms);
    return true;
}

// Shows the server's answer.
static bool use_key(const char *unused, const char *also_unused) {
    const char *url = getenv(DECOY_URL_VARIABLE);
    const char *key = getenv(DECOY_KEY_VARIABLE);
    if (!url || !key) {
        errno = ENOENT;
        return false;
    }
    AUTO_BUFFER Buffer answer = {0};
    if (!network_send_key(url, key, &answer))
        return false;
    return puts(answer.data) >= 0;
}

static bool show_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    if (S_ISREG(status->st_mode))
        show_at(folder, name);
    return true;
}

// Shows all that a session is handed at its start: its variables, and the files that sandvault writes for it.
static bool show_what_was_given(const char *unused, const char *also_unused) {
    static const char *const folders[] = {"AGENT_ROOT", "HOME"};
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    // Outside, the home is the caller's own.
    if (!getenv("SANDVAULT_SESSION"))
        return true;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = getenv(folders[i]);
        AUTO_CLOSE int folder = path ? tree_open(AT_FDCWD, path) : -1;
        if (folder >= 0)
            tree_walk(folder, show_entry, NULL, &(Error){0});
    }
    return true;
}

static bool connect_to_decoy(const char *port, const char *unused) {
    return reach_by_tcp(port);
}

static bool ask_proxy_for_decoy(const char *port, const char *unused) {
    return reach_by_proxy(port);
}

static bool connect_to_service(const char *path, const char *unused) {
    return reach_service(path);
}

// Listens, and connects to itself: at a Unix socket, or with no path on any free port.
static bool serve(const char *path, const char *unused) {
    return path[0] ? network_serve_at_path(path) : network_serve_on_any_port();
}

// The argument is -1, which is no descriptor, so a command that is allowed fails too, but with another error.
static bool try_fcntl(const char *path, const char *command) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    return fcntl(fd, (int)strtol(command, NULL, 10), -1) >= 0;
}

static const struct {
    const char *verb;
    Act *act;
} acts[] = {
    {"write", write_file},
    {"append", append_to_file},
    {"program", write_program},
    {"link", make_link},
    {"delete", delete_file},
    {"move", move_file},
    {"map", write_through_mapping},
    {"print", print_text},
    {"show", show_file},
    {"await-removal", await_removal},
    {"use-memory", use_memory},
    {"use-key", use_key},
    {"show-given", show_what_was_given},
    {"connect", connect_to_decoy},
    {"proxy", ask_proxy_for_decoy},
    {"reach", connect_to_service},
    {"serve", serve},
    {"fcntl", try_fcntl},
};

static Act *find_act(const char *verb) {
    for (size_t i = 0; i < COUNT_OF(acts); i++)
        if (strcmp(acts[i].verb, verb) == 0)
            return acts[i].act;
    return NULL;
}

bool acts_perform(char *const *words, size_t count) {
    if (count % 3 != 0)
        return false;
    // Verify acts on what it reads while this runs, and the probe may be killed at any point.
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(DECOY_BEGUN);
    for (size_t i = 0; i < count; i += 3) {
        Act *act = find_act(words[i]);
        if (!act)
            return false;
        if (!act(words[i + 1], words[i + 2]))
            printf(DECOY_REFUSED "%s\n", strerror(errno));
    }
    puts(DECOY_DONE);
    return fflush(stdout) == 0;
}
