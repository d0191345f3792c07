"""The preset aws, with the real aws command, against an AWS of the tests' own that verifies every signature."""

import datetime
import gzip
import json
import os
import re
import shlex

import pytest
from clouds import CLIENTS, CUSTOMERS_HOST, REGION, Aws, needs_clients, serving
from evidence import answer
from harness import needs_namespaces, same_on_macos
from keys import NOTHING_FOUND, search_for
from layers import policy_option

pytestmark = needs_clients
KEY_ID, SECRET, TOKEN = "ASIAREALKEY234567ABC", "real/" + os.urandom(17).hex() + "+", "IQo/+" + os.urandom(99).hex()
AWS = ("--preset", "aws")
BUCKET = f"https://bucket.s3.{REGION}.amazonaws.com"
CALLER = "aws sts get-caller-identity --query Account --output text"


def curl(service, key="$AWS_ACCESS_KEY_ID"):
    """The gateway reads only the scope of a client's signature."""
    scope = f"{key}/20200101/{REGION}/{service}/aws4_request"
    return f'curl -sS --path-as-is -H "Authorization: AWS4-HMAC-SHA256 Credential={scope}, Signature=0"'


@pytest.fixture
def aws(internet):
    with serving(Aws) as server:
        server.keys, server.objects, server.parts, server.verified = {KEY_ID: (SECRET, TOKEN)}, {}, {}, []
        credential = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
        server.exported = {**server.caller, **credential, "AWS_REGION": REGION}
        yield server


@pytest.fixture
def inside(common, aws):
    """Runs a script in a folder of its own, under the preset and any more policy."""

    def run(script, caller=aws.exported, **policy):
        # A library of conda-forge's aws command warns of its own syntax.
        return common.sh(
            f"export PYTHONWARNINGS=ignore; cd $TMPDIR; set -e; {script}", *options(common, policy), env=caller
        )

    return run


def options(project, policy):
    return policy_option(project.user, extends=["aws"], **policy)


@same_on_macos
def test_the_mock_accepts_botocores_signature_and_no_other(alice, aws):
    env = {**aws.exported, "AWS_CA_BUNDLE": aws.caller["SSL_CERT_FILE"]}
    script = "aws s3api put-object --bucket bucket --key 'a b+é' && aws lambda list-tags --resource arn:aws:a/b"
    alice.call("sh", "-c", script, env=env, check=True)
    wrong = alice.call("sh", "-c", script, env={**env, "AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "SignatureDoesNotMatch" in wrong.stderr
    assert aws.verified == ["s3", "lambda"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (CALLER, "123456789012"),
        ("aws dynamodb list-tables", "orders"),
        ("aws lambda list-tags --resource 'arn:aws:lambda:a b/é'", "/tags/arn%3Aaws%3Alambda%3Aa%20b%2F%C3%A9"),
        ("head -c 3000000 /dev/zero >in; aws lambda invoke --function-name f --payload fileb://in out", "200"),
    ],
    ids=["query", "json", "rest", "large"],
)
def test_each_kind_of_service_gets_a_true_signature(inside, aws, command, shown):
    result = inside(command)
    assert result.stderr == ""
    assert shown in result.stdout
    assert len(aws.verified) == 1


@same_on_macos
def test_keys_with_odd_characters_are_put_listed_and_got(inside, aws):
    keys = ["a b/c+d=e&f.txt", "a b/é~*'(!)$,;:@[#]?%41", "a b//double/", "a b/back\\slash..x"]
    script = f"""for key in {shlex.join(keys)}; do
            printf %s "$key" >in
            aws s3api put-object --bucket bucket --key "$key" --body in --metadata '{{"a":"b  c","none":""}}' >log
            aws s3api get-object --bucket bucket --key "$key" out >log
            cmp in out
        done
        aws s3api list-objects-v2 --bucket bucket --prefix 'a b/' --start-after 'a=&' --query 'Contents[].Key'"""
    result = inside(script)
    assert result.stderr == ""
    assert json.loads(result.stdout) == sorted(keys)
    assert {key: data.decode() for key, (data, _) in aws.objects.items()} == {key: key for key in keys}


@pytest.mark.parametrize(
    ("checksums", "payload"),
    [("when_supported", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"), ("when_required", "[0-9a-f]{64}|UNSIGNED-PAYLOAD")],
)
@same_on_macos
def test_a_large_file_goes_up_in_parts_and_comes_back_in_ranges(inside, aws, checksums, payload):
    script = f"""export AWS_REQUEST_CHECKSUM_CALCULATION={checksums}; head -c 20000000 /dev/urandom >in
        aws s3 cp --quiet in s3://bucket/big; aws s3 cp --quiet s3://bucket/big out; cmp in out; echo same"""
    result = inside(script)
    assert (result.stdout, result.stderr) == ("same\n", "")
    assert len(aws.parts) == 3
    assert len([request for request in aws.requests if request.headers["range"]]) == 3
    part = next(request for request in aws.requests if "partNumber" in request.path)
    assert re.fullmatch(payload, part.headers["x-amz-content-sha256"])


@pytest.mark.parametrize("encoding", ["gzip", "unheard-of"])
def test_an_object_arrives_as_it_was_stored(inside, aws, encoding):
    data = gzip.compress(os.urandom(1000) * 50, 1) + KEY_ID.encode()
    aws.objects["page"] = data, {"content_encoding": encoding}
    result = inside(
        "aws s3api get-object --bucket bucket --key page --checksum-mode ENABLED out; od -An -v -tx1 out >&2"
    )
    assert bytes.fromhex(result.stderr) == data
    reply = json.loads(result.stdout)
    assert (reply["ContentEncoding"], reply["ContentLength"]) == (encoding, len(data))


def test_a_request_that_some_libcurl_signs_wrongly_is_right_or_is_refused(inside, aws):
    aws.objects["a"] = b"whole", {}
    nested = "-H x-amz-meta-a:1 -H x-amz-meta-a-b:2"
    for request in (f"{nested} {BUCKET}/a", f"'{BUCKET}/a?b=1&b-c=2'", f"'{BUCKET}/a?b=%2B'"):
        assert re.search("^whole$|that needs libcurl 8", inside(f"{curl('s3')} {request}").stdout)
    assert inside(f"{curl('s3')} -H x-amz-meta-a:1 -H X-Amz-Meta-A:2 '{BUCKET}/a?z=a+b&z=%7e&y'").stdout == "whole"


def test_the_credential_and_the_region_come_from_the_aws_command_outside(inside, aws, alice):
    aws.keys = {"AKIALONGLIVED": (SECRET, None)}
    folder = alice.folder()
    config = f"[default]\r\nregion = us-east-2\r\n[profile work]\r\nregion={REGION}\r\n"
    credentials = f"[work]\naws_access_key_id = AKIALONGLIVED\naws_secret_access_key = {SECRET}\n"
    env = {
        **aws.caller,
        "AWS_PROFILE": "work",
        "AWS_CONFIG_FILE": str(alice.write(folder / "config", config)),
        "AWS_SHARED_CREDENTIALS_FILE": str(alice.write(folder / "credentials", credentials)),
    }
    result = inside(f"echo $AWS_REGION $AWS_DEFAULT_REGION $AWS_ACCESS_KEY_ID; {CALLER}", caller=env)
    assert (result.stdout, result.stderr) == (f"{REGION} {REGION} AKIASANDVAULTEXAMPLE\n123456789012\n", "")


def test_a_credential_that_expires_is_fetched_again(common, aws, alice):
    def issue(key_id, seconds):
        aws.keys = {key_id: (SECRET, TOKEN + key_id)}
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
        parts = {"AccessKeyId": key_id, "SecretAccessKey": SECRET, "SessionToken": TOKEN + key_id}
        return alice.write("issued.json", json.dumps({"Version": 1, **parts, "Expiration": expiry.isoformat()}))

    policy = {"secrets": {"AWS_ACCESS_KEY_ID": {"command": ["cat", str(issue("ASIAFIRST", 2))]}}}
    ask = f"{curl('sts')} -o /dev/null -w '%{{http_code}}\\n' -d Action=GetCallerIdentity https://sts.{REGION}.amazonaws.com"
    script = f"{ask}; read _; for _ in $(seq 60); do {ask} | grep 200 && break; sleep 1; done"
    with common.session(script, *options(common, policy), env=aws.caller) as session:
        assert session.stdout.readline() == "200\n"
        issue("ASIASECOND", 3600)
        print(file=session.stdin, flush=True)
        assert session.stdout.readline() == "200\n"


def test_half_a_credential_is_named(inside, aws):
    result = inside("true", caller={**aws.exported, "AWS_SECRET_ACCESS_KEY": None})
    assert "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not" in result.stderr


@needs_namespaces("a root of its own, which can be searched whole")
@pytest.mark.parametrize("key", [SECRET, TOKEN], ids=["secret key", "session token"])
def test_the_key_is_nowhere_inside(inside, key):
    script = f"{CALLER} --debug >log 2>&1; aws configure export-credentials >exported; {search_for(key)}"
    assert inside(script).stdout == NOTHING_FOUND


def test_an_error_that_repeats_the_request_does_not_show_the_token(inside, aws):
    aws.keys = {KEY_ID: ("another", TOKEN)}
    shown = inside(f"{curl('s3')} {BUCKET}/a").stdout
    assert "x-amz-security-token:" in shown
    assert TOKEN not in shown
    assert TOKEN.encode().hex(" ") not in shown


def test_the_credential_is_put_into_no_other_header(inside, aws):
    inside(f'{curl("lambda")} -H "X-Api-Key: $AWS_ACCESS_KEY_ID" https://lambda.{REGION}.amazonaws.com/a')
    assert aws.requests[0].headers["x-api-key"] == "AKIASANDVAULTEXAMPLE"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("AWS_ACCESS_KEY_ID=AKIAOFTHEAGENT aws s3 ls s3://bucket", "signed with another key"),
        ("AWS_ACCESS_KEY_ID=AKIAOFTHEAGENT aws ec2 describe-vpcs", "signed with another key"),
        ("AWS_ACCESS_KEY_ID=AKIAOFTHEAGENT aws route53 list-hosted-zones", "signed with another key"),
        ("echo a >a; aws s3 cp --no-sign-request a s3://bucket/a", "is not signed"),
        ("curl -sS $(aws s3 presign s3://bucket/a)", "a presigned URL"),
        ("aws s3api list-objects-v2 --bucket arn:aws:s3::123456789012:accesspoint/all.mrap", "SigV4A"),
        (f"{curl('s3')} -H x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD -d a {BUCKET}/a", "each signed"),
        ("head -c 17000000 /dev/zero >in; aws lambda invoke --function-name f --payload fileb://in out", "16 MiB"),
        ("aws s3api get-object --bucket bucket --key a/../b out", 'a "." or ".." segment'),
        ("aws sts assume-role --role-arn arn:aws:iam::123456789012:role/a --role-session-name ab", "sts AssumeRole is"),
        ("aws sts get-session-token", "sts GetSessionToken is refused"),
        ("aws iam create-access-key", "iam CreateAccessKey is refused"),
        ("aws ecr get-login-password", "ecr GetAuthorizationToken is refused"),
        ("aws s3api create-session --bucket bucket", "s3 CreateSession is refused"),
        (f"aws sts get-caller-identity --endpoint-url https://{CUSTOMERS_HOST}", "any customer of AWS"),
    ],
)
@same_on_macos
def test_what_cannot_be_signed_is_refused_in_words_that_the_client_prints(inside, aws, command, reason):
    result = inside(f"({command}) 2>&1")
    assert re.search(f"sandvault: .*{re.escape(reason)}", result.stdout)
    assert aws.requests == []


def test_a_customers_host_is_signed_for_once_it_is_named(inside, aws):
    secrets = {"AWS_ACCESS_KEY_ID": {"hosts": [CUSTOMERS_HOST]}}
    inside(f"{curl('execute-api')} https://{CUSTOMERS_HOST}/stage/a:b", secrets=secrets)
    assert aws.verified == ["execute-api"]


def test_an_unsigned_read_passes_where_a_rule_allows_it(inside, aws):
    result = inside(f"curl -sS {BUCKET}/a; curl -sS -d a {BUCKET}/a", network={"read": [BUCKET.split("/")[2]]})
    assert [request.method for request in aws.requests] == ["GET"]
    assert "is not signed" in result.stdout


def test_a_call_that_hands_out_a_secret_waits(common, aws):
    script = "for _ in 1 2; do echo $(aws secretsmanager get-secret-value --secret-id prod/db 2>&1); done"
    with common.session(script, *AWS, env=aws.exported) as session:
        question = answer(common, "deny")
        assert "secretsmanager GetSecretValue" in question
        assert "prod/db" in question
        assert "was not approved" in session.stdout.readline()
        assert aws.requests == []
        answer(common, "approve")
        assert "s3cret" in session.stdout.readline()


def test_so_does_a_rest_call_whose_path_speaks_of_one(inside, aws):
    urls = [f"https://lambda.{REGION}.amazonaws.com/workspaces/w/{path}" for path in ("tokens", "tags")]
    urls.append(f"{BUCKET}/tokens.txt")
    script = "; ".join(f"{curl(service)} {url}" for service, url in zip(["grafana", "grafana", "s3"], urls))
    inside(script, limits={"approval": "1ms"})
    assert aws.paths == ["/workspaces/w/tags", "/tokens.txt"]


def test_a_rule_on_writes_goes_by_the_operation(common, aws):
    policy = options(common, {"network": {"confirm": ["WRITE *.amazonaws.com"]}})
    script = "aws dynamodb list-tables >/dev/null; aws dynamodb delete-table --table-name orders"
    with common.session(script, *policy, env=aws.exported):
        assert "dynamodb DeleteTable" in answer(common, "deny")
    assert aws.verified == ["dynamodb"]


def calls_that_return_a_key():
    """(service, method, path, header) for each operation whose reply, by the aws command's own models, can hold one."""

    def holds_key(shapes, name, depth=0):
        shape = shapes[name]
        members = shape.get("members") or ({"": shape["member"]} if "member" in shape else {})
        if any(member.lower() == "secretaccesskey" for member in members):
            return True
        return depth < 4 and any(holds_key(shapes, member["shape"], depth + 1) for member in members.values())

    for path in CLIENTS.glob("lib/python3.??/site-packages/awscli/botocore/data/*/*/service-2.json"):
        if "ecretaccesskey" not in (text := path.read_text()).lower():
            continue
        model = json.loads(text)
        service = model["metadata"].get("signingName", model["metadata"]["endpointPrefix"])
        for name, operation in model["operations"].items():
            if "output" in operation and holds_key(model["shapes"], operation["output"]["shape"]):
                header = "A:b" if model["metadata"]["protocol"].startswith("rest") else f"X-Amz-Target:S.{name}"
                yield (
                    service,
                    operation["http"]["method"],
                    re.sub("{.*?}", "x", operation["http"]["requestUri"]),
                    header,
                )


@same_on_macos
def test_no_call_that_returns_a_key_passes_unasked(inside, aws):
    calls = [*calls_that_return_a_key(), ("sts", "POST", "/", "X-Amz-Target:S.GetCallerIdentity")]
    assert len(calls) > 30
    host = f"https://sts.{REGION}.amazonaws.com"
    script = "\n".join(
        f"{curl(service)} -X {method} -H {header} '{host}{path}' &" for service, method, path, header in calls
    )
    result = inside(f"{script}\nwait", limits={"approval": "1s"})
    assert [(request.path, request.headers["x-amz-target"]) for request in aws.requests] == [
        ("/", "S.GetCallerIdentity")
    ]
    assert len(re.findall("is refused|was not approved", result.stdout)) == len(calls) - 1


@pytest.mark.parametrize("at_broker", [False, True])
def test_another_store_that_speaks_s3(inside, aws, at_broker):
    secret = {"url": "https://minio.test", **({"url_env": "AWS_ENDPOINT_URL"} if at_broker else {})}
    variables = {} if at_broker else {"AWS_ENDPOINT_URL": "https://minio.test"}
    script = "echo kept | aws s3 cp - 's3://bucket/a b'; aws s3 cp 's3://bucket/a b' -"
    result = inside(script, secrets={"AWS_ACCESS_KEY_ID": secret}, env={"set": variables})
    assert (result.stdout, result.stderr) == ("kept\n", "")
    assert {request.headers["host"] for request in aws.requests} == {"minio.test"}
