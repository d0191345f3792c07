// Merging a preset's settings, and the note about the sandbox, into the agent's own files in the account's home.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "helper/inside/enter/enter.h"
#include "lib/base/file.h"
#include "lib/policy/source.h"
#include "lib/proto/seed_files.h"

#define NOTE_START "<!-- sandvault -->\n"
#define NOTE_END "<!-- /sandvault -->\n"

enum { MAX_FILE_BYTES = 256 << 20 };

static const char note[] = NOTE_START
    "You are running in a sandvault sandbox. You can write the project, your home and $SANDVAULT_SHARED. The user's\n"
    "other files and keys are out of reach, and only listed hosts answer. Do not try to get round this.\n"
    "- To have a host allowed: `sandvault ask --allow HOST 'reason'`. To ask anything else: `sandvault ask "
    "'question'`.\n"
    "  Each waits for the user, and exits 0 for yes.\n"
    "- To show the user a page, or a dev server's: `sandvault open URL`.\n"
    "- Git hooks, and git settings that run programs, are taken back.\n" NOTE_END;

static char *in_home(const char *path) {
    const char *home = getenv("HOME");
    return string_format("%s/%s", home ? home : "", path);
}

// A missing file reads as an empty one.
static bool read_if_there(const char *path, Buffer *text, Error *error) {
    if (file_read(AT_FDCWD, path, MAX_FILE_BYTES, text, error))
        return true;
    return error->code == ENOENT;
}

// Plain JSON may be of any size. Some agents also allow comments, which are lost if the file has to change.
static json_t *parse(const char *path, const Buffer *text, Error *error) {
    json_t *plain = json_loadb(buffer_text(text), text->length, JSON_ALLOW_NUL, NULL);
    if (plain)
        return plain;
    AUTO_SOURCE Source source = {0};
    if (!source_parse(path, buffer_text(text), text->length, &source, error))
        return NULL;
    return json_incref(source.document);
}

static json_t *read_object(const char *path, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!read_if_there(path, &text, error))
        return NULL;
    AUTO_JSON *object = parse(path, &text, error);
    if (!object)
        return NULL;
    if (!json_is_object(object)) {
        error_set(error, "%s does not hold a JSON object", path);
        return NULL;
    }
    return TAKE(object);
}

static bool write_object(const char *path, const json_t *object, Error *error) {
    AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2));
    return seed_file_write(path, 0600, &(Buffer){.data = text, .length = strlen(text)}, error);
}

// Removes what an earlier start merged in. A value that has been changed since is the account's own, and stays.
static void unmerge(json_t *object, json_t *merged) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(merged, name, value) {
        json_t *present = json_object_get(object, name);
        if (json_is_object(present))
            unmerge(present, value);
        bool is_empty = json_is_object(present) && json_object_size(present) == 0;
        if (is_empty || json_equal(present, value))
            json_object_del(object, name);
    }
}

// From a copy, so that a later merge into `object` cannot change `more`.
static void merge(json_t *object, const json_t *more) {
    AUTO_JSON *copy = json_deep_copy(more);
    json_object_update_recursive(object, copy);
}

static bool update_file(const char *name, json_t *earlier, const json_t *always, const json_t *for_now, Error *error) {
    AUTO_FREE char *path = in_home(name);
    AUTO_JSON *before = read_object(path, error);
    if (!before)
        return false;
    AUTO_JSON *after = json_deep_copy(before);
    unmerge(after, json_object_get(earlier, name));
    merge(after, json_object_get(always, name));
    merge(after, json_object_get(for_now, name));
    if (json_equal(before, after))
        return true;
    return write_object(path, after, error);
}

void settings_apply(const char *program, json_t *always, json_t *for_now) {
    Error error = {0};
    // This file remembers `for_now` from one start to the next.
    AUTO_FREE char *state_name = string_format(".local/state/sandvault-enter/%s.json", program);
    AUTO_FREE char *state_path = in_home(state_name);
    AUTO_JSON *old_state = read_object(state_path, &error);
    json_t *earlier = json_object_get(old_state, "settings");
    // Only the names in this matter: they are the files that any of the three mentions.
    AUTO_JSON *files = json_object();
    json_object_update(files, earlier);
    json_object_update(files, always);
    json_object_update(files, for_now);
    const char *file = NULL;
    json_t *unused = NULL;
    json_object_foreach(files, file, unused) {
        if (!update_file(file, earlier, always, for_now, &error))
            enter_print(error.message);
    }
    AUTO_JSON *new_state = json_pack("{s:i, s:O}", "version", 1, "settings", for_now);
    if (!write_object(state_path, new_state, &error))
        enter_print(error.message);
}

static void append_with_note(Buffer *text, const char *old) {
    const char *start = strstr(old, NOTE_START);
    const char *end = start ? strstr(start, NOTE_END) : NULL;
    if (end) {
        buffer_append(text, old, (size_t)(start - old));
        old = end + strlen(NOTE_END);
    }
    buffer_append_text(text, note);
    buffer_append_text(text, old);
}

void settings_add_note(const char *name) {
    AUTO_FREE char *path = in_home(name);
    AUTO_BUFFER Buffer old = {0}, new = {0};
    Error error = {0};
    if (!read_if_there(path, &old, &error)) {
        enter_print(error.message);
        return;
    }
    append_with_note(&new, buffer_text(&old));
    if (!seed_file_write(path, 0644, &new, &error))
        enter_print(error.message);
}
