// Copying a tool's settings field by field. Only a field that a pattern lists is kept, and even then without any
// credential in its value. A field's name is the names above it and its own, joined by dots.
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/policy/carry.h"

#define AUTO_FIELD_FILTER AUTO(field_filter_free)

enum { SETTINGS_MAX_BYTES = 64 << 20, SETTINGS_MAX_DEPTH = 64 };

typedef struct FieldFilter FieldFilter;

// Start one with field_filter_new. A pattern matches in any letter case, and also covers all below what it matches. Of
// several that match, the longest decides.
struct FieldFilter {
    StringList keep;     // patterns
    StringList harmless; // kept only if the value is plainly harmless, or a path
    StringList drop;
    StringList files;    // kept, and name a file that must come too
    StringList commands; // name programs
    // May be NULL. Given the value of one of `files`, returns what it is to be inside, or NULL to drop it.
    char *(*bring_file)(const char *path, void *context);
    void *context;
    StringList found_commands; // the values of `commands`
    StringList withheld;       // the names of listed fields that lost their value, or part of it
};

// `entry` is one of the policy's "carry".
FieldFilter field_filter_new(const json_t *entry);
void field_filter_free(FieldFilter *filter);
// Puts this path in place of `${PROJECT}` in the patterns.
void field_filter_set_project(FieldFilter *filter, const char *project);
bool field_filter_names_file(const FieldFilter *filter, const char *name);
// The value to write for a field, or NULL if it is left out.
char *field_filter_value(FieldFilter *filter, const char *name, const char *value);
// The same for a whole document. NULL if nothing of it is left.
json_t *field_filter_tree(FieldFilter *filter, const json_t *tree);

// Appends what is left of a file's text, in the same format. The error says where the text is malformed.
bool settings_filter(CarryFormat format, const char *text, FieldFilter *filter, Buffer *kept, Error *error);

// For that, by format.
void filter_lines(CarryFormat format, const char *text, FieldFilter *filter, Buffer *kept);
// Each field's name, with its value as it is written. Of several with one name, the last counts.
json_t *lines_parse(CarryFormat format, const char *text);
bool filter_xml(const char *text, FieldFilter *filter, Buffer *kept, Error *error);
json_t *toml_parse(const char *text, Error *error);
void toml_append(Buffer *text, const json_t *table);
json_t *yaml_parse_text(const char *text, Error *error);
