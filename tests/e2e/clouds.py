"""GitHub and AWS under their real names, on the tests' own network, and the real clients of `make clients`."""

import base64
import contextlib
import functools
import hashlib
import hmac
import os
import re
import urllib.parse
import zlib
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from harness import SOURCE
from origins import PUBLIC, Handler, Server, git_backend, make_certificate

CLIENTS = (SOURCE / "build/tools/clients").resolve()
needs_clients = pytest.mark.skipif(not (CLIENTS / "bin/gh").exists(), reason="needs `make clients`")
REGION = "eu-west-1"
CUSTOMERS_HOST = f"abcdef1234.execute-api.{REGION}.amazonaws.com"
NAMES = [
    *("github.com", "api.github.com", "uploads.github.com", "release-assets.githubusercontent.com"),
    *(
        f"{name}.{REGION}.amazonaws.com"
        for name in "s3 bucket.s3 sts dynamodb lambda ec2 api.ecr secretsmanager".split()
    ),
    *("iam.amazonaws.com", "route53.amazonaws.com", CUSTOMERS_HOST, "minio.test"),
    "all.mrap.accesspoint.s3-global.amazonaws.com",
]


@functools.cache
def certificates():
    assert os.environ["ISOLATED"]
    with Path("/etc/hosts").open("a") as hosts:
        hosts.writelines(f"{PUBLIC} {name}\n" for name in NAMES)
    folder = Path("/tmp/cloud-certificates")
    folder.mkdir(mode=0o755)
    return make_certificate(folder, NAMES)


@contextlib.contextmanager
def serving(handler):
    """Needs the fixture `internet`. Pass the server's `caller` as the caller's environment."""
    authority, certificate = certificates()
    with Server(PUBLIC, 443, handler, certificate) as server:
        server.caller = {
            "SSL_CERT_FILE": str(authority),
            "PATH": f"/usr/local/bin:/usr/bin:/bin:{CLIENTS}/bin",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield server


# GitHub

REPOSITORY = {
    "id": "R_1",
    "name": "app",
    "owner": {"login": "acme"},
    "description": "An app of Acme's",
    "hasIssuesEnabled": True,
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}
PULL = {"number": 7, "title": "Mend the roof", "state": "OPEN", "headRefName": "roof"}
ISSUE = {"__typename": "Issue", "number": 3, "title": "The roof leaks", "state": "OPEN", "body": "Drip."}
# By the name that gh gives each operation.
GRAPHQL = {
    "UserCurrent": {"viewer": {"login": "alice"}},
    "RepositoryInfo": {"repository": REPOSITORY},
    "IssueRepositoryInfo": {"repository": REPOSITORY},
    "RepositoryNetwork": {"viewer": {"login": "alice"}, "repo_000": REPOSITORY},
    "PullRequestList": {"repository": {"pullRequests": {"totalCount": 1, "nodes": [PULL]}}},
    "PullRequestForBranch": {"repository": {"pullRequests": {"nodes": []}, "defaultBranchRef": {"name": "main"}}},
    "IssueByNumber": {"repository": {"hasIssuesEnabled": True, "issue": ISSUE}},
    "RepositoryReleaseByTag": {"repository": {"release": None}},
    "IssueCreate": {"createIssue": {"issue": {"id": "I_4", "url": "https://github.com/acme/app/issues/4"}}},
    "PullRequestCreate": {
        "createPullRequest": {"pullRequest": {"id": "P", "url": "https://github.com/acme/app/pull/8"}}
    },
}
ASSET = "https://api.github.com/repos/acme/app/releases/assets/1"
REST = {
    "/": {},
    "/user": {"login": "alice"},
    "/repos/acme/app/readme": {"name": "README.md", "content": base64.b64encode(b"Read me.").decode()},
    "/repos/acme/app/releases/tags/v1": {
        "id": 1,
        "tag_name": "v1",
        "upload_url": "https://uploads.github.com/repos/acme/app/releases/1/assets{?name,label}",
        "assets": [{"name": "old.txt", "url": ASSET}],
    },
}


class GitHub(Handler):
    """Its server needs a `token`, and a folder of `repositories`."""

    def serve(self):
        host = self.headers["host"]
        self.server.routes = {"/": GitHub.route}
        if host == "github.com":
            self.server.routes = {"/": git_backend(self.server.repositories, self.server.token)}
        super().serve()

    def route(self):
        if self.headers["host"].endswith("githubusercontent.com"):
            return self.reply("an old asset")
        if (self.headers["authorization"] or "").partition(" ")[2] != self.server.token:
            return self.reply({"message": "Bad credentials"}, 401, content_type="application/json")
        if ASSET.endswith(self.path) and self.path != "/":
            return self.reply("", 302, location="https://release-assets.githubusercontent.com/1?sig=abc")
        document = REST.get(self.path, {"done": self.command})
        if self.path == "/graphql":
            name = re.search(r"(?:query|mutation) (\w+)", self.body.decode())
            document = {"data": GRAPHQL.get(name and name[1], {})}
        return self.reply(document, content_type="application/json", x_oauth_scopes="repo, read:org")


# AWS


def quote(text, safe=""):
    return urllib.parse.quote(text, safe=safe, errors="surrogateescape")


def unquote(text):
    return urllib.parse.unquote(text, errors="surrogateescape")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Aws(Handler):
    """Verifies each signature as AWS's manual says, and then plays a few services. Its server needs `keys`, which gives
    the secret key and the session token of each key ID, and the dictionaries `objects` and `parts`."""

    def serve(self):
        self.server.routes = {"/": Aws.route}
        super().serve()

    def canonical_request(self, service, names):
        path = quote(unquote(self.raw_path), "/") if service == "s3" else quote(self.raw_path, "/")
        query = "&".join(f"{name}={value}" for name, value in sorted((quote(n), quote(v)) for n, v in self.query))
        values = (",".join(" ".join(value.split()) for value in self.headers.get_all(name, [])) for name in names)
        headers = "".join(f"{name}:{value}\n" for name, value in zip(names, values))
        payload = self.headers["x-amz-content-sha256"] or ""
        if service != "s3" or "UNSIGNED" not in payload:
            payload = sha256(self.body)
        return "\n".join([self.command, path, query, headers, ";".join(names), payload])

    def find_fault(self):
        if "authorization" not in self.headers:
            return "AccessDenied"
        [authorization], [date] = self.headers.get_all("authorization"), self.headers.get_all("x-amz-date")
        form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
        key_id, scope, names, signature = re.fullmatch(form, authorization).groups()
        self.service, names = scope.split("/")[2], sorted(names.split(";"))
        if key_id not in self.server.keys:
            return "InvalidAccessKeyId"
        secret, token = self.server.keys[key_id]
        if self.headers.get_all("x-amz-security-token", [None]) != [token]:
            return "InvalidToken"
        required = {name.lower() for name in self.headers if name.lower().startswith("x-amz-")} | {"host"}
        if not required <= set(names) or not all(name in self.headers for name in names):
            return "HeadersNotSigned"
        canonical = self.canonical_request(self.service, names).encode()
        key = f"AWS4{secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{sha256(canonical)}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        # As S3 does, this repeats the request, with its token, as text and as bytes.
        return None if key.hex() == signature else f"SignatureDoesNotMatch {canonical.decode()} {canonical.hex(' ')}"

    def route(self):
        self.raw_path, _, query = self.path.partition("?")
        self.query = urllib.parse.parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
        if fault := self.find_fault():
            code, _, more = fault.partition(" ")
            return self.reply(f"<Error><Code>{code}</Code><Message>{escape(more)}</Message></Error>", 403)
        self.server.verified.append(self.service)
        if self.service == "s3":
            return self.serve_s3(dict(self.query))
        if action := dict(urllib.parse.parse_qsl(self.body.decode(errors="replace"))).get("Action"):
            result = f"<{action}Result><Account>123456789012</Account></{action}Result>"
            return self.reply(f"<{action}Response>{result}</{action}Response>")
        return self.reply({"TableNames": ["orders"], "SecretString": "s3cret", "Tags": {"path": self.raw_path}})

    def decoded_body(self):
        """Undoes aws-chunked, and checks the trailer."""
        if "aws-chunked" not in (self.headers["content-encoding"] or ""):
            return self.body
        data, at = bytearray(), 0
        while size := int(self.body[at : (end := self.body.index(b"\r\n", at))], 16):
            data += self.body[end + 2 : end + 2 + size]
            at = end + size + 4
        assert self.body[end + 2 :].startswith(self.headers["x-amz-trailer"].encode())
        assert len(data) == int(self.headers["x-amz-decoded-content-length"])
        return bytes(data)

    def serve_s3(self, query):
        objects, parts = self.server.objects, self.server.parts
        is_virtual = self.headers["host"].startswith("bucket.")
        key = (
            unquote(self.raw_path)
            .removeprefix("/" if is_virtual else "/bucket")
            .removeprefix("" if is_virtual else "/")
        )
        if "list-type" in query:
            found = [name for name in sorted(objects) if name.startswith(query["prefix"])]
            items = "".join(f"<Contents><Key>{quote(name)}</Key></Contents>" for name in found)
            return self.reply(f"<ListBucketResult><EncodingType>url</EncodingType>{items}</ListBucketResult>")
        if "uploads" in query:
            return self.reply(
                "<InitiateMultipartUploadResult><UploadId>a/b=c</UploadId></InitiateMultipartUploadResult>"
            )
        if "partNumber" in query:
            parts[int(query["partNumber"])] = self.decoded_body()
            return self.reply("", etag='"part"')
        if "uploadId" in query:
            objects[key] = b"".join(part for _, part in sorted(parts.items())), {}
            return self.reply("<CompleteMultipartUploadResult><ETag>all</ETag></CompleteMultipartUploadResult>")
        if self.command == "PUT":
            encoding = re.sub(",? ?aws-chunked,?", "", self.headers["content-encoding"] or "")
            objects[key] = self.decoded_body(), {"content_encoding": encoding} if encoding else {}
            return self.reply("", etag='"whole"')
        data, headers = objects[key]
        headers = {**headers, "etag": '"whole"', "last_modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["range"] or ""):
            first, last = int(wanted[1]), int(wanted[2] or len(data) - 1)
            return self.reply(data[first : last + 1], 206, content_range=f"bytes {first}-{last}/{len(data)}", **headers)
        checksum = base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()
        return self.reply(data, x_amz_checksum_crc32=checksum, **headers)
