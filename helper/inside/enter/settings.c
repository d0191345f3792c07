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

enum { MOST_BYTES = 256 << 20 };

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

static bool read_if_there(const char *path, Buffer *text, Error *error) {
    return file_read(AT_FDCWD, path, MOST_BYTES, text, error) || error->code == ENOENT;
}

// Some agents allow comments, which are lost if the file has to change.
static json_t *read_object(const char *path, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_SOURCE Source source = {0};
    if (!read_if_there(path, &text, error))
        return NULL;
    AUTO_JSON *object = json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL);
    if (!object && source_parse(path, buffer_text(&text), text.length, &source, error))
        object = json_incref(source.document);
    if (object && !json_is_object(object))
        error_set(error, "%s does not hold a JSON object", path);
    return json_is_object(object) ? json_incref(object) : NULL;
}

static bool write_object(const char *path, const json_t *object, Error *error) {
    AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2));
    return seed_file_write(path, 0600, &(Buffer){text, strlen(text)}, error);
}

// What has been changed since is the account's own, and stays.
static void take_out(json_t *object, json_t *merged) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(merged, name, value) {
        json_t *present = json_object_get(object, name);
        if (json_is_object(present))
            take_out(present, value);
        if (json_equal(present, value) || (json_is_object(present) && json_object_size(present) == 0))
            json_object_del(object, name);
    }
}

static void merge_in(json_t *object, const json_t *more) {
    AUTO_JSON *copy = json_deep_copy(more);
    json_object_update_recursive(object, copy);
}

static bool update(const char *name, json_t *earlier, const json_t *always, const json_t *for_now, Error *error) {
    AUTO_FREE char *path = in_home(name);
    AUTO_JSON *before = read_object(path, error), *after = json_deep_copy(before);
    if (!before)
        return false;
    take_out(after, json_object_get(earlier, name));
    merge_in(after, json_object_get(always, name));
    merge_in(after, json_object_get(for_now, name));
    return json_equal(before, after) || write_object(path, after, error);
}

void settings_apply(const char *program, json_t *always, json_t *for_now) {
    Error error = {0};
    AUTO_FREE char *name = string_format(".local/state/sandvault-enter/%s.json", program), *record = in_home(name);
    AUTO_JSON *recorded = read_object(record, &error), *files = json_object();
    json_t *earlier = json_object_get(recorded, "settings"), *value = NULL;
    json_object_update(files, earlier);
    json_object_update(files, always);
    json_object_update(files, for_now);
    const char *file = NULL;
    json_object_foreach(files, file, value) {
        if (!update(file, earlier, always, for_now, &error))
            enter_warn(&error);
    }
    AUTO_JSON *now = json_pack("{s:i, s:O}", "version", 1, "settings", for_now);
    if (!write_object(record, now, &error))
        enter_warn(&error);
}

void settings_add_note(const char *name) {
    AUTO_FREE char *path = in_home(name);
    AUTO_BUFFER Buffer old = {0}, new = {0};
    Error error = {0};
    bool known = read_if_there(path, &old, &error);
    const char *start = strstr(buffer_text(&old), NOTE_START), *end = start ? strstr(start, NOTE_END) : NULL;
    buffer_append(&new, buffer_text(&old), end ? (size_t)(start - old.data) : 0);
    buffer_append_text(&new, note);
    buffer_append_text(&new, end ? end + strlen(NOTE_END) : buffer_text(&old));
    if (!known || !seed_file_write(path, 0644, &new, &error))
        enter_warn(&error);
}
