#include "lib/proto/seed_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void seed_files_add(SeedFiles *all, const char *path, mode_t mode, const Buffer *contents) {
    all->items = memory_resize(all->items, all->count + 1, sizeof *all->items);
    SeedFile *added = &all->items[all->count++];
    *added = (SeedFile){.path = string_copy(path), .mode = mode};
    buffer_append(&added->contents, buffer_text(contents), contents->length);
}

void seed_files_add_text(SeedFiles *all, const char *path, mode_t mode, const char *text) {
    seed_files_add(all, path, mode, &(Buffer){.data = (char *)text, .length = strlen(text)});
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
    uint64_t count = wire_get_number(message, 2 * (uint64_t)SEED_FILES_MAX_FILES);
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

static bool link_matches(const char *path, const Buffer *target) {
    char found[PATH_MAX];
    ssize_t length = readlink(path, found, sizeof found);
    return length > 0 && text_buffers_equal(&(Buffer){.data = found, .length = (size_t)length}, target);
}

// Whether what is at `path` should stay as it is.
static bool is_up_to_date(const char *path, mode_t mode, const Buffer *contents) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    if (mode & SEED_FILE_IF_MISSING)
        return true;
    // A link never replaces a folder that the account has filled itself.
    if (S_ISLNK(mode) && S_ISDIR(status.st_mode))
        return true;
    if ((size_t)status.st_size != contents->length)
        return false;
    if (contents->length == 0)
        return true;
    if (S_ISLNK(mode))
        return link_matches(path, contents);
    // Only the owner's permissions count, since the umask may have taken the others away.
    if ((status.st_mode & S_IRWXU) != (mode & S_IRWXU))
        return false;
    AUTO_BUFFER Buffer found = {0};
    file_read(AT_FDCWD, path, contents->length, &found, &(Error){0});
    return text_buffers_equal(&found, contents);
}

void seed_make_parents(const char *path) {
    AUTO_FREE char *parent = string_copy(path);
    if (!path_go_up(parent))
        return;
    if (mkdir(parent, 0755) != 0 && errno == ENOENT) {
        seed_make_parents(parent);
        mkdir(parent, 0755);
    }
}

// Sets errno when it returns false.
static bool write_draft(Draft *draft, const char *name, mode_t mode, const Buffer *contents) {
    if (S_ISLNK(mode))
        return draft_create_symlink(draft, AT_FDCWD, name, buffer_text(contents));
    if (!draft_create(draft, AT_FDCWD, name, mode & 0777))
        return false;
    return descriptor_write_all(draft->fd, contents->data, contents->length);
}

bool seed_file_write(const char *path, mode_t mode, const Buffer *contents, Error *error) {
    if (is_up_to_date(path, mode, contents))
        return true;
    seed_make_parents(path);
    // Sessions that share the home may start together, and hold no lock.
    AUTO_FREE char *name = draft_unique_name(path);
    AUTO_DRAFT Draft draft = {0};
    if (!write_draft(&draft, name, mode, contents))
        return error_errno(error, "cannot write %s", path);
    if (!draft_commit(&draft, path))
        return error_errno(error, "cannot write %s", path);
    return true;
}

// Expands each SEED_FILES_ROOT_MARK in the `length` bytes at `at`, which a NUL follows.
static void append_expanded(Buffer *text, const char *at, size_t length, const StringList *environment) {
    const char *end = at + length;
    for (const char *mark = strstr(at, SEED_FILES_ROOT_MARK); mark; mark = strstr(at, SEED_FILES_ROOT_MARK)) {
        buffer_append(text, at, (size_t)(mark - at));
        buffer_append_text(text, variables_get(environment, "AGENT_ROOT"));
        at = mark + strlen(SEED_FILES_ROOT_MARK);
    }
    buffer_append(text, at, (size_t)(end - at));
}

// Expands a leading "~/" or "@/", or else each SEED_FILES_ROOT_MARK.
static void append_path(Buffer *text, const char *path, const StringList *environment) {
    if (text_starts_with(path, "~/"))
        text_append(text, "%s%s", variables_get(environment, "HOME"), path + 1);
    else if (text_starts_with(path, "@/"))
        text_append(text, "%s/" SEED_FILES_FOLDER "%s", variables_get(environment, "AGENT_ROOT"), path + 1);
    else
        append_expanded(text, path, strlen(path), environment);
}

// Expands each of the colon-separated parts.
static void append_paths(Buffer *text, const char *paths, const StringList *environment) {
    for (;;) {
        size_t length = strcspn(paths, ":");
        AUTO_FREE char *path = string_format("%.*s", (int)length, paths);
        append_path(text, path, environment);
        if (paths[length] == '\0')
            return;
        buffer_append_text(text, ":");
        paths += length + 1;
    }
}

// Takes NAME=VALUE, and sets the variable unless it is set already.
static void set_default(const char *assignment, StringList *environment) {
    size_t name_length = strcspn(assignment, "=");
    AUTO_FREE char *name = string_format("%.*s", (int)name_length, assignment);
    if (variables_get(environment, name))
        return;
    AUTO_BUFFER Buffer value = {0};
    if (assignment[name_length] == '=')
        append_paths(&value, assignment + name_length + 1, environment);
    variables_set(environment, name, buffer_text(&value));
}

// SEED_FILES_ROOT_MARK is expanded only in the files of "@/". A file for the home is copied as it is.
static void append_contents(Buffer *text, const SeedFile *file, const StringList *environment) {
    const Buffer *contents = &file->contents;
    if (file->path[0] == '@')
        append_expanded(text, buffer_text(contents), contents->length, environment);
    else
        buffer_append(text, buffer_text(contents), contents->length);
}

static void install_file(const SeedFile *file, const StringList *environment) {
    AUTO_BUFFER Buffer path = {0}, contents = {0};
    append_path(&path, file->path, environment);
    append_contents(&contents, file, environment);
    Error error;
    if (seed_file_write(buffer_text(&path), file->mode, &contents, &error))
        return;
    AUTO_FREE char *warning = text_escape(error.message);
    dprintf(STDERR_FILENO, "sandvault: %s\n", warning);
}

void seed_files_install(const SeedFiles *all, StringList *environment) {
    for (size_t i = 0; i < all->variables.count; i++)
        set_default(all->variables.items[i], environment);
    for (size_t i = 0; i < all->count; i++)
        install_file(&all->items[i], environment);
}
