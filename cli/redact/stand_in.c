#include "cli/redact/stand_in.h"

#include <stdlib.h>
#include <string.h>

#include "cli/redact/values.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/dotenv/dotenv.h"

enum { MAX_NAME_LENGTH = 128, MAX_INDENTED_BYTES = 16 << 10 };

typedef struct {
    Dotenv *files;
    size_t count;
    json_t *comments; // the set of those in any of them
} Known;

static void known_read(const StringList *texts, Known *known) {
    *known = (Known){memory_allocate(texts->count, sizeof(Dotenv)), texts->count, json_object()};
    for (Dotenv *file = known->files; file < known->files + known->count; file++) {
        dotenv_parse(texts->items[file - known->files], file);
        for (size_t i = 0; i < file->count; i++)
            if (file->entries[i].kind == DOTENV_COMMENT)
                json_object_set_new_nocheck(known->comments, file->entries[i].text, json_true());
    }
}

static void known_free(Known *known) {
    for (size_t i = 0; i < known->count; i++)
        dotenv_free(&known->files[i]);
    free(known->files);
    json_decref(known->comments);
}

static bool is_known(const Known *known, const DotenvEntry *entry) {
    for (size_t i = 0; i < known->count; i++) {
        const DotenvEntry *same = dotenv_find(&known->files[i], entry->name);
        if (same && strcmp(same->value, entry->value) == 0)
            return true;
    }
    return false;
}

// Such as ${OTHER}, which gets that one's value or placeholder.
static bool is_reference(const Dotenv *file, const char *value) {
    if (!text_starts_with(value, "${") || !text_ends_with(value, "}"))
        return false;
    AUTO_FREE char *name = string_format("%.*s", (int)(strlen(value) - strlen("${}")), value + strlen("${"));
    return dotenv_find(file, name) != NULL;
}

// A line of a key that was pasted without quotes, such as "c2VjcmV0==", reads as an assignment too.
static bool is_part_of_a_value(const DotenvEntry *entry, bool follows_unknown_line) {
    bool is_padding = !entry->quote && !entry->value[strspn(entry->value, "=")];
    if (is_padding && (follows_unknown_line || entry->value[0]))
        return true;
    bool is_in_capitals = !strpbrk(entry->name, "abcdefghijklmnopqrstuvwxyz") && strchr(entry->name, '_');
    return strlen(entry->name) > MAX_NAME_LENGTH || (!is_in_capitals && value_has_token(entry->name));
}

static bool is_kept(const Dotenv *file, const Known *known, const DotenvEntry *entry) {
    return value_is_harmless(entry->name, entry->value) || is_known(known, entry) || is_reference(file, entry->value);
}

static void append_assignment(Buffer *text, const DotenvEntry *entry, const char *value) {
    const char quote[] = {entry->quote, '\0'};
    text_append(text, "%s%s=%s%s%s\n", entry->is_exported ? "export " : "", entry->name, quote, value, quote);
}

void redact_dotenv(const char *text, Redaction *redaction) {
    AUTO(known_free) Known known;
    known_read(&redaction->known, &known);
    AUTO_DOTENV Dotenv file = {0};
    dotenv_parse(text, &file);
    for (const DotenvEntry *entry = file.entries; entry < file.entries + file.count; entry++) {
        if (entry->kind == DOTENV_BLANK || json_object_get(known.comments, entry->text))
            text_append(&redaction->text, "%s\n", entry->text);
        bool follows_unknown_line = entry > file.entries && entry[-1].kind == DOTENV_UNKNOWN;
        if (entry->kind != DOTENV_ASSIGNMENT || is_part_of_a_value(entry, follows_unknown_line))
            continue;
        const char *brokered = redaction->brokered ? variables_get(redaction->brokered, entry->name) : NULL;
        if (!brokered && is_kept(&file, &known, entry)) {
            append_assignment(&redaction->text, entry, entry->value);
            continue;
        }
        AUTO_FREE char *placeholder = brokered ? string_copy(brokered) : value_placeholder(entry->value);
        append_assignment(&redaction->text, entry, placeholder);
        list_add(&redaction->secrets, entry->value);
    }
}

static json_t *redact_scalar(const char *name, json_t *value, StringList *secrets) {
    if (json_is_boolean(value) || json_is_null(value))
        return json_incref(value);
    AUTO_FREE char *text =
        json_is_string(value) ? string_copy(json_string_value(value)) : json_dumps(value, JSON_ENCODE_ANY);
    if (value_is_harmless(name, text))
        return json_incref(value);
    list_add(secrets, text);
    if (json_is_number(value))
        return json_integer(1);
    AUTO_FREE char *placeholder = value_placeholder(text);
    return json_string(placeholder);
}

// jansson has limited the depth.
static json_t *redact_tree(const char *name, json_t *value, StringList *secrets) {
    if (json_is_array(value)) {
        json_t *array = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(array, redact_tree(name, json_array_get(value, i), secrets));
        return array;
    }
    if (!json_is_object(value))
        return redact_scalar(name, value, secrets);
    json_t *object = json_object();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member) {
        // A table may be indexed by its keys.
        if (!value_has_token(key))
            json_object_set_new(object, key, redact_tree(key, member, secrets));
    }
    return object;
}

bool redact_json_text(const char *text, Redaction *redaction) {
    AUTO_JSON *real = json_loads(text, 0, NULL);
    if (!real)
        return false;
    AUTO_JSON *redacted = redact_tree("", real, &redaction->secrets);
    // Indenting would make a deep document many times as large.
    bool is_small = strlen(text) < MAX_INDENTED_BYTES;
    AUTO_FREE char *written = json_dumps(redacted, is_small ? JSON_INDENT(2) : JSON_COMPACT);
    text_append(&redaction->text, "%s\n", written ? written : "{}");
    return true;
}

void redaction_free(Redaction *redaction) {
    list_free(&redaction->known);
    buffer_free(&redaction->text);
    list_free(&redaction->secrets);
}
