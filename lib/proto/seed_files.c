#include "lib/proto/seed_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void seed_files_add(SeedFiles *all, const char *path, mode_t mode, const Buffer *contents) {
    all->items = memory_resize(all->items, all->count + 1, sizeof *all->items);
    SeedFile *added = &all->items[all->count++];
    *added = (SeedFile){string_copy(path), mode};
    buffer_append(&added->contents, buffer_text(contents), contents->length);
}

void seed_files_add_text(SeedFiles *all, const char *path, mode_t mode, const char *text) {
    seed_files_add(all, path, mode, &(Buffer){(char *)text, strlen(text)});
}

void seed_files_put(Message *message, const SeedFiles *all) {
    wire_put_list(message, &all->variables);
    wire_put_number(message, all->count);
    for (size_t i = 0; i < all->count; i++) {
        wire_put_text(message, all->items[i].path);
        wire_put_number(message, all->items[i].mode);
        wire_put_bytes(message, buffer_text(&all->items[i].contents), all->items[i].contents.length);
    }
}

void seed_files_get(Message *message, SeedFiles *all) {
    wire_get_list(message, &all->variables);
    uint64_t count = wire_get_number(message, 2 * (uint64_t)SEED_FILES_MOST_FILES);
    for (uint64_t i = 0; i < count && !message->malformed; i++) {
        const char *path = wire_get_text(message);
        mode_t mode = (mode_t)wire_get_number(message, S_IFLNK);
        Buffer contents = {0};
        contents.data = (char *)wire_get_bytes(message, &contents.length);
        seed_files_add(all, path, mode, &contents);
    }
}

void seed_files_free(SeedFiles *all) {
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].path);
        buffer_free(&all->items[i].contents);
    }
    free(all->items);
    list_free(&all->variables);
    *all = (SeedFiles){0};
}

static bool matches(const char *path, mode_t mode, const Buffer *contents) {
    AUTO_BUFFER Buffer found = {0};
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    // A link never replaces a folder that the account has filled itself.
    if ((S_ISLNK(mode) && S_ISDIR(status.st_mode)) || (size_t)status.st_size != contents->length)
        return S_ISLNK(mode) && S_ISDIR(status.st_mode);
    if (S_ISLNK(mode))
        buffer_commit(&found, readlink(path, buffer_reserve(&found, PATH_MAX), PATH_MAX) > 0 ? contents->length : 0);
    else if (!((status.st_mode ^ mode) & S_IRWXU))
        file_read(AT_FDCWD, path, contents->length, &found, &(Error){0});
    return text_buffers_equal(&found, contents);
}

static void make_parents(const char *path) {
    AUTO_FREE char *parent = string_copy(path);
    if (path_go_up(parent) && mkdir(parent, 0755) != 0 && errno == ENOENT) {
        make_parents(parent);
        mkdir(parent, 0755);
    }
}

bool seed_file_write(const char *path, mode_t mode, const Buffer *contents, Error *error) {
    if (matches(path, mode, contents))
        return true;
    make_parents(path);
    // Sessions that share the home may start together, each with the same process ID.
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    AUTO_FREE char *draft = string_format("%s.%lx", path, (unsigned long)now.tv_nsec);
    AUTO_CLOSE int fd = S_ISLNK(mode) ? -1 : open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
    bool drafted = S_ISLNK(mode) ? symlink(buffer_text(contents), draft) == 0
                                 : fd >= 0 && descriptor_write_all(fd, contents->data, contents->length);
    if (drafted && rename(draft, path) == 0)
        return true;
    error_errno(error, "cannot write %s", path);
    unlink(draft);
    return false;
}

static void append_expanded(Buffer *text, const char *path, size_t length, const StringList *environment) {
    bool is_short = length >= 2 && path[1] == '/' && strchr("~@", path[0]);
    if (is_short && path[0] == '~')
        buffer_append_text(text, variables_get(environment, "HOME"));
    else if (is_short)
        text_append(text, "%s/" SEED_FILES_FOLDER, variables_get(environment, "AGENT_ROOT"));
    buffer_append(text, path + is_short, length - is_short);
}

static void set_default(const char *assignment, StringList *environment) {
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(assignment, "="), assignment);
    AUTO_BUFFER Buffer value = {0};
    for (const char *at = assignment + strlen(name); *at;) {
        size_t length = strcspn(++at, ":");
        append_expanded(&value, at, length, environment);
        at += length;
        buffer_append(&value, at, *at != '\0');
    }
    if (!variables_get(environment, name))
        variables_set(environment, name, buffer_text(&value));
}

static void fill_in(const SeedFile *furnishing, const StringList *environment, Buffer *filled) {
    const char *at = buffer_text(&furnishing->contents), *end = at + furnishing->contents.length, *mark = NULL;
    while (furnishing->path[0] == '@' && (mark = strstr(at, SEED_FILES_ROOT_MARK))) {
        buffer_append(filled, at, (size_t)(mark - at));
        buffer_append_text(filled, variables_get(environment, "AGENT_ROOT"));
        at = mark + strlen(SEED_FILES_ROOT_MARK);
    }
    buffer_append(filled, at, (size_t)(end - at));
}

void seed_files_install(const SeedFiles *all, StringList *environment) {
    for (size_t i = 0; i < all->variables.count; i++)
        set_default(all->variables.items[i], environment);
    for (const SeedFile *each = all->items; each && each < all->items + all->count; each++) {
        AUTO_BUFFER Buffer path = {0}, contents = {0};
        fill_in(each, environment, &contents);
        append_expanded(&path, each->path, strlen(each->path), environment);
        Error error;
        if (!seed_file_write(buffer_text(&path), each->mode, &contents, &error)) {
            AUTO_FREE char *warning = text_escape(error.message);
            dprintf(STDERR_FILENO, "sandvault: %s\n", warning);
        }
    }
}
