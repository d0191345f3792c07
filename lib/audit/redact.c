#include "lib/audit/redact.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

// How far a matcher looks before it knows that it has a credential. These bounds keep the whole search linear.
enum { MAX_NAME = 64, MAX_USER_INFO = 512, MAX_PEM_LABEL = 48, MAX_SCHEME = 16 };
enum { SHORTEST_BEARER_TOKEN = 12 };

// What is left of the text.
typedef struct {
    const char *at;
    size_t size;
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

static const char *const secret_suffixes[] = {"token",   "secret",  "password", "passwd",      "passphrase", "apikey",
                                              "api_key", "api-key", "_key",     "credentials", "-key",       "cookie"};

static Rest skip(Rest rest, size_t count) {
    return (Rest){rest.at + count, rest.size - count};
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
    return (Rest){rest.at, rest.size < size ? rest.size : size};
}

static bool ends_in(const char *name, size_t length, const char *suffix) {
    return length >= strlen(suffix) && strncasecmp(name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static bool names_a_secret(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(secret_suffixes); i++)
        if (ends_in(name, length, secret_suffixes[i]))
            return true;
    return false;
}

// Each matcher looks at the start of `rest`, and gives `found->start` from there.

static bool match_shape(Rest rest, Credential *found) {
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (rest.at[0] != shapes[i].prefix[0] || !begins(rest, shapes[i].prefix))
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

// A block whose end was cut off runs to the end of the text.
static bool match_private_key(Rest rest, Credential *found) {
    if (!begins(rest, "-----BEGIN "))
        return false;
    Rest label = at_most(skip(rest, strlen("-----BEGIN ")), MAX_PEM_LABEL);
    if (!memmem(label.at, span_until(label, "-"), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return false;
    const char *last_line = memmem(rest.at, rest.size, "-----END ", strlen("-----END "));
    size_t length = last_line ? (size_t)(last_line - rest.at) : rest.size;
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

// The value, perhaps quoted, that is at the offset `start`.
static bool match_value(Rest rest, size_t start, const char *kind, Credential *found) {
    const char *stops = " \"'&;,";
    if (begins(skip(rest, start), "\"")) {
        stops = "\"";
        start++;
    } else if (begins(skip(rest, start), "'")) {
        stops = "'";
        start++;
    }
    Rest value = skip(rest, start);
    // A variable, a comparison and what is redacted already are no secrets. This is checked before the value is
    // measured, or a run of such names would cost the square of its length.
    if (begins(value, "$") || begins(value, "=") || begins(value, REDACTED))
        return false;
    *found = (Credential){.start = start, .length = span_until(value, stops), .kind = kind, .by_name = true};
    return found->length > 0;
}

// The length of what stands between a name and its value: perhaps the name's closing quote, then "=", ":" or ": ".
// 0 if no value follows.
static size_t span_separator(Rest rest) {
    size_t quote = begins(rest, "\"") || begins(rest, "'") ? 1 : 0;
    Rest sign = skip(rest, quote);
    if (begins(sign, ": "))
        return quote + 2;
    if (begins(sign, "=") || begins(sign, ":"))
        return quote + 1;
    return 0;
}

// The length of a scheme such as "Basic " before an Authorization header's secret, with any opening quote. 0 if there
// is none.
static size_t span_scheme(Rest rest) {
    size_t quote = begins(rest, "\"") ? 1 : 0;
    size_t length = quote + span_word(at_most(skip(rest, quote), MAX_SCHEME), "");
    return begins(skip(rest, length), " ") ? length + 1 : 0;
}

// NAME=value, "name": "value", a header, an option and its value, or what follows Bearer.
static bool match_named(Rest rest, Credential *found) {
    size_t name = span_word(at_most(rest, MAX_NAME), "-_");
    Rest after = skip(rest, name);
    bool is_bearer = name == strlen("bearer") && ends_in(rest.at, name, "bearer") && begins(after, " ");
    if (is_bearer) {
        if (!match_value(rest, name + 1, "bearer token", found))
            return false;
        return found->length >= SHORTEST_BEARER_TOKEN;
    }
    bool is_authorization = ends_in(rest.at, name, "authorization");
    if (!is_authorization && !names_a_secret(rest.at, name))
        return false;
    bool is_option_with_value = begins(rest, "--") && begins(after, " ") && !begins(after, " -");
    if (is_option_with_value)
        return match_value(rest, name + 1, "secret option", found);
    size_t separator = span_separator(after);
    if (separator == 0)
        return false;
    size_t start = name + separator;
    if (is_authorization)
        start += span_scheme(skip(rest, start));
    return match_value(rest, start, "named secret", found);
}

// In "risk-free" no key starts at "sk-". After an escape such as \n or %3D, one may.
static bool starts_a_word(const char *text, size_t at) {
    if (at == 0 || !isalnum((unsigned char)text[at - 1]))
        return true;
    return (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

// Tries each matcher at the offset `at`.
static bool match_any(const char *text, size_t size, size_t at, Credential *found) {
    Rest rest = {.at = text + at, .size = size - at};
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

bool redact_find(const char *text, size_t size, size_t from, Credential *found) {
    for (size_t at = from; at < size; at++) {
        if (!match_any(text, size, at, found))
            continue;
        found->start += at;
        if (found->by_name)
            prefer_shape((Rest){.at = text + found->start, .size = size - found->start}, found);
        return true;
    }
    return false;
}

void redact_append(Buffer *clean, const char *text, size_t size) {
    size_t done = 0;
    for (Credential found; redact_find(text, size, done, &found); done = found.start + found.length) {
        buffer_append(clean, text + done, found.start - done);
        buffer_append_text(clean, REDACTED);
    }
    buffer_append(clean, text + done, size - done);
}

char *redact_text(const char *text) {
    AUTO_BUFFER Buffer clean = {0};
    redact_append(&clean, text, strlen(text));
    return string_copy(buffer_text(&clean));
}

// What follows `option` on a command line: all of it for --password, and after the colon for curl's -u NAME:PASSWORD.
static void redact_option_value(const char *option, json_t *value) {
    const char *text = json_string_value(value);
    if (!option || !text)
        return;
    bool is_value_of_option = option[0] == '-' && !strchr(option, '=') && text[0] != '-';
    if (!is_value_of_option)
        return;
    bool is_user_option = strcmp(option, "-u") == 0 || strcmp(option, "--user") == 0;
    const char *colon = is_user_option ? strchr(text, ':') : NULL;
    if (!colon && !names_a_secret(option, strlen(option)))
        return;
    AUTO_FREE char *clean = string_format("%.*s" REDACTED, colon ? (int)(colon + 1 - text) : 0, text);
    json_string_set(value, clean);
}

void redact_json(json_t *value) {
    if (json_is_string(value)) {
        AUTO_BUFFER Buffer clean = {0};
        redact_append(&clean, json_string_value(value), json_string_length(value));
        json_string_setn(value, buffer_text(&clean), clean.length);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (i > 0)
            redact_option_value(json_string_value(json_array_get(value, i - 1)), json_array_get(value, i));
        redact_json(json_array_get(value, i));
    }
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        redact_json(json_object_iter_value(each));
}

void redact_value(json_t *string, const char *secret) {
    AUTO_BUFFER Buffer clean = {0};
    const char *rest = json_string_value(string);
    for (const char *found = strstr(rest, secret); found; found = strstr(rest, secret)) {
        buffer_append(&clean, rest, (size_t)(found - rest));
        buffer_append_text(&clean, REDACTED);
        rest = found + strlen(secret);
    }
    buffer_append_text(&clean, rest);
    json_string_setn_nocheck(string, clean.data, clean.length);
}
