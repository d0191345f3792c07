// Credentials in a manifest and in templates. A finding says where, and never what.
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/project/template.h"
#include "cli/tools/check.h"
#include "lib/audit/redact.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

enum { WINDOW = 1 << 20, OVERLAP = 16 << 10, MOST_IN_A_FILE = 10 };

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

typedef struct {
    Check *check;
    const char *path;
    bool by_name_too; // code is full of assignments to "password", so among a home's files only a known shape counts
    size_t lines, found_count, from;
} Scan;

// Judges and drops the first `settled` bytes. What follows them is there so that a credential is seen whole.
static void scan_text(Scan *scan, Buffer *text, size_t settled) {
    for (Credential found; scan->found_count < MOST_IN_A_FILE && settled &&
                           redact_find(text->data, text->length, scan->from, &found) && found.start < settled;) {
        if ((scan->by_name_too || !found.by_name) && ++scan->found_count)
            check_find(scan->check, LEVEL_ERROR, scan->path,
                       "line %zu holds a credential (%s); take it out, and revoke it",
                       1 + scan->lines + count_lines(text->data, found.start), found.kind);
        scan->from = found.start + found.length;
    }
    scan->lines += count_lines(text->data, settled);
    buffer_consume(text, settled);
    scan->from = scan->from > settled ? scan->from - settled : 0;
}

// A credential is ASCII, so this is all the decoding that UTF-16 needs.
static size_t drop_zeros(char *bytes, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i])
            bytes[kept++] = bytes[i];
    return kept;
}

static void scan_file(Check *check, int fd, const char *path) {
    Scan scan = {check, path};
    AUTO_BUFFER Buffer text = {0};
    char mark[3] = "";
    bool is_wide = pread(fd, mark, 2, 0) == 2 && (strcmp(mark, "\xff\xfe") == 0 || strcmp(mark, "\xfe\xff") == 0);
    for (ssize_t count = 1; count > 0 && scan.found_count < MOST_IN_A_FILE;) {
        char *fresh = buffer_reserve(&text, WINDOW);
        count = read(fd, fresh, WINDOW);
        buffer_commit(&text, count <= 0 ? 0 : is_wide ? drop_zeros(fresh, (size_t)count) : (size_t)count);
        scan_text(&scan, &text, count <= 0 ? text.length : text.length > OVERLAP ? text.length - OVERLAP : 0);
    }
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
    return folder < 0 ? scan_entry(AT_FDCWD, path, &status, check, error) : tree_walk(folder, scan_entry, check, error);
}

static void scan_names(Check *check, const char *key, json_t *value) {
    const char *inner = NULL;
    json_t *member = NULL;
    if (strcmp(key, "hide") == 0 || strcmp(key, "protect") == 0 || strcmp(key, "description") == 0)
        return;
    if (json_is_string(value) && names_key_store(json_string_value(value)))
        check_find(check, LEVEL_ERROR, path_name(check->file.source.name),
                   "\"%s\" names %s, which holds a private key; no tool should be handed one", key,
                   json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        scan_names(check, key, json_array_get(value, i));
    json_object_foreach(value, inner, member) {
        scan_names(check, inner, member);
    }
}

bool check_credentials(Check *check, Error *error) {
    // The file itself, comments and all.
    AUTO_BUFFER Buffer manifest = {0};
    source_decode(buffer_text(&check->file.bytes), check->file.bytes.length, &manifest);
    scan_text(&(Scan){check, path_name(check->file.source.name), true}, &manifest, manifest.length);
    scan_names(check, "", check->file.source.document);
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
