#include "helper/gateway/request_headers.h"

#include <string.h>

#include "helper/gateway/credential.h"
#include "lib/base/wildcard.h"

static const char *const dropped_headers[] = {
    // These are about one connection or one framing, so the gateway writes its own.
    "host", "connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "upgrade",
    "http2-settings", "expect", "content-length", "transfer-encoding",
    // A reply in an encoding that the gateway cannot read could not be scrubbed.
    "accept-encoding", "sec-websocket-extensions", NULL};

// These could make the server do other than what the rules judged. Through CGI, "_" and "-" are the same.
static const char *const method_overrides[] = {"x[-_]http[-_]method", "x[-_]*method[-_]override"};
static const char *const target_overrides[] = {"x[-_]original[-_]ur[li]", "x[-_]rewrite[-_]url",
                                               "x[-_]forwarded[-_]host"};

// All that a read-only host gets. Any other header could be a credential under a name that nobody has listed.
static const char *const headers_for_reading[] = {"accept",
                                                  "accept-language",
                                                  "user-agent",
                                                  "range",
                                                  "cache-control",
                                                  "pragma",
                                                  "if-match",
                                                  "if-none-match",
                                                  "if-modified-since",
                                                  "if-unmodified-since",
                                                  "if-range",
                                                  "content-type",
                                                  "content-encoding",
                                                  "origin",
                                                  "git-protocol",
                                                  "x-github-api-version",
                                                  "x-requested-with",
                                                  NULL};

static bool is_method_override(const char *name) {
    return wildcard_any_matches(method_overrides, COUNT_OF(method_overrides), name, FNM_CASEFOLD);
}

static bool is_dropped(const char *name) {
    return http_name_in(name, dropped_headers) || is_method_override(name) ||
           wildcard_any_matches(target_overrides, COUNT_OF(target_overrides), name, FNM_CASEFOLD);
}

bool request_headers_override_method(const HttpHead *head) {
    if (strcmp(head->method, "POST") != 0)
        return false;
    for (size_t i = 0; i < head->names.count; i++)
        if (is_method_override(head->names.items[i]) && strcmp(head->values.items[i], "POST") != 0)
            return true;
    return false;
}

static char *with_values(const Fetch *fetch, const char *name, const char *value) {
    for (size_t i = 0; i < fetch->secret_count; i++) {
        const SecretUse *use = &fetch->secrets[i];
        if (!use->value || !fetch_may_carry(fetch, use->brokered, name))
            continue;
        char *swapped = credential_swap(use->brokered, use->value, value);
        if (swapped)
            return swapped;
    }
    return string_copy(value);
}

void request_headers_list(const Fetch *fetch, StringList *names, StringList *values) {
    const HttpHead *head = fetch->head;
    for (size_t i = 0; i < head->names.count; i++) {
        const char *name = head->names.items[i];
        if (is_dropped(name))
            continue;
        if (fetch->is_read_only && !http_name_in(name, headers_for_reading))
            continue;
        list_add(names, name);
        list_adopt(values, with_values(fetch, name, head->values.items[i]));
    }
}
