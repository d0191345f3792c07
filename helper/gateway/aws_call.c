#include "helper/gateway/aws_call.h"

#include <string.h>
#include <strings.h>

#include "helper/gateway/aws_signature.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/request.h"
#include "lib/policy/url_path.h"

#define RPC_PATH_PATTERN "/service/*/operation/*"

enum { MAX_OPERATIONS = 8, MAX_PARAMETER_BYTES = 512 };

// `calls` holds patterns, with spaces between. One that starts with a slash is for a path, and any other for the name
// of an operation.
typedef struct {
    const char *service; // a pattern
    const char *calls;
    AwsVerdict verdict;
} CallRule;

// The first that matches decides. A test holds this against every operation that the aws command knows.
static const CallRule call_rules[] = {
    // In these services, only what is listed is safe.
    {"sts", "GetCallerIdentity GetAccessKeyInfo DecodeAuthorizationMessage", AWS_CALL_PASSES},
    {"sts", "* /*", AWS_CALL_REFUSED},
    {"iam", "CreateAccessKey CreateServiceSpecificCredential ResetServiceSpecificCredential", AWS_CALL_REFUSED},
    {"iam", "Get* List* Simulate* Generate*Report GenerateServiceLastAccessedDetails", AWS_CALL_PASSES},
    {"iam", "* /*", AWS_CALL_WAITS},
    // These do nothing else.
    {"awsssoportal", "* /*", AWS_CALL_REFUSED},
    {"sso-oauth", "* /*", AWS_CALL_REFUSED},
    {"signin", "* /*", AWS_CALL_REFUSED},
    {"eks-auth", "* /*", AWS_CALL_REFUSED},
    {"rolesanywhere", "/sessions*", AWS_CALL_REFUSED},
    // Keys to AWS, and passwords to registries.
    {"s3*", "CreateSession /v20180820/accessgrantsinstance/dataaccess*", AWS_CALL_REFUSED},
    {"ecr*", "GetAuthorizationToken", AWS_CALL_REFUSED},
    {"codeartifact", "/v1/authorization-token*", AWS_CALL_REFUSED},
    {"cognito-identity", "GetCredentialsForIdentity GetOpenIdToken*", AWS_CALL_REFUSED},
    {"lakeformation", "/Assume* /GetTemporary*", AWS_CALL_REFUSED},
    {"deadline", "/*-roles", AWS_CALL_REFUSED},
    {"finspace-api", "/credentials/* /*/external-access-details", AWS_CALL_REFUSED},
    {"ssm", "GetAccessToken", AWS_CALL_REFUSED},
    // A key comes with the reply, or may.
    {"codepipeline", "Get*JobDetails PollForJobs", AWS_CALL_WAITS},
    {"datazone", "/*/credentials /*/connections*", AWS_CALL_WAITS},
    {"gamelift", "CreateBuild GetComputeAccess", AWS_CALL_WAITS},
    {"lightsail", "Get*AccessDetails", AWS_CALL_WAITS},
    {"athena", "GetSessionEndpoint", AWS_CALL_WAITS},
    {"acm", "ExportCertificate", AWS_CALL_WAITS},
    {"cognito-idp", "*Auth *AuthChallenge", AWS_CALL_WAITS},
    {"iot", "/keys-and-certificate* /*/provisioning-claim", AWS_CALL_WAITS},
    {"bedrock-agentcore", "/identities/*", AWS_CALL_WAITS},
    {"connect", "/user/federate/*", AWS_CALL_WAITS},
    {"airflow", "/clitoken/* /webtoken/*", AWS_CALL_WAITS},
    // In any service, known or not, a name tells. So does a path, except where people choose the names in it.
    {"s3", "/*", AWS_CALL_PASSES},
    {"lambda", "/*", AWS_CALL_PASSES},
    {"*", "/*token* /*credential* /*password*", AWS_CALL_WAITS},
    {"*", "List* Describe* Delete*", AWS_CALL_PASSES},
    {"*", "Assume* *Token *Credential* *Password* *AccessKey* *KeyPair *SecretValue *Presigned* *Login",
     AWS_CALL_WAITS},
};

static const char *const reading_operations[] = {"Get*", "List*",   "Describe*", "BatchGet*", "Query",
                                                 "Scan", "Search*", "Lookup*",   "Filter*",   "Simulate*"};

void aws_call_free(AwsCall *call) {
    list_free(&call->operations);
}

// A name may have its service before it, as in DynamoDB_20120810.GetItem.
static void add_operation(StringList *operations, const char *name) {
    const char *bare = name;
    for (const char *at = name; *at; at++)
        if (strchr("./#", *at))
            bare = at + 1;
    if (operations->count <= MAX_OPERATIONS)
        list_add_unique(operations, bare);
}

static void read_parameter(const char *bytes, size_t size, bool is_s3, StringList *operations) {
    AUTO_FREE char *pair = string_format("%.*s", (int)(size < MAX_PARAMETER_BYTES ? size : MAX_PARAMETER_BYTES), bytes);
    AUTO_FREE char *name = url_path_decode(pair);
    char *value = name + strcspn(name, "=");
    if (*value)
        *value++ = '\0';
    if (is_s3 && strcasecmp(name, "session") == 0)
        add_operation(operations, "CreateSession");
    if (!is_s3 && (strcasecmp(name, "Action") == 0 || strcasecmp(name, "Operation") == 0))
        add_operation(operations, value);
}

// More lenient than any server: a name too many only makes the verdict stricter.
static void read_parameters(const char *bytes, size_t size, bool is_s3, StringList *operations) {
    size_t start = 0;
    for (size_t at = 0; at <= size; at++) {
        if (at < size && bytes[at] != '&' && bytes[at] != ';')
            continue;
        // Any spelling of the three names starts with one of these.
        if (at > start && strchr("AaOoSs%", bytes[start]))
            read_parameter(bytes + start, at - start, is_s3, operations);
        start = at + 1;
    }
}

static bool any_header_holds(const HttpHead *head, const char *name, const char *part) {
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], name) == 0 && strcasestr(head->values.items[i], part))
            return true;
    return false;
}

// Where most is at stake, the type that the request claims is not believed.
static bool may_be_form(const char *service, const HttpHead *head) {
    static const char *const take_only_forms[] = {"sts", "iam", "ec2", NULL};
    return http_name_in(service, take_only_forms) || any_header_holds(head, "content-type", "form");
}

static void read_operations(const char *service, const HttpHead *head, const char *path, const Buffer *body,
                            StringList *operations) {
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], "x-amz-target") == 0)
            add_operation(operations, head->values.items[i]);
    if (fnmatch("*" RPC_PATH_PATTERN, path, FNM_CASEFOLD) == 0)
        add_operation(operations, path);
    if (may_be_form(service, head))
        read_parameters(buffer_text(body), body->length, false, operations);
}

static AwsVerdict judge_name(const char *service, const char *name) {
    for (const CallRule *rule = call_rules; rule < call_rules + COUNT_OF(call_rules); rule++) {
        if (fnmatch(rule->service, service, 0) != 0)
            continue;
        AUTO_LIST StringList patterns = {0};
        list_split(&patterns, rule->calls, ' ');
        for (size_t i = 0; i < patterns.count; i++) {
            bool is_same_kind = (patterns.items[i][0] == '/') == (name[0] == '/');
            if (is_same_kind && fnmatch(patterns.items[i], name, FNM_CASEFOLD) == 0)
                return rule->verdict;
        }
    }
    return AWS_CALL_PASSES;
}

static void raise_verdict(AwsCall *call, AwsVerdict verdict) {
    if (verdict > call->verdict)
        call->verdict = verdict;
}

static bool is_plain_name(const char *name) {
    return name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static bool is_reading(const char *operation) {
    return wildcard_any_matches(reading_operations, COUNT_OF(reading_operations), operation, 0);
}

// Whether the body could name an operation that was not seen: it is an encoded form, or it is in the old envelope that
// holds the operation's name.
static bool hides_operation(const char *service, const HttpHead *head) {
    if (may_be_form(service, head) && http_header(head, "content-encoding"))
        return true;
    return any_header_holds(head, "content-encoding", "amz-");
}

AwsCall aws_call_read(const char *service, const HttpHead *head, const char *path, const char *query,
                      const Buffer *body) {
    AwsCall call = {0};
    bool is_s3 = aws_service_is_s3(service) || strcmp(service, "s3express") == 0;
    AUTO_FREE char *decoded = url_path_decode(path);
    if (query[0])
        read_parameters(query + 1, strlen(query + 1), is_s3, &call.operations);
    if (!is_s3)
        read_operations(service, head, decoded, body, &call.operations);
    // A REST service goes by the method and the path, whatever operation the request claims to be.
    bool is_rpc_path = strcmp(decoded, "/") == 0 || fnmatch(RPC_PATH_PATTERN, decoded, FNM_PATHNAME) == 0;
    bool is_rpc = !is_s3 && is_rpc_path && call.operations.count > 0;
    bool is_safe_method = request_method_is_safe(head->method);
    call.changes_nothing = is_safe_method || (is_rpc && strcmp(head->method, "POST") == 0);
    if (text_ends_with(decoded, "/") && decoded[1])
        decoded[strlen(decoded) - 1] = '\0';
    if (!is_rpc)
        raise_verdict(&call, judge_name(service, decoded));
    bool is_unclear = call.operations.count > MAX_OPERATIONS || (!is_s3 && hides_operation(service, head));
    for (size_t i = 0; i < call.operations.count; i++) {
        const char *operation = call.operations.items[i];
        raise_verdict(&call, judge_name(service, operation));
        if (!is_plain_name(operation))
            is_unclear = true;
        if (!is_reading(operation))
            call.changes_nothing = false;
    }
    if (is_unclear) {
        call.changes_nothing = false;
        raise_verdict(&call, AWS_CALL_WAITS);
        raise_verdict(&call, judge_name(service, "/"));
    }
    return call;
}
