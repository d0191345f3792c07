#include "lib/seatbelt/regex.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"

// No path holds this.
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

// Of "[:digit:]", "[=a=]" or "[.a.]" at `text`, or 0.
static size_t class_length(const char *text) {
    if (text[0] != '[' || !text[1] || !strchr(":=.", text[1]) || !text[2])
        return 0;
    size_t name = text[1] == ':' ? strspn(text + 2, "abcdefghijklmnopqrstuvwxy") : 1;
    return text[2 + name] == text[1] && text[3 + name] == ']' ? name + 4 : 0;
}

// Of the bracket expression at `glob`, or 0 if it is never closed.
static size_t bracket_length(const char *glob) {
    const char *at = glob + 1 + (glob[1] == '!' || glob[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++) {
        size_t inner = class_length(at);
        if (inner)
            at += inner - 1;
        else if (at[0] == '\\' && at[1])
            at++;
    }
    return *at ? (size_t)(at + 1 - glob) : 0;
}

static bool bracket_holds(const char *bracket, int byte) {
    return byte != '/' && fnmatch(bracket, (char[]){(char)byte, '\0'}, 0) == 0;
}

// Dialects differ over ranges, classes and escapes, so fnmatch is asked about each byte, and the answers are listed.
static void append_bracket(Buffer *regex, const char *bracket) {
    if (bracket[1] == '!' || bracket[1] == '^') {
        text_append(regex, "[^%s", bracket_holds(bracket, ']') ? "" : "]");
        for (int byte = 1; byte <= UCHAR_MAX; byte++)
            if (byte != ']' && byte != '-' && !bracket_holds(bracket, byte))
                text_append(regex, byte == '\\' ? "\\%c" : "%c", byte);
        text_append(regex, "%s]", bracket_holds(bracket, '-') ? "" : "-");
        return;
    }
    const char *separator = "(";
    for (int byte = 1; byte <= UCHAR_MAX; byte++) {
        if (!bracket_holds(bracket, byte))
            continue;
        buffer_append_text(regex, separator);
        append_byte(regex, (char)byte);
        separator = "|";
    }
    buffer_append_text(regex, *separator == '|' ? ")" : NOTHING);
}

void regex_append_glob(Buffer *regex, const char *glob) {
    for (const char *at = glob; *at; at++) {
        size_t length = *at == '[' ? bracket_length(at) : 0;
        if (length) {
            AUTO_FREE char *bracket = string_format("%.*s", (int)length, at);
            append_bracket(regex, bracket);
            at += length - 1;
        } else if (*at == '*') {
            buffer_append_text(regex, "[^/]*");
            at += strspn(at, "*") - 1;
        } else if (*at == '?') {
            buffer_append_text(regex, "[^/]");
        } else if (*at == '\\' && !at[1]) {
            buffer_append_text(regex, NOTHING);
        } else {
            append_byte(regex, *(at += *at == '\\'));
        }
    }
}
