#include "lib/audit/redact.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NAME = 64, LONGEST_USER_INFO = 512, LONGEST_PEM_LABEL = 48 };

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

static const char *const secret_endings[] = {"token",   "secret",  "password", "passwd",      "passphrase", "apikey",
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

static bool ends_in(const char *name, size_t length, const char *ending) {
    return length >= strlen(ending) && strncasecmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
}

static bool names_a_secret(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(secret_endings); i++)
        if (ends_in(name, length, secret_endings[i]))
            return true;
    return false;
}

// Each matcher looks at the start of `rest`, and gives `found->start` from there.

static bool match_shape(Rest rest, Credential *found) {
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (rest.at[0] != shapes[i].prefix[0] || !begins(rest, shapes[i].prefix))
            continue;
        size_t prefix = strlen(shapes[i].prefix), length = span_word(skip(rest, prefix), shapes[i].also);
        *found = (Credential){0, prefix + length, shapes[i].kind};
        if (length >= shapes[i].shortest)
            return true;
    }
    return false;
}

// A block whose end was cut off runs to the end of the text.
static bool match_private_key(Rest rest, Credential *found) {
    if (!begins(rest, "-----BEGIN "))
        return false;
    Rest label = at_most(skip(rest, strlen("-----BEGIN ")), LONGEST_PEM_LABEL);
    if (!memmem(label.at, span_until(label, "-"), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return false;
    const char *last_line = memmem(rest.at, rest.size, "-----END ", strlen("-----END "));
    size_t length = last_line ? (size_t)(last_line - rest.at) : rest.size;
    *found = (Credential){0, length + span_word(skip(rest, length), "- "), "private key"};
    return true;
}

static bool match_url_password(Rest rest, Credential *found) {
    if (!begins(rest, "://"))
        return false;
    Rest authority = at_most(skip(rest, 3), LONGEST_USER_INFO);
    size_t end = span_until(authority, " /\"'?#"), user = span_until(at_most(authority, end), ":");
    while (end > 0 && authority.at[end - 1] != '@')
        end--;
    *found = (Credential){3 + user + 1, end - user - 2, "password in a URL"};
    return end > user + 2;
}

static bool match_value(Rest rest, size_t start, const char *kind, Credential *found) {
    bool quoted = start < rest.size && is_among(rest.at[start], "\"'");
    const char quote[] = {quoted ? rest.at[start] : '\0', '\0'};
    Rest value = skip(rest, start + quoted);
    // Before the value is measured, or a run of such names would cost the square of its length.
    if (begins(value, "$") || begins(value, "=") || begins(value, REDACTED))
        return false;
    *found = (Credential){start + quoted, span_until(value, quoted ? quote : " \"'&;,"), kind, true};
    return found->length > 0;
}

// NAME=value, "name": "value", a header, an option and its value, or what follows Bearer.
static bool match_named(Rest rest, Credential *found) {
    size_t name = span_word(at_most(rest, LONGEST_NAME), "-_");
    Rest after = skip(rest, name);
    if (name == strlen("bearer") && ends_in(rest.at, name, "bearer") && begins(after, " "))
        return match_value(rest, name + 1, "bearer token", found) && found->length >= 12;
    bool authorization = ends_in(rest.at, name, "authorization");
    if (!authorization && !names_a_secret(rest.at, name))
        return false;
    if (begins(rest, "--") && begins(after, " ") && !begins(after, " -"))
        return match_value(rest, name + 1, "secret option", found);
    size_t start = name + (begins(after, "\"") || begins(after, "'"));
    if (!begins(skip(rest, start), "=") && !begins(skip(rest, start), ":"))
        return false;
    start += begins(skip(rest, start), ": ") ? 2 : 1;
    if (authorization) {
        size_t quote = begins(skip(rest, start), "\""), scheme = span_word(at_most(skip(rest, start + quote), 16), "");
        start += begins(skip(rest, start + quote + scheme), " ") ? quote + scheme + 1 : 0;
    }
    return match_value(rest, start, "named secret", found);
}

// In "risk-free" no key starts at "sk-". After an escape such as \n or %3D, one may.
static bool starts_a_word(const char *text, size_t at) {
    return at == 0 || !isalnum((unsigned char)text[at - 1]) || (at >= 2 && text[at - 2] == '\\') ||
           (at >= 3 && text[at - 3] == '%');
}

bool redact_find(const char *text, size_t size, size_t from, Credential *found) {
    for (size_t at = from; at < size; at++) {
        Rest rest = {text + at, size - at};
        bool word = starts_a_word(text, at), name = word && (at == 0 || !is_among(text[at - 1], "-_"));
        if (!(text[at] == ':' && match_url_password(rest, found)) &&
            !(text[at] == '-' && match_private_key(rest, found)) && !(word && match_shape(rest, found)) &&
            !(name && match_named(rest, found)))
            continue;
        found->start += at;
        // A shape says more than the name before it, and may run further, as a private key does.
        Credential shaped;
        rest = (Rest){text + found->start, size - found->start};
        if (found->by_name && (match_private_key(rest, &shaped) || match_shape(rest, &shaped)))
            *found =
                (Credential){found->start, shaped.length > found->length ? shaped.length : found->length, shaped.kind};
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
    if (!option || !text || option[0] != '-' || text[0] == '-' || strchr(option, '='))
        return;
    const char *colon = strcmp(option, "-u") == 0 || strcmp(option, "--user") == 0 ? strchr(text, ':') : NULL;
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
    for (const char *found = NULL; (found = strstr(rest, secret)); rest = found + strlen(secret)) {
        buffer_append(&clean, rest, (size_t)(found - rest));
        buffer_append_text(&clean, REDACTED);
    }
    buffer_append_text(&clean, rest);
    json_string_setn_nocheck(string, clean.data, clean.length);
}
