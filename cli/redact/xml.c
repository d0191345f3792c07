// XML settings, such as Maven's, by Expat. A field is an element with text, and is named without the root element.
// Attributes and comments are left out, and so is an element of which nothing is kept.
#include <expat.h>
#include <stdlib.h>
#include <string.h>

#include "cli/redact/fields.h"
#include "lib/base/text.h"

enum { MAX_NAME_LENGTH = 256 };

typedef struct {
    XML_Parser parser;
    FieldFilter *filter;
    Buffer *kept;
    char *open[SETTINGS_MAX_DEPTH]; // the names of the elements around this place
    size_t depth;
    size_t written; // how many of their start tags are in `kept`
    bool is_leaf;   // no element has started or ended since the innermost started
    Buffer text;
    const char *refusal;
} Copy;

static void refuse(Copy *copy, const char *refusal) {
    copy->refusal = refusal;
    XML_StopParser(copy->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes) {
    Copy *copy = context;
    if (copy->depth == SETTINGS_MAX_DEPTH || strlen(name) > MAX_NAME_LENGTH) {
        refuse(copy, "elements are nested too deep, or have too long a name");
        return;
    }
    copy->open[copy->depth++] = string_copy(name);
    copy->is_leaf = true;
    buffer_free(&copy->text);
}

static void on_text(void *context, const char *text, int length) {
    buffer_append(&((Copy *)context)->text, text, (size_t)length);
}

static void append_escaped(Buffer *xml, const char *text) {
    for (const char *at = text; *at; at++) {
        if (strchr("<>&", *at))
            text_append(xml, "&#%d;", *at);
        else
            buffer_append(xml, at, 1);
    }
}

static void copy_leaf(Copy *copy) {
    AUTO_FREE char *name = list_join(&(StringList){copy->open + 1, copy->depth - 1}, ".");
    AUTO_FREE char *value = field_filter_value(copy->filter, name, buffer_text(&copy->text));
    if (!value)
        return;
    for (; copy->written < copy->depth; copy->written++) {
        bool is_last = copy->written + 1 == copy->depth;
        text_append(copy->kept, "%*s<%s>%s", 2 * (int)copy->written, "", copy->open[copy->written],
                    is_last ? "" : "\n");
    }
    append_escaped(copy->kept, value);
}

static void on_end(void *context, const char *name) {
    Copy *copy = context;
    if (copy->refusal)
        return;
    if (copy->is_leaf)
        copy_leaf(copy);
    copy->depth--;
    if (copy->written > copy->depth) {
        copy->written = copy->depth;
        text_append(copy->kept, "%*s</%s>\n", copy->is_leaf ? 0 : 2 * (int)copy->depth, "", name);
    }
    free(copy->open[copy->depth]);
    copy->is_leaf = false;
}

// It could define entities that stand for any amount of text.
static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id, int has_subset) {
    refuse(context, "a DOCTYPE is not allowed");
}

bool filter_xml(const char *text, FieldFilter *filter, Buffer *kept, Error *error) {
    // The text has been decoded already, whatever its declaration says.
    Copy copy = {.parser = XML_ParserCreate("UTF-8"), .filter = filter, .kept = kept};
    if (!copy.parser)
        return error_set(error, "out of memory");
    XML_SetUserData(copy.parser, &copy);
    XML_SetElementHandler(copy.parser, on_start, on_end);
    XML_SetCharacterDataHandler(copy.parser, on_text);
    XML_SetStartDoctypeDeclHandler(copy.parser, on_doctype);
    bool is_read = XML_Parse(copy.parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK;
    if (!is_read)
        error_set(error, "line %lu: %s", (unsigned long)XML_GetCurrentLineNumber(copy.parser),
                  copy.refusal ? copy.refusal : XML_ErrorString(XML_GetErrorCode(copy.parser)));
    while (copy.depth > 0)
        free(copy.open[--copy.depth]);
    buffer_free(&copy.text);
    XML_ParserFree(copy.parser);
    return is_read;
}
