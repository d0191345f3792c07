#include "helper/gateway/oauth.h"

#include <ctype.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "helper/gateway/parameters.h"
#include "lib/base/jwt.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"

// The first and last parts of a placeholder for an ID token. The first is {"alg":"none"}.
#define JWT_HEADER "eyJhbGciOiJub25lIn0"
#define JWT_SIGNATURE "sandvault-placeholder000"
#define JWT_EXPIRY INT64_C(4102444800) // the year 2100

enum {
    JWT_BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING,
    TEN_YEARS_SECONDS = 10 * 365 * 86400,
};

static const char *const token_members[] = {"access_token", "refresh_token", "id_token"};

static json_t *parse_object(const char *bytes, size_t size) {
    AUTO_JSON *value = json_loadb(bytes, size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? TAKE(value) : NULL;
}

// A login's request goes on as it came, so it must not be one that the vendor could read as JSON or as multipart. Those
// need quotes or line ends, which a form escapes.
static bool has_only_form_characters(const char *text) {
    for (; *text; text++)
        if (!isascii(*text) || !isgraph((unsigned char)*text) || strchr("\"{}", *text))
            return false;
    return true;
}

// NULL if it is malformed, has a field twice, or is not UTF-8.
static json_t *parse_form(const char *text) {
    if (!has_only_form_characters(text))
        return NULL;
    AUTO(parameters_free) Parameters form = {0};
    if (!parameters_parse(text, &form))
        return NULL;
    AUTO_JSON *fields = json_object();
    for (size_t i = 0; i < form.names.count; i++) {
        if (json_object_get(fields, form.names.items[i]))
            return NULL;
        if (json_object_set_new(fields, form.names.items[i], json_string(form.values.items[i])) != 0)
            return NULL;
    }
    return TAKE(fields);
}

json_t *oauth_parse_request(const Buffer *body) {
    const char *text = buffer_text(body);
    if (strlen(text) != body->length)
        return NULL;
    if (text[strspn(text, " \t\r\n")] == '{')
        return parse_object(text, body->length);
    return parse_form(text);
}

char *oauth_write_refresh(const char *refresh_token, const char *client_id) {
    AUTO_JSON *request =
        json_pack("{s:s, s:o}", "grant_type", "refresh_token", "refresh_token", json_from_text(refresh_token));
    if (client_id[0])
        json_object_set_new(request, "client_id", json_from_text(client_id));
    return json_dumps(request, JSON_COMPACT);
}

static json_t *make_placeholder_jwt(const json_t *claims) {
    AUTO_JSON *lasting = json_deep_copy(claims);
    json_object_set_new(lasting, "exp", json_integer(JWT_EXPIRY));
    AUTO_FREE char *payload = json_dumps(lasting, JSON_COMPACT | JSON_SORT_KEYS);
    size_t size = sodium_base64_ENCODED_LEN(strlen(payload), JWT_BASE64);
    AUTO_FREE char *encoded = memory_allocate(size, 1);
    sodium_bin2base64(encoded, size, (const unsigned char *)payload, strlen(payload), JWT_BASE64);
    return json_sprintf(JWT_HEADER ".%s." JWT_SIGNATURE, encoded);
}

// Whether a value has one of the reply's tokens anywhere in it.
static bool quotes_token(const json_t *value, const json_t *reply) {
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    for (size_t i = 0; i < COUNT_OF(token_members); i++) {
        const json_t *token = json_object_get(reply, token_members[i]);
        if (json_string_length(token) == 0)
            continue;
        // Spelt as it would be there, without its quotes.
        AUTO_FREE char *spelling = json_dumps(token, JSON_ENCODE_ANY);
        if (memmem(text, strlen(text), spelling + 1, strlen(spelling) - 2))
            return true;
    }
    return false;
}

static void keep_member(json_t *kept, const json_t *source, const char *name, const json_t *reply) {
    json_t *value = json_object_get(source, name);
    if (value && !quotes_token(value, reply))
        json_object_set(kept, name, value);
}

static json_t *keep_members(const json_t *source, const json_t *names, const json_t *reply) {
    json_t *kept = json_object();
    for (size_t i = 0; i < json_array_size(names); i++)
        keep_member(kept, source, json_string_value(json_array_get(names, i)), reply);
    return kept;
}

static void add_scopes(json_t *profile, const json_t *reply) {
    keep_member(profile, reply, "scope", reply);
    AUTO_LIST StringList scopes = {0};
    list_split(&scopes, json_text_at(profile, "scope"), ' ');
    if (scopes.count > 0)
        json_object_set_new(profile, "scopes", json_from_list(&scopes));
}

static void add_identity(json_t *profile, const json_t *reply, const LoginRules *rules) {
    const char *id_token = json_text_at(reply, "id_token");
    if (!id_token[0])
        return;
    AUTO_JSON *all = jwt_read_claims(id_token);
    AUTO_JSON *claims = keep_members(all, rules->claims, reply);
    json_object_set(profile, "claims", claims);
    json_object_set_new(profile, "id_token", make_placeholder_jwt(claims));
}

// It is built from a list of what is harmless, so a token under an unknown name is left out too.
static char *write_profile(const json_t *reply, const LoginRules *rules, const char *access_placeholder) {
    AUTO_JSON *profile = keep_members(reply, rules->keep, reply);
    add_scopes(profile, reply);
    add_identity(profile, reply, rules);
    json_object_set_new(profile, "access_token", json_from_text(access_placeholder));
    json_object_set_new(profile, "refresh_token", json_from_text(rules->refresh_placeholder));
    return json_dumps(profile, JSON_COMPACT);
}

// By expires_in, or else by the access token's own claim. 0 if neither says.
static uint64_t find_expiry(const json_t *reply, uint64_t now) {
    AUTO_JSON *claims = jwt_read_claims(json_text_at(reply, "access_token"));
    const json_t *lifetime = json_object_get(reply, "expires_in");
    const json_t *expiry = json_object_get(claims, "exp");
    if (!json_is_number(lifetime) && !json_is_number(expiry))
        return 0;
    double seconds = json_is_number(lifetime) ? json_number_value(lifetime) : json_number_value(expiry) - (double)now;
    if (seconds > TEN_YEARS_SECONDS)
        return 0;
    return seconds > 0 ? now + (uint64_t)seconds : now;
}

bool oauth_parse_grant(const Buffer *body, const LoginRules *rules, const char *access_placeholder, uint64_t now,
                       LoginTokens *tokens, Error *error) {
    AUTO_JSON *reply = parse_object(buffer_text(body), body->length);
    if (!reply)
        return error_set(error, "its reply is not a JSON object");
    tokens->access = string_copy(json_text_at(reply, "access_token"));
    if (!secret_check_value(tokens->access, error))
        return error_wrap(error, "the access_token of its reply");
    tokens->refresh = string_copy(json_text_at(reply, "refresh_token"));
    if (tokens->refresh[0] && !secret_check_value(tokens->refresh, error))
        return error_wrap(error, "the refresh_token of its reply");
    tokens->issued = now;
    tokens->expires = find_expiry(reply, now);
    tokens->profile = write_profile(reply, rules, access_placeholder);
    if (strlen(tokens->profile) > LOGIN_MAX_PROFILE_BYTES)
        return error_set(error, "what its reply says of the account is over the limit of %d bytes",
                         LOGIN_MAX_PROFILE_BYTES);
    return true;
}

char *oauth_write_grant(const char *profile) {
    AUTO_JSON *grant = json_pack("{s:s, s:i}", "token_type", "Bearer", "expires_in", TEN_YEARS_SECONDS);
    AUTO_JSON *members = parse_object(profile, strlen(profile));
    json_object_update_missing(grant, members);
    json_object_del(grant, "claims");
    json_object_del(grant, "scopes");
    return json_dumps(grant, JSON_COMPACT);
}

static const struct {
    const char *code;
    bool is_final;
} refusals[] = {
    // RFC 6749.
    {"invalid_grant", true},
    {"invalid_request", false},
    {"invalid_client", false},
    {"invalid_scope", false},
    {"unauthorized_client", false},
    {"unsupported_grant_type", false},
    // RFC 8628, for a client that polls while the person logs in on another device.
    {"authorization_pending", false},
    {"slow_down", false},
    {"access_denied", false},
    {"expired_token", false},
    // OpenAI's.
    {"refresh_token_expired", true},
    {"refresh_token_reused", true},
    {"refresh_token_invalidated", true},
};

const char *oauth_parse_refusal(const Buffer *body) {
    AUTO_JSON *reply = parse_object(buffer_text(body), body->length);
    const json_t *nested = json_object_get(reply, "error");
    const char *const places[] = {json_text_at(reply, "error"), json_text_at(nested, "code"),
                                  json_text_at(nested, "type")};
    for (size_t place = 0; place < COUNT_OF(places); place++)
        for (size_t i = 0; i < COUNT_OF(refusals); i++)
            if (strcmp(places[place], refusals[i].code) == 0)
                return refusals[i].code;
    return "";
}

// Only a code counts. A bare 401 or 403 may come from a proxy or a firewall, and must not cost the person their login.
bool oauth_refusal_is_final(long status, const char *code) {
    if (status < 400 || status >= 500)
        return false;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strcmp(code, refusals[i].code) == 0)
            return refusals[i].is_final;
    return false;
}
