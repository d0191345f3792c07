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

enum {
    MAX_MENTIONS = 20 * INVENTORY_MAX_HOSTS, // of hosts, with each range expanded
    MAX_RANGES = 8,                          // in one name
    LINE_MAX_BYTES = 8192,
};

typedef enum { SECTION_HOSTS, SECTION_VARIABLES, SECTION_CHILDREN } SectionKind;

// How a heading ends, by SectionKind.
static const char *const section_suffixes[] = {":hosts", ":vars", ":children"};

typedef struct {
    Inventory *inventory;
    char *group; // of the current section; NULL before the first heading
    SectionKind section;
    size_t mentions;
    Error *error;
} Reader;

// Every other variable is ignored.
static const struct {
    const char *in_file, *in_entry;
} known_variables[] = {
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

// NULL if the name is new and the table is full.
static json_t *find_or_add(json_t *table, const char *name, size_t limit, const char *kind, Error *error) {
    if (!json_object_get(table, name) && json_object_size(table) < limit)
        json_object_set_new_nocheck(table, name, json_pack("{s{} s{}}", "variables", "parents"));
    json_t *entry = json_object_get(table, name);
    if (!entry)
        error_set(error, "over the limit of %zu %s", limit, kind);
    return entry;
}

static json_t *find_or_add_group(const Reader *reader, const char *name) {
    return find_or_add(reader->inventory->groups, name, INVENTORY_MAX_GROUPS, "groups", reader->error);
}

static void set_unless_empty(json_t *variables, const char *name, const char *value) {
    if (value[0])
        json_object_set_new(variables, name, json_string_nocheck(value));
}

static void set_if_known(json_t *variables, const char *name, const char *value) {
    for (size_t i = 0; i < COUNT_OF(known_variables); i++)
        if (strcasecmp(known_variables[i].in_file, name) == 0)
            set_unless_empty(variables, known_variables[i].in_entry, value);
}

static void add_to_current_group(const Reader *reader, json_t *entry) {
    if (reader->group)
        json_object_set_nocheck(json_object_get(entry, "parents"), reader->group, json_true());
}

// Reads one word with a shell's quotes and backslashes. Returns what follows it, or NULL if a quote is not closed.
static const char *read_word(const char *at, Buffer *word) {
    char quote = '\0';
    for (; *at; at++) {
        if (!quote && strchr(BLANKS, *at))
            break;
        if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (*at == quote) {
            quote = '\0';
        } else {
            if (*at == '\\' && quote != '\'' && at[1])
                at++;
            buffer_append(word, at, 1);
        }
    }
    return quote ? NULL : at;
}

// Stops at a comment.
static bool split_words(const char *line, StringList *words, Error *error) {
    for (;;) {
        line += strspn(line, BLANKS);
        if (*line == '\0' || *line == '#' || *line == ';')
            return true;
        AUTO_BUFFER Buffer word = {0};
        line = read_word(line, &word);
        if (!line)
            return error_set(error, "a quotation is not closed");
        list_add(words, buffer_text(&word));
    }
}

// As in Ansible, a port is no part of a host's name. But a plain list may have one host on two ports, and then the
// second is named as it was written.
static char *choose_host_name(const Reader *reader, const char *text, const Destination *parsed) {
    AUTO_FREE char *name = string_format("%s%s%s", parsed->user, parsed->user[0] ? "@" : "", parsed->host);
    const json_t *earlier = json_object_get(json_object_get(reader->inventory->hosts, name), "variables");
    if (earlier && !reader->group && strcmp(json_text_at(earlier, "port"), parsed->port) != 0)
        return string_copy(text);
    return TAKE(name);
}

static bool add_host(Reader *reader, const char *text, json_t *variables) {
    reader->mentions++;
    if (reader->mentions > MAX_MENTIONS)
        return error_set(reader->error, "hosts are named over the limit of %d times", MAX_MENTIONS);
    Destination parsed = {0};
    if (!destination_parse(text, &parsed, reader->error))
        return false;
    AUTO_FREE char *name = choose_host_name(reader, text, &parsed);
    json_t *entry = find_or_add(reader->inventory->hosts, name, INVENTORY_MAX_HOSTS, "hosts", reader->error);
    if (!entry)
        return false;
    json_t *own = json_object_get(entry, "variables");
    set_unless_empty(own, "name", parsed.host);
    set_unless_empty(own, "user", parsed.user);
    set_unless_empty(own, "port", parsed.port);
    json_object_update(own, variables);
    add_to_current_group(reader, entry);
    return true;
}

typedef struct {
    uint64_t first, last, step;
    int width; // to which numbers are padded with zeros; 0 for letters
} Range;

static bool are_letters_of_one_case(const char *first, const char *last) {
    if (strlen(first) != 1 || strlen(last) != 1)
        return false;
    unsigned char from = (unsigned char)first[0];
    unsigned char to = (unsigned char)last[0];
    return (islower(from) && islower(to)) || (isupper(from) && isupper(to));
}

// "01:20", "a:f", ":3" or "0:8:2". Cuts `text` up.
static bool parse_range(char *text, Range *range) {
    const char *first = strsep(&text, ":");
    if (!text)
        return false;
    const char *last = strsep(&text, ":");
    const char *step = text;
    Error ignored = {0};
    *range = (Range){.step = 1};
    if (are_letters_of_one_case(first, last)) {
        range->first = (unsigned char)first[0];
        range->last = (unsigned char)last[0];
    } else {
        range->width = first[0] == '0' ? (int)strlen(first) : 1;
        if (first[0] && !units_parse_count(first, 0, UINT32_MAX, &range->first, &ignored))
            return false;
        if (!units_parse_count(last, 0, UINT32_MAX, &range->last, &ignored))
            return false;
    }
    if (step && !units_parse_count(step, 1, UINT32_MAX, &range->step, &ignored))
        return false;
    return range->first <= range->last;
}

static char *format_range_item(const Range *range, uint64_t item) {
    if (range->width == 0)
        return string_format("%c", (int)item);
    return string_format("%0*u", range->width, (unsigned)item);
}

// Expands the first range in `pattern`, and calls itself for the rest. `expanded` counts the ranges done so far.
static bool add_hosts(Reader *reader, const char *pattern, json_t *variables, int expanded) {
    const char *open = strchr(pattern, '[');
    const char *close = open ? strchr(open, ']') : NULL;
    if (!close)
        return add_host(reader, pattern, variables);
    AUTO_FREE char *inside = string_format("%.*s", (int)(close - open - 1), open + 1);
    // An IPv6 address has brackets and colons too.
    if (address_parse(inside, &(Address){0}))
        return add_host(reader, pattern, variables);
    if (expanded == MAX_RANGES)
        return error_set(reader->error, "a name is over the limit of %d ranges", MAX_RANGES);
    Range range;
    if (!parse_range(inside, &range))
        return error_set(reader->error, "a range is written as [01:20], [a:f] or [0:8:2], from low to high");
    for (uint64_t item = range.first; item <= range.last; item += range.step) {
        AUTO_FREE char *part = format_range_item(&range, item);
        AUTO_FREE char *name = string_format("%.*s%s%s", (int)(open - pattern), pattern, part, close + 1);
        if (!add_hosts(reader, name, variables, expanded + 1))
            return false;
    }
    return true;
}

static bool read_host_line(Reader *reader, const StringList *words) {
    if (text_ends_with(words->items[0], ":") || strcmp(words->items[0], "---") == 0)
        return error_set(reader->error, "this looks like YAML; give an INI inventory, or one host on each line");
    AUTO_JSON *variables = json_object();
    for (size_t i = 1; i < words->count; i++) {
        char *value = words->items[i];
        const char *name = strsep(&value, "=");
        if (!value)
            return error_set(reader->error, "'%.100s' is not NAME=VALUE; a line names one host", name);
        set_if_known(variables, name, value);
    }
    return add_hosts(reader, words->items[0], variables, 0);
}

static bool read_variable_line(const Reader *reader, char *line) {
    char *name = strsep(&line, "=");
    if (!line)
        return error_set(reader->error, "a line in a :vars section is NAME=VALUE");
    name[strcspn(name, BLANKS)] = '\0';
    // A value that cannot be split is no error. It may be Jinja, for a variable that only Ansible reads.
    AUTO_LIST StringList words = {0};
    if (!split_words(line, &words, &(Error){0}))
        return true;
    AUTO_FREE char *value = list_join(&words, " ");
    set_if_known(json_object_get(find_or_add_group(reader, reader->group), "variables"), name, value);
    return true;
}

static bool read_child_line(const Reader *reader, const char *name) {
    json_t *child = find_or_add_group(reader, name);
    if (!child)
        return false;
    add_to_current_group(reader, child);
    return true;
}

// If the word is a heading, returns its group's name. Otherwise NULL, as for a host whose name is a range.
static char *parse_heading(const char *word, SectionKind *section) {
    size_t length = strlen(word);
    if (word[0] != '[' || length < 3 || strchr(word, ']') != word + length - 1)
        return NULL;
    AUTO_FREE char *inside = string_format("%.*s", (int)length - 2, word + 1);
    size_t name_length = strcspn(inside, ":");
    const char *suffix = inside[name_length] ? inside + name_length : section_suffixes[SECTION_HOSTS];
    for (size_t kind = 0; kind < COUNT_OF(section_suffixes); kind++) {
        if (strcasecmp(suffix, section_suffixes[kind]) == 0) {
            *section = (SectionKind)kind;
            return string_format("%.*s", (int)name_length, inside);
        }
    }
    return NULL;
}

static bool read_line(Reader *reader, char *line) {
    line += strspn(line, BLANKS);
    if (strlen(line) > LINE_MAX_BYTES)
        return error_set(reader->error, "the line is over the limit of %d bytes", LINE_MAX_BYTES);
    if (reader->section == SECTION_VARIABLES && line[0] && !strchr("[#;", line[0]))
        return read_variable_line(reader, line);
    AUTO_LIST StringList words = {0};
    if (!split_words(line, &words, reader->error))
        return false;
    if (words.count == 0)
        return true;
    char *group = words.count == 1 ? parse_heading(words.items[0], &reader->section) : NULL;
    if (group) {
        free(reader->group);
        reader->group = group;
        return find_or_add_group(reader, group) != NULL;
    }
    if (reader->section == SECTION_HOSTS)
        return read_host_line(reader, &words);
    if (reader->section == SECTION_CHILDREN && words.count == 1 && line[0] != '[')
        return read_child_line(reader, words.items[0]);
    return error_set(reader->error, "expected a group's name, or [GROUP], [GROUP:vars] or [GROUP:children]");
}

static void reader_free(Reader *reader) {
    memory_release(&reader->group);
}

bool inventory_parse(const char *bytes, size_t size, Inventory *inventory, Error *error) {
    *inventory = (Inventory){.hosts = json_object(), .groups = json_object()};
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode_lines(bytes, size, &text, error))
        return error_wrap(error, "1");
    AUTO(reader_free) Reader reader = {.inventory = inventory, .error = error};
    char *rest = text.data;
    for (size_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        if (!read_line(&reader, line))
            return error_wrap(error, "%zu", number);
    }
    return true;
}

void inventory_free(Inventory *inventory) {
    json_decref(inventory->hosts);
    json_decref(inventory->groups);
    *inventory = (Inventory){0};
}
