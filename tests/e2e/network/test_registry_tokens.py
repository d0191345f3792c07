"""Which tokens of the caller's become secrets, and what those allow. tests/everyday runs the package managers."""

import base64
import json

import manifests
import pytest
from harness import User, needs_namespaces, numbers
from keys import NOTHING_FOUND, search_for
from layers import ceiling, policy_option
from values import bearers, grep_for, new_key

NAME = "REGISTRY_NPM_API_TEST"
CURL = "curl -sS -H \"Authorization: Bearer $(sed -n 's/.*:_authToken=//p' ~/.npmrc)\""


@pytest.fixture
def project(root):
    return User.create(f"rita{next(numbers)}").project()


@pytest.fixture
def token(project):
    """It is in the user's .npmrc, for https://api.test/npm/."""
    token = new_key("npm_")
    project.user.write(".npmrc", f"//api.test/npm/:_authToken={token}\n", 0o600)
    return token


def secrets_of(project, *options, **keywords):
    """The url of each, by name."""
    rows = project.json("policy", "show", *options, **keywords)
    return {row["key"].split(".")[1]: row["value"] for row in rows if row["key"].endswith(".url")}


def requests_of(server):
    return [f"{request.method} {request.path}" for request in server.requests]


def test_the_token_reads_below_the_registry_and_does_nothing_else(project, token, secure):
    allowed = ["GET /npm/left", "GET /npm/@acme%2Fleft", "POST /npm/-/npm/v1/security/advisories/bulk"]
    refused = ["PUT /npm/left", "DELETE /npm/left", "POST /npm/-/v1/login", "GET /api/user", "GET /npm/../api/user"]
    calls = [f"{CURL} --path-as-is -X {request.replace(' ', ' https://api.test')}" for request in allowed + refused]
    result = project.sh("; ".join([*calls, f"{CURL} -I https://api.test/npm/left"]), env=secure.trust)
    assert requests_of(secure) == [*allowed, "HEAD /npm/left"]
    assert set(bearers(secure)) == {token}
    assert "your token for this registry is read-only here: PUT /npm/left" in result.stdout


def test_the_token_is_nowhere_inside(project, token):
    assert project.sh(grep_for(token)).stdout == ""
    project.write("copy", token)
    assert project.sh(grep_for(token)).stdout == "./copy\n"


def test_policy_show_and_why_know_the_secret(project, token):
    assert secrets_of(project) == {NAME: "https://api.test/npm"}
    assert token not in project.sv("policy", "show").stdout
    assert NAME in project.sv("why", "api.test").stdout


def test_a_token_for_a_whole_host_reads_only_the_registries_that_are_named_there(project, secure):
    project.user.write(".npmrc", "@acme:registry=https://api.test/api/v4/packages/npm/\n//api.test/:_authToken=hush\n")
    paths = ["/api/v4/packages/npm/@acme/left", "/api/v4/projects/7/packages/npm/left.tgz", "/api/v4/user"]
    project.sh("; ".join(f"{CURL} https://api.test{path}" for path in paths), env=secure.trust)
    assert secure.paths == paths[:2]


def test_a_policy_can_let_it_publish(project, token, secure):
    option = policy_option(project.user, secrets={NAME: {"allow": ["PUT /npm/left"]}})
    project.sh(f"{CURL} -X PUT https://api.test/npm/left; {CURL} https://api.test/npm/a", *option, env=secure.trust)
    assert requests_of(secure) == ["PUT /npm/left", "GET /npm/a"]
    assert bearers(secure) == [token, token]


@pytest.mark.parametrize("keys", [{"url": "https://web.test"}, {"hosts": ["web.test"]}])
def test_a_policy_cannot_send_it_elsewhere(project, token, secure, keys):
    option = policy_option(project.user, secrets={NAME: keys})
    result = project.sh(f"{CURL} https://web.test/", *option, "--allow", "web.test", "--verbose", env=secure.trust)
    assert bearers(secure) == [f"sandvault-{NAME}-placeholder"]
    assert "is not brokered" in result.stderr


def test_an_allow_rule_for_the_host_does_not_let_the_token_write(project, token, secure):
    script = f"{CURL} -X PUT https://api.test/npm/left; curl -sS -X PUT https://api.test/npm/own"
    project.sh(script, "--allow", "api.test", env=secure.trust)
    assert requests_of(secure) == ["PUT /npm/own"]


@pytest.mark.parametrize(
    "keys",
    [
        {"network": {"deny": ["api.test"]}},
        {"network": {"offline": True}},
        {"carry": {"registry tokens": False}},
        {"carry": {"npm": False}},
    ],
    ids=str,
)
def test_a_policy_can_turn_it_off(project, token, secure, keys):
    script = f'curl -sS -H "Authorization: Bearer sandvault-{NAME}-placeholder" https://api.test/npm/left; echo ran'
    result = project.sh(script, *policy_option(project.user, **keys), env=secure.trust)
    assert result.stdout.endswith("ran\n")
    assert "left out" not in result.stderr
    assert secure.requests == []
    project.sh(script, env=secure.trust)
    assert bearers(secure) == [token]


def test_the_ceiling_holds_and_the_session_still_starts(project, token, secure):
    script = f"{CURL} https://api.test/npm/left; echo ran"
    with ceiling(network={"allow": ["web.test"]}):
        assert project.sh(script, env=secure.trust).stdout.endswith("ran\n")
    assert secure.requests == []
    with ceiling(network={"allow": ["api.test"]}):
        project.sh(script, env=secure.trust)
    assert bearers(secure) == [token]


def test_a_tool_does_not_get_it_and_leaves_the_settings_as_they_are(project, token, secure):
    script = manifests.script(f"{CURL} https://api.test/npm/left", policy={"network": {"allow": ["api.test"]}})
    manifests.install(project, {"fetch": script})
    with project.session(f"read _; {CURL} https://api.test/npm/left", env=secure.trust) as session:
        manifests.call(project, "fetch", env=secure.trust)
        session.communicate("\n")
    assert [bearer == token for bearer in bearers(secure)] == [False, True]


def test_a_projects_settings_never_count(project):
    project.write(".npmrc", "//api.test/:_authToken=${HOME}\n")
    assert secrets_of(project) == {}
    moved = {"NPM_CONFIG_USERCONFIG": str(project / ".npmrc")}
    assert secrets_of(project, env=moved) == {}
    assert "an agent could have written" in project.run("true", options=["--verbose"], env=moved).stderr
    own = project.user.write("settings/npmrc", (project / ".npmrc").read_text())
    assert secrets_of(project, env={"NPM_CONFIG_USERCONFIG": str(own)}) == {NAME: "https://api.test"}
    assert secrets_of(project, "--write", own.parent, env={"NPM_CONFIG_USERCONFIG": str(own)}) == {}


def test_settings_that_an_agent_could_write_choose_no_entry_of_netrc(project):
    project.user.write(".netrc", "machine api.test login me password hush\n", 0o600)
    text = "[global]\nindex-url = https://api.test/simple\n"
    assert secrets_of(project) == {}
    assert secrets_of(project, env={"PIP_CONFIG_FILE": str(project.write("pip.conf", text))}) == {}
    project.user.write(".config/pip/pip.conf", text)
    assert secrets_of(project) == {"REGISTRY_PYTHON_API_TEST": "https://api.test"}


def test_two_indexes_on_one_host_each_get_their_own_login(project, secure):
    variables = {
        "PIP_INDEX_URL": "https://me:p%40ss@api.test/one/simple/",
        "PIP_EXTRA_INDEX_URL": "https://only-a-token@api.test/two/simple",
    }
    project.sh("curl -sSn https://api.test/one/a https://api.test/two/a", env={**secure.trust, **variables})
    logins = [base64.b64decode(bearer.removeprefix("Basic ")).decode() for bearer in bearers(secure)]
    assert logins == ["me:p@ss", "only-a-token:"]


def test_the_public_registrys_token_is_used_only_for_a_scope_and_never_to_write(project):
    name, line = "REGISTRY_NPM_REGISTRY_NPMJS_ORG", "//registry.npmjs.org/:_authToken=hush\n"
    project.user.write(".npmrc", line)
    assert secrets_of(project) == {}
    project.user.write(".npmrc", f"{line}@acme:registry=https://registry.npmjs.org/\n")
    assert secrets_of(project) == {name: "https://registry.npmjs.org"}
    assert secrets_of(project, *policy_option(project.user, secrets={name: {"allow": ["PUT /*"]}})) == {}


NOT_BROKERED = {
    "http": ("registry=http://api.test/\n//api.test/:_authToken=hush\n", "plain http"),
    "key in the URL": ("//api.test/hush4f9c2a7e41b08d36a1/:_authToken=hush\n", "seems to hold a key"),
    "many": ("".join(f"//api.test/{number}/:_authToken=hush\n" for number in range(30)), "over 24 registries"),
}


@pytest.mark.parametrize(("text", "cause"), NOT_BROKERED.values(), ids=NOT_BROKERED)
def test_a_token_that_cannot_be_brokered_is_named_with_the_cause(project, text, cause):
    project.user.write(".npmrc", text)
    result = project.sv("shell", "--", "sh", "-c", grep_for("hush"), check=True)
    assert result.stdout == ""
    assert cause in result.stderr
    assert "hush" not in result.stderr + json.dumps(secrets_of(project))


def test_a_file_as_windows_saves_it_reads_the_same(project, secure):
    project.user.write(".npmrc", "//api.test/npm/:_authToken=hush\r\nfund=false\r\n".encode("utf-16"))
    project.sh(f"{CURL} https://api.test/npm/left", env=secure.trust)
    assert bearers(secure) == ["hush"]


def test_a_dotfile_wins(project, token):
    project.user.write(".config/sandvault/home/.npmrc", "fund=false\n")
    assert project.sh("cat ~/.npmrc").stdout == "fund=false\n"


@needs_namespaces("a root of its own, which can be searched whole")
def test_the_token_is_in_no_file_inside(project, token, secure):
    result = project.sh(f"{CURL} https://api.test/npm/a >/dev/null; {search_for(token)}", env=secure.trust)
    assert result.stdout == NOTHING_FOUND
    assert bearers(secure) == [token]


@pytest.mark.parametrize("has_own", [True, False])
def test_the_person_is_told_once_when_the_accounts_own_netrc_makes_way(project, has_own):
    own = "machine web.test login me password own\n" * has_own
    if has_own:
        project.sh("cat >~/.netrc", input=own, check=True)
    index = {"PIP_INDEX_URL": "https://u:hush@api.test/simple"}
    first, second = (project.sh("cat ~/.netrc.replaced 2>/dev/null", env=index) for _ in range(2))
    assert first.stdout == own
    assert ("is kept as ~/.netrc.replaced" in first.stderr) == has_own
    assert second.stderr == ""
