#include "helper/gateway/credential.h"

#include <string.h>
#include <strings.h>

#include "lib/audit/credentials.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/url_path.h"
#include "lib/proto/gateway_protocol.h"

// A header holds a key once or twice. With no limit, a header full of placeholders could use a great deal of memory.
enum { MAX_SWAPS = 4 };
enum { MIN_KEY_BYTES = 20 };

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-"

// Servers take a credential from these, and neither store it nor send it back.
static const char *const usual_headers[] = {"authorization",
                                            "x-api-key",
                                            "api-key",
                                            "apikey",
                                            "x-goog-api-key",
                                            "x-auth-token",
                                            "x-auth-key",
                                            "x-access-token",
                                            "x-api-token",
                                            "private-token",
                                            "job-token",
                                            "deploy-token",
                                            "x-vault-token",
                                            "x-consul-token",
                                            "x-nomad-token",
                                            "dd-api-key",
                                            "dd-application-key",
                                            "circle-token",
                                            "x-figma-token",
                                            "xi-api-key",
                                            "x-nuget-apikey",
                                            "x-jfrog-art-api",
                                            "x-subscription-token",
                                            "ocp-apim-subscription-key",
                                            NULL};

bool credential_header_is_for(const Secret *secret, const char *name) {
    if (secret->headers.count == 0)
        return http_name_in(name, usual_headers);
    for (size_t i = 0; i < secret->headers.count; i++)
        if (strcasecmp(secret->headers.items[i].text, name) == 0)
            return true;
    return false;
}

bool credential_header_is_likely(const char *name) {
    static const char *const likely[] = {"*key",    "*token",       "*auth",     "*authorization", "*authentication",
                                         "*secret", "*credential*", "*password", "*[-_]otp",       "cookie"};
    // These name a request or a page, or are stored with an object. They open nothing.
    static const char *const harmless[] = {"*idempotency*", "sec-websocket-key", "*cache*",
                                           "*page*",        "*continuation*",    "*partitionkey",
                                           "*client-token", "*[-_]meta[-_]*",    "proxy-authorization"};
    if (http_name_in(name, usual_headers))
        return true;
    return wildcard_any_matches(likely, COUNT_OF(likely), name, FNM_CASEFOLD) &&
           !wildcard_any_matches(harmless, COUNT_OF(harmless), name, FNM_CASEFOLD);
}

bool credential_shows(const char *placeholder, const char *header) {
    AUTO_FREE char *pair = http_decode_basic(header);
    return strstr(header, placeholder) || (pair && strstr(pair, placeholder));
}

bool credential_shows_placeholder(const BrokeredSecret *brokered, const char *header) {
    return credential_shows(brokered->placeholder, header) || credential_shows(brokered->usual_placeholder, header);
}

// NULL if `text` has no placeholder.
static char *replace_placeholders(const BrokeredSecret *brokered, const char *value, const char *text) {
    const char *placeholder = strstr(text, brokered->placeholder) ? brokered->placeholder : brokered->usual_placeholder;
    const char *found = strstr(text, placeholder);
    if (!found)
        return NULL;
    AUTO_BUFFER Buffer swapped = {0};
    for (int swaps = 0; found && swaps < MAX_SWAPS; swaps++) {
        text_append(&swapped, "%.*s%s", (int)(found - text), text, value);
        text = found + strlen(placeholder);
        found = strstr(text, placeholder);
    }
    return string_format("%s%s", buffer_text(&swapped), text);
}

char *credential_swap(const BrokeredSecret *brokered, const char *value, const char *header) {
    char *as_it_is = replace_placeholders(brokered, value, header);
    AUTO_FREE char *pair = http_decode_basic(header);
    if (as_it_is || !pair)
        return as_it_is;
    // A value that is itself USER:PASSWORD takes the place of the user name that we gave git.
    bool replaces_user = strchr(value, ':') && text_starts_with(pair, GATEWAY_GIT_USER ":");
    AUTO_FREE char *swapped =
        replace_placeholders(brokered, value, replaces_user ? pair + strlen(GATEWAY_GIT_USER ":") : pair);
    if (!swapped)
        return NULL;
    AUTO_FREE char *encoded = base64_encode(swapped);
    return string_format("Basic %s", encoded);
}

static bool is_placeholder(const char *text, size_t length) {
    for (size_t i = 0; i < brokered_secret_count; i++) {
        const char *placeholders[] = {brokered_secrets[i].placeholder, brokered_secrets[i].usual_placeholder};
        for (size_t j = 0; j < COUNT_OF(placeholders); j++)
            if (strlen(placeholders[j]) == length && memcmp(placeholders[j], text, length) == 0)
                return true;
    }
    return false;
}

// Whether it is a placeholder, perhaps in quotes, or stands for nothing. npm sends a variable that is not set as
// ${NAME}.
static bool is_harmless_word(const char *text) {
    size_t length = strlen(text);
    if (length == 0 || (text_starts_with(text, "${") && strchr(text, '}') == text + length - 1))
        return true;
    if (length > 2 && text[0] == '"' && text[length - 1] == '"')
        return is_placeholder(text + 1, length - 2);
    return is_placeholder(text, length);
}

// By a well-known shape, or by a prefix such as sk_live_. A user's name is seldom so long, unless it is an address.
static bool looks_like_key(const char *user, size_t length) {
    bool has_prefix = length >= MIN_KEY_BYTES && memchr(user, '_', length) && !memchr(user, '@', length);
    return has_prefix || credentials_find(user, length, 0, &(Credential){0});
}

// Either half of USER:PASSWORD may be the key. Beside a key as the user, the password must be one of the usual fillers.
static bool is_harmless_pair(const char *pair) {
    static const char *const fillers[] = {"", "x", "x-oauth-basic", "api_token", NULL};
    const char *colon = strchr(pair, ':');
    if (!colon)
        return is_harmless_word(pair);
    const char *password = colon + 1;
    // Some servers take the user for the key, and ignore the password.
    size_t user_length = (size_t)(colon - pair);
    if (is_placeholder(password, strlen(password)))
        return is_placeholder(pair, user_length) || !looks_like_key(pair, user_length);
    return is_placeholder(pair, user_length) && http_name_in(password, fillers);
}

// The harmless forms are [SCHEME ]WORD, [SCHEME ]NAME=WORD, [SCHEME ]USER:WORD, and Basic credentials.
bool credential_is_foreign(const char *header) {
    if (is_harmless_word(header) || strcasecmp(header, "Bearer") == 0)
        return false;
    size_t scheme_length = strspn(header, SCHEME_CHARACTERS);
    const char *word = header[scheme_length] == ' ' ? header + scheme_length + 1 : header;
    if (is_harmless_word(word))
        return false;
    AUTO_FREE char *pair = http_decode_basic(header);
    if (pair)
        return !is_harmless_pair(pair);
    if (strpbrk(word, " \t,;"))
        return true;
    const char *separator = strpbrk(word, "=:");
    return !separator || !separator[1] || !is_harmless_word(separator + 1);
}

// A browser can set no header on a WebSocket, so some APIs take their key as a subprotocol.
bool credential_is_in_protocols(const char *protocols) {
    static const char *const words[] = {"*key*", "*token*", "*bearer*", "*auth*"};
    return wildcard_any_matches(words, COUNT_OF(words), protocols, FNM_CASEFOLD);
}

static bool is_credential_parameter(const char *name, bool counts_plain_words) {
    static const char *const names[] = {"access_token",  "api_key",    "api-key",     "apikey",        "api_token",
                                        "private_token", "auth_token", "oauth_token", "client_secret", NULL};
    static const char *const plain_words[] = {"key", "token", NULL};
    return http_name_in(name, names) || (counts_plain_words && http_name_in(name, plain_words));
}

char *credential_find_in_query(const char *query, bool counts_plain_words) {
    for (const char *at = query + strspn(query, "?"); *at; at += strspn(at, "&;")) {
        size_t length = strcspn(at, "&;");
        AUTO_FREE char *parameter = string_format("%.*s", (int)length, at);
        AUTO_FREE char *name = url_path_decode(parameter);
        at += length;
        char *equals = strchr(name, '=');
        if (!equals)
            continue;
        *equals = '\0';
        if (is_credential_parameter(name, counts_plain_words) && !is_harmless_word(equals + 1))
            return TAKE(name);
    }
    return NULL;
}
