// The first document of a YAML file as a JSON tree, by libyaml. An alias is refused, since it can make a small file
// stand for a vast one.
#include <string.h>
#include <yaml.h>

#include "cli/redact/fields.h"

static bool next_event(yaml_parser_t *parser, yaml_event_t *event, Error *error) {
    yaml_event_delete(event);
    if (!yaml_parser_parse(parser, event))
        return error_set(error, "line %zu: %s", parser->problem_mark.line + 1, parser->problem);
    return true;
}

// Without quotes, JSON's own words for booleans and numbers keep their meaning. All else is a text.
static json_t *read_scalar(const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    bool is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_plain && (!text[0] || strcmp(text, "~") == 0))
        return json_null();
    AUTO_JSON *typed = is_plain ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return typed && !json_is_real(typed) ? TAKE(typed) : json_from_text(text);
}

static json_t *read_node(yaml_parser_t *parser, yaml_event_t *event, int depth, Error *error);

static bool read_items(yaml_parser_t *parser, yaml_event_t *event, json_t *container, int depth, Error *error) {
    for (;;) {
        if (!next_event(parser, event, error))
            return false;
        if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
            return true;
        if (json_is_array(container)) {
            if (json_array_append_new(container, read_node(parser, event, depth, error)) != 0)
                return false;
            continue;
        }
        if (event->type != YAML_SCALAR_EVENT)
            return error_set(error, "line %zu: a key must be a text", event->start_mark.line + 1);
        AUTO_FREE char *key = string_copy((const char *)event->data.scalar.value);
        if (!next_event(parser, event, error))
            return false;
        if (json_object_set_new_nocheck(container, key, read_node(parser, event, depth, error)) != 0)
            return false;
    }
}

// `event` is the node's first.
static json_t *read_node(yaml_parser_t *parser, yaml_event_t *event, int depth, Error *error) {
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(event);
    bool is_sequence = event->type == YAML_SEQUENCE_START_EVENT;
    if (depth > SETTINGS_MAX_DEPTH || (!is_sequence && event->type != YAML_MAPPING_START_EVENT)) {
        error_set(error, "line %zu: an alias, or nesting over %d deep", event->start_mark.line + 1, SETTINGS_MAX_DEPTH);
        return NULL;
    }
    AUTO_JSON *container = is_sequence ? json_array() : json_object();
    return read_items(parser, event, container, depth + 1, error) ? TAKE(container) : NULL;
}

json_t *yaml_parse_text(const char *text, Error *error) {
    AUTO(yaml_parser_delete) yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        error_set(error, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    AUTO(yaml_event_delete) yaml_event_t event = {0};
    do {
        if (!next_event(&parser, &event, error))
            return NULL;
    } while (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT);
    return event.type == YAML_STREAM_END_EVENT ? json_object() : read_node(&parser, &event, 0, error);
}
