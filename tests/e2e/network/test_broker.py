"""No key inside: the broker adds it on the way to one URL, within rules and budgets."""

import base64
import gzip
import json
import re
import subprocess
import threading
import urllib.parse

import pytest
from evidence import records
from harness import MACOS, needs_namespaces, wait_for
from keys import KEY, NOTHING_FOUND, search_for
from origins import OTHER, PRIVATE, CompanyProxy, Server, git_backend

PLACEHOLDER = "sandvault-KEY-placeholder"
CURL = 'curl -sS --path-as-is -H "Authorization: Bearer $KEY"'


def without_token(text):
    """On macOS a placeholder holds the session's token."""
    return re.sub("sandvault-[0-9a-f]{32}KEY", "sandvault-KEY", text)


@pytest.fixture
def brokered(common, secure):
    """Gives the arguments of Project.sh or Project.session for a script that may use KEY, at URL."""

    def arguments(script, *options, env=secure.trust, **secret):
        document = {"secrets": {"KEY": {"url": "https://api.test", "url_env": "URL", **secret}}}
        path = common.user.write(common.user.folder() / "policy.json", json.dumps(document))
        return (script, "--policy", path, *options), {"env": {"KEY": KEY, **env}}

    class Brokered:
        def sh(self, *words, project=common, **keywords):
            positional, named = arguments(*words, **keywords)
            return project.sh(*positional, **named)

        def session(self, *words, project=common, **keywords):
            positional, named = arguments(*words, **keywords)
            return project.session(*positional, **named)

    return Brokered()


def test_the_server_gets_the_key_in_credential_headers_and_nowhere_else(brokered, secure):
    script = 'echo $KEY; curl -sS -u "me:$KEY" -H "x-api-key: $KEY" -H "Host: evil.test" -d "$KEY" "$URL/a?k=$KEY"'
    result = brokered.sh(script, url="https://api.test/v1")
    assert (without_token(result.stdout), result.stderr) == (f"{PLACEHOLDER}\nhello from api.test", "")
    [request] = secure.requests
    assert request.headers["x-api-key"] == KEY
    assert request.headers["authorization"] == "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()
    assert (
        without_token(f"{request.method} {request.path} {request.body.decode()}")
        == f"POST /v1/a?k={PLACEHOLDER} {PLACEHOLDER}"
    )


def test_a_secrets_url_opens_nothing_else_and_other_hosts_get_the_placeholder(brokered, secure, web):
    script = f"{CURL} https://api.test/v2; {CURL} web.test"
    result = brokered.sh(script, "--allow", "web.test", url="https://api.test/v1")
    assert "blocked: GET /v2 is refused, since api.test is reached only through the secret KEY" in result.stderr
    assert secure.connections == 0
    assert without_token(web.requests[0].headers["authorization"]) == f"Bearer {PLACEHOLDER}"


def test_offline_allows_no_secret(brokered, secure):
    refusal = "must carry its secret's placeholder" if MACOS else "no secret named 'KEY'"
    assert refusal in brokered.sh(f"{CURL} $SANDVAULT_GATEWAY/KEY", "--offline").stdout
    assert secure.connections == 0


@needs_namespaces("a root of its own, which can be searched whole")
def test_the_key_is_nowhere_inside(brokered, secure):
    script = f"{CURL} $URL >/dev/null; {CURL} https://api.test >/dev/null; {search_for(KEY)}"
    assert brokered.sh(script).stdout == NOTHING_FOUND
    assert secure.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_the_key_goes_to_no_server_that_fails_verification(brokered, secure):
    untrusted = brokered.sh(f"{CURL} $URL", env={})
    misnamed = brokered.sh(f"{CURL} $URL", url="https://notweb.test")
    for result in (untrusted, misnamed):
        assert json.loads(result.stdout)["error"]["code"] == 502
        assert "certificate" in result.stdout
    assert (secure.connections, secure.requests) == (2, [])


def test_a_redirect_is_not_followed_with_the_key(brokered, secure):
    secure.routes["/away"] = lambda handler: handler.reply("", 302, location="http://other.test/")
    secure.routes["/near"] = lambda handler: handler.reply("", 302, location="https://api.test/moved")
    with Server(OTHER, 80) as other:
        assert brokered.sh(f"{CURL} -w '%{{http_code}}' $URL/away").stdout == "302"
        assert other.connections == 0
        brokered.sh(f"{CURL} --location-trusted $URL/away $URL/near", "--allow", "other.test")
        assert without_token(other.requests[0].headers["authorization"]) == f"Bearer {PLACEHOLDER}"
    assert (secure.paths[-1], secure.requests[-1].headers["authorization"]) == ("/moved", f"Bearer {KEY}")


def test_a_reply_that_echoes_the_key_is_scrubbed(brokered, secure):
    def in_pieces(handler):
        handler.begin_stream()
        for character in f"<{KEY}>":
            handler.wfile.write(character.encode())

    secure.routes = {
        "/plain": lambda handler: handler.reply(f"<{KEY}><{urllib.parse.quote_plus(KEY)}>", 401, echo=f"<{KEY}>"),
        "/packed": lambda handler: handler.reply(gzip.compress(f"<{KEY}>".encode()), content_encoding="gzip"),
        "/pieces": in_pieces,
        "/basic": lambda handler: handler.reply(handler.headers["authorization"]),
    }
    result = brokered.sh(f'{CURL} -i --compressed $URL/plain $URL/packed $URL/pieces; curl -s -u "me:$KEY" $URL/basic')
    assert without_token(result.stdout).count(f"<{PLACEHOLDER}>") == 5
    assert without_token(result.stdout).endswith(f"Basic bWU6{PLACEHOLDER}")


def test_an_event_arrives_while_its_stream_is_still_open(brokered, secure):
    seen = threading.Event()

    def stream(handler):
        handler.begin_stream()
        handler.wfile.write(b"data: 1\n\n")
        handler.wfile.write(b"data: 2\n\n" if seen.wait(60) else b"")

    secure.routes["/"] = stream
    with brokered.session(f"{CURL} -N $URL") as session:
        assert session.stdout.readline() == "data: 1\n"
        seen.set()
        assert session.stdout.read() == "\ndata: 2\n\n"


def test_bodies_of_any_size_and_framing_pass_on_one_kept_connection(brokered, secure):
    secure.routes["/"] = lambda handler: handler.reply(handler.body)
    again = CURL.replace("curl", "--next")
    script = f"""cd $TMPDIR; head -c 3000000 /dev/urandom >a
        {CURL} -T a -o b $URL/1 {again} -T - -o c $URL/2 {again} -I -o /dev/null $URL/3 {again} -X DELETE $URL/4 <a
        {CURL} -0 --data-binary @a -o d $URL/5; cmp a b && cmp a c && cmp a d && echo same"""
    assert brokered.sh(script).stdout == "same\n"
    assert [request.method for request in secure.requests] == ["PUT", "PUT", "HEAD", "DELETE", "POST"]
    assert secure.connections == 2


def test_rules_judge_the_method_and_the_normalised_path(brokered, secure):
    refused = "/admin /v1/../admin /v1/%2e%2e/admin /v1/..%2fadmin '/v1/..;/admin' /v1x //v1//../admin"
    script = f"""for path in {refused}; do {CURL} -d x $URL$path; echo; done; {CURL} $URL/v1/a; echo
        {CURL} -o /dev/null -d x -H 'X-HTTP-Method-Override: DELETE' $URL/x/../%761/./a"""
    result = brokered.sh(script, allow=["POST /v1/*"])
    assert [json.loads(line)["error"]["code"] for line in result.stdout.splitlines()] == [403] * 8
    assert "POST /admin is not in secrets.KEY.allow" in result.stderr
    assert secure.paths == ["/v1/a"]
    assert "x-http-method-override" not in secure.requests[0].headers


def test_requests_made_at_once_stop_exactly_at_the_budget(brokered, secure):
    result = brokered.sh(f'{CURL} -Z --parallel-immediate "$URL/[1-12]"', budget={"requests": 5})
    assert len(secure.requests) == 5
    assert result.stdout.count("has used its budget of 5 requests") == 7


@pytest.mark.parametrize(
    "event", ['{"usage": {"prompt_tokens": 11, "completion_tokens": 7}}', '"no usage"'], ids=["reported", "unreported"]
)
def test_a_spent_token_budget_is_refused_with_a_json_403(brokered, secure, event):
    def stream(handler):
        handler.begin_stream()
        handler.wfile.write(f"data: {event}\n\n".encode())

    secure.routes["/"] = stream
    result = brokered.sh(f"{CURL} -w '\n' $URL $URL $URL", budget={"tokens": 19})
    assert len(secure.requests) == (2 if "tokens" in event else 1)
    assert json.loads(result.stdout.splitlines()[-1])["error"]["code"] == 403
    assert "raise secrets.KEY.budget.tokens" in result.stderr


def test_hanging_up_before_the_usage_comes_saves_no_tokens(common, brokered, secure):
    gone = threading.Event()

    def stream(handler):
        handler.begin_stream()
        while not gone.wait(0.01):
            handler.wfile.write(b"data: 1\n\n")
        handler.wfile.write(b"data: 1\n\n" * 50000 + b'data: {"usage": {"output_tokens": 7}}\n\n')

    secure.routes["/"] = stream
    with brokered.session(f"{CURL} -N $URL | head -1; echo gone; read _", budget={"tokens": 99}) as session:
        assert [session.stdout.readline() for _ in range(2)] == ["data: 1\n", "gone\n"]
        gone.set()
        [use] = wait_for(lambda: [row for row in records(common.user, "--session", session.id) if "tokens" in row])
    assert use["tokens"] == 7


def test_each_use_and_refusal_is_logged_without_the_key(common, brokered, secure):
    secure.routes["/"] = lambda handler: handler.reply({"usage": {"input_tokens": 11, "output_tokens": 7}})
    result = brokered.sh(f"echo $SANDVAULT_SESSION; {CURL} $URL/a $URL/b", allow=["/a"])
    log = records(common.user, "--session", result.stdout.split()[0])
    uses = [(row["event"], row["path"], row.get("tokens")) for row in log if row["event"].startswith("secret.")]
    assert uses == [("secret.used", "/a", 18), ("secret.denied", "/b", None)]
    assert KEY not in str(log)


def test_the_broker_goes_through_the_company_proxy(brokered, secure):
    with Server(PRIVATE, handler=CompanyProxy) as company:
        variables = {**secure.trust, "all_proxy": f"user:p%40ss@{PRIVATE}:{company.port}"}
        assert brokered.sh(f"{CURL} $URL", url="https://hidden.test", env=variables).stdout == "hello from hidden.test"
        plain = brokered.sh(f"{CURL} $URL/a", url="http://hidden.test", env=variables)
    assert plain.stdout == "proxied http://hidden.test/a"
    assert KEY not in str(company.requests[0].headers)


@pytest.fixture
def remote(secure, tmp_path):
    """acme/app and acme/other, each with a commit. Gives a function that tells acme/app's last subject."""
    git = "git -c user.name=a -c user.email=a@b"
    script = f"""git init -q -b main seed; {git} -C seed commit -q --allow-empty -m first
        for name in app other; do git clone -q --bare seed acme/$name.git; done"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    secure.routes["/"] = git_backend(tmp_path, KEY)
    return lambda: subprocess.check_output(["git", "-C", tmp_path / "acme/app.git", "log", "-1", "--format=%s"]).strip()


@pytest.mark.parametrize(
    "secret",
    [{"url": "https://git.test", "repositories": ["acme/app"]}, {"url": "https://git.test/acme/app.git"}],
    ids=["listed", "by url"],
)
def test_git_fetches_the_named_repository_and_no_other(brokered, secure, remote, secret):
    script = """cd $TMPDIR; for url in https://git.test/acme/app.git git@git.test:acme/app \
        https://git.test/acme/other.git $URL/../other.git $URL/acme/other.git
        do git clone -q $url $(mktemp -d) && echo $url; done"""
    assert brokered.sh(script, **secret).stdout == "https://git.test/acme/app.git\ngit@git.test:acme/app\n"
    assert not [path for path in secure.paths if "other" in path]


def test_a_push_waits_for_approval(common, brokered, remote):
    script = """cd $TMPDIR; git clone -q https://git.test/acme/app.git; cd app
        head -c 2000000 /dev/urandom >big; git add .
        for subject in refused approved also; do
            git -c user.name=a -c user.email=a@b commit -q --allow-empty -m $subject
            git push -q 2>../errors; echo $? $(cat ../errors); read _
        done"""
    with brokered.session(script, url="https://git.test", repositories=["acme/app"]) as session:
        [question] = wait_for(lambda: common.json("approvals"))
        assert "push to git.test/acme/app.git: update refs/heads/main" in question["text"]
        common.sv("deny", question["id"], check=True)
        status, _, errors = session.stdout.readline().partition(" ")
        assert (status != "0", "not approved" in errors, remote()) == (True, True, b"first")
        print(file=session.stdin, flush=True)
        [question] = wait_for(lambda: common.json("approvals"))
        assert remote() == b"first"
        common.sv("approve", question["id"], "--for", "10m", check=True)
        assert (session.stdout.readline(), remote()) == ("0\n", b"approved")
        print(file=session.stdin, flush=True)
        assert (session.stdout.readline(), remote()) == ("0\n", b"also")
