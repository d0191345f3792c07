#include "helper/gateway/body_json.h"

static bool nests_too_deep(const Buffer *body) {
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < body->length && depth <= BODY_JSON_MAX_DEPTH; at++) {
        char byte = body->data[at];
        if (in_string && byte == '\\')
            at++;
        else if (byte == '"')
            in_string = !in_string;
        else if (!in_string && (byte == '[' || byte == '{'))
            depth++;
        else if (!in_string && (byte == ']' || byte == '}') && depth > 0)
            depth--;
    }
    return depth > BODY_JSON_MAX_DEPTH;
}

json_t *body_json_parse(const Buffer *body, Error *error) {
    if (nests_too_deep(body)) {
        error_set(error, "its JSON nests more than %d deep", BODY_JSON_MAX_DEPTH);
        return NULL;
    }
    json_error_t problem;
    json_t *parsed = json_loadb(buffer_text(body), body->length, JSON_REJECT_DUPLICATES, &problem);
    if (!parsed)
        error_set(error, "its JSON is malformed: %s", problem.text);
    return parsed;
}
