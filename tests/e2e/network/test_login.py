"""`sandvault login` against the mock in vendors.py, with the real Claude Code and Codex, and with a script."""

import contextlib
import json
import os
import secrets
import signal
import socket
import threading
import time
from pathlib import Path

import pytest
import vendors
from agents import KEY, mount_modules, real
from harness import MACOS, PATIENCE, User, numbers, processes, temporary_file, wait_for
from layers import policy_option

slow = pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="slow, so left to the plain run")
CEILING = "/etc/sandvault/policy.json"
FILE = ".claude/.credentials.json"
TOKEN_URL = "https://platform.claude.com/v1/oauth/token"
PLACEHOLDER = "sk-ant-oat01-sandvault-placeholder"

# It stands for Claude Code. `claude auth login [CODE]` logs in, and `claude SCRIPT` runs that with these functions.
CLIENT = rf"""#!/bin/sh
field() {{ sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p" ~/{FILE}; }}
grant() {{ curl -sS --compressed -H content-type:application/json -d "$1" {TOKEN_URL}; }}
ask() {{ grant '{{"grant_type": "'$1'", "client_id": "client-1", "'$2'": "'"$3"'"}}'; }}
log_in() {{ ask authorization_code code "${{1:-{vendors.CODE}}}"; }}
refresh() {{ ask refresh_token refresh_token "$(field refreshToken)"; }}
get() {{ curl -sS -H "Authorization: Bearer $(field accessToken)" "$@"; }}
status() {{ get -o /dev/null -w '%{{http_code}}\n' https://api.anthropic.com/api/oauth/profile; }}
[ "$1" = auth ] || {{ eval "$2"; exit; }}
mkdir -p ~/.claude
log_in "$3" | tee ~/{FILE}
eval "$4"
"""


class Person:
    """A new user, whose programs trust the mock."""

    def __init__(self, authority):
        self.user = User.create(f"lena{next(numbers)}")
        self.user.write("bin/claude", CLIENT, 0o755)
        self.env = {"PATH": f"{self.user.home}/bin:/usr/local/bin:/usr/bin:/bin", "SSL_CERT_FILE": str(authority)}
        self.project = self.user.project()

    def sv(self, *words, env=None, **keywords):
        return self.project.sv(*words, env={**self.env, **(env or {})}, **keywords)

    def log_in(self):
        return self.sv("login", "claude", check=True)

    def claude(self, script, *options, **keywords):
        return self.sv("claude", *options, "--", script, **keywords)

    @contextlib.contextmanager
    def session(self, project=None):
        """A running `sandvault claude` that runs each line of its input."""
        words = ["sandvault", "claude", "--", 'echo $SANDVAULT_SESSION; while read -r line; do eval "$line"; done']
        with self.user.popen(*words, cwd=(project or self.project).path, env=self.env) as process:
            try:
                process.id = process.stdout.readline().strip()
                yield process
            finally:
                process.kill()
        wait_for(lambda: not self.project.is_running(process.id), "the session's end")

    def use_real_agents(self):
        modules = mount_modules(self.user)
        for name in "claude", "codex":
            (self.user.mkdir(".npm-global/bin") / name).symlink_to((modules / ".bin" / name).resolve())
        self.env["PATH"] = f"{self.user.home}/.npm-global/bin:{os.environ['PATH']}"

    def events(self, name):
        lines = self.sv("audit", "log", "--json", check=True).stdout.splitlines()
        return [record for record in map(json.loads, lines) if record["event"] == name]


def tell(session, line):
    session.stdin.write(line + "\n")
    session.stdin.flush()


def ask(session, line):
    tell(session, line)
    return session.stdout.readline().strip()


@pytest.fixture(scope="module")
def certificates(root, internet):
    with vendors.names(Path("/tmp/vendor-certificates")) as files:
        yield files


@pytest.fixture
def vendor(certificates):
    with vendors.Vendor(certificates[1]) as server:
        yield server


@pytest.fixture
def lena(certificates, vendor):
    return Person(certificates[0])


@pytest.fixture
def logged_in(lena):
    lena.log_in()
    return lena


def leaked(vendor, *texts):
    """The last part of a JWT is its signature."""
    return [token for token in vendor.issued if any(token.rpartition(".")[2] in text for text in texts)]


def files_with_a_token(person, vendor):
    """Searches all that sandvault, the sessions and the person have written."""
    places = ["/var/lib/sandvault", "/var/log/sandvault", "/run/sandvault", "/tmp", "/var/tmp", person.user.home]
    patterns = [word for token in vendor.issued for word in ("-e", token.rpartition(".")[2])]
    return User("root").call("grep", "-rlsF", "-D", "skip", "--exclude-dir=node_modules", *patterns, *places).stdout


# What an agent could find: its variables, those of the other processes and their command lines, and its files.
SEARCH = (
    "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; "
    'find ~ /tmp "$AGENT_ROOT" -type f -size -2000k -exec cat {} +; } >seen 2>/dev/null; mv seen found'
)


def log_in_to_real_claude(person):
    with person.project.terminal("sandvault", "login", "claude", env=person.env, columns=300) as terminal:
        terminal.expect("Paste code")
        terminal.send(f"{vendors.CODE}#state\r")
        assert terminal.wait() == 0, terminal.text
    return terminal.text


def log_in_to_real_codex(person):
    result = person.sv("login", "codex", "--device-auth", check=True)
    return result.stdout + result.stderr


REAL = {"claude": (log_in_to_real_claude, ["-p", "go"]), "codex": (log_in_to_real_codex, ["exec", "go"])}


@real
@slow
@pytest.mark.parametrize("agent", REAL)
def test_a_real_agent_logs_in_once_and_works_in_two_projects_with_no_token_inside(lena, vendor, agent):
    log_in, words = REAL[agent]
    lena.use_real_agents()
    shown = log_in(lena)
    vendor.command = SEARCH
    for _ in range(2):
        lena.project = lena.user.project()
        result = lena.sv(agent, "--", *words, check=True, timeout=180)
        assert "done" in result.stdout
        assert "blocked" not in result.stderr
        found = (lena.project / "found").read_text(errors="replace")
        assert "sandvault-placeholder" in found
        assert leaked(vendor, found, shown, result.stdout, result.stderr) == []
        vendor.access.clear()  # so the second project needs a refresh
    assert (vendor.logins, vendor.refreshes, vendor.reuses) == (1, 1, 0)
    assert files_with_a_token(lena, vendor) == ""


@real
@slow
@pytest.mark.parametrize("agent", REAL)
def test_a_real_agents_full_screen_interface_takes_the_login_with_no_prompt(lena, vendor, agent):
    lena.use_real_agents()
    REAL[agent][0](lena)
    vendor.command = "touch written"
    with lena.project.terminal("sandvault", agent, "--", "go", env=lena.env) as terminal:
        wait_for(lambda: terminal.read() or (lena.project / "written").exists(), "the file's writing")
        lena.sv("stop", check=True)
        terminal.wait()
    assert lena.events("secret.denied") == []


@real
@slow
@pytest.mark.parametrize("agent", REAL)
def test_a_real_agent_logs_in_by_the_browser_with_no_approval(lena, vendor, agent):
    lena.use_real_agents()
    browser = f"""#!/usr/bin/python3
import sys, urllib.parse, urllib.request
query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(sys.argv[1]).query))
urllib.request.urlopen(f"{{query['redirect_uri']}}?code={vendors.CODE}&state={{query['state']}}")
"""
    lena.env["BROWSER"] = str(lena.user.write("browser", browser, 0o755))
    with lena.project.terminal("sandvault", "login", agent, env=lena.env, columns=300) as terminal:
        terminal.expect("Stored the login")
    assert vendor.logins == 1
    assert lena.events("secret.denied") == []


@real
@slow
@pytest.mark.parametrize(("agent", "words"), [("claude", ["auth", "logout"]), ("codex", ["logout"])])
def test_a_real_agents_own_logout_leaves_the_stored_login_alone(lena, vendor, agent, words):
    lena.use_real_agents()
    REAL[agent][0](lena)
    assert "logged out" in str(lena.sv(agent, "--", *words, check=True)).lower()
    assert not any("revoke" in path for path in vendor.paths)
    assert "done" in lena.sv(agent, "--", *REAL[agent][1], check=True, timeout=180).stdout


@real
@slow
@pytest.mark.parametrize(("agent", "variable"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")])
def test_a_real_agent_uses_an_exported_key_in_a_home_that_has_the_placeholders(lena, vendor, agent, variable):
    log_in, words = REAL[agent]
    lena.use_real_agents()
    log_in(lena)
    lena.sv(agent, "--", *words, check=True, timeout=180)
    vendor.requests.clear()
    vendor.access[KEY] = 0
    result = lena.sv(agent, "--", *words, env={variable: KEY}, check=True, timeout=180)
    assert "done" in result.stdout
    assert "blocked" not in result.stderr
    assert [request.path for request in vendor.requests if KEY not in str(request.headers)] == []
    assert "is kept as" not in lena.sv(agent, "--", *words, check=True, timeout=180).stderr


@real
@slow
@pytest.mark.parametrize("agent", REAL)
def test_a_real_agent_recovers_from_a_401_to_a_request_that_is_too_large_to_be_sent_again(lena, vendor, agent):
    lena.use_real_agents()
    REAL[agent][0](lena)

    def refuse_once(handler):
        if handler.command == "POST" and not vendor.refreshes:
            vendor.access.clear()
        vendor.api(handler)

    vendor.routes = {"/v1/messages": refuse_once, "/backend-api/codex/responses": refuse_once, **vendor.routes}
    result = lena.sv(agent, "--", *REAL[agent][1], input=secrets.token_urlsafe(350000), check=True, timeout=180)
    assert "done" in result.stdout
    assert (vendor.refreshes, vendor.reuses) == (1, 0)


@pytest.mark.parametrize("compresses", [False, True])
def test_the_client_that_logs_in_sees_only_placeholders(lena, vendor, compresses):
    vendor.compresses = compresses
    result = lena.log_in()
    assert PLACEHOLDER in result.stdout
    assert leaked(vendor, result.stdout, result.stderr) == []
    assert files_with_a_token(lena, vendor) == ""
    assert lena.claude("status").stdout == "200\n"


def test_the_search_would_find_a_token(logged_in, vendor):
    planted = logged_in.project.write("planted", vendor.issued[1])
    assert files_with_a_token(logged_in, vendor) == f"{planted}\n"


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, '{"error": "TOKEN", "error_description": "TOKEN", "access_token": "TOKEN"}'),
        (500, "TOKEN"),
        (302, "TOKEN"),
        (200, "access_token=TOKEN"),
        (200, '{"data": {"access_token": "TOKEN"}}'),
        (200, '{"access_token": "TOKEN\\r\\nX: y"}'),
        (200, '{"access_token": "TOKEN", "padding": "' + "x" * 70000 + '"}'),
    ],
    ids=["error", "text", "redirect", "form", "nested", "line-break", "large"],
)
def test_a_reply_that_is_no_grant_is_withheld_and_stores_nothing(lena, vendor, status, body):
    token = "real_token_of_the_vendor"
    vendor.routes = {"/": lambda handler: handler.reply(body.replace("TOKEN", token), status, location=token)}
    result = lena.sv("login", "claude")
    assert len(vendor.requests) == 1
    assert token not in result.stdout + result.stderr
    assert result.returncode == 1
    assert "nothing was stored" in result.stderr
    assert lena.user.json("secret", "list") == []


def test_a_grant_keeps_only_the_members_that_are_listed_and_quote_no_token(lena, vendor):
    grant = {"access_token": "real-1", "refresh_token": "real-2", "session_key": "real-3"}
    grant |= {"account": {"copy": "real-2"}, "organization": {"uuid": "org-1"}}
    vendor.routes = {"/": lambda handler: handler.reply(grant, set_cookie="real-4")}
    output = lena.log_in().stdout
    assert "real-" not in output
    assert "org-1" in output


def test_a_login_that_fails_leaves_the_earlier_one(logged_in):
    result = logged_in.sv("login", "claude", "wrong-code")
    assert result.returncode == 1
    assert "invalid_request" in result.stdout
    assert logged_in.claude("status").stdout == "200\n"


def test_the_login_runs_with_no_project_and_none_of_the_persons_files(lena):
    lena.user.write(FILE, '{"claudeAiOauth": {"accessToken": "outside-token"}}')
    lena.user.write(".claude/CLAUDE.md", "outside-notes")
    lena.project.write("mine", "project-text")
    script = (
        f"cat {lena.project.path}/mine {lena.user.home}/{FILE} ~/.claude/*; echo key=$ANTHROPIC_API_KEY; echo $HOME"
    )
    result = lena.sv("login", "claude", vendors.CODE, script, env={"ANTHROPIC_API_KEY": KEY}, check=True)
    assert "outside-" not in result.stdout
    assert "project-text" not in result.stdout
    _, key, home, _ = result.stdout.rsplit("\n", 4)[-5:-1]
    assert key.endswith("key=")
    assert not Path(home, FILE).exists()
    assert lena.user.json("project", "list") == []
    assert "project-text" in lena.claude("cat mine").stdout


def test_a_client_that_an_agent_could_have_written_does_not_run(lena):
    lena.claude("mkdir bin; printf '#!/bin/sh\\necho planted' >bin/claude; chmod +x bin/claude", check=True)
    planted_first = {"PATH": f"{lena.project.path}/bin:{lena.env['PATH']}"}
    assert lena.claude("", env=planted_first).stdout == "planted\n"
    assert "planted" not in lena.sv("login", "claude", env=planted_first, check=True).stdout
    (lena.user.home / "bin/claude").unlink()
    (lena.user.home / "bin/claude").symlink_to(lena.project / "bin/claude")
    assert "an agent could have written" in lena.sv("login", "claude").stderr


def test_the_persons_login_outside_is_never_used(lena, vendor):
    outside = vendor.issue("claude", 1)
    lena.user.write(FILE, json.dumps({"claudeAiOauth": {"accessToken": outside["access_token"]}}))
    assert lena.claude("status").stdout == "401\n"
    request = json.dumps({"grant_type": "refresh_token", "client_id": "1", "refresh_token": outside["refresh_token"]})
    assert lena.sv("login", "claude", "wrong-code", f"grant '{request}'").returncode == 1
    assert vendor.refreshes == 0


def test_a_login_is_listed_audited_and_removed(logged_in):
    (row,) = logged_in.user.json("secret", "list")
    assert (row["name"], row["url"]) == ("claude.login", "https://api.anthropic.com")
    assert "sandvault logout claude" in logged_in.sv("secret", "remove", "claude.login", "--yes").stderr
    with logged_in.session() as session:
        assert ask(session, "status") == "200"
        logged_in.sv("logout", "claude", check=True)
        assert "sandvault login claude" in ask(session, "get https://api.anthropic.com/api/oauth/profile; echo")
    assert logged_in.user.json("secret", "list") == []
    assert "no login for claude is stored" in logged_in.sv("logout", "claude").stderr
    assert logged_in.claude(f"cat ~/{FILE}").stdout == ""
    assert [record["agent"] for record in logged_in.events("login.stored")] == ["claude"]
    assert [record["agent"] for record in logged_in.events("login.removed")] == ["claude"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["login", "gemini"], "has no agent.login"),
        (["login", "nothing"], "nothing"),
        (["login", "claude", "--offline"], "offline"),
        (["logout", "../claude"], "not an agent's name"),
    ],
)
def test_a_mistake_is_named(lena, vendor, words, expected):
    result = lena.sv(*words)
    assert result.returncode == 125
    assert expected in result.stderr
    assert vendor.requests == []


def test_only_that_agent_and_that_person_get_the_login(logged_in, certificates, vendor):
    call = f"curl -so /dev/null -w %{{http_code}} -H 'Authorization: Bearer {PLACEHOLDER}' "
    call += "https://api.anthropic.com/api/oauth/profile"
    assert logged_in.claude(call).stdout == "200"
    assert logged_in.sv("run", "--preset", "claude", "--", "sh", "-c", call).stdout == "401"
    logged_in.user.write("bin/codex", f"#!/bin/sh\n{call}", 0o755)
    assert logged_in.sv("codex", "--allow", "api.anthropic.com").stdout == "401"
    assert Person(certificates[0]).claude(call).stdout == "401"


def test_the_token_goes_to_the_vendors_hosts_alone_and_no_echo_shows_it(logged_in, vendor):
    echoes = logged_in.claude("get https://api.anthropic.com/echo; get https://claude.ai/echo")
    assert json.dumps({"token": PLACEHOLDER}) in echoes.stdout
    sent = {request.headers["host"]: request.headers["authorization"] for request in vendor.requests}
    assert sent["api.anthropic.com"] == f"Bearer {vendor.issued[0]}"
    assert sent["claude.ai"] == f"Bearer {PLACEHOLDER}"


@pytest.mark.parametrize(
    "change", [{"url": "https://claude.ai"}, {"hosts": ["claude.ai"]}], ids=lambda change: next(iter(change))
)
def test_a_policy_cannot_send_a_stored_login_elsewhere(logged_in, vendor, change):
    logged_in.user.write(".config/sandvault/policy.json", json.dumps({"secrets": {"CLAUDE_LOGIN": change}}))
    result = logged_in.claude(f"curl -s -H 'Authorization: Bearer {PLACEHOLDER}' https://claude.ai/echo")
    assert "was not made for" in result.stderr
    assert vendor.requests[-1].headers["authorization"] == f"Bearer {PLACEHOLDER}"


def test_an_agent_cannot_replace_or_revoke_the_login_or_make_a_key_with_it(logged_in, vendor):
    vendor.requests.clear()
    script = f"""log_in
    get -H content-type:application/json -d '{{"token": "'$(field refreshToken)'"}}' {TOKEN_URL}/revoke
    get -d '' https://api.anthropic.com/api/oauth/claude_cli/create_api_key
    grant '{{"grant_type": "refresh_token", "client_id": "1", "refresh_token": "its-own"}}'
    curl -s -H 'Authorization: Bearer its-own' https://api.anthropic.com/api/oauth/profile"""
    result = logged_in.claude(script)
    assert vendor.requests == []
    assert "sandvault login claude" in result.stderr
    assert logged_in.claude("status").stdout == "200\n"
    assert vendor.requests[0].headers["authorization"] == f"Bearer {vendor.issued[0]}"


def test_a_key_wins_over_the_login(logged_in, vendor):
    vendor.access[KEY] = 0
    call = 'curl -s -o /dev/null -w "%{http_code} " -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/echo; status'
    assert logged_in.claude("status").stdout == "200\n"
    vendor.requests.clear()
    assert logged_in.claude(call, env={"ANTHROPIC_API_KEY": KEY}).stdout.startswith("200 ")
    logged_in.sv("secret", "set", "ANTHROPIC_API_KEY", "--url", "https://api.anthropic.com", input=KEY, check=True)
    assert logged_in.claude(call).stdout.startswith("200 ")
    assert leaked(vendor, *(str(request.headers) for request in vendor.requests)) == []


@pytest.mark.parametrize("host", ["api.anthropic.com", "platform.claude.com"])
@pytest.mark.parametrize("rule", ["deny", "tunnel", "ceiling"])
def test_the_rules_of_the_network_hold(logged_in, vendor, rule, host):
    assert logged_in.claude("status").stdout == "200\n"
    vendor.access.clear()
    vendor.requests.clear()
    others = [other for other in vendors.HOSTS if other != host]
    with contextlib.ExitStack() as stack:
        if rule == "ceiling":
            stack.enter_context(temporary_file(CEILING, json.dumps({"network": {"allow": others}})))
        else:
            logged_in.user.write(".config/sandvault/policy.json", json.dumps({"network": {rule: [host]}}))
        used, made = logged_in.claude("status"), logged_in.sv("login", "claude")
    assert "goes without your login" in used.stderr
    assert made.returncode == 125
    assert rule in made.stderr
    assert leaked(vendor, *(f"{request.headers}{request.body}" for request in vendor.requests)) == []


@pytest.mark.parametrize("option", ["--ephemeral", "--overlay", "--read-only"])
def test_every_kind_of_session_gets_the_login(logged_in, option):
    assert logged_in.claude("status", option).stdout == "200\n"


def test_a_detached_session_and_a_command_run_in_it_get_the_login(logged_in):
    session = logged_in.claude("status >seen; sleep 600", "--detach", check=True).stdout.strip()
    seen = logged_in.project / "seen"
    assert wait_for(lambda: seen.exists() and seen.read_text()) == "200\n"
    assert logged_in.sv("exec", session, "--", "claude", "-", "status").stdout == "200\n"
    logged_in.sv("stop", session, check=True)


def test_an_offline_session_has_no_login(logged_in, vendor):
    assert logged_in.claude("status").stdout == "200\n"
    vendor.requests.clear()
    assert logged_in.claude("status", "--offline").stdout == "000\n"
    assert vendor.requests == []


def test_a_login_that_was_made_inside_a_project_is_kept_and_comes_back(lena, vendor):
    own = {"claudeAiOauth": {"accessToken": vendor.issue("claude", 99)["access_token"]}, "mcpOAuth": {"a": "b"}}
    lena.claude(f"echo '{json.dumps(own)}' >~/{FILE}", check=True)
    assert lena.claude("status").stdout == "200\n"
    lena.log_in()
    first, second = (lena.claude(f"cat ~/{FILE}") for _ in range(2))
    assert "is kept as" in first.stderr
    assert "is kept as" not in second.stderr
    assert json.loads(second.stdout)["claudeAiOauth"]["accessToken"] == PLACEHOLDER
    assert json.loads(second.stdout)["mcpOAuth"] == own["mcpOAuth"]
    assert json.loads(lena.claude(f"cat ~/{FILE}.before-login.1").stdout) == own
    blanked = json.dumps({"claudeAiOauth": {"accessToken": "", "refreshToken": ""}})  # as Claude Code may leave it
    for _ in range(2):
        assert "is kept as" not in lena.claude(f"echo '{blanked}' >~/{FILE}").stderr
    lena.sv("logout", "claude", check=True)
    assert json.loads(lena.claude(f"cat ~/{FILE}").stdout)["claudeAiOauth"] == own["claudeAiOauth"]
    assert lena.claude("status").stdout == "200\n"


def test_a_sessions_own_refresh_is_answered_from_the_store(logged_in, vendor):
    grant = json.loads(logged_in.claude("refresh").stdout)
    assert grant["access_token"] == PLACEHOLDER
    assert grant["scope"] == vendors.SCOPES
    assert vendor.refreshes == 0


def test_a_token_that_is_about_to_expire_is_refreshed_before_it_is_sent(lena, vendor):
    vendor.lifetime = 2
    lena.log_in()
    vendor.lifetime = 28800
    time.sleep(1)
    assert lena.claude("status; status").stdout == "200\n200\n"
    refresh, *uses = vendor.requests[1:]
    expected = {"grant_type": "refresh_token", "refresh_token": vendor.issued[1], "client_id": "client-1"}
    assert vendors.read_fields(refresh) == expected
    assert [use.headers["authorization"] for use in uses] == [f"Bearer {vendor.issued[2]}"] * 2


@pytest.mark.parametrize(("cause", "script"), [("expiry", "refresh >/dev/null; status"), ("401", "status")])
def test_twenty_sessions_refresh_one_single_use_token_at_once(lena, vendor, cause, script):
    vendor.lifetime = 0 if cause == "expiry" else 28800
    lena.log_in()
    vendor.lifetime = 28800
    vendor.access.clear()
    vendor.before_refresh = lambda: time.sleep(1)
    projects = [lena.user.project() for _ in range(4)]
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(lena.session(projects[i % 4])) for i in range(20)]
        for turn in 1, 2:
            for session in sessions:
                tell(session, script)
            assert [session.stdout.readline() for session in sessions] == ["200\n"] * 20
            assert (vendor.refreshes, vendor.reuses) == (turn, 0)
            vendor.access.clear()
    assert lena.claude("status").stdout == "200\n"


@contextlib.contextmanager
def held_refresh(vendor, moment):
    """Holds the next refresh up until the block ends. Yields a function that waits for it to come."""
    came, may_go = threading.Event(), threading.Event()

    def hold():
        setattr(vendor, moment, lambda: None)
        came.set()
        may_go.wait(PATIENCE)
        return ({}, 503) if moment == "before_refresh" else None

    setattr(vendor, moment, hold)
    vendor.access.clear()
    try:
        yield lambda: wait_for(came.is_set, "the refresh")
    finally:
        may_go.set()


def test_a_session_that_ends_in_the_middle_of_a_refresh_still_saves_the_new_token(logged_in, vendor):
    with logged_in.session() as session, held_refresh(vendor, "after_refresh") as await_refresh:
        tell(session, "status")
        await_refresh()
        session.kill()
        time.sleep(1)
    assert logged_in.claude("status").stdout == "200\n"
    assert (vendor.refreshes, vendor.reuses) == (1, 0)


def service_process(program):
    """The one such process of the only session that has a gateway."""
    table = processes()
    (monitor,) = [parent for _, parent, _, command in table if "sandvault-gateway" in command]
    (pid,) = [pid for pid, parent, _, command in table if parent == monitor and program in command]
    return pid


@pytest.mark.parametrize("program", ["sandvault-supervisor", "sandvault-gateway"])
def test_an_owner_that_dies_with_the_lock_holds_nobody_up(logged_in, vendor, program):
    with logged_in.session() as owner, held_refresh(vendor, "before_refresh") as await_refresh:
        tell(owner, "status")
        await_refresh()
        victim = service_process(program)
        with logged_in.session(logged_in.user.project()) as other:
            tell(other, "status")
            time.sleep(0.5)
            os.kill(victim, signal.SIGKILL)
            assert other.stdout.readline() == "200\n"
    assert (vendor.refreshes, vendor.reuses) == (1, 0)


def test_a_session_that_waits_for_the_lock_can_be_stopped(logged_in, vendor):
    with logged_in.session() as owner, held_refresh(vendor, "after_refresh") as await_refresh:
        tell(owner, "status")
        await_refresh()
        with logged_in.session(logged_in.user.project()) as other:
            tell(other, "get https://api.anthropic.com/echo")
            wait_for(lambda: "/echo" in vendor.paths, "the other's request")
            logged_in.sv("stop", other.id, check=True, timeout=15)
        assert logged_in.project.is_running(owner.id)


def test_a_logout_in_the_middle_of_a_refresh_stands(logged_in, vendor):
    with logged_in.session() as session:
        with held_refresh(vendor, "after_refresh") as await_refresh:
            tell(session, "status")
            await_refresh()
            logged_in.sv("logout", "claude", check=True)
        assert session.stdout.readline() != "200\n"
    assert logged_in.user.json("secret", "list") == []


def test_a_token_that_cannot_be_saved_is_not_asked_for(logged_in, vendor):
    store = Path(f"/var/lib/sandvault/secrets/{logged_in.user.uid}")
    (store / "claude.login.new").mkdir()  # where its draft would go
    vendor.access.clear()
    result = logged_in.claude("status")
    assert "cannot write claude.login" in result.stderr
    assert vendor.refreshes == 0
    (store / "claude.login.new").rmdir()
    assert logged_in.claude("status").stdout == "200\n"


def test_a_refresh_that_fails_for_now_keeps_the_login(lena, vendor):
    vendor.lifetime = 0
    lena.log_in()
    vendor.before_refresh = lambda: ({"error": "invalid_grant"}, 503)
    result = lena.claude("status")
    assert result.stdout == "403\n"
    assert "status 503" in result.stderr
    vendor.before_refresh = lambda: None
    assert lena.claude("status").stdout == "200\n"


def test_a_refresh_that_fails_for_good_says_to_log_in_again_and_is_not_repeated(logged_in, vendor):
    vendor.end_login(1)
    result = logged_in.claude("status; refresh; get https://api.anthropic.com/echo")
    assert "sandvault login claude" in result.stderr
    assert leaked(vendor, result.stdout, result.stderr) == []
    assert "sandvault login claude" in logged_in.sv("secret", "list").stderr
    assert len(logged_in.events("login.ended")) == 1
    with logged_in.session() as session:
        assert ask(session, "status") == "403"
        assert vendor.paths.count("/v1/oauth/token") == 2
        logged_in.log_in()
        assert ask(session, "status") == "200"


def test_an_endpoint_that_always_refuses_cannot_make_a_session_refresh_without_end(logged_in, vendor):
    vendor.routes = {"/never": lambda handler: handler.reply("", 401), **vendor.routes}
    result = logged_in.claude("for i in $(seq 20); do get https://api.anthropic.com/never; done; status")
    assert result.stdout == "200\n"
    assert vendor.refreshes == 10


def test_a_damaged_login_is_named_and_can_be_replaced(logged_in):
    Path(f"/var/lib/sandvault/secrets/{logged_in.user.uid}/claude.login").write_bytes(b"junk")
    assert "claude.login is damaged" in logged_in.claude("true").stderr
    logged_in.log_in()
    assert logged_in.claude("status").stdout == "200\n"


def test_a_mistake_in_a_presets_login_is_named(lena):
    rules = lena.user.json("policy", "show", "--preset", "claude")
    (login,) = [rule["value"] for rule in rules if rule["key"] == "agent.login"]
    preset = {"agent": {"program": "mine", "login": {**login, "token_url": "http://example.test/token"}}}
    lena.user.write(".config/sandvault/presets/mine.json", json.dumps(preset))
    assert "agent.login: token_url: must be an https URL" in lena.sv("login", "mine").stderr


def test_the_projects_own_login_comes_back_for_run_too(lena, vendor):
    own = {"claudeAiOauth": {"accessToken": vendor.issue("claude", 99)["access_token"]}}
    lena.claude(f"echo '{json.dumps(own)}' >~/{FILE}", check=True)
    lena.log_in()
    assert "no login in `shell` or `run`" in lena.claude("true").stderr
    assert PLACEHOLDER in lena.project.sh(f"cat ~/{FILE}").stdout
    lena.sv("logout", "claude", check=True)
    assert lena.project.run("true", options=["--ephemeral"]).returncode == 0
    assert json.loads(lena.project.sh(f"cat ~/{FILE}").stdout) == own
    assert lena.sv("run", "--preset", "claude", "--", "claude", "x", "status").stdout == "200\n"
    lena.log_in()
    lena.claude("true", check=True)
    assert PLACEHOLDER in lena.project.sh(f"cat ~/{FILE}").stdout


def test_the_login_gets_no_grant_of_the_policy_and_no_dotfile(lena):
    shared = lena.user.write(lena.user.folder() / "notes", "shared-text\n")
    lena.user.write(".config/sandvault/home/.claude/CLAUDE.md", "dotfile-text\n")
    path = lena.user.folder() / "socket"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        os.chown(path, lena.user.home.stat().st_uid, -1)
        files = {"read": [str(shared.parent)], "sockets": [str(path)]}
        option = policy_option(lena.user, git={"sign": True, "remotes": ["git@git.test:a/b"]}, files=files)
        script = f"""cat {shared} ~/.claude/CLAUDE.md; echo $GIT_SSH_COMMAND; git config gpg.program
            /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("{path}"); print("has-socket")'
            true"""
        marks = ["shared-text", "dotfile-text", "git-ssh", "git/sign"]
        # With the macOS back end, even the ordinary session does not reach this socket at its own path.
        marks += [] if MACOS else ["has-socket"]
        ordinary = lena.claude(script, *option).stdout
        login = lena.sv("login", "claude", *option, vendors.CODE, script, check=True).stdout
    assert [mark for mark in marks if mark in ordinary] == marks
    assert [mark for mark in marks if mark in login] == []
