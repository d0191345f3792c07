#include "cli/redact/values.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/redact/prose.h"
#include "cli/redact/url.h"
#include "lib/audit/credentials.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NIL_UUID "00000000-0000-4000-8000-000000000000"

enum { MAX_PORT = 65535, MAX_COUNT_DIGITS = 10, MIN_TOKEN_LENGTH = 16, MIN_KEY_LENGTH = 16, MAX_WORD_LENGTH = 31 };

// Each list has blanks around every word, and is in lower case.
static const char booleans[] = " true false yes no on off 0 1 null none ";
static const char modes[] =
    " development dev production prod test testing staging preview local ci sandbox live enabled disabled auto always"
    " never default trace debug verbose info notice warn warning error fatal critical silent json text pretty http "
    "https"
    " tls ssl disable prefer require public utc utf8 utf-8 utf8mb4 en en-us en_us postgres postgresql pgsql mysql"
    " mariadb sqlite sqlite3 mongodb redis memcached memory file database array sync cookie log stack single smtp s3 ";
// These may stand anywhere in a name.
static const char *const secret_words[] = {"key",  "token", "secret", "pass",    "pwd", "auth", "credential",
                                           "salt", "seed",  "sign",   "private", "otp", "pin",  "code"};
static const char *const count_words[] = {"timeout", "ttl",   "size",     "max",      "min",         "limit",
                                          "count",   "delay", "interval", "workers",  "concurrency", "retries",
                                          "threads", "jobs",  "rounds",   "lifetime", "version"};
// Libraries check these before they send a key anywhere.
static const char *const key_prefixes[] = {"sk-ant-",  "sk-proj-", "sk-",     "sk_live_", "sk_test_",    "pk_live_",
                                           "pk_test_", "whsec_",   "ghp_",    "gho_",     "github_pat_", "glpat-",
                                           "xoxb-",    "xoxp-",    "xapp-",   "AKIA",     "AIza",        "SG.",
                                           "re_",      "hf_",      "base64:", "0x",       "Bearer "};

static bool is_made_of(const char *text, const char *characters) {
    return text[0] && !text[strspn(text, characters)];
}

static bool is_listed(const char *list, const char *value) {
    AUTO_FREE char *word = string_format(" %s ", value);
    return !strchr(value, ' ') && strcasestr(list, word);
}

static bool holds_any(const char *name, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static bool ends_in(const char *name, const char *suffix) {
    return strlen(name) >= strlen(suffix) && strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

bool value_name_is_secret(const char *name) {
    static const char *const suffixes[] = {"key", "pass", "pwd", "auth", "authident", "authorization", "cookie", "pat"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_in(name, suffixes[i]) && !ends_in(name, "compat"))
            return true;
    return credentials_are_named(name, strlen(name));
}

static bool is_harmless_number(const char *name, const char *value) {
    if (!is_made_of(value, DIGITS) || strlen(value) > MAX_COUNT_DIGITS)
        return false;
    bool is_port = (ends_in(name, "port") && !ends_in(name, "passport")) || strncasecmp(name, "port_", 5) == 0;
    if (is_port)
        return strtoull(value, NULL, 10) <= MAX_PORT;
    return !holds_any(name, secret_words, COUNT_OF(secret_words)) && !strcasestr(name, "account") &&
           !strcasestr(name, "admin") && holds_any(name, count_words, COUNT_OF(count_words));
}

static bool is_local_url(const char *value) {
    AUTO_FREE char *clean = url_clean(value, URL_PLACEHOLDER);
    return clean && strcmp(clean, value) == 0;
}

bool value_is_harmless(const char *name, const char *value) {
    if (!value[0] || is_listed(booleans, value) || is_harmless_number(name, value))
        return true;
    if (host_is_loopback(value) || is_local_url(value))
        return true;
    // "postgres" is a mode, and a password too.
    return is_listed(modes, value) && !holds_any(name, secret_words, COUNT_OF(secret_words));
}

static bool starts_with_uuid(const char *text) {
    for (const char *shape = NIL_UUID; *shape; shape++, text++)
        if (*shape == '-' ? *text != '-' : !isxdigit((unsigned char)*text))
            return false;
    return true;
}

// The length of the token that `text` starts with, or 0.
static size_t measure_token(const char *text) {
    if (starts_with_uuid(text))
        return strlen(NIL_UUID);
    size_t length = strspn(text, LETTERS DIGITS);
    bool has_digit = strspn(text, LETTERS) < length;
    return length > MAX_WORD_LENGTH || (length >= MIN_TOKEN_LENGTH && has_digit) ? length : 0;
}

// To the start of the next word.
static size_t measure_word_or_gap(const char *text) {
    size_t length = strspn(text, LETTERS DIGITS);
    return length ? length : strcspn(text, LETTERS DIGITS);
}

bool value_has_token(const char *text) {
    for (const char *at = text; *at; at += measure_word_or_gap(at))
        if (measure_token(at))
            return true;
    return credentials_find(text, strlen(text), 0, &(Credential){0});
}

static void append_repeated(Buffer *text, const char *filler, size_t length) {
    for (size_t i = 0; i < length; i++)
        buffer_append(text, &filler[i % strlen(filler)], 1);
}

// A cipher's key must have the right length, in hexadecimal or in base64 with its padding.
static void append_key(Buffer *text, const char *key) {
    size_t length = strlen(key);
    size_t body = strspn(key, LETTERS DIGITS "+/_-");
    bool is_padded = length % 4 == 0 && length - body <= 2 && is_made_of(key + body, "=");
    if (length < MIN_KEY_LENGTH) {
        buffer_append_text(text, PLACEHOLDER);
    } else if (is_made_of(key, HEX_DIGITS)) {
        append_repeated(text, "0123456789abcdef", length);
    } else if (is_padded) {
        // The last digit's spare bits must be zero.
        append_repeated(text, PLACEHOLDER, body - 1);
        text_append(text, "A%s", key + body);
    } else {
        append_repeated(text, PLACEHOLDER, length);
    }
}

char *value_placeholder(const char *value) {
    char *url = url_clean(value, URL_PLACEHOLDER);
    if (url)
        return url;
    if (is_made_of(value, DIGITS) && strlen(value) < MIN_KEY_LENGTH)
        return string_copy(strlen(value) <= 2 ? "1" : "1000");
    if (is_made_of(value, DIGITS ".") && strchr(value, '.'))
        return string_copy(strchr(value, '.') == strrchr(value, '.') ? "1.0" : "192.0.2.1");
    if (strlen(value) == strlen(NIL_UUID) && starts_with_uuid(value))
        return string_copy(NIL_UUID);
    if (value[0] == '{' || value[0] == '[')
        return string_copy(value[0] == '{' ? "{}" : "[]");
    const char *at = strchr(value, '@');
    if (at && strchr(at, '.'))
        return string_copy(PLACEHOLDER "@example.com");
    if (text_starts_with(value, "-----BEGIN "))
        return string_copy(PLACEHOLDER);
    AUTO_BUFFER Buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(key_prefixes) && text.length == 0; i++)
        if (text_starts_with(value, key_prefixes[i]))
            buffer_append_text(&text, key_prefixes[i]);
    append_key(&text, value + text.length);
    return string_copy(buffer_text(&text));
}

static void append_without_tokens(Buffer *clean, const char *word) {
    for (const char *at = word; *at;) {
        size_t token = measure_token(at);
        size_t length = token ? token : measure_word_or_gap(at);
        if (token)
            buffer_append_text(clean, PLACEHOLDER);
        else
            buffer_append(clean, at, length);
        at += length;
    }
}

// A URL may follow an option's name, as in --index=https://host/.
static void append_clean_word(Buffer *clean, const char *word) {
    bool is_mail_address = fnmatch("?*@?*.?*", word, 0) == 0 && !strpbrk(word, ":/=");
    if (is_mail_address) {
        buffer_append_text(clean, word);
        return;
    }
    const char *start = strstr(word, "://");
    while (start && start > word && strchr("abcdefghijklmnopqrstuvwxyz" DIGITS "+.-", start[-1]))
        start--;
    AUTO_FREE char *url = start ? url_clean(start, URL_KEEP_PLACE) : NULL;
    AUTO_FREE char *before = string_format("%.*s", url ? (int)(start - word) : (int)strlen(word), word);
    append_without_tokens(clean, before);
    buffer_append_text(clean, url ? url : "");
}

char *value_clean(const char *text) {
    static const char gaps[] = " \t\r\n\"'`,|()<>";
    // First, while each is whole.
    AUTO_BUFFER Buffer without_credentials = {0};
    text_clean(text, strlen(text), CLEAN_DATA, &without_credentials);
    AUTO_BUFFER Buffer clean = {0};
    for (const char *at = buffer_text(&without_credentials); *at;) {
        AUTO_FREE char *word = string_format("%.*s", (int)strcspn(at, gaps), at);
        append_clean_word(&clean, word);
        at += strlen(word);
        size_t gap = strspn(at, gaps);
        buffer_append(&clean, at, gap);
        at += gap;
    }
    return string_copy(buffer_text(&clean));
}
