#include "tests/unit/unit.h"

#include "helper/gateway/aws_call.h"
#include "helper/gateway/aws_hosts.h"
#include "helper/gateway/aws_request.h"
#include "lib/base/text.h"

#define SIGNED "Authorization: AWS4-HMAC-SHA256 Credential=AKIA1/20200101/eu-west-1/s3/aws4_request, Signature=0"
#define FORM "Content-Type: application/x-www-form-urlencoded"

static HttpHead parse(const char *method, const char *headers) {
    HttpHead head = {0};
    AUTO_FREE char *text = string_format("%s / HTTP/1.1\r\n%s\r\n\r\n", method, headers);
    assert_int_equal(http_parse_head(text, strlen(text), &head, &(Error){0}), PARSE_DONE);
    return head;
}

static void a_customers_host_is_not_taken_for_a_service(void **state) {
    static const char *const services[] = {
        "sts.amazonaws.com",
        "sts.eu-west-1.amazonaws.com",
        "ec2.us-gov-west-1.amazonaws.com",
        "api.ecr.us-east-1.amazonaws.com",
        "streams.dynamodb.us-east-1.amazonaws.com",
        "my.bucket.s3.amazonaws.com",
        "bucket.s3-us-west-2.amazonaws.com",
        "bucket.s3.dualstack.eu-west-1.amazonaws.com",
        "123456789012.s3-control.us-east-1.amazonaws.com",
        "lambda.us-east-1.api.aws",
        "iam.global.api.aws",
        "sts.cn-north-1.amazonaws.com.cn",
    };
    static const char *const others[] = {
        "amazonaws.com",
        "sts.amazonaws.com.evil.test",
        "stsamazonaws.com",
        "ec2-203-0-113-1.compute-1.amazonaws.com",
        "ec2-203-0-113-1.eu-west-1.compute.amazonaws.com",
        "s3-123.us-east-1.elb.amazonaws.com",
        "api-123.elb.us-east-1.amazonaws.com",
        "abcdef1234.execute-api.us-east-1.amazonaws.com",
        "s3.abcdef1234.execute-api.us-east-1.amazonaws.com",
        "search-a-b.us-east-1.es.amazonaws.com",
        "db.abc.us-east-1.rds.amazonaws.com",
        "123456789012.dkr.ecr.us-east-1.amazonaws.com",
        "point-123456789012.s3-object-lambda.us-east-1.amazonaws.com",
        "bucket.s3-website-us-east-1.amazonaws.com",
    };
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (!aws_host_is_service(services[i]))
            fail_msg("%s is refused", services[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (aws_host_is_service(others[i]))
            fail_msg("%s is accepted", others[i]);
}

static void a_call_is_judged_by_every_name_that_it_has(void **state) {
    static const struct {
        const char *service, *method, *path, *query, *headers, *body;
        AwsVerdict verdict;
        bool changes_nothing;
    } cases[] = {
        {"sts", "POST", "/", "", FORM, "Action=GetCallerIdentity&Version=1", AWS_CALL_PASSES, true},
        {"sts", "POST", "/", "", FORM, "Action=GetCallerIdentity&%41ction=Assume%52ole", AWS_CALL_REFUSED, false},
        {"sts", "POST", "/", "?Operation=AssumeRole", FORM, "Action=GetCallerIdentity", AWS_CALL_REFUSED, false},
        {"sts", "POST", "/", "", "X-Amz-Target: S.AssumeRole", "Action=GetCallerIdentity", AWS_CALL_REFUSED, false},
        {"sts", "POST", "/", "?Action=GetCallerIdentity", FORM "\r\nContent-Encoding: gzip", "x", AWS_CALL_REFUSED},
        {"sts", "POST", "/service/S/operation/AssumeRole", "?Action=GetCallerIdentity", "A: b", "", AWS_CALL_REFUSED},
        {"sts", "POST", "/", "", "A: b", "{}", AWS_CALL_REFUSED, false},
        {"iam", "POST", "/", "", FORM, "Action=ListAccessKeys", AWS_CALL_PASSES, true},
        {"iam", "POST", "/", "", FORM, "Action=CreateAccessKey", AWS_CALL_REFUSED, false},
        {"iam", "POST", "/", "", FORM, "Action=UpdateAssumeRolePolicy", AWS_CALL_WAITS, false},
        {"ec2", "GET", "/", "?Action=TerminateInstances", "A: b", "", AWS_CALL_PASSES, false},
        {"ec2", "POST", "/", "", FORM, "Action=CreateKeyPair+", AWS_CALL_WAITS, false},
        {"ecr", "POST", "/", "", "X-Amz-Target: A_V1.GetAuthorizationToken", "{}", AWS_CALL_REFUSED, true},
        {"dynamodb", "POST", "/", "", "X-Amz-Target: DynamoDB_20120810.Query", "{}", AWS_CALL_PASSES, true},
        {"sqs", "POST", "/", "", "X-Amz-Target: S.SendMessage", "{\"a\":\"?b&action=c\"}", AWS_CALL_PASSES, false},
        {"future", "POST", "/", "", "X-Amz-Target: F.IssueCredentials", "{}", AWS_CALL_WAITS, false},
        {"lambda", "POST", "/f/a/invocations", "", "X-Amz-Target: L.GetFunction", "", AWS_CALL_PASSES, false},
        {"lambda", "GET", "/f/rotate-token", "", "A: b", "", AWS_CALL_PASSES, true},
        {"codeartifact", "POST", "/v1/authorization%2Dtoken/", "?Action=List", "A: b", "", AWS_CALL_REFUSED, false},
        {"s3", "GET", "/", "?session", "A: b", "", AWS_CALL_REFUSED, false},
        {"s3", "GET", "/session", "?prefix=session", "A: b", "", AWS_CALL_PASSES, true},
        {"s3", "POST", "/", "?delete&Action=GetObject", "A: b", "", AWS_CALL_PASSES, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_HEAD HttpHead head = parse(cases[i].method, cases[i].headers);
        AUTO_BUFFER Buffer body = {0};
        buffer_append_text(&body, cases[i].body);
        AUTO(aws_call_free) AwsCall call = aws_call_read(cases[i].service, &head, cases[i].path, cases[i].query, &body);
        if (call.verdict != cases[i].verdict)
            fail_msg("case %zu has the verdict %d", i, call.verdict);
        if (call.changes_nothing != cases[i].changes_nothing)
            fail_msg("case %zu is mistaken for a %s", i, call.changes_nothing ? "read" : "write");
    }
}

static void only_one_plain_signature_can_be_made_again(void **state) {
    static const char *const cases[][3] = {
        {SIGNED, "a=b", ""},
        {SIGNED "\r\nX-Amz-Content-SHA256: STREAMING-UNSIGNED-PAYLOAD-TRAILER", "", ""},
        {"A: b", "", "not signed"},
        {SIGNED, "x-amz-%73ignature=0", "presigned"},
        {SIGNED "\r\n" SIGNED, "", "not one signature"},
        {"Authorization: AWS AKIA1:c2ln", "", "not one signature"},
        {"Authorization: AWS4-HMAC-SHA256 Credential=AKIA1/20200101/a:sts/s3/aws4_request", "", "not one signature"},
        {"Authorization: AWS4-ECDSA-P256-SHA256 Credential=AKIA1/20200101/s3/aws4_request", "", "SigV4A"},
        {SIGNED "\r\nX-Amz-Content-SHA256: STREAMING-AWS4-HMAC-SHA256-EVENTS", "", "each signed"},
        {SIGNED "\r\nX-Amz-Content-SHA256: other", "", "signed as 'other'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_HEAD HttpHead head = parse("PUT", cases[i][0]);
        AUTO(parameters_free) Parameters query = {0};
        assert_true(parameters_parse(cases[i][1], &query));
        Error error = {0};
        assert_int_equal(aws_request_check_form(&head, &query, &error), !cases[i][2][0]);
        assert_contains(error.message, cases[i][2]);
    }
}

static void an_objects_path_keeps_its_empty_segments(void **state) {
    AUTO_FREE char *spelled = aws_request_spell_s3_path("/a//b%2fc%7e$%c3%a9/?x=/../");
    assert_string_equal(spelled, "/a//b/c~%24%C3%A9/");
    static const char *const refused[] = {"/a/../b", "/a/%2e", "/a%2f..%2fb", "/a%00", "/a%2"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_null(aws_request_spell_s3_path(refused[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_customers_host_is_not_taken_for_a_service),
        cmocka_unit_test(a_call_is_judged_by_every_name_that_it_has),
        cmocka_unit_test(only_one_plain_signature_can_be_made_again),
        cmocka_unit_test(an_objects_path_keeps_its_empty_segments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
