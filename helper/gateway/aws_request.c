#include "helper/gateway/aws_request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/aws_signature.h"
#include "lib/base/json.h"
#include "lib/base/percent.h"
#include "lib/base/text.h"

#define SCOPE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define UNSIGNED_WITH_TRAILER "STREAMING-UNSIGNED-PAYLOAD-TRAILER"

enum { KEY_ID, DATE, REGION, SERVICE, TERMINATOR, SCOPE_FIELDS };
enum { SHA256_DIGITS = 64 };

// libcurl takes the region and the service in one text, with colons between.
static bool is_scope_name(const char *name) {
    return strlen(name) <= AWS_MAX_SCOPE_BYTES && !name[strspn(name, SCOPE_CHARACTERS)];
}

bool aws_request_read_scope(const HttpHead *head, AwsScope *scope) {
    static const char start[] = AWS_ALGORITHM " Credential=";
    const char *value = http_header(head, "authorization");
    if (http_header_count(head, "authorization") != 1 || !text_starts_with(value, start))
        return false;
    value += strlen(start);
    AUTO_FREE char *credential = string_format("%.*s", (int)strcspn(value, ", "), value);
    AUTO_LIST StringList fields = {0};
    list_split(&fields, credential, '/');
    if (fields.count != SCOPE_FIELDS || strcmp(fields.items[TERMINATOR], "aws4_request") != 0)
        return false;
    if (strlen(fields.items[KEY_ID]) > AWS_MAX_KEY_ID_BYTES)
        return false;
    if (!is_scope_name(fields.items[REGION]) || !is_scope_name(fields.items[SERVICE]))
        return false;
    snprintf(scope->key_id, sizeof scope->key_id, "%s", fields.items[KEY_ID]);
    snprintf(scope->region, sizeof scope->region, "%s", fields.items[REGION]);
    snprintf(scope->service, sizeof scope->service, "%s", fields.items[SERVICE]);
    return true;
}

static bool is_presigned(const Parameters *query) {
    static const char *const names[] = {"X-Amz-Signature",      "X-Amz-Credential", "X-Amz-Algorithm",
                                        "X-Amz-Security-Token", "AWSAccessKeyId",   NULL};
    for (size_t i = 0; i < query->names.count; i++)
        if (http_name_in(query->names.items[i], names))
            return true;
    return false;
}

static bool check_payload(const HttpHead *head, Error *error) {
    const char *payload = http_header(head, "x-amz-content-sha256");
    if (!payload)
        return true;
    if (http_header_count(head, "x-amz-content-sha256") > 1)
        return http_error(error, 403, "the request has two x-amz-content-sha256 headers");
    if (text_starts_with(payload, "STREAMING-AWS4-"))
        return http_error(error, 403,
                          "a body whose chunks or events are each signed cannot be signed again; have the client sign "
                          "the whole body, or leave it unsigned");
    bool is_hash = strlen(payload) == SHA256_DIGITS && !payload[strspn(payload, "0123456789abcdef")];
    if (!is_hash && strcmp(payload, "UNSIGNED-PAYLOAD") != 0 && strcmp(payload, UNSIGNED_WITH_TRAILER) != 0)
        return http_error(error, 403, "a body that is signed as '%.80s' cannot be signed again", payload);
    return true;
}

bool aws_request_check_form(const HttpHead *head, const Parameters *query, Error *error) {
    if (is_presigned(query))
        return http_error(error, 403,
                          "a presigned URL cannot be signed again, and one that someone else signed is not carried; "
                          "make the request with the aws command or an SDK");
    const char *authorization = http_header(head, "authorization");
    if (!authorization)
        return http_error(error, 403,
                          "the request is not signed, and only requests that are signed with the session's AWS key go "
                          "there; leave out --no-sign-request, or name the host in network.read");
    if (text_starts_with(authorization, "AWS4-ECDSA-"))
        return http_error(error, 403, "libcurl cannot sign by SigV4A; use the endpoint of one region");
    if (!aws_request_read_scope(head, &(AwsScope){0}))
        return http_error(error, 403, "the request's Authorization is not one signature of AWS's version 4");
    return check_payload(head, error);
}

char *aws_request_spell_s3_path(const char *path) {
    AUTO_FREE char *bare = string_format("%s%.*s", path[0] == '/' ? "" : "/", (int)strcspn(path, "?"), path);
    AUTO_FREE char *decoded = percent_decode(bare);
    if (!decoded)
        return NULL;
    AUTO_FREE char *closed = string_format("%s/", decoded);
    if (strstr(closed, "/./") || strstr(closed, "/../"))
        return NULL;
    return percent_encode(decoded, "/");
}

// TLS protects the others.
static bool must_be_signed(const char *name) {
    static const char *const others[] = {"host", "content-type", "content-md5", NULL};
    return text_starts_with(name, "x-amz-") || http_name_in(name, others);
}

// Headers of one name are signed as one, with commas between.
static void add_header(Parameters *headers, const char *name, const char *value) {
    for (size_t i = 0; i < headers->names.count; i++) {
        if (strcmp(headers->names.items[i], name) != 0)
            continue;
        AUTO_FREE char *earlier = headers->values.items[i];
        headers->values.items[i] = string_format("%s,%s", earlier, value);
        return;
    }
    list_add(&headers->names, name);
    list_add(&headers->values, value);
}

void aws_request_list_signed_headers(const HttpHead *head, Parameters *headers) {
    for (size_t i = 0; i < head->names.count; i++) {
        AUTO_FREE char *name = string_copy(head->names.items[i]);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (must_be_signed(name))
            add_header(headers, name, head->values.items[i]);
    }
}

// What is not printable ASCII becomes a question mark, since XML cannot hold every byte.
static char *escape_for_xml(const char *text) {
    AUTO_BUFFER Buffer escaped = {0};
    for (; *text; text++) {
        if (strchr("<>&", *text))
            text_append(&escaped, "&#%d;", *text);
        else
            buffer_append(&escaped, *text >= ' ' && *text <= '~' ? text : "?", 1);
    }
    return string_copy(buffer_text(&escaped));
}

// A request that is refused for its signature may name no service in it, so the host counts too.
static bool is_for_service(const HttpHead *head, const char *host, const char *service) {
    const char *authorization = http_header(head, "authorization");
    AUTO_FREE char *in_scope = string_format("/%s/aws4_request", service);
    if (authorization && strstr(authorization, "/aws4_request"))
        return strstr(authorization, in_scope) != NULL;
    AUTO_FREE char *labels = string_format(".%s.", host);
    AUTO_FREE char *label = string_format(".%s.", service);
    return strstr(labels, label) != NULL;
}

char *aws_request_word_refusal(const HttpHead *head, const char *host, const char *reason, const char **headers) {
    AUTO_FREE char *message = string_format("sandvault: %s", reason);
    AUTO_FREE char *escaped = escape_for_xml(message);
    AUTO_FREE char *xml = string_format("<Error><Code>AccessDenied</Code><Message>%s</Message></Error>", escaped);
    const char *type = http_header(head, "content-type");
    bool is_form = type && text_starts_with(type, "application/x-www-form-urlencoded");
    *headers = "Content-Type: text/xml\r\n";
    if (is_for_service(head, host, "s3") || is_for_service(head, host, "s3express"))
        return TAKE(xml);
    if (is_for_service(head, host, "ec2"))
        return string_format("<Response><Errors>%s</Errors></Response>", xml);
    if (is_form || is_for_service(head, host, "route53") || is_for_service(head, host, "cloudfront"))
        return string_format("<ErrorResponse>%s</ErrorResponse>", xml);
    *headers = "Content-Type: application/json\r\nx-amzn-ErrorType: AccessDeniedException\r\n";
    AUTO_JSON *document = json_pack("{ss so}", "__type", "AccessDeniedException", "message", json_from_text(message));
    return json_dumps(document, JSON_COMPACT);
}
