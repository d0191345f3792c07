#include "cli/tools/regex_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define CALLOUT "(?C)"
#define DIGITS "0123456789"

// PCRE2 writes each repeat of a group out, so repeats of repeats multiply.
enum { MAX_COPIES = 4096, UNBOUNDED = -1 };

typedef struct {
    const char *at; // the rest of the pattern
    Buffer *source;
    enum { LAST_UNREPEATABLE, LAST_CHARACTER, LAST_GROUP } last; // what a repeat here would apply to
    size_t last_start;                                           // where that starts in `source`
    int open_groups;
    long group_copies;  // the product of the counts of all repeated groups
    long longest_count; // of any repeated character
} Reader;

static bool skip(Reader *reader, const char *text) {
    if (!text_starts_with(reader->at, text))
        return false;
    reader->at += strlen(text);
    return true;
}

// To PCRE2, punctuation after a backslash is always itself.
static void put_literal(Buffer *out, char byte) {
    text_append(out, "%s%c", ispunct((unsigned char)byte) ? "\\" : "", byte);
}

// Reads what follows a backslash: punctuation, or one of `letters`.
static bool read_escape(Reader *reader, const char *letters, Buffer *out, Error *error) {
    char escaped = *reader->at;
    if (!escaped)
        return error_set(error, "it ends with a backslash");
    if (!ispunct((unsigned char)escaped) && !strchr(letters, escaped))
        return error_set(error, "a backslash stands before something that it cannot escape");
    text_append(out, "\\%c", escaped);
    reader->at++;
    return true;
}

// Reads [:name:], or the [.x.] and [=x=] that stand for x.
static bool read_posix_member(Reader *reader, Buffer *members, Error *error) {
    const char *at = reader->at;
    if (at[1] == ':') {
        int length = (int)strspn(at + 2, "abcdefghijklmnopqrstuvwxyz");
        reader->at += 2 + length;
        if (!skip(reader, ":]"))
            return error_set(error, "[: starts no class, such as [:alpha:]");
        text_append(members, "[:%.*s:]", length, at + 2);
        return true;
    }
    bool holds_one = at[2] && at[3] == at[1] && at[4] == ']';
    if (!holds_one)
        return error_set(error, "[%c must hold one character", at[1]);
    put_literal(members, at[2]);
    reader->at += strlen("[.x.]");
    return true;
}

static bool read_member(Reader *reader, Buffer *members, Error *error) {
    const char *at = reader->at;
    if (at[0] == '[' && at[1] && strchr(":.=", at[1]))
        return read_posix_member(reader, members, error);
    if (skip(reader, "-")) {
        buffer_append_text(members, "-");
        return true;
    }
    // A dash after \w starts a range from its last character.
    if (skip(reader, "\\w")) {
        buffer_append_text(members, "\\w_");
        return true;
    }
    bool is_escaped = skip(reader, "\\");
    if (!*reader->at)
        return error_set(error, "a [ is never closed");
    if (is_escaped && isalnum((unsigned char)*reader->at))
        return read_escape(reader, "dsnrt", members, error);
    put_literal(members, *reader->at);
    reader->at++;
    return true;
}

// Takes the next member of a bracket if it is "]", "^", or a "-" that makes no range. Returns it, or 0.
static char take_special_member(Reader *reader, bool follows_member) {
    bool is_escaped = *reader->at == '\\';
    const char *member = is_escaped ? reader->at + 1 : reader->at;
    bool is_plain_dash = *member == '-' && (is_escaped || !follows_member || member[1] == ']');
    if (*member != ']' && *member != '^' && !is_plain_dash)
        return 0;
    reader->at = member + 1;
    return *member;
}

// Reads what follows "[". As in JavaScript, a backslash escapes, and the first "]" without one is the end. The special
// members go where POSIX needs them: "]" first, and "^" and "-" last. Released patterns have the meaning that this
// order gives them.
static bool read_bracket(Reader *reader, Error *error) {
    bool is_negated = skip(reader, "^");
    if (*reader->at == ']')
        return error_set(error, "a bracket is empty; write \\] for the character");
    AUTO_BUFFER Buffer members = {0};
    bool has_bracket = false;
    bool has_caret = false;
    bool has_dash = false;
    while (!skip(reader, "]")) {
        char special = take_special_member(reader, members.length > 0);
        has_bracket |= special == ']';
        has_caret |= special == '^';
        has_dash |= special == '-';
        if (special)
            continue;
        if (!read_member(reader, &members, error))
            return false;
    }
    text_append(reader->source, "[%s%s%s%s%s]", is_negated ? "^" : "", has_bracket ? "\\]" : "", buffer_text(&members),
                has_caret ? "\\^" : "", has_dash ? "\\-" : "");
    return true;
}

static long read_count(Reader *reader, long if_missing) {
    size_t length = strspn(reader->at, DIGITS);
    long count = length ? strtol(reader->at, NULL, 10) : if_missing;
    reader->at += length;
    return count;
}

// The DFA matcher counts the turns of x+ and x{2,}, and keeps a state for each count, so its time would grow with the
// square of the text. It does not count the turns of x*, so those are written x{1}x* and x{2}x*.
static void put_repeat(Reader *reader, long least, long most) {
    Buffer *source = reader->source;
    AUTO_FREE char *repeated = string_copy(source->data + reader->last_start);
    if (most != UNBOUNDED)
        text_append(source, "{%ld,%ld}", least, most);
    else if (reader->last == LAST_CHARACTER && least > 0)
        text_append(source, "{%ld}%s*", least, repeated);
    else
        text_append(source, "{%ld,}", least);
    buffer_append_text(source, CALLOUT);
}

static bool add_repeat(Reader *reader, long least, long most, Error *error) {
    // This also refuses "(*", "(?=" and the like, and a possessive repeat such as a++.
    if (reader->last == LAST_UNREPEATABLE)
        return error_set(error, "a *, +, ? or { follows nothing that it can repeat");
    long count = most > least ? most : least;
    if (count > REGEX_MAX_REPEATS)
        return error_set(error, "a repeat is too long");
    if (reader->last == LAST_GROUP && count > 0)
        reader->group_copies *= count;
    else if (count > reader->longest_count)
        reader->longest_count = count;
    if (reader->group_copies * reader->longest_count > MAX_COPIES)
        return error_set(error, "its repeats multiply to over %d", MAX_COPIES);
    put_repeat(reader, least, most);
    skip(reader, "?"); // lazy or not, the same texts match
    reader->last = LAST_UNREPEATABLE;
    return true;
}

// Reads what follows "{". Versions of PCRE2 differ on {,3}, and all take a malformed repeat for plain text.
static bool read_counted_repeat(Reader *reader, Error *error) {
    bool is_empty = *reader->at == '}';
    long least = read_count(reader, 0);
    long most = least;
    if (skip(reader, ","))
        most = read_count(reader, UNBOUNDED);
    if (is_empty || !skip(reader, "}"))
        return error_set(error, "a { starts no repeat, such as {2,5}; write \\{ for the character");
    return add_repeat(reader, least, most, error);
}

// Reads one byte that stands for itself, or one escape, bracket or dot.
static bool read_character(Reader *reader, Error *error) {
    reader->last = LAST_CHARACTER;
    reader->last_start = reader->source->length;
    if (skip(reader, "\\"))
        return read_escape(reader, "dDwWsSnrt", reader->source, error);
    if (skip(reader, "["))
        return read_bracket(reader, error);
    char byte = *reader->at++;
    if (byte == '.')
        buffer_append_text(reader->source, "[^\\n\\r]");
    else
        put_literal(reader->source, byte);
    // A "?" after any "}" only marks a repeat as lazy. An optional brace is written \}?.
    if (byte == '}')
        skip(reader, "?");
    return true;
}

static bool read_token(Reader *reader, Error *error) {
    if (skip(reader, "*"))
        return add_repeat(reader, 0, UNBOUNDED, error);
    if (skip(reader, "+"))
        return add_repeat(reader, 1, UNBOUNDED, error);
    if (skip(reader, "?"))
        return add_repeat(reader, 0, 1, error);
    if (skip(reader, "{"))
        return read_counted_repeat(reader, error);
    char byte = *reader->at;
    // A ")" that closes nothing is an ordinary character.
    bool closes_group = byte == ')' && reader->open_groups > 0;
    if (!closes_group && !strchr("(|^$", byte))
        return read_character(reader, error);
    buffer_append(reader->source, &byte, 1);
    reader->at++;
    reader->last = closes_group ? LAST_GROUP : LAST_UNREPEATABLE;
    if (closes_group)
        reader->open_groups--;
    if (byte == '(') {
        reader->open_groups++;
        skip(reader, "?:"); // no group captures
    }
    return true;
}

bool regex_syntax_read(const char *pattern, Buffer *source, Error *error) {
    if (strlen(pattern) > REGEX_MAX_BYTES)
        return error_set(error, "it is too long");
    Reader reader = {.at = pattern, .source = source, .group_copies = 1, .longest_count = 1};
    buffer_append_text(source, CALLOUT);
    while (*reader.at)
        if (!read_token(&reader, error))
            return false;
    return true;
}
