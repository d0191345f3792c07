#include "cli/redact/prose.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "cli/redact/values.h"
#include "lib/audit/credentials.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
// A value that is no variable, and that stops short of any quote or escape, so that the syntax around it stays.
#define VALUE "\\K[^\\s'\"`\\\\$;)&][^\\s'\"`\\\\;)&]*"
#define QUOTE "\\\\?['\"]"

enum { MIN_RANDOM_LENGTH = 12, MIN_LITERAL_LENGTH = 6 };

// The ways of writing a secret that lib/audit/credentials.h does not know. Each pattern matches the secret alone, and
// is compiled only once a text has its cue, since a start cleans each of git's settings.
static const struct {
    const char *cue, *pattern;
} idioms[] = {
    {"password", "(?i)password(\\h{1,8}|\\h?\\()" QUOTE VALUE "(?=" QUOTE ")"}, // Groovy and Kotlin
    {"pass=", "(?i)_pass=(" QUOTE ")?" VALUE},
    {"pwd=", "(?i)[_;]pwd=(" QUOTE ")?(?!/)" VALUE},
    {"curl", "\\h(-u|--user)\\h?(" QUOTE ")?[\\w.@$-]{0,100}:(?!\\d+\\b)" VALUE},
    {"mysql", "mysql\\w*\\h[^\\n]{0,200}?(?<=\\h)-p(" QUOTE ")?" VALUE},
    {"sshpass", "sshpass\\h-p\\h?(" QUOTE ")?" VALUE},
    {"hooks.slack.com", "hooks\\.slack\\.com/\\w+/" VALUE},
    {"/api/webhooks/", "discord(app)?\\.com/api/webhooks/" VALUE},
    {"api.telegram.org", "api\\.telegram\\.org/bot\\K\\d+:[\\w-]+"},
};

// In code, `token = read_token(path)` is no secret.
static bool is_secret_in_code(const char *text, const Credential *found, Cleaning cleaning) {
    AUTO_FREE char *value = string_format("%.*s", (int)found->length, text + found->start);
    bool looks_random = !value[strspn(value, LETTERS DIGITS "+/=_-")] && found->length >= MIN_RANDOM_LENGTH &&
                        strpbrk(value, DIGITS) && strpbrk(value, LETTERS);
    if (looks_random || cleaning == CLEAN_PACKAGE)
        return looks_random;
    const char *before = text + found->start - 1;
    bool is_quoted = *before == '"' || *before == '\'';
    bool is_variable = *before == '=' && isupper((unsigned char)before[-1]);
    return (is_quoted || is_variable) && found->length >= MIN_LITERAL_LENGTH && !strpbrk(value, " `{");
}

static void replace_credentials(const char *text, size_t size, Cleaning cleaning, Buffer *clean) {
    CredentialSearch search = {.text = text, .size = size};
    size_t done = 0;
    for (Credential found; credentials_next(&search, &found);) {
        if (found.by_name && cleaning != CLEAN_DATA && !is_secret_in_code(text, &found, cleaning))
            continue;
        const char *quote = found.quote ? found.quote : "";
        buffer_append(clean, text + done, found.start - done);
        text_append(clean, "%s" PLACEHOLDER "%s", quote, quote);
        done = found.start + found.length;
    }
    buffer_append(clean, text + done, size - done);
}

static void replace_idiom(size_t index, Buffer *text) {
    static pcre2_code *compiled[COUNT_OF(idioms)];
    if (!strcasestr(buffer_text(text), idioms[index].cue))
        return;
    if (!compiled[index])
        compiled[index] =
            pcre2_compile((PCRE2_SPTR)idioms[index].pattern, PCRE2_ZERO_TERMINATED, 0, &(int){0}, &(size_t){0}, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    Buffer replaced = {0};
    size_t done = 0;
    while (pcre2_match(compiled[index], (PCRE2_SPTR)text->data, text->length, done, 0, match, NULL) >= 0) {
        const size_t *span = pcre2_get_ovector_pointer(match);
        buffer_append(&replaced, text->data + done, span[0] - done);
        buffer_append_text(&replaced, PLACEHOLDER);
        done = span[1];
    }
    pcre2_match_data_free(match);
    buffer_append(&replaced, text->data + done, text->length - done);
    buffer_free(text);
    *text = replaced;
}

void text_clean(const char *text, size_t size, Cleaning cleaning, Buffer *clean) {
    AUTO_BUFFER Buffer cleaned = {0};
    replace_credentials(text, size, cleaning, &cleaned);
    for (size_t i = 0; i < COUNT_OF(idioms) && cleaning != CLEAN_PACKAGE; i++)
        replace_idiom(i, &cleaned);
    buffer_append(clean, buffer_text(&cleaned), cleaned.length);
}

bool text_has_credential(const char *text, size_t size, Cleaning cleaning) {
    AUTO_BUFFER Buffer clean = {0};
    text_clean(text, size, cleaning, &clean);
    return clean.length != size || memcmp(buffer_text(&clean), text, size) != 0;
}
