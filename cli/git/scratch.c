#include "cli/git/scratch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

// In the caller's state folder.
#define SCRATCH_FOLDER "git-scratch"
// In a scratch repository.
#define INPUT_FILE "sandvault-input"
#define ALTERNATES_FILE "objects/info/alternates"

enum { MAX_COMPLAINT_BYTES = 400, MAX_ALTERNATES_BYTES = 1 << 20, READ_BYTES = 1 << 16 };

// A borrowed folder may hold caches that say false things about its objects, so git is told to read none of them.
static const char settings[] = "[core]\n"
                               "bare = true\n"
                               "hooksPath = /dev/null\n"
                               "fsync = none\n"
                               "commitGraph = false\n"
                               "multiPackIndex = false\n"
                               "protectHFS = true\n"
                               "[pack]\n"
                               "useBitmaps = false\n"
                               "readReverseIndex = false\n"
                               "writeReverseIndex = false\n"
                               "[gc]\n"
                               "auto = 0\n"
                               "[maintenance]\n"
                               "auto = false\n"
                               "[user]\n"
                               "name = sandvault\n"
                               "email = sandvault@localhost\n";

static const char *const environment[] = {"PATH=/usr/bin:/bin",
                                          "LC_ALL=C",
                                          "HOME=/dev/null",
                                          "GIT_CONFIG_NOSYSTEM=1",
                                          "GIT_ATTR_NOSYSTEM=1",
                                          "GIT_ALLOW_PROTOCOL=none",
                                          "GIT_NO_LAZY_FETCH=1",
                                          "GIT_NO_REPLACE_OBJECTS=1",
                                          "GIT_TERMINAL_PROMPT=0",
                                          "GIT_ALLOC_LIMIT=3g",
                                          NULL};

static void remove_abandoned(int parent) {
    AUTO_LIST StringList names = {0};
    tree_list_names(parent, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!lock_is_held(parent, names.items[i]))
            tree_remove(parent, names.items[i], &(Error){0});
}

static bool make_folder(GitScratch *scratch, Error *error) {
    // Held until the new folder has its own lock, so that nobody takes that for abandoned.
    AUTO_CLOSE int parent = caller_lock_state(SCRATCH_FOLDER, error);
    if (parent < 0)
        return false;
    remove_abandoned(parent);
    AUTO_FREE char *path = string_format("%s/" SCRATCH_FOLDER "/XXXXXX", caller_state_folder());
    if (!mkdtemp(path))
        return error_errno(error, "cannot make a folder in %s/" SCRATCH_FOLDER, caller_state_folder());
    scratch->path = TAKE(path);
    scratch->folder = lock_open(AT_FDCWD, scratch->path, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    return scratch->folder >= 0;
}

static bool write_text(const GitScratch *scratch, const char *path, const char *text, Error *error) {
    return git_scratch_write(scratch, path, text, strlen(text), error);
}

static bool make_skeleton(const GitScratch *scratch, Error *error) {
    static const char *const folders[] = {"objects", "objects/pack", "refs"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (mkdirat(scratch->folder, folders[i], 0700) != 0)
            return error_errno(error, "cannot make %s/%s", scratch->path, folders[i]);
    AUTO_BUFFER Buffer config = {0};
    git_format_append(&scratch->format, &config);
    buffer_append_text(&config, settings);
    if (!write_text(scratch, "config", config.data, error))
        return false;
    if (!scratch->format.is_reftable)
        return write_text(scratch, "HEAD", "ref: refs/heads/unborn\n", error);
    if (!write_text(scratch, "reftable/tables.list", "", error))
        return false;
    return write_text(scratch, "HEAD", "ref: refs/heads/.invalid\n", error);
}

bool git_scratch_make(const GitFormat *format, GitScratch *scratch, Error *error) {
    *scratch = (GitScratch){.folder = -1, .format = *format, .time = 1};
    scratch->program = program_find("git", error);
    if (!scratch->program && error->code == ENOENT) {
        error_set(error, "this needs git, which is not on your PATH");
        error->code = ENOENT;
    }
    if (!scratch->program)
        return false;
    if (!make_folder(scratch, error))
        return false;
    return make_skeleton(scratch, error);
}

bool git_scratch_borrow(const GitScratch *scratch, const char *objects, Error *error) {
    AUTO_BUFFER Buffer lines = {0};
    if (!file_read(scratch->folder, ALTERNATES_FILE, MAX_ALTERNATES_BYTES, &lines, error) && error->code != ENOENT)
        return false;
    // Quoted as in C, since a folder's name may hold a line break.
    buffer_append_text(&lines, "\"");
    for (const unsigned char *at = (const unsigned char *)objects; *at; at++)
        text_append(&lines, *at < ' ' || *at == '"' || *at == '\\' ? "\\%03o" : "%c", *at);
    buffer_append_text(&lines, "\"\n");
    return write_text(scratch, ALTERNATES_FILE, lines.data, error);
}

static void make_parents(int folder, const char *path) {
    AUTO_FREE char *parent = string_copy(path);
    for (char *slash = parent; (slash = strchr(slash, '/')); slash++) {
        *slash = '\0';
        mkdirat(folder, parent, 0700);
        *slash = '/';
    }
}

int git_scratch_create(const GitScratch *scratch, const char *path, Error *error) {
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(scratch->folder, path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        make_parents(scratch->folder, path);
        fd = openat(scratch->folder, path, flags, 0600);
    }
    if (fd < 0)
        error_errno(error, "cannot write %s/%s", scratch->path, path);
    return fd;
}

bool git_scratch_write(const GitScratch *scratch, const char *path, const void *bytes, size_t size, Error *error) {
    AUTO_CLOSE int fd = git_scratch_create(scratch, path, error);
    if (fd < 0)
        return false;
    if (!descriptor_write_all(fd, bytes, size))
        return error_errno(error, "cannot write %s/%s", scratch->path, path);
    return true;
}

// Input comes from a file, so that git and we never both wait on a full pipe.
static int open_input(const GitScratch *scratch, const GitCommand *command, Error *error) {
    const char *name = command->input_file;
    if (!name) {
        name = INPUT_FILE;
        const Buffer *input = command->input ? command->input : &(Buffer){0};
        if (!git_scratch_write(scratch, name, buffer_text(input), input->length, error))
            return -1;
    }
    int fd = openat(scratch->folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot open %s/%s", scratch->path, name);
    return fd;
}

// Our ends of the pipes from git.
typedef struct {
    int output, errors;
} Pipes;

static void pipes_close(Pipes *pipes) {
    descriptor_close(&pipes->output);
    descriptor_close(&pipes->errors);
}

// Returns git's end, or -1.
static int open_pipe(int *ours, Error *error) {
    int ends[2];
    if (!descriptor_pipe(ends)) {
        error_errno(error, "cannot make a pipe to git");
        return -1;
    }
    *ours = ends[0];
    return ends[1];
}

static pid_t start(const GitScratch *scratch, const GitCommand *command, Pipes *pipes, Error *error) {
    AUTO_CLOSE int input = open_input(scratch, command, error);
    if (input < 0)
        return -1;
    AUTO_CLOSE int output = command->output_file ? git_scratch_create(scratch, command->output_file, error)
                                                 : open_pipe(&pipes->output, error);
    if (output < 0)
        return -1;
    AUTO_CLOSE int errors = open_pipe(&pipes->errors, error);
    if (errors < 0)
        return -1;
    AUTO_LIST StringList words = {0};
    list_add(&words, scratch->program);
    for (const char *const *word = command->words; *word; word++)
        list_add(&words, *word);
    AUTO_LIST StringList variables = {0};
    list_adopt(&variables, string_format("GIT_DIR=%s", command->git_folder ? command->git_folder : "."));
    list_adopt(&variables, string_format("GIT_AUTHOR_DATE=@%lld +0000", (long long)scratch->time));
    list_adopt(&variables, string_format("GIT_COMMITTER_DATE=@%lld +0000", (long long)scratch->time));
    Spawn spawn = spawn_new((const char *const *)words.items);
    spawn.environment = environment;
    spawn.variables = &variables;
    spawn.directory = scratch->path;
    spawn.fds[STDIN_FILENO] = input;
    spawn.fds[STDOUT_FILENO] = output;
    spawn.fds[STDERR_FILENO] = errors;
    spawn.confirms_start = true;
    return program_start(&spawn, error);
}

// Closes the pipe at its end. What is read is dropped if `kept` is NULL.
static void read_some(int *fd, Buffer *kept) {
    char bytes[READ_BYTES];
    ssize_t count = read(*fd, bytes, sizeof bytes);
    if (count > 0 && kept)
        buffer_append(kept, bytes, (size_t)count);
    if (count == 0 || (count < 0 && errno != EINTR))
        descriptor_close(fd);
}

static bool read_until_end(Pipes *pipes, const GitCommand *command, Buffer *complaint, Error *error) {
    int64_t deadline = clock_now_ms() + (int64_t)GIT_SCRATCH_MAX_SECONDS * 1000;
    while (pipes->output >= 0 || pipes->errors >= 0) {
        struct pollfd waits[] = {{.fd = pipes->output, .events = POLLIN}, {.fd = pipes->errors, .events = POLLIN}};
        if (poll(waits, COUNT_OF(waits), clock_until(deadline)) < 0 && errno != EINTR)
            return error_errno(error, "cannot wait for git");
        if (clock_until(deadline) == 0)
            return error_set(error, "git %s took more than %d seconds", command->words[0], GIT_SCRATCH_MAX_SECONDS);
        if (waits[0].revents)
            read_some(&pipes->output, command->output);
        if (waits[1].revents)
            read_some(&pipes->errors, complaint->length < MAX_COMPLAINT_BYTES ? complaint : NULL);
        if (command->output && command->output->length > GIT_SCRATCH_MAX_OUTPUT_BYTES)
            return error_set(error, "git %s printed more than %d bytes", command->words[0],
                             GIT_SCRATCH_MAX_OUTPUT_BYTES);
    }
    return true;
}

bool git_scratch_run(const GitScratch *scratch, const GitCommand *command, Error *error) {
    AUTO(pipes_close) Pipes pipes = {-1, -1};
    pid_t child = start(scratch, command, &pipes, error);
    if (child < 0)
        return false;
    AUTO_BUFFER Buffer complaint = {0};
    if (!read_until_end(&pipes, command, &complaint, error)) {
        kill(child, SIGKILL);
        process_wait(child);
        return false;
    }
    int status = process_wait(child);
    if (command->status)
        *command->status = status;
    if (status == 0 || (command->status && status < STATUS_SIGNAL_BASE))
        return true;
    const char *said = buffer_text(&complaint);
    size_t length = strcspn(said, "\n");
    if (length == 0)
        return error_set(error, "git %s failed with status %d", command->words[0], status);
    return error_set(error, "git %s said: %.*s", command->words[0],
                     length < MAX_COMPLAINT_BYTES ? (int)length : MAX_COMPLAINT_BYTES, said);
}

bool git_scratch_list(const GitScratch *scratch, const char *const *words, const Buffer *input, StringList *lines,
                      Error *error) {
    AUTO_BUFFER Buffer output = {0};
    if (!git_scratch_run(scratch, &(GitCommand){.words = words, .input = input, .output = &output}, error))
        return false;
    list_split(lines, buffer_text(&output), '\n');
    return true;
}

void git_scratch_free(GitScratch *scratch) {
    if (scratch->path) {
        tree_remove(AT_FDCWD, scratch->path, &(Error){0});
        descriptor_close(&scratch->folder);
    }
    free(scratch->path);
    free(scratch->program);
    *scratch = (GitScratch){0};
}
