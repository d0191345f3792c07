// Scans a manifest and the templates for credentials. A finding says where one is, and never what it is.
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/project/template.h"
#include "cli/tools/check.h"
#include "lib/audit/credentials.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

enum {
    WINDOW = 1 << 20,   // a file is read this much at a time
    OVERLAP = 16 << 10, // and this much is carried over, so that a credential across two windows is seen whole
    MAX_WIDE_FILE_BYTES = 256 << 20,
    MAX_FINDINGS_PER_FILE = 10,
};

static bool names_key_store(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && (strcasecmp(dot, ".p12") == 0 || strcasecmp(dot, ".pfx") == 0);
}

static size_t count_lines(const char *text, size_t size) {
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines;
}

// The scan of one file.
typedef struct {
    Check *check;
    const char *path;
    // Whether a value counts for being assigned to a name such as "password". Source code is full of those, so among a
    // home's files only a token of a known shape counts.
    bool by_name_too;
    size_t lines; // in the text that has been dropped
    size_t found_count;
    size_t from; // where the search goes on, in the text that is left
} Scan;

// Reports the credentials that start in the first `settled` bytes, and drops those bytes.
static void scan_text(Scan *scan, Buffer *text, size_t settled) {
    while (settled > 0 && scan->found_count < MAX_FINDINGS_PER_FILE) {
        Credential found;
        if (!credentials_find(text->data, text->length, scan->from, &found))
            break;
        if (found.start >= settled)
            break;
        scan->from = found.start + found.length;
        if (found.by_name && !scan->by_name_too)
            continue;
        scan->found_count++;
        size_t line = 1 + scan->lines + count_lines(text->data, found.start);
        check_find(scan->check, LEVEL_ERROR, scan->path, "line %zu holds a credential (%s); take it out, and revoke it",
                   line, found.kind);
    }
    scan->lines += count_lines(text->data, settled);
    buffer_consume(text, settled);
    scan->from = scan->from > settled ? scan->from - settled : 0;
}

// Scans the bytes as they are, which serves for UTF-8 and for binary files of any size.
static void scan_bytes(Check *check, int fd, const char *path) {
    Scan scan = {.check = check, .path = path};
    AUTO_BUFFER Buffer text = {0};
    off_t offset = 0;
    while (scan.found_count < MAX_FINDINGS_PER_FILE) {
        ssize_t count = pread(fd, buffer_reserve(&text, WINDOW), WINDOW, offset);
        if (count <= 0)
            break;
        offset += count;
        buffer_commit(&text, (size_t)count);
        scan_text(&scan, &text, text.length > OVERLAP ? text.length - OVERLAP : 0);
    }
    scan_text(&scan, &text, text.length);
}

static bool scan_wide_text(Check *check, int fd, const char *path, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(fd, MAX_WIDE_FILE_BYTES, &bytes, error))
        return false;
    // A damaged file still gives its text. Only a system that has no converter gives none.
    AUTO_BUFFER Buffer text = {0};
    bool decoded = encoding_decode(buffer_text(&bytes), bytes.length, &text, error);
    if (!decoded && text.length == 0)
        return false;
    scan_text(&(Scan){.check = check, .path = path}, &text, text.length);
    return true;
}

// A file in UTF-16 is scanned both ways, since a shell's >> may have added plain bytes to it.
static void scan_file(Check *check, int fd, const char *path) {
    scan_bytes(check, fd, path);
    char start[4];
    ssize_t count = pread(fd, start, sizeof start, 0);
    if (count <= 0 || !encoding_is_wide(start, (size_t)count))
        return;
    Error error = {0};
    if (!scan_wide_text(check, fd, path, &error))
        check_find(check, LEVEL_ERROR, path, "its text was not scanned: %s", error.message);
}

static bool scan_entry(int folder, const char *name, const struct stat *status, void *check, Error *error) {
    if (!S_ISREG(status->st_mode))
        return true;
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    char path[PATH_MAX];
    if (fd < 0 || !platform_descriptor_path(fd, path))
        check_find(check, LEVEL_ERROR, name, "it cannot be read, so it was not scanned");
    else if (names_key_store(name))
        check_find(check, LEVEL_ERROR, path, "a .p12 or .pfx file holds a private key; take it out");
    else
        scan_file(check, fd, path);
    return true;
}

static bool scan_path(Check *check, const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return error_errno(error, "cannot scan %s", path);
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (S_ISLNK(status.st_mode) || (S_ISDIR(status.st_mode) && folder < 0))
        return error_set(error, "cannot scan %s: it is a link, or closed to you", path);
    if (folder < 0)
        return scan_entry(AT_FDCWD, path, &status, check, error);
    return tree_walk(folder, scan_entry, check, error);
}

// Looks for the names of key stores among the manifest's values. `key` is the key that `value` stands under.
static void scan_names(Check *check, const char *key, json_t *value) {
    bool grants_nothing = strcmp(key, "hide") == 0 || strcmp(key, "protect") == 0 || strcmp(key, "description") == 0;
    if (grants_nothing)
        return;
    if (json_is_string(value) && names_key_store(json_string_value(value)))
        check_find(check, LEVEL_ERROR, path_name(check->file.source.name),
                   "\"%s\" names %s, which holds a private key; no tool should be handed one", key,
                   json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        scan_names(check, key, json_array_get(value, i));
    const char *inner = NULL;
    json_t *member = NULL;
    json_object_foreach(value, inner, member) {
        scan_names(check, inner, member);
    }
}

// From the file's bytes, since the text that was parsed has lost its comments.
static bool scan_manifest(Check *check, Error *error) {
    const PolicyFile *file = &check->file;
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode_lines(buffer_text(&file->bytes), file->bytes.length, &text, error))
        return error_wrap(error, "%s", file->source.name);
    scan_text(&(Scan){.check = check, .path = path_name(file->source.name), .by_name_too = true}, &text, text.length);
    scan_names(check, "", file->source.document);
    return true;
}

bool check_credentials(Check *check, Error *error) {
    if (!scan_manifest(check, error))
        return false;
    const char *only = arguments_value(check->arguments, "template");
    AUTO_JSON *templates = only ? json_pack("[o]", template_read(only, error)) : template_list();
    AUTO_LIST StringList paths = {0};
    arguments_values(check->arguments, "scan", &paths);
    for (size_t i = 0; i < json_array_size(templates); i++)
        list_add(&paths, json_text_at(json_array_get(templates, i), "path"));
    for (size_t i = 0; i < paths.count; i++)
        if (!scan_path(check, paths.items[i], error))
            return false;
    return templates != NULL;
}
