#include "lib/seatbelt/regex.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"

// This matches no path, since none has two slashes in a row.
#define NOTHING "//"

static void append_byte(Buffer *regex, char byte) {
    text_append(regex, "%s%c", strchr("\\^$.|?*+()[]{}", byte) ? "\\" : "", byte);
}

void regex_append_literal(Buffer *regex, const char *text) {
    for (; *text; text++)
        append_byte(regex, *text);
}

void regex_append_folded(Buffer *regex, const char *text) {
    for (; *text; text++) {
        if (isascii(*text) && isalpha(*text))
            text_append(regex, "[%c%c]", tolower(*text), toupper(*text));
        else
            append_byte(regex, *text);
    }
}

// The length of "[:digit:]", "[=a=]" or "[.a.]" at `text`, or 0.
static size_t class_length(const char *text) {
    if (text[0] != '[')
        return 0;
    char mark = text[1];
    if (!mark || !strchr(":=.", mark) || !text[2])
        return 0;
    // No class has a "z" in its name.
    size_t name_length = mark == ':' ? strspn(text + 2, "abcdefghijklmnopqrstuvwxy") : 1;
    const char *end = text + 2 + name_length;
    if (end[0] != mark || end[1] != ']')
        return 0;
    return (size_t)(end + 2 - text);
}

static bool is_negated(const char *bracket) {
    return bracket[1] == '!' || bracket[1] == '^';
}

// The length of the bracket expression at `glob`, or 0 if it is never closed.
static size_t bracket_length(const char *glob) {
    const char *at = glob + (is_negated(glob) ? 2 : 1);
    // In the first place, "]" is an ordinary member.
    if (*at == ']')
        at++;
    while (*at != ']') {
        if (*at == '\0')
            return 0;
        size_t class = class_length(at);
        if (class > 0)
            at += class;
        else if (at[0] == '\\' && at[1])
            at += 2;
        else
            at++;
    }
    return (size_t)(at + 1 - glob);
}

static bool bracket_holds(const char *bracket, int byte) {
    return byte != '/' && fnmatch(bracket, (char[]){(char)byte, '\0'}, 0) == 0;
}

// Lists the bytes that do not match. "]" must come first and "-" last, where they have no special meaning.
static void append_negated_bracket(Buffer *regex, const char *bracket) {
    text_append(regex, "[^%s", bracket_holds(bracket, ']') ? "" : "]");
    for (int byte = 1; byte <= UCHAR_MAX; byte++)
        if (byte != ']' && byte != '-' && !bracket_holds(bracket, byte))
            text_append(regex, byte == '\\' ? "\\%c" : "%c", byte);
    text_append(regex, "%s]", bracket_holds(bracket, '-') ? "" : "-");
}

// Dialects differ over ranges, classes and escapes, so fnmatch is asked about each byte, and the answers are listed.
static void append_bracket(Buffer *regex, const char *bracket) {
    if (is_negated(bracket)) {
        append_negated_bracket(regex, bracket);
        return;
    }
    bool is_empty = true;
    for (int byte = 1; byte <= UCHAR_MAX; byte++) {
        if (!bracket_holds(bracket, byte))
            continue;
        buffer_append_text(regex, is_empty ? "(" : "|");
        append_byte(regex, (char)byte);
        is_empty = false;
    }
    buffer_append_text(regex, is_empty ? NOTHING : ")");
}

// Appends the first element of a glob, and returns how many of its bytes that took.
static size_t append_element(Buffer *regex, const char *glob) {
    size_t length = glob[0] == '[' ? bracket_length(glob) : 0;
    if (length > 0) {
        AUTO_FREE char *bracket = string_format("%.*s", (int)length, glob);
        append_bracket(regex, bracket);
        return length;
    }
    switch (glob[0]) {
    case '*':
        buffer_append_text(regex, "[^/]*");
        return strspn(glob, "*");
    case '?':
        buffer_append_text(regex, "[^/]");
        return 1;
    case '\\':
        // For fnmatch, a glob that ends in a lone backslash matches nothing.
        if (!glob[1]) {
            buffer_append_text(regex, NOTHING);
            return 1;
        }
        append_byte(regex, glob[1]);
        return 2;
    default:
        append_byte(regex, glob[0]);
        return 1;
    }
}

void regex_append_glob(Buffer *regex, const char *glob) {
    while (*glob)
        glob += append_element(regex, glob);
}
