#include "cli/git/refs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

enum { MAX_TIME_DIGITS = 12, ZONE_BYTES = 5, MAX_LOG_TEXT_BYTES = 4096 };

static bool is_valid_component(const char *start, size_t length) {
    static const char lock[] = ".lock";
    // Git must be able to name the ref's lock too.
    if (length == 0 || length > NAME_MAX - strlen(lock) || start[0] == '.')
        return false;
    return length < strlen(lock) || memcmp(start + length - strlen(lock), lock, strlen(lock)) != 0;
}

bool git_ref_name_is_valid(const char *name) {
    if (!text_starts_with(name, "refs/") || strlen(name) > GIT_REF_MAX_NAME_BYTES)
        return false;
    if (strstr(name, "..") || strstr(name, "@{") || text_ends_with(name, "."))
        return false;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at <= ' ' || *at == 0x7f || strchr("~^:?*[\\", *at))
            return false;
    for (size_t depth = 0; depth < GIT_REF_MAX_DEPTH; depth++) {
        size_t length = strcspn(name, "/");
        if (!is_valid_component(name, length))
            return false;
        if (!name[length])
            return true;
        name += length + 1;
    }
    return false;
}

char *git_ref_parse(const Buffer *text, size_t id_bytes) {
    const char *start = buffer_text(text);
    bool is_symbolic = text_starts_with(start, "ref:");
    if (is_symbolic)
        start += strlen("ref:") + strspn(start + strlen("ref:"), " \t");
    size_t length = strcspn(start, " \t\r\n");
    const char *end = start + length + strspn(start + length, " \t\r\n");
    if (end != buffer_text(text) + text->length)
        return string_copy("");
    AUTO_FREE char *word = string_format("%.*s", (int)length, start);
    if (is_symbolic)
        return git_ref_name_is_valid(word) ? string_format(GIT_SYMBOLIC "%s", word) : string_copy("");
    return length == 2 * id_bytes && git_starts_with_id(word, id_bytes) ? TAKE(word) : string_copy("");
}

// After an optional heading, each line is "ID NAME", or "^ID" for what the tag on the line before points at.
bool git_refs_parse_packed(const Buffer *text, size_t id_bytes, json_t *refs) {
    const char *start = buffer_text(text);
    if (strlen(start) != text->length)
        return false;
    for (const char *line = start, *end = NULL; *line; line = end + 1) {
        end = strchr(line, '\n');
        if (!end || json_object_size(refs) >= GIT_REFS_MAX_COUNT)
            return false;
        if (line[0] == '^' || (line == start && line[0] == '#'))
            continue;
        if (!git_starts_with_id(line, id_bytes) || !text_starts_with(line + 2 * id_bytes, " refs/"))
            return false;
        const char *name = line + 2 * id_bytes + 1;
        json_object_setn_new_nocheck(refs, name, (size_t)(end - name), json_stringn_nocheck(line, 2 * id_bytes));
    }
    return true;
}

const char *git_refs_get(const json_t *refs, const char *name) {
    return json_string_value(json_object_get(refs, name));
}

void git_refs_set(json_t *refs, const char *name, const char *value) {
    json_object_set_new_nocheck(refs, name, json_string_nocheck(value));
}

const char *git_ref_target(const char *value) {
    return value && text_starts_with(value, GIT_SYMBOLIC) ? value + strlen(GIT_SYMBOLIC) : NULL;
}

bool git_ref_is_id(const char *value) {
    return value && value[0] && !git_ref_target(value);
}

bool git_ref_differs(const char *first, const char *second) {
    return first && second ? strcmp(first, second) != 0 : first != second;
}

// Valid UTF-8, with a space for each control character.
static json_t *plain_text(const char *start, size_t length) {
    AUTO_BUFFER Buffer plain = {0};
    for (size_t at = 0; at < length && at < MAX_LOG_TEXT_BYTES;) {
        uint32_t character = 0;
        size_t size = text_decode(start + at, length - at, &character);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        buffer_append(&plain, is_control ? " " : start + at, is_control ? 1 : size);
        at += size ? size : 1;
    }
    return json_stringn_nocheck(buffer_text(&plain), plain.length);
}

// "OLD NEW NAME <EMAIL> TIME ZONE", and then a tab and the message if there is one.
json_t *git_log_parse_line(const char *line, size_t id_bytes) {
    size_t id_length = 2 * id_bytes;
    if (!git_starts_with_id(line, id_bytes) || line[id_length] != ' ')
        return NULL;
    const char *id = line + id_length + 1;
    if (!git_starts_with_id(id, id_bytes) || id[id_length] != ' ')
        return NULL;
    const char *name = id + id_length + 1;
    const char *open = name + strcspn(name, "<>");
    if (*open != '<')
        return NULL;
    const char *close = open + 1 + strcspn(open + 1, "<>");
    if (!text_starts_with(close, "> "))
        return NULL;
    const char *time = close + 2;
    size_t digits = strspn(time, "0123456789");
    if (digits == 0 || digits > MAX_TIME_DIGITS || time[digits] != ' ')
        return NULL;
    const char *zone = time + digits + 1;
    if ((zone[0] != '+' && zone[0] != '-') || strspn(zone + 1, "0123456789") != ZONE_BYTES - 1)
        return NULL;
    const char *message = zone + ZONE_BYTES + (zone[ZONE_BYTES] == '\t');
    size_t name_length = (size_t)(open - name) - (open > name && open[-1] == ' ');
    return json_pack("{ss% so so sI ss% so}", "id", id, id_length, "name", plain_text(name, name_length), "email",
                     plain_text(open + 1, (size_t)(close - open - 1)), "time", (json_int_t)strtoll(time, NULL, 10),
                     "zone", zone, (size_t)ZONE_BYTES, "message", plain_text(message, strlen(message)));
}

void git_log_append_line(Buffer *log, const char *old_id, const json_t *entry) {
    const char *id = json_text_at(entry, "id");
    if (old_id)
        buffer_append_text(log, old_id);
    else
        text_append(log, "%0*d", (int)strlen(id), 0);
    text_append(log, " %s %s <%s> %lld %s\t%s\n", id, json_text_at(entry, "name"), json_text_at(entry, "email"),
                (long long)json_integer_at(entry, "time"), json_text_at(entry, "zone"), json_text_at(entry, "message"));
}
