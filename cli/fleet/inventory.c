#include "cli/fleet/inventory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/address.h"
#include "lib/base/encoding.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define BLANKS " \t"

enum { MAX_MENTIONS = 20 * INVENTORY_MAX_HOSTS, MAX_RANGES = 8, LINE_MAX_BYTES = 8192 };

typedef struct {
    Inventory *inventory;
    char *group; // of the section
    enum { SECTION_HOSTS, SECTION_VARIABLES, SECTION_CHILDREN } section;
    size_t mentions;
    Error *error;
} Reader;

static const char *const section_kinds[] = {":hosts", ":vars", ":children"};

// The others mean nothing here.
static const char *const known_variables[][2] = {
    {"ansible_host", "host"},
    {"ansible_ssh_host", "host"},
    {"ansible_user", "user"},
    {"ansible_ssh_user", "user"},
    {"ansible_port", "port"},
    {"ansible_ssh_port", "port"},
    {"ansible_ssh_private_key_file", "identity"},
    {"ansible_private_key_file", "identity"},
    {"sandvault_package", "package"},
};

static json_t *find_or_add(json_t *table, const char *name, size_t limit, const char *kind, Error *error) {
    if (!json_object_get(table, name) && json_object_size(table) < limit)
        json_object_set_new_nocheck(table, name, json_pack("{s{} s{}}", "variables", "parents"));
    json_t *entry = json_object_get(table, name);
    if (!entry)
        error_set(error, "over the limit of %zu %s", limit, kind);
    return entry;
}

static json_t *find_group(const Reader *reader, const char *name) {
    return find_or_add(reader->inventory->groups, name, INVENTORY_MAX_GROUPS, "groups", reader->error);
}

static void set_text(json_t *variables, const char *name, const char *value) {
    if (value[0])
        json_object_set_new(variables, name, json_string_nocheck(value));
}

static void set_variable(json_t *variables, const char *name, const char *value) {
    for (size_t i = 0; i < COUNT_OF(known_variables); i++)
        if (strcasecmp(known_variables[i][0], name) == 0)
            set_text(variables, known_variables[i][1], value);
}

static bool join_section(const Reader *reader, json_t *entry) {
    if (entry && reader->group)
        json_object_set_nocheck(json_object_get(entry, "parents"), reader->group, json_true());
    return entry;
}

// As a shell would, up to a comment.
static bool split_words(const char *line, StringList *words, Error *error) {
    while (*(line += strspn(line, BLANKS)) && *line != '#' && *line != ';') {
        AUTO_BUFFER Buffer word = {0};
        char quote = 0;
        for (; *line && (quote || !strchr(BLANKS, *line)); line++) {
            if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = quote ? 0 : *line;
            else
                buffer_append(&word, *line == '\\' && quote != '\'' && line[1] ? ++line : line, 1);
        }
        if (quote)
            return error_set(error, "a quotation is not closed");
        list_add(words, buffer_text(&word));
    }
    return true;
}

static bool add_host(Reader *reader, const char *text, json_t *variables) {
    Destination named = {0};
    if (++reader->mentions > MAX_MENTIONS)
        return error_set(reader->error, "hosts are named over the limit of %d times", MAX_MENTIONS);
    if (!destination_parse(text, &named, reader->error))
        return false;
    // As in Ansible, a port is no part of the name; but a plain list may have one host on two.
    AUTO_FREE char *name = string_format("%s%s%s", named.user, named.user[0] ? "@" : "", named.host);
    const json_t *namesake = json_object_get(json_object_get(reader->inventory->hosts, name), "variables");
    bool differs = namesake && !reader->group && strcmp(json_text_at(namesake, "port"), named.port) != 0;
    json_t *host =
        find_or_add(reader->inventory->hosts, differs ? text : name, INVENTORY_MAX_HOSTS, "hosts", reader->error);
    json_t *own = json_object_get(host, "variables");
    set_text(own, "name", named.host);
    set_text(own, "user", named.user);
    set_text(own, "port", named.port);
    json_object_update(own, variables);
    return join_section(reader, host);
}

typedef struct {
    uint64_t first, last, step;
    int width; // 0 for letters
} Range;

// "01:20", "a:f", ":3" or "0:8:2".
static bool parse_range(char *text, Range *range, Error *error) {
    const char *first = strsep(&text, ":"), *last = text ? strsep(&text, ":") : "";
    *range = (Range){(unsigned char)first[0], (unsigned char)last[0], 1, 0};
    bool are_letters = strlen(first) == 1 && strlen(last) == 1 &&
                       (islower((int)range->first) ? islower((int)range->last)
                                                   : isupper((int)range->first) && isupper((int)range->last));
    if (!are_letters)
        range->width = first[0] == '0' ? (int)strlen(first) : 1;
    return ((are_letters || (units_parse_count(first[0] ? first : "0", 0, UINT32_MAX, &range->first, error) &&
                             units_parse_count(last, 0, UINT32_MAX, &range->last, error))) &&
            (!text || units_parse_count(text, 1, UINT32_MAX, &range->step, error)) && range->first <= range->last) ||
           error_set(error, "a range is written as [01:20], [a:f] or [0:8:2], from low to high");
}

static bool add_hosts(Reader *reader, const char *pattern, json_t *variables, int ranges) {
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    AUTO_FREE char *inside = close ? string_format("%.*s", (int)(close - open - 1), open + 1) : NULL;
    if (!inside || address_parse(inside, &(Address){0}))
        return add_host(reader, pattern, variables);
    Range range;
    if (ranges == MAX_RANGES)
        return error_set(reader->error, "a name is over the limit of %d ranges", MAX_RANGES);
    if (!parse_range(inside, &range, reader->error))
        return false;
    for (uint64_t at = range.first; at <= range.last; at += range.step) {
        AUTO_FREE char *part =
            range.width ? string_format("%0*u", range.width, (unsigned)at) : string_format("%c", (int)at);
        AUTO_FREE char *name = string_format("%.*s%s%s", (int)(open - pattern), pattern, part, close + 1);
        if (!add_hosts(reader, name, variables, ranges + 1))
            return false;
    }
    return true;
}

static bool read_hosts(Reader *reader, const StringList *words) {
    if (text_ends_with(words->items[0], ":") || strcmp(words->items[0], "---") == 0)
        return error_set(reader->error, "this looks like YAML; give an INI inventory, or one host on each line");
    AUTO_JSON *variables = json_object();
    for (size_t i = 1; i < words->count; i++) {
        char *value = words->items[i];
        const char *name = strsep(&value, "=");
        if (!value)
            return error_set(reader->error, "'%.100s' is not NAME=VALUE; a line names one host", name);
        set_variable(variables, name, value);
    }
    return add_hosts(reader, words->items[0], variables, 0);
}

static bool read_variable(const Reader *reader, char *line) {
    char *name = strsep(&line, "=");
    AUTO_LIST StringList words = {0};
    if (!line)
        return error_set(reader->error, "a line in a :vars section is NAME=VALUE");
    name[strcspn(name, BLANKS)] = '\0';
    // The value of a variable that means nothing here may be anything.
    if (split_words(line, &words, &(Error){0}) && words.count) {
        AUTO_FREE char *value = list_join(&words, " ");
        set_variable(json_object_get(find_group(reader, reader->group), "variables"), name, value);
    }
    return true;
}

// False if the line is not a heading, such as one that starts with a range.
static bool read_heading(Reader *reader, const char *word) {
    size_t length = strlen(word);
    if (word[0] != '[' || length < 3 || strchr(word, ']') != word + length - 1)
        return false;
    AUTO_FREE char *name = string_format("%.*s", (int)length - 2, word + 1);
    const char *kind = strchr(name, ':') ? strchr(name, ':') : ":hosts";
    size_t section = 0;
    while (section < COUNT_OF(section_kinds) && strcasecmp(kind, section_kinds[section]) != 0)
        section++;
    if (section == COUNT_OF(section_kinds))
        return false;
    reader->section = section;
    name[strcspn(name, ":")] = '\0';
    free(reader->group);
    reader->group = TAKE(name);
    return true;
}

static bool read_line(Reader *reader, char *line) {
    line += strspn(line, BLANKS);
    if (strlen(line) > LINE_MAX_BYTES)
        return error_set(reader->error, "the line is over the limit of %d bytes", LINE_MAX_BYTES);
    if (reader->section == SECTION_VARIABLES && line[0] && !strchr("[#;", line[0]))
        return read_variable(reader, line);
    AUTO_LIST StringList words = {0};
    if (!split_words(line, &words, reader->error))
        return false;
    if (!words.count)
        return true;
    if (words.count == 1 && read_heading(reader, words.items[0]))
        return find_group(reader, reader->group);
    if (reader->section == SECTION_HOSTS)
        return read_hosts(reader, &words);
    return words.count == 1 && reader->section == SECTION_CHILDREN && line[0] != '['
               ? join_section(reader, find_group(reader, words.items[0]))
               : error_set(reader->error, "expected a group's name, or [GROUP], [GROUP:vars] or [GROUP:children]");
}

bool inventory_parse(const char *bytes, size_t size, Inventory *inventory, Error *error) {
    *inventory = (Inventory){json_object(), json_object()};
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode(bytes, size, &text, error))
        return error_wrap(error, "1");
    encoding_unify_line_ends(&text);
    Reader reader = {inventory, .error = error};
    char *rest = text.data;
    bool read = true;
    for (size_t number = 1; read && rest; number++)
        read = read_line(&reader, strsep(&rest, "\n")) || error_wrap(error, "%zu", number);
    free(reader.group);
    return read;
}

void inventory_free(Inventory *inventory) {
    json_decref(inventory->hosts);
    json_decref(inventory->groups);
    *inventory = (Inventory){0};
}
