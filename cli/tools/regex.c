#include "cli/tools/regex.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

// The C library writes each repeat out, so repeats of repeats multiply.
enum { MOST_PATTERN_BYTES = 512, MOST_REPEATS = 255, MOST_COPIES = 4096 };

// What an escape stands for, as the inside of a bracket. NULL for one that POSIX has no way to say.
static const char *class_of(char letter) {
    static const char *const classes[][2] = {
        {"d", "0-9"}, {"w", "A-Za-z0-9_"}, {"s", "[:space:]"}, {"n", "\n"}, {"r", "\r"}, {"t", "\t"},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i][0][0] == letter)
            return classes[i][1];
    return NULL;
}

// POSIX has no escapes in a bracket: there "]" is itself only if first, "^" if not first, and "-" if last.
static const char *translate_bracket(const char *at, Buffer *posix) {
    bool negated = *at == '^', closing = false, caret = false, dash = false;
    AUTO_BUFFER Buffer rest = {0};
    for (at += negated; *at && *at != ']'; at++) {
        bool escaped = *at == '\\';
        at += escaped;
        if (!*at || (escaped && isalnum((unsigned char)*at) && !class_of(*at)))
            return NULL;
        if (escaped && class_of(*at))
            buffer_append_text(&rest, class_of(*at));
        else if (*at == ']' || *at == '^' || (*at == '-' && (escaped || !rest.length || at[1] == ']')))
            *(*at == ']' ? &closing : *at == '^' ? &caret : &dash) = true;
        else
            buffer_append(&rest, at, 1);
    }
    if (!negated && !closing && !rest.length && caret)
        buffer_append_text(posix, dash ? "[-^]" : "\\^");
    else
        text_append(posix, "[%s%s%s%s%s]", negated ? "^" : "", closing ? "]" : "", buffer_text(&rest), caret ? "^" : "",
                    dash ? "-" : "");
    return *at && (closing || caret || dash || rest.length) ? at : NULL;
}

static bool translate_escape(char escaped, Buffer *posix) {
    bool negated = escaped && strchr("DWS", escaped);
    const char *class = class_of(negated ? (char)tolower(escaped) : escaped);
    if (class)
        text_append(posix, "[%s%s]", negated ? "^" : "", class);
    else if (ispunct((unsigned char)escaped))
        text_append(posix, "%s%c", strchr(".[\\()*+?{|^$", escaped) ? "\\" : "", escaped);
    return class || ispunct((unsigned char)escaped);
}

static unsigned long count_repeats(const char *at) {
    char *end = NULL;
    unsigned long least = strtoul(at + 1, &end, 10), most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;
    return most > least ? most : least;
}

static bool translate(const char *pattern, Buffer *posix) {
    unsigned long copies = 1, widest = 1;
    for (const char *at = pattern; *at; at++) {
        bool repeats = *at == '{' || *at == '+', of_group = at > pattern && at[-1] == ')';
        unsigned long count = *at == '{' ? count_repeats(at) : repeats ? 2 : 1;
        copies *= of_group && count ? count : 1;
        widest = !of_group && count > widest ? count : widest;
        if (count > MOST_REPEATS || copies * widest > MOST_COPIES)
            return false;
        if (*at == '[')
            at = translate_bracket(at + 1, posix);
        else if (*at == '\\')
            at = translate_escape(at[1], posix) ? at + 1 : NULL;
        else if (*at == '(' && at[1] == '?')
            at = at[2] == ':' ? (buffer_append_text(posix, "("), at + 2) : NULL;
        else if (strchr("*+?}", *at) && at[1] && strchr("*+{", at[1]))
            return false;
        else if (strchr("*+?}", *at) && at[1] == '?')
            buffer_append(posix, at++, 1); // lazy or not, the same texts match
        else
            buffer_append_text(posix, *at == '.' ? "[^\n\r]" : (char[]){*at, '\0'});
        if (!at)
            return false;
    }
    return true;
}

bool expression_compile(const char *pattern, regex_t *compiled, Error *error) {
    AUTO_BUFFER Buffer posix = {0};
    if (strlen(pattern) > MOST_PATTERN_BYTES || !translate(pattern, &posix) ||
        regcomp(compiled, posix.length ? posix.data : "^", REG_EXTENDED | REG_NOSUB) != 0)
        return error_set(error,
                         "not a supported pattern: up to %d bytes of POSIX extended syntax with \\d, \\w, \\s and "
                         "(?:), and repeats of up to %d",
                         MOST_PATTERN_BYTES, MOST_REPEATS);
    return true;
}
