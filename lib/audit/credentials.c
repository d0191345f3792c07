#include "lib/audit/credentials.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

// How far a matcher looks before it knows that it has a credential. These bounds keep the whole search linear.
enum { MAX_NAME = 64, MAX_USER_INFO = 512, MAX_PEM_LABEL = 48, MAX_SCHEME = 16, MAX_JWT_HEADER = 1024 };
enum { MAX_BLANKS = 40 };
enum { SHORTEST_BEARER_TOKEN = 12, SHORTEST_NUMERIC_TOKEN = 8, SHORTEST_UNQUOTED_KEY = 20 };

// What is left of the text.
typedef struct {
    const char *at;
    size_t size;
    const char *string_end; // the quote that closes the string in which the search stands, or NULL
} Rest;

// A prefix, then at least `shortest` letters, digits and characters of `also`.
static const struct {
    const char *prefix, *also;
    size_t shortest;
    const char *kind;
} shapes[] = {
    {"sk-", "-_", 20, "model API key"},
    {"AIza", "-_", 30, "Google API key"},
    {"ya29.", "-_.", 20, "Google access token"},
    {"AKIA", "", 16, "AWS access key"},
    {"ASIA", "", 16, "AWS access key"},
    {"ghp_", "", 20, "GitHub token"},
    {"gho_", "", 20, "GitHub token"},
    {"ghu_", "", 20, "GitHub token"},
    {"ghs_", "", 20, "GitHub token"},
    {"ghr_", "", 20, "GitHub token"},
    {"github_pat_", "_", 20, "GitHub token"},
    {"glpat-", "-_.", 20, "GitLab token"},
    {"xoxa-", "-", 10, "Slack token"},
    {"xoxb-", "-", 10, "Slack token"},
    {"xoxp-", "-", 10, "Slack token"},
    {"xoxr-", "-", 10, "Slack token"},
    {"xapp-", "-", 20, "Slack token"},
    {"sk_live_", "", 16, "Stripe key"},
    {"sk_test_", "", 16, "Stripe key"},
    {"rk_live_", "", 16, "Stripe key"},
    {"npm_", "", 30, "npm token"},
    {"pypi-AgE", "-_", 30, "PyPI token"},
    {"hf_", "", 30, "Hugging Face token"},
    {"hvs.", "-_", 20, "Vault token"},
    {"AGE-SECRET-KEY-", "", 20, "age key"},
    {"eyJ", "-_.", 40, "JSON web token"},
};

static const char *const secret_suffixes[] = {"token",  "secret",  "password",  "passwd",    "passphrase",
                                              "apikey", "api_key", "api-key",   "_key",      "credentials",
                                              "-key",   "cookie",  "secretkey", "accesskey", "privatekey"};

// Names with such an ending that are for something else. They are spelt without "_" and "-".
static const char *const harmless_suffixes[] = {
    "publickey",         "primarykey", "foreignkey", "sortkey",    "partitionkey",   "rangekey",  "uniquekey",
    "cachekey",          "objectkey",  "lookupkey",  "routingkey", "idempotencykey", "nexttoken", "pagetoken",
    "continuationtoken", "bostoken",   "eostoken",   "padtoken",   "unktoken"};

// Bare values that say there is no secret, or name a type in source code.
static const char *const harmless_values[] = {"null",   "none", "nil",     "undefined", "true",  "false",
                                              "yes",    "no",   "str",     "string",    "bytes", "int",
                                              "number", "bool", "boolean", "any"};

static Rest skip(Rest rest, size_t count) {
    return (Rest){rest.at + count, rest.size - count, rest.string_end};
}

static bool begins(Rest rest, const char *prefix) {
    return rest.size >= strlen(prefix) && memcmp(rest.at, prefix, strlen(prefix)) == 0;
}

static bool is_among(char character, const char *set) {
    return character && strchr(set, character);
}

static size_t span_word(Rest rest, const char *also) {
    size_t length = 0;
    while (length < rest.size && (isalnum((unsigned char)rest.at[length]) || is_among(rest.at[length], also)))
        length++;
    return length;
}

static size_t span_until(Rest rest, const char *stops) {
    size_t length = 0;
    while (length < rest.size && (unsigned char)rest.at[length] >= ' ' && !is_among(rest.at[length], stops))
        length++;
    return length;
}

static Rest at_most(Rest rest, size_t size) {
    return (Rest){rest.at, rest.size < size ? rest.size : size, rest.string_end};
}

static bool ends_in(const char *name, size_t length, const char *suffix) {
    return length >= strlen(suffix) && strncasecmp(name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static bool is_harmless_name(const char *name, size_t length) {
    char letters[MAX_NAME];
    size_t count = 0;
    for (size_t i = length > MAX_NAME ? length - MAX_NAME : 0; i < length; i++)
        if (!is_among(name[i], "-_"))
            letters[count++] = name[i];
    for (size_t i = 0; i < COUNT_OF(harmless_suffixes); i++)
        if (ends_in(letters, count, harmless_suffixes[i]))
            return true;
    return false;
}

bool credentials_are_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(secret_suffixes); i++)
        if (ends_in(name, length, secret_suffixes[i]))
            return !is_harmless_name(name, length);
    return false;
}

// The part of `rest` that lies in the string in which the search stands. All of it if there is none.
static Rest within_string(Rest rest) {
    if (!rest.string_end || rest.string_end < rest.at)
        return rest;
    return at_most(rest, (size_t)(rest.string_end - rest.at));
}

// Whether the string in which the search stands ends here, and JSON could go on after it. In other text a quote that
// seems to close a string may well open one.
static bool is_at_string_end(Rest rest) {
    return rest.at == rest.string_end && (rest.size == 1 || is_among(rest.at[1], ",:}] \t\r\n"));
}

// The length of a string in double quotes, whose opening quote is just before `rest`, to its end or that of the line.
static size_t span_string(Rest rest) {
    size_t length = 0;
    while (length < rest.size && rest.at[length] != '"' && rest.at[length] != '\n') {
        bool is_escape = rest.at[length] == '\\' && length + 1 < rest.size && rest.at[length + 1] != '\n';
        length += is_escape ? 2 : 1;
    }
    return length;
}

// The same for a string inside a string, whose quotes are written \" and whose own escapes start with \\.
static size_t span_inner_string(Rest rest) {
    size_t length = 0;
    bool is_escaped = false;
    while (length < rest.size && rest.at[length] != '"' && rest.at[length] != '\n') {
        Rest next = skip(rest, length);
        if (begins(next, "\\\"") && !is_escaped)
            break;
        is_escaped = begins(next, "\\\\") && !is_escaped;
        length += next.at[0] == '\\' && next.size > 1 ? 2 : 1;
    }
    return length;
}

// A value that ends at one of `stops`. Inside a string it also ends with the string, and at an escaped quote or break.
static size_t span_value(Rest rest, const char *stops) {
    if (!rest.string_end || rest.string_end < rest.at)
        return span_until(rest, stops);
    Rest inside = within_string(rest);
    size_t length = 0;
    while (length < inside.size && (unsigned char)inside.at[length] >= ' ' && !is_among(inside.at[length], stops)) {
        bool is_escape = inside.at[length] == '\\' && length + 1 < inside.size;
        if (is_escape && is_among(inside.at[length + 1], "\"nrt"))
            break;
        length += is_escape ? 2 : 1;
    }
    return length;
}

// Each matcher looks at the start of `rest`, and gives `found->start` from there.

static bool match_shape(Rest rest, Credential *found) {
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (rest.at[0] != shapes[i].prefix[0] || !begins(rest, shapes[i].prefix))
            continue;
        // Any JSON in base64 starts as a web token does, but has no dot.
        Rest header = at_most(rest, MAX_JWT_HEADER);
        if (begins(rest, "eyJ") && !begins(skip(rest, span_word(header, "-_")), "."))
            continue;
        size_t prefix = strlen(shapes[i].prefix);
        size_t length = span_word(skip(rest, prefix), shapes[i].also);
        if (length < shapes[i].shortest)
            continue;
        *found = (Credential){.length = prefix + length, .kind = shapes[i].kind};
        return true;
    }
    return false;
}

// Whether the string in which `rest` starts is followed by a colon.
static bool is_in_members_name(Rest rest) {
    size_t length = span_string(rest) + 1;
    while (length < rest.size && isspace((unsigned char)rest.at[length]))
        length++;
    return length < rest.size && rest.at[length] == ':';
}

// For a key that starts in a string. Its lines may each be a string of their own, but a bracket or a member's name
// shows that the key is over. Returns the offset of its last line, or else that of the string's end.
static size_t span_key_in_string(Rest rest) {
    size_t string_length = within_string(rest).size;
    for (size_t length = 1; length < rest.size; length++) {
        Rest next = skip(rest, length);
        if (begins(next, "-----END "))
            return length > string_length && is_in_members_name(next) ? string_length : length;
        bool is_over = is_among(next.at[0], "{}[]:") || begins(next, "-----BEGIN ");
        if (length > string_length && is_over)
            break;
    }
    return string_length;
}

// A block whose end was cut off runs to the end of the text, or of the string that holds it.
static bool match_private_key(Rest rest, Credential *found) {
    if (!begins(rest, "-----BEGIN "))
        return false;
    Rest label = at_most(skip(rest, strlen("-----BEGIN ")), MAX_PEM_LABEL);
    if (!memmem(label.at, span_until(label, "-\""), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return false;
    size_t length = rest.size;
    if (rest.string_end && rest.string_end > rest.at) {
        length = span_key_in_string(rest);
    } else {
        const char *last_line = memmem(rest.at, rest.size, "-----END ", strlen("-----END "));
        if (last_line)
            length = (size_t)(last_line - rest.at);
    }
    *found = (Credential){.length = length + span_word(skip(rest, length), "- "), .kind = "private key"};
    return true;
}

// ://USER:PASSWORD@HOST. The password runs to the last @, since it may hold one itself.
static bool match_url_password(Rest rest, Credential *found) {
    if (!begins(rest, "://"))
        return false;
    Rest authority = at_most(skip(rest, strlen("://")), MAX_USER_INFO);
    size_t host = span_until(authority, " /\"'?#");
    size_t password = span_until(at_most(authority, host), ":") + 1;
    while (host > 0 && authority.at[host - 1] != '@')
        host--;
    if (host <= password + 1)
        return false;
    *found =
        (Credential){.start = strlen("://") + password, .length = host - 1 - password, .kind = "password in a URL"};
    return true;
}

// The quote with which `rest` begins, or "".
static const char *find_quote(Rest rest) {
    static const char *const quotes[] = {"\"", "'", "\\\""};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (begins(rest, quotes[i]))
            return quotes[i];
    return "";
}

// A literal such as null, the start of a list, an object, a comment or a block of YAML, or a call or an index.
static bool is_harmless_bare_value(Rest name, Rest value) {
    if (value.size == 0)
        return true;
    size_t word = span_word(at_most(value, MAX_NAME), "_.");
    Rest after = skip(value, word);
    if (word == 0)
        return is_among(value.at[0], "{[") || (is_among(value.at[0], "|>~#") && span_until(at_most(value, 3), " ") < 3);
    bool is_variable_name = isupper((unsigned char)name.at[name.size - 1]);
    if (!is_variable_name && (begins(after, "(") || begins(after, "[")))
        return true;
    if (span_until(at_most(after, 1), " \"'&;,)}]\\") > 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(harmless_values); i++)
        if (word == strlen(harmless_values[i]) && ends_in(value.at, word, harmless_values[i]))
            return true;
    return false;
}

// A short number is a count or an ID, except as a password.
static bool is_harmless_number(Rest name, Rest value) {
    if (ends_in(name.at, name.size, "password") || ends_in(name.at, name.size, "passwd"))
        return false;
    for (size_t i = 0; i < value.size; i++)
        if (!isdigit((unsigned char)value.at[i]) && !is_among(value.at[i], "-."))
            return false;
    return value.size < SHORTEST_NUMERIC_TOKEN;
}

// The length of a value that has no quotes, or 0 if it is no secret.
static size_t span_bare_value(Rest name, Rest value, bool is_member) {
    if (is_harmless_bare_value(name, value))
        return 0;
    size_t length = span_value(value, is_member ? " \"'&;,}]" : " \"'&;,");
    // These close what the name stands in.
    while (length > 0 && is_among(value.at[length - 1], ")}]"))
        length--;
    return is_harmless_number(name, at_most(value, length)) ? 0 : length;
}

static size_t span_quoted_value(Rest value, const char *quote) {
    if (strcmp(quote, "'") == 0)
        return span_value(value, "'");
    return strcmp(quote, "\"") == 0 ? span_string(value) : span_inner_string(value);
}

// A name and what follows it, up to its value.
typedef struct {
    Rest name;
    const char *name_quote; // "" unless the name is a member's, as in JSON
    size_t value_start;
} Assignment;

// `rest` starts at the name. The value may be quoted.
static bool match_value(Rest rest, const Assignment *assignment, const char *kind, Credential *found) {
    Rest value = skip(rest, assignment->value_start);
    if (is_at_string_end(value))
        return false;
    const char *quote = find_quote(value);
    // Then what seemed to be a string around the name was none.
    if (value.at == value.string_end)
        value.string_end = NULL;
    value = skip(value, strlen(quote));
    // A variable, a comparison and what is redacted already are no secrets. This is checked before the value is
    // measured, or a run of such names would cost the square of its length.
    if (begins(value, "$") || begins(value, "=") || begins(value, REDACTED))
        return false;
    *found = (Credential){.start = (size_t)(value.at - rest.at), .kind = kind, .by_name = true};
    bool is_member = assignment->name_quote[0] != '\0';
    if (quote[0]) {
        found->length = span_quoted_value(value, quote);
    } else {
        found->length = span_bare_value(assignment->name, value, is_member);
        found->quote = is_member ? assignment->name_quote : NULL;
    }
    return found->length > 0;
}

static size_t span_blanks(Rest rest) {
    size_t length = 0;
    while (length < rest.size && length < MAX_BLANKS && is_among(rest.at[length], " \t"))
        length++;
    return length;
}

// Source code writes `name = value` as settings files do, and there a short bare value is a variable.
static bool is_literal(Rest value) {
    if (find_quote(value)[0])
        return true;
    return span_word(at_most(value, SHORTEST_UNQUOTED_KEY), "+/-") == SHORTEST_UNQUOTED_KEY;
}

// The length of the "=" or ":" at the start of `rest`, with the blanks around it. 0 if no value follows there.
static size_t span_separator(Rest rest, bool is_member) {
    // In a shell, "TOKEN= make" sets nothing.
    if (begins(rest, "="))
        return 1;
    size_t before = span_blanks(rest);
    Rest sign = skip(rest, before);
    // "::" joins the parts of a name in C++, Rust and pytest.
    bool is_colon = begins(sign, ":") && !begins(sign, "::");
    if (!is_colon && !begins(sign, "="))
        return 0;
    size_t length = before + 1 + span_blanks(skip(sign, 1));
    if (is_colon)
        return before == 0 || is_member ? length : 0;
    return is_literal(skip(rest, length)) ? length : 0;
}

// The length of a scheme such as "Basic " before an Authorization header's secret, with any opening quote. 0 if there
// is none.
static size_t span_scheme(Rest rest) {
    size_t quote = is_at_string_end(rest) ? 0 : strlen(find_quote(rest));
    size_t word = span_word(at_most(skip(rest, quote), MAX_SCHEME), "");
    return word > 0 && begins(skip(rest, quote + word), " ") ? quote + word + 1 : 0;
}

// What follows the scheme in an Authorization header, or the word Bearer.
static bool match_token(Rest rest, size_t start, const char *kind, Credential *found) {
    Rest token = skip(rest, start);
    // Not a variable, a placeholder in brackets, or the syntax that follows a literal.
    if (span_word(at_most(token, 1), "-._~+/") == 0)
        return false;
    size_t length = span_until(token, " \"'&;,\\");
    *found = (Credential){.start = start, .length = length, .kind = kind, .by_name = true};
    return true;
}

// NAME=value, "name": "value", a header, an option and its value, or what follows Bearer.
static bool match_named(Rest rest, Credential *found) {
    Rest name = at_most(rest, span_word(at_most(rest, MAX_NAME), "-_"));
    Rest after = skip(rest, name.size);
    bool is_bearer = name.size == strlen("bearer") && ends_in(name.at, name.size, "bearer") && begins(after, " ");
    if (is_bearer) {
        if (!match_token(rest, name.size + 1, "bearer token", found))
            return false;
        return found->length >= SHORTEST_BEARER_TOKEN;
    }
    bool is_authorization = ends_in(name.at, name.size, "authorization");
    if (!is_authorization && !credentials_are_named(name.at, name.size))
        return false;
    bool is_option_with_value = begins(rest, "--") && begins(after, " ") && !begins(after, " -");
    if (is_option_with_value)
        return match_value(rest, &(Assignment){name, "", name.size + 1}, "secret option", found);
    const char *name_quote = find_quote(after);
    size_t separator = span_separator(skip(after, strlen(name_quote)), name_quote[0] != '\0');
    if (separator == 0)
        return false;
    Assignment assignment = {name, name_quote, name.size + strlen(name_quote) + separator};
    size_t scheme = is_authorization ? span_scheme(skip(rest, assignment.value_start)) : 0;
    if (scheme > 0)
        return match_token(rest, assignment.value_start + scheme, "named secret", found);
    return match_value(rest, &assignment, "named secret", found);
}

// In "risk-free" no key starts at "sk-". After an escape such as \n or %3D, one may.
static bool starts_a_word(const char *text, size_t at) {
    if (at == 0 || !isalnum((unsigned char)text[at - 1]))
        return true;
    return (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

// Tries each matcher at the offset `at`, where `rest` starts.
static bool match_any(const char *text, size_t at, Rest rest, Credential *found) {
    if (text[at] == ':' && match_url_password(rest, found))
        return true;
    if (text[at] == '-' && match_private_key(rest, found))
        return true;
    if (!starts_a_word(text, at))
        return false;
    if (match_shape(rest, found))
        return true;
    bool is_inside_a_name = at > 0 && is_among(text[at - 1], "-_");
    if (is_inside_a_name)
        return false;
    return match_named(rest, found);
}

// For a value found by its name. A known shape says more than the name, and may run further, as a private key does.
static void prefer_shape(Rest value, Credential *found) {
    Credential shaped;
    bool has_shape = match_private_key(value, &shaped);
    if (!has_shape)
        has_shape = match_shape(value, &shaped);
    if (!has_shape)
        return;
    if (shaped.length > found->length)
        found->length = shaped.length;
    found->kind = shaped.kind;
    found->by_name = false;
}

// Steps over one character, and keeps track of strings in double quotes. One that does not end on its line is none.
static void advance(CredentialSearch *search) {
    size_t at = search->at++;
    char character = search->text[at];
    if (at < search->string_end) {
        if (character == '\\' && search->escaped != at)
            search->escaped = at + 1;
        return;
    }
    bool closes_string = at > 0 && at == search->string_end;
    bool follows_backslash = at > 0 && search->text[at - 1] == '\\';
    if (character != '"' || closes_string || follows_backslash)
        return;
    size_t end = at + 1 + span_string((Rest){search->text + at + 1, search->size - at - 1});
    if (end < search->size && search->text[end] == '"')
        search->string_end = end;
}

static Rest rest_of(const CredentialSearch *search) {
    Rest rest = {.at = search->text + search->at, .size = search->size - search->at};
    if (search->at < search->string_end)
        rest.string_end = search->text + search->string_end;
    return rest;
}

bool credentials_next(CredentialSearch *search, Credential *found) {
    for (; search->at < search->size; advance(search)) {
        size_t at = search->at;
        if (at < search->resume)
            continue;
        Rest rest = rest_of(search);
        if (!match_any(search->text, at, rest, found))
            continue;
        // Such as the "npm_" in "\npm_", whose first letter belongs to the escape.
        bool splits_escape = rest.string_end && at == search->escaped && found->start == 0;
        if (splits_escape)
            continue;
        found->start += at;
        // The value may lie in another string than its name.
        while (search->at < found->start)
            advance(search);
        if (found->by_name)
            prefer_shape(rest_of(search), found);
        search->resume = found->start + found->length;
        return true;
    }
    return false;
}

bool credentials_find(const char *text, size_t size, size_t from, Credential *found) {
    CredentialSearch search = {.text = text, .size = size, .at = from};
    return credentials_next(&search, found);
}
