#include "helper/gateway/aws.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#include "helper/gateway/aws_hosts.h"
#include "helper/gateway/aws_signature.h"
#include "helper/gateway/secret_value.h"
#include "lib/base/json.h"
#include "lib/base/sha256.h"
#include "lib/base/text.h"

enum { READ_BYTES = 64 << 10 };

static bool is_signing_for(const BrokeredSecret *brokered, const Fetch *fetch) {
    WebRequest request = fetch_as_request(fetch);
    return secret_signs_for_aws(brokered->secret) && secret_is_for_url(brokered->secret, &request);
}

static bool is_signed_with(const BrokeredSecret *brokered, const AwsScope *scope) {
    return strcmp(scope->key_id, brokered->placeholder) == 0 || strcmp(scope->key_id, brokered->usual_placeholder) == 0;
}

static BrokeredSecret *find_claimant(const Fetch *fetch) {
    if (fetch->is_at_broker)
        return secret_signs_for_aws(fetch->secrets[0].brokered->secret) ? fetch->secrets[0].brokered : NULL;
    AwsScope scope;
    if (!aws_request_read_scope(fetch->head, &scope))
        return NULL;
    for (size_t i = 0; i < brokered_secret_count; i++)
        if (is_signing_for(&brokered_secrets[i], fetch) && is_signed_with(&brokered_secrets[i], &scope))
            return &brokered_secrets[i];
    return NULL;
}

bool aws_claims(const Fetch *fetch) {
    return find_claimant(fetch) != NULL;
}

static bool check_signature(const Fetch *fetch, const BrokeredSecret *brokered, AwsScope *scope, Error *error) {
    AUTO(parameters_free) Parameters query = {0};
    if (!parameters_parse(fetch->query + strspn(fetch->query, "?"), &query))
        return http_error(error, 403, "the query has a malformed escape");
    if (!aws_request_check_form(fetch->head, &query, error))
        return false;
    if (!aws_request_read_scope(fetch->head, scope) || !is_signed_with(brokered, scope))
        return http_error(error, 403, "the request is signed with another key than the session's, which is in %s",
                          brokered->secret->name);
    return true;
}

// aws_claims has turned the request down, so its signature fails the check, whose error then says what is wrong with
// it.
bool aws_check_unclaimed(const Fetch *fetch, Error *error) {
    for (size_t i = 0; i < brokered_secret_count; i++)
        if (is_signing_for(&brokered_secrets[i], fetch))
            return check_signature(fetch, &brokered_secrets[i], &(AwsScope){0}, error);
    return true;
}

// Whether the policy names this very host. In Amazon's domains a wildcard does not count.
static bool is_named(const BrokeredSecret *brokered, const Endpoint *endpoint) {
    const RuleList *hosts = &brokered->secret->hosts;
    for (size_t i = 0; i < hosts->count; i++) {
        const HostRule *rule = hosts->items[i].host;
        bool counts = rule->kind == HOST_NAME || !aws_host_is_in_domain(endpoint->host);
        if (counts && host_rule_matches(rule, endpoint->host, endpoint->port))
            return true;
    }
    return strcmp(brokered->url.host, endpoint->host) == 0;
}

// A customer's server would see the session token, and a signed request that it could pass on to AWS.
static bool check_host(const Fetch *fetch, const BrokeredSecret *brokered, Error *error) {
    const char *host = fetch->endpoint.host;
    if (aws_host_is_service(host) || is_named(brokered, &fetch->endpoint))
        return true;
    return http_error(error, 403,
                      "%s may be a server of any customer of AWS, so nothing is signed for it; if it is yours, add it "
                      "to secrets.%s.hosts",
                      host, brokered->secret->name);
}

// From here on the path has one spelling, which is judged, signed and sent.
static bool settle_path(Fetch *fetch, Error *error) {
    bool is_s3 = aws_service_is_s3(fetch->aws.scope.service);
    AUTO_FREE char *path = is_s3 ? aws_request_spell_s3_path(fetch->written_path) : string_copy(fetch->path);
    if (!path)
        return http_error(error, 403, "an object whose key has a \".\" or \"..\" segment cannot be signed for");
    memory_release(&fetch->path);
    memory_release(&fetch->written_path);
    fetch->path = string_copy(path);
    fetch->written_path = TAKE(path);
    return true;
}

bool aws_admit(Fetch *fetch, Error *error) {
    BrokeredSecret *brokered = find_claimant(fetch);
    fetch->secrets[0] = (SecretUse){.brokered = brokered};
    fetch->secret_count = 1;
    fetch->is_guarded = true;
    if (!check_signature(fetch, brokered, &fetch->aws.scope, error))
        return false;
    if (!check_host(fetch, brokered, error))
        return false;
    if (strcmp(fetch->aws.scope.service, "s3express") == 0)
        return http_error(error, 403, "S3 Express works with a key for each bucket, which would be inside the session");
    fetch->aws.is_admitted = true;
    return settle_path(fetch, error);
}

static bool refuse_large_body(Error *error) {
    return http_error(error, 403, "the body is over the limit of %d MiB that can be signed again; send it through S3",
                      AWS_MAX_BODY_BYTES >> 20);
}

static bool read_whole_body(Fetch *fetch, Error *error) {
    Buffer *body = &fetch->body_start;
    if (fetch->head->length > AWS_MAX_BODY_BYTES) {
        // A client that is still sending would not see the refusal.
        request_body_skip(&fetch->body);
        return refuse_large_body(error);
    }
    for (;;) {
        ssize_t count = request_body_read(&fetch->body, buffer_reserve(body, READ_BYTES), READ_BYTES);
        if (count < 0)
            return fetch_refuse_body(error);
        buffer_commit(body, (size_t)count);
        if (count == 0)
            return true;
        if (!aws_state_hold(&fetch->aws, (size_t)count))
            return http_error(error, 503, "over %d MiB of bodies wait to be signed; try again",
                              AWS_MAX_HELD_BYTES >> 20);
        if (body->length > AWS_MAX_BODY_BYTES)
            return refuse_large_body(error);
    }
}

bool aws_judge_call(Fetch *fetch, Error *error) {
    AwsState *aws = &fetch->aws;
    if (!aws->is_admitted)
        return true;
    // S3 takes the body's hash from a header, and names no operation in the body. So its bodies stream.
    if (!aws_service_is_s3(aws->scope.service) && !read_whole_body(fetch, error))
        return false;
    aws->call = aws_call_read(aws->scope.service, fetch->head, fetch->path, fetch->query, &fetch->body_start);
    if (aws->call.verdict != AWS_CALL_REFUSED)
        return true;
    AUTO_FREE char *names = list_join(&aws->call.operations, " and ");
    return http_error(error, 403,
                      "%s %.200s is refused, since it would bring a real key into the session; run it outside",
                      aws->scope.service, names[0] ? names : fetch->path);
}

static char *describe_payload(const Fetch *fetch) {
    const char *declared = http_header(fetch->head, "x-amz-content-sha256");
    if (declared)
        return string_copy(declared);
    if (aws_service_is_s3(fetch->aws.scope.service))
        return string_copy("UNSIGNED-PAYLOAD");
    char digest[SHA256_HEX_SIZE];
    return string_copy(sha256_hex(buffer_text(&fetch->body_start), fetch->body_start.length, digest));
}

// All of the client's head but its signature. The time is ours, since the request may have waited for the person. No
// encoding is asked for, since a reply that repeats the token must be one that can be scrubbed.
static void copy_head(const Fetch *fetch, const char *token, HttpHead *copy) {
    static const char *const replaced[] = {
        "authorization", "host", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256", "accept-encoding", NULL};
    const HttpHead *head = fetch->head;
    *copy = *head;
    copy->method = string_copy(head->method);
    copy->target = string_copy(head->target);
    copy->names = copy->values = (StringList){0};
    for (size_t i = 0; i < head->names.count; i++)
        if (!http_name_in(head->names.items[i], replaced))
            http_add_header(copy, head->names.items[i], head->values.items[i]);
    AUTO_FREE char *host = endpoint_format(&fetch->endpoint, fetch->tls ? HTTPS_PORT : HTTP_PORT);
    http_add_header(copy, "Host", host);
    char date[sizeof "20200101T000000Z"];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    http_add_header(copy, "X-Amz-Date", date);
    AUTO_FREE char *payload = describe_payload(fetch);
    http_add_header(copy, "X-Amz-Content-SHA256", payload);
    if (token[0])
        http_add_header(copy, "X-Amz-Security-Token", token);
}

// Two of the three go into headers.
static bool is_one_word(const char *text) {
    for (; *text; text++)
        if (*text <= ' ' || *text > '~')
            return false;
    return true;
}

static bool is_credential(const json_t *credential) {
    const char *key_id = json_text_at(credential, "AccessKeyId");
    if (!key_id[0] || !json_text_at(credential, "SecretAccessKey")[0])
        return false;
    return is_one_word(key_id) && is_one_word(json_text_at(credential, "SessionToken"));
}

static bool sign_with(Fetch *fetch, const json_t *credential, Error *error) {
    AwsState *aws = &fetch->aws;
    copy_head(fetch, json_text_at(credential, "SessionToken"), &aws->signed_head);
    AUTO(parameters_free) Parameters query = {0};
    AUTO(parameters_free) Parameters headers = {0};
    // aws_admit has found it well formed.
    parameters_parse(fetch->query + strspn(fetch->query, "?"), &query);
    aws_request_list_signed_headers(&aws->signed_head, &headers);
    AwsSignedParts parts = {
        .method = fetch->head->method,
        .path = fetch->path,
        .query = &query,
        .headers = &headers,
        .region = aws->scope.region,
        .service = aws->scope.service,
    };
    AUTO_FREE char *authorization = aws_signature_make(&parts, json_text_at(credential, "AccessKeyId"),
                                                       json_text_at(credential, "SecretAccessKey"), error);
    if (!authorization) {
        error->code = 403;
        return false;
    }
    http_add_header(&aws->signed_head, "Authorization", authorization);
    fetch->head = &aws->signed_head;
    return true;
}

bool aws_sign(Fetch *fetch, Error *error) {
    if (!fetch->aws.is_admitted)
        return true;
    BrokeredSecret *brokered = fetch->secrets[0].brokered;
    AUTO_FREE char *value = secret_value_get(brokered, error);
    if (!value)
        return false;
    AUTO_JSON *credential = json_loads(value, 0, NULL);
    if (!is_credential(credential))
        return http_error(error, 403,
                          "the value of %s is not a credential for AWS; it must be a JSON object with AccessKeyId and "
                          "SecretAccessKey, as `aws configure export-credentials` prints",
                          brokered->secret->name);
    return sign_with(fetch, credential, error);
}

bool aws_refuse(const Fetch *fetch, const Error *error) {
    bool is_for_aws = false;
    for (size_t i = 0; i < brokered_secret_count; i++) {
        const Secret *secret = brokered_secrets[i].secret;
        if (secret_signs_for_aws(secret) && secret_is_for_host(secret, fetch->endpoint.host, fetch->endpoint.port))
            is_for_aws = true;
    }
    if (!is_for_aws)
        return false;
    const char *headers = "";
    AUTO_FREE char *body = aws_request_word_refusal(fetch->head, fetch->endpoint.host, error->message, &headers);
    AUTO_FREE char *status = string_format("%d Refused by sandvault", error->code);
    client_send_last_reply(fetch->body.client, status, headers, body);
    return true;
}

void aws_scrub_value(Scrubber *scrubber, const char *value) {
    AUTO_JSON *credential = json_loads(value, 0, NULL);
    const char *token = json_text_at(credential, "SessionToken");
    scrubber_add(scrubber, json_text_at(credential, "SecretAccessKey"), "");
    scrubber_add(scrubber, token, "");
    // When S3 rejects a signature, it lists the bytes that it expected to be signed, and so the token's.
    AUTO_BUFFER Buffer bytes = {0};
    for (const char *at = token; *at; at++)
        text_append(&bytes, at == token ? "%02x" : " %02x", (unsigned char)*at);
    scrubber_add(scrubber, buffer_text(&bytes), "");
}
