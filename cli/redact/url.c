#include "cli/redact/url.h"

#include <arpa/inet.h>
#include <string.h>

#include "cli/redact/values.h"
#include "lib/base/list.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS SMALL_LETTERS CAPITALS

enum { MAX_SCHEME_LENGTH = 32, MAX_PORT_DIGITS = 5, MIN_TOKEN_LENGTH = 12 };

static bool is_made_of(const char *text, const char *characters) {
    return !text[strspn(text, characters)];
}

// Where the ":PORT" at the end starts, or else the end.
static const char *find_port(const char *host) {
    const char *colon = strrchr(host, ':');
    if (!colon)
        return host + strlen(host);
    bool is_number = is_made_of(colon + 1, DIGITS) && strlen(colon + 1) <= MAX_PORT_DIGITS;
    bool is_reference = text_starts_with(colon, ":${") && is_made_of(colon + strlen(":${"), CAPITALS "_}");
    return is_number || is_reference ? colon : host + strlen(host);
}

bool host_is_loopback(const char *host) {
    if (strcmp(host, "::") == 0 || strcmp(host, "::1") == 0)
        return true;
    AUTO_FREE char *name = string_format("%.*s", (int)(find_port(host) - host), host);
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return address.s_addr == INADDR_ANY || ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0;
}

// `${NAME}` is allowed, since some tools expand it.
static bool is_plain_word(const char *word) {
    // Dashes may split a token into parts that each look like a word.
    bool is_mixed = strpbrk(word, DIGITS) && strpbrk(word, SMALL_LETTERS) && strpbrk(word, CAPITALS);
    if (is_mixed && strlen(word) >= MIN_TOKEN_LENGTH && !strchr(word, '.'))
        return false;
    return is_made_of(word, LETTERS DIGITS "._-+~@%*${}") && !value_has_token(word);
}

static void append_path(Buffer *url, const char *path, bool keeps_words) {
    for (const char *at = path; *at;) {
        size_t length = strcspn(at, "/");
        AUTO_FREE char *word = string_format("%.*s", (int)length, at);
        if (length == 0 || (keeps_words && is_plain_word(word)))
            buffer_append_text(url, word);
        else
            buffer_append_text(url, is_made_of(word, DIGITS) ? "1" : PLACEHOLDER);
        at += length;
        if (*at == '/')
            buffer_append(url, at++, 1);
    }
}

static void append_harmless_parameters(Buffer *url, const char *query) {
    AUTO_LIST StringList parameters = {0};
    list_split(&parameters, query, '&');
    const char *separator = "?";
    for (size_t i = 0; i < parameters.count; i++) {
        char *value = parameters.items[i];
        const char *name = strsep(&value, "=");
        if (!value || !is_plain_word(name) || !value_is_harmless(name, value))
            continue;
        text_append(url, "%s%s=%s", separator, name, value);
        separator = "&";
    }
}

static void append_user(Buffer *url, char *user_and_password, bool is_local, UrlCleaning cleaning) {
    const char *user = strsep(&user_and_password, ":");
    if (cleaning == URL_KEEP_PLACE) {
        buffer_append_text(url, strcmp(user, "git") == 0 ? "git@" : "");
        return;
    }
    // With no colon after it, it may be the password, as Redis takes it.
    bool is_name = user_and_password ? is_plain_word(user)
                                     : is_made_of(user, SMALL_LETTERS "_") && !text_starts_with(url->data, "redis");
    buffer_append_text(url, is_local && is_name ? user : PLACEHOLDER);
    buffer_append_text(url, user_and_password ? ":" PLACEHOLDER "@" : "@");
}

// A password may hold any of "/?#@" unescaped, so all up to the last @ counts as one. An @ after a slash, with no colon
// before it but a port's, is a path's instead, as in a package's scope.
static char *find_end_of_user(char *rest) {
    char *at = strrchr(rest, '@');
    AUTO_FREE char *authority = string_format("%.*s", (int)strcspn(rest, "/"), rest);
    if (!at || strchr(authority, '@') || at[-1] != '/')
        return at;
    bool is_host = strchr(authority, ':') == NULL || strchr(authority, '.') || host_is_loopback(authority);
    return is_host ? NULL : at;
}

// The length of "SCHEME://", or of "file:" and "sqlite:", which need no host. 0 if there is none.
static size_t measure_scheme(const char *text) {
    const char *slashes = strstr(text, "://");
    size_t length = strspn(text, SMALL_LETTERS DIGITS "+.-:");
    if (slashes && slashes > text && slashes + 1 == text + length && length <= MAX_SCHEME_LENGTH)
        return length + strlen("//");
    if (text_starts_with(text, "file:") || text_starts_with(text, "sqlite:"))
        return strcspn(text, ":") + 1;
    return 0;
}

char *url_clean(const char *text, UrlCleaning cleaning) {
    size_t scheme_length = measure_scheme(text);
    if (scheme_length == 0)
        return NULL;
    AUTO_BUFFER Buffer url = {0};
    buffer_append(&url, text, scheme_length);
    AUTO_FREE char *copy = string_copy(text + scheme_length);
    bool has_host = text[scheme_length - 1] == '/';
    char *end_of_user = has_host ? find_end_of_user(copy) : NULL;
    char *rest = end_of_user ? end_of_user + 1 : copy;
    AUTO_FREE char *host = string_format("%.*s", has_host ? (int)strcspn(rest, "/?#;") : 0, rest);
    rest += strlen(host);
    bool is_local = !host[0] || host_is_loopback(host);
    if (end_of_user) {
        *end_of_user = '\0';
        append_user(&url, copy, is_local, cleaning);
    }
    bool is_name = is_made_of(host, LETTERS DIGITS ".-_[]:*${}") &&
                   (host[0] == '[' || strchr(host, ':') == strchr(find_port(host), ':'));
    bool keeps_place = is_local || (cleaning == URL_KEEP_PLACE && is_name);
    text_append(&url, "%s%s", keeps_place ? host : PLACEHOLDER ".invalid", keeps_place ? "" : find_port(host));
    AUTO_FREE char *path = string_format("%.*s", (int)strcspn(rest, "?#;"), rest);
    // Azure names each project and feed by a GUID, and takes no key in a path.
    if (cleaning == URL_KEEP_PLACE && strcmp(host, "pkgs.dev.azure.com") == 0)
        buffer_append_text(&url, path);
    else
        append_path(&url, path, keeps_place);
    rest += strlen(path);
    if (rest[0] == '?')
        append_harmless_parameters(&url, rest + 1);
    return string_copy(buffer_text(&url));
}
