"""The preset gh, with the real gh and git, against a GitHub of the tests' own."""

import json
import os
import subprocess

import pytest
from clouds import GitHub, needs_clients, serving
from evidence import answer
from harness import needs_namespaces
from keys import NOTHING_FOUND, search_for
from layers import policy_option

pytestmark = needs_clients
TOKEN = "gho_" + os.urandom(18).hex()
GH = ("--preset", "gh")
CURL = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" -H "Content-Type: application/json"'
COMMIT = "git -c user.name=a -c user.email=a@b commit -q --allow-empty"


@pytest.fixture
def github(internet, tmp_path):
    script = f"git init -q -b main seed; cd seed; {COMMIT} -m first; git clone -q --bare . ../acme/app.git"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    with serving(GitHub) as server:
        server.token, server.repositories = TOKEN, tmp_path
        server.exported = {**server.caller, "GH_TOKEN": TOKEN}
        yield server


@pytest.fixture
def app(alice):
    project = alice.project()
    project.call("git", "remote", "add", "origin", "git@github.com:acme/app.git", check=True)
    return project


def writes(github):
    return [
        request for request in github.requests if b"mutation" in request.body or "upload" in request.headers["host"]
    ]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("pr list", "Mend the roof"),
        ("issue view 3", "The roof leaks"),
        ("repo view", "An app of Acme's"),
        ("api user", '"alice"'),
        ("api graphql -f query='query UserCurrent { viewer { login } } # no mutation'", '"alice"'),
        ("auth status", "Logged in to github.com account alice"),
        ("release download v1 -O -", "an old asset"),
    ],
)
def test_a_read_passes(app, github, command, shown):
    result = app.sh(f"gh {command}", *GH, env=github.exported)
    assert result.stderr == ""
    assert shown in result.stdout


def test_the_token_comes_from_gh_outside(app, github):
    config = app.user.folder()
    app.user.write(config / "hosts.yml", f"github.com:\n  user: alice\n  oauth_token: {TOKEN}\n")
    app.user.write(config / "config.yml", 'version: "1"\n')
    result = app.sh("gh api user --jq .login", *GH, env={**github.caller, "GH_CONFIG_DIR": str(config)})
    assert (result.stdout, result.stderr) == ("alice\n", "")


def test_the_token_comes_from_the_store(app, github):
    app.sv("secret", "set", "GH_TOKEN", "--url", "https://api.github.com", input=TOKEN, check=True)
    try:
        result = app.sh("gh api user --jq .login", *GH, env=github.caller)
    finally:
        app.sv("secret", "remove", "--yes", "GH_TOKEN", check=True)
    assert (result.stdout, result.stderr) == ("alice\n", "")


@needs_namespaces("a root of its own, which can be searched whole")
def test_the_token_is_nowhere_inside(app, github):
    script = f"gh auth token >/tmp/token; gh pr list >/tmp/list; git fetch -q; {search_for(TOKEN)}"
    assert app.sh(script, *GH, env=github.exported).stdout == NOTHING_FOUND
    assert github.requests[0].headers["authorization"] == f"token {TOKEN}"


def test_the_agents_own_token_is_refused(app, github):
    result = app.sh("GH_TOKEN=ghp_mine gh api user", *GH, env=github.exported)
    assert "a credential that sandvault did not give" in result.stderr
    assert github.requests == []


@pytest.mark.parametrize("remote", ["git@github.com:acme/app.git", "https://github.com/acme/app"])
def test_gh_finds_a_repository_that_a_secret_names(app, github, remote):
    app.call("git", "remote", "set-url", "origin", remote, check=True)
    secret = {"url": "https://github.com", "repositories": ["acme/app"]}
    policy = policy_option(app.user, extends=["gh"], secrets={"FOR_GIT": secret})
    script = "git remote get-url origin; git ls-remote origin main | cut -f2; gh pr list | cut -f2"
    result = app.sh(script, *policy, env={**github.exported, "FOR_GIT": TOKEN})
    url, *rest = result.stdout.splitlines()
    assert url.removesuffix(".git") == "https://github.com/acme/app"
    assert rest == ["refs/heads/main", "Mend the roof"]


@pytest.mark.parametrize(
    ("command", "asked", "shown"),
    [
        ("issue create -t Leak -b Drip", ["GraphQL that runs createIssue: ", '"title":"Leak"'], "issues/4"),
        (
            "pr create -H roof -t Mend -b Tiles",
            ["GraphQL that runs createPullRequest: ", '"headRefName":"roof"'],
            "pull/8",
        ),
        ("release upload v1 $TMPDIR/new.txt", ["POST https://uploads.github.com/", "name=new.txt", "news"], ""),
    ],
)
def test_a_write_waits(app, github, command, asked, shown):
    script = f"echo news >$TMPDIR/new.txt; for _ in 1 2; do echo $(gh {command} 2>&1; echo status $?); done"
    with app.session(script, *GH, env=github.exported) as session:
        question = answer(app, "deny")
        for words in asked:
            assert words in question
        assert "was not approved" in session.stdout.readline()
        assert writes(github) == []
        answer(app, "approve")
        assert session.stdout.readline().endswith(f"{shown} status 0\n".lstrip())
    assert len(writes(github)) == 1


def test_a_fetch_passes_and_a_push_asks_once(app, github):
    script = f"""git fetch -q && git checkout -q -b roof origin/main && head -c 2000000 /dev/urandom >big &&
        git add big && {COMMIT} -m second && git push -q origin roof; echo $?"""
    with app.session(script, *GH, env=github.exported) as session:
        assert answer(app, "approve").startswith("push to github.com/acme/app.git: create refs/heads/roof")
        assert session.stdout.readline() == "0\n"
    assert (github.repositories / "acme/app.git/refs/heads/roof").exists()


def test_a_fetch_that_git_has_compressed_is_a_read(common, github):
    headers = "-H Content-Encoding:gzip -H Content-Type:application/x-git-upload-pack-request"
    script = f"printf 0000 | gzip | curl -sS {headers} --data-binary @- https://github.com/acme/app.git/git-upload-pack"
    common.sh(script, *GH, env=github.exported)
    assert github.paths == ["/acme/app.git/git-upload-pack"]


def test_padding_does_not_hide_what_a_mutation_does(app, github):
    document = f"# {'x' * 50000}\nquery A {{ a }} mutation B($id: ID!) {{ addStar: deleteRef(refId: $id) {{ b }} }}"
    app.write("body", json.dumps({"variables": {"pad": "y" * 50000, "id": "REF_1"}, "query": document}))
    with app.session(f"{CURL} -d @body https://api.github.com/graphql", *GH, env=github.exported):
        question = answer(app, "deny")
    assert "GraphQL that runs deleteRef: " in question
    assert '"id":"REF_1"' in question


def test_padding_does_not_hide_a_member_of_a_body(app, github):
    app.write("body", json.dumps({"description": "y" * 50000, "private": False}))
    with app.session("gh api -X PATCH repos/acme/app --input body", *GH, env=github.exported):
        assert '"private":false' in answer(app, "deny")


@pytest.mark.parametrize(
    "request_",
    [
        "'https://api.github.com/graphql?query=mutation%7Ba%7D'",
        """-X GET -d '{"query":"mutation{a}"}' https://api.github.com/graphql""",
        """-d '[{"query":"{a}"},{"query":"mutation{b}"}]' https://api.github.com/graphql""",
        """-d '{"query":"{a}"}' https://api.github.com/repos/acme/app/statuses/graphql""",
        """-X DELETE -d '{"query":"{a}"}' https://api.github.com/graphql""",
        """-d '{"a":1}' https://api.github.com/repos/acme/app/statuses/git-upload-pack""",
        """-d '{"a":1}' https://api.github.com/repos/acme/app/statuses/git-receive-pack.json/..""",
        "-X DELETE -d 0000 https://api.github.com/repos/acme/app/git/refs/heads/git-receive-pack",
        "'https://api.github.com/repos/acme/app?_method=DELETE'",
        "https://api.github.com/repos/acme/app/secret-scanning/alerts",
        "https://api.github.com/repos/acme/app/hooks",
    ],
)
def test_what_only_looks_like_a_read_waits(common, github, request_):
    with common.session(f"{CURL} {request_}; echo", *GH, env=github.exported) as session:
        answer(common, "deny")
        assert "was not approved" in session.stdout.readline()
    assert github.requests == []


@pytest.mark.parametrize(
    ("body", "options", "reason"),
    [
        ('{"query":"mutation{b}","query":"{a}"}', "", "duplicate"),
        ('{"query":"{a}","extensions":{"persistedQuery":{}}}', "", "'extensions'"),
        ('{"query":"{a}"}', "-H 'Content-Encoding: gzip'", "Content-Encoding"),
        ('{"query":"{a}"}', "--url-query 'query=mutation{b}'", "both a body and a query"),
        ('{"query":"{a}"}' + " " * 300000, "", "more than 256 KiB"),
        (json.dumps({"query": "mutation{" + "a " * 3000 + "b}"}), "", "too long to show"),
        ('{"query":"mutation{a}","variables":' + "[" * 2000 + "]" * 2000 + "}", "", "more than 64 deep"),
    ],
    ids=["duplicate", "persisted", "encoded", "twice", "large", "many", "deep"],
)
def test_graphql_that_cannot_be_shown_is_refused(common, github, body, options, reason):
    result = common.sh(f"{CURL} {options} -d @- https://api.github.com/graphql", *GH, env=github.exported, input=body)
    assert reason in result.stdout
    assert github.requests == []


def test_a_header_that_names_another_method_does_not_arrive(common, github):
    common.sh(f"{CURL} -H 'X-HTTP-Method-Override: DELETE' https://api.github.com/user", *GH, env=github.exported)
    [request] = github.requests
    assert "x-http-method-override" not in request.headers
