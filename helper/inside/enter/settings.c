// Merging a preset's settings, and the note about the sandbox, into the agent's own files in the account's home.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "helper/inside/enter/enter.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/policy/agent.h"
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
    "- Package registries are read-only. A key's placeholder works as the key would, at its usual address.\n"
    "- To show the user a page, or a dev server's: `sandvault open URL`.\n"
    "- `.env` files are your own copies, with placeholders for secrets. Git never commits them.\n"
    "- Your git hooks, and git settings that run programs, apply inside only. To drop such a setting, set it to ''.\n"
    "- /tmp goes when the session ends. Put git worktrees in $SANDVAULT_WORKTREES.\n" NOTE_END;

char *settings_path(const char *path) {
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

json_t *settings_read_json(const char *path, Error *error) {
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

bool settings_write(const char *path, const json_t *object, Error *error) {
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

// Makes the changes that lead from `old` to `new`, and no others. Either may be NULL.
static void follow_changes(json_t *object, json_t *old, const json_t *new) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(old, name, value) {
        if (json_object_get(new, name))
            continue;
        AUTO_JSON *withdrawn = json_pack("{s:O}", name, value);
        unmerge(object, withdrawn);
    }
    json_object_foreach((json_t *)new, name, value) {
        json_t *present = json_object_get(object, name);
        if (json_is_object(value) && json_is_object(present))
            follow_changes(present, json_object_get(old, name), value);
        else if (!json_equal(value, json_object_get(old, name)))
            json_object_set_new(object, name, json_deep_copy(value));
    }
}

// Each maps a file in the home to an object.
typedef struct {
    json_t *carried_before, *carried;
    json_t *earlier, *always, *for_now;
} Layers;

static bool update_file(const char *name, const Layers *layers, Error *error) {
    AUTO_FREE char *path = settings_path(name);
    AUTO_JSON *before = settings_read_json(path, error);
    if (!before)
        return false;
    AUTO_JSON *after = json_deep_copy(before);
    unmerge(after, json_object_get(layers->earlier, name));
    // What the person has chosen inside, such as a model, lasts until they change that setting outside.
    json_t *old = json_object_get(layers->carried_before, name);
    const json_t *new = json_object_get(layers->carried, name);
    follow_changes(after, json_object_size(before) ? old : NULL, new);
    merge(after, json_object_get(layers->always, name));
    merge(after, json_object_get(layers->for_now, name));
    if (json_equal(before, after))
        return true;
    return settings_write(path, after, error);
}

static json_t *read_carried(const StringList *names) {
    json_t *carried = json_object();
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *name = path_join(AGENT_CARRIED_FOLDER, names->items[i]);
        AUTO_FREE char *path = settings_path(name);
        AUTO_JSON *object = settings_read_json(path, &(Error){0});
        if (json_object_size(object) > 0)
            json_object_set(carried, names->items[i], object);
    }
    return carried;
}

void settings_apply(const char *program, const StringList *carried_names, json_t *always, json_t *for_now) {
    Error error = {0};
    // This file remembers `for_now`, and what was carried, from one start to the next.
    AUTO_FREE char *state_name = string_format(".local/state/sandvault-enter/%s.json", program);
    AUTO_FREE char *state_path = settings_path(state_name);
    AUTO_JSON *old_state = settings_read_json(state_path, &error);
    AUTO_JSON *carried = read_carried(carried_names);
    Layers layers = {json_object_get(old_state, "carried"), carried, json_object_get(old_state, "settings"), always,
                     for_now};
    // Only the names in this matter: they are the files that any layer mentions.
    AUTO_JSON *files = json_object();
    json_t *const all[] = {layers.carried_before, carried, layers.earlier, always, for_now};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        json_object_update(files, all[i]);
    const char *file = NULL;
    json_t *unused = NULL;
    json_object_foreach(files, file, unused) {
        if (!update_file(file, &layers, &error))
            enter_print(error.message);
    }
    AUTO_JSON *new_state = json_pack("{s:i, s:O, s:O}", "version", 1, "settings", for_now, "carried", carried);
    if (!settings_write(state_path, new_state, &error))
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
    AUTO_FREE char *path = settings_path(name);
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
