"""A secret's `command` runs outside, at the start and again when its value expires."""

import base64
import datetime
import json
import termios
import time

import manifests
import pytest
from evidence import records
from harness import SOURCE, User, needs_namespaces, numbers, processes, same_on_macos, wait_for
from keys import NOTHING_FOUND, search_for
from layers import ceiling, policy_option
from values import API, accept_only, bearers, grep_for, new_key

CLIENTS = SOURCE / "build/tools/clients/bin"
CALL = f'curl -sS -H "Authorization: Bearer $KEY" {API}/'


class Vault:
    """A password manager of the user's, outside every project. It prints the file `value`, and counts its runs."""

    def __init__(self, user):
        self.user, self.folder = user, user.folder("vault")
        self.program = self.folder / "vault"
        self.key = self.holds(new_key())
        self.does('cat "$here/value"')

    def holds(self, value):
        self.user.write(self.folder / "value", value + "\n", 0o600)
        return value

    def does(self, script):
        self.user.write(self.program, f'#!/bin/sh\nhere={self.folder}\necho >>"$here/runs"\n{script}\n', 0o700)

    @property
    def runs(self):
        path = self.folder / "runs"
        return len(path.read_text()) if path.exists() else 0

    def secrets(self, *arguments, **keys):
        return {"KEY": {"url": API, "command": [str(self.program), *arguments], **keys}}

    def option(self, *arguments, **keys):
        return policy_option(self.user, secrets=self.secrets(*arguments, **keys))


@pytest.fixture
def vault(alice):
    return Vault(alice)


@pytest.fixture
def newcomer(root):
    """Has presets and a store of their own."""
    return User.create(f"vera{next(numbers)}")


def ask(session):
    """Has a session that runs ON_DEMAND make one request."""
    session.stdin.write("\n")
    session.stdin.flush()
    return session.stdout.readline()


ON_DEMAND = f"while read _; do {CALL} | tr -d '\\n'; echo; done"


def jwt(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry, "jti": new_key()}).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJub25lIn0.{claims}.c2lnbmF0dXJl"


def aws_credentials(expiry):
    moment = datetime.datetime.fromtimestamp(expiry, datetime.timezone(datetime.timedelta(hours=2)))
    return json.dumps({"Version": 1, "SecretAccessKey": new_key(), "Expiration": moment.isoformat()}, indent=2)


def compact(value):
    return json.dumps(json.loads(value), separators=(",", ":")) if value.startswith("{") else value


def test_the_server_gets_the_value_and_the_session_does_not(common, vault, secure):
    result = common.sh(f"{CALL} >/dev/null; {grep_for(vault.key)}", *vault.option(), env=secure.trust)
    assert (result.stdout, result.stderr) == ("", "")
    assert bearers(secure) == [vault.key]
    assert vault.runs == 1
    assert vault.key not in json.dumps(records(common.user))
    assert "COPY=" in common.sh(grep_for(vault.key), "--env", "COPY", env={"COPY": vault.key}).stdout


def test_the_words_reach_it_as_they_are_and_it_starts_outside_the_project(common, vault):
    vault.does('{ pwd; id -un; printf "[%s]" "$@"; } >"$here/seen"; echo value')
    common.run("true", options=vault.option("-x", "a b", "-x", "", "$(id)", "*", "~/notes"), check=True)
    assert (vault.folder / "seen").read_text() == f"/\nalice\n[-x][a b][-x][][$(id)][*][{common.user.home}/notes]"


def test_it_does_not_take_the_sessions_input(common, vault):
    vault.does("cat >/dev/null; echo value")
    assert common.run("cat", options=vault.option(), input="for the session").stdout == "for the session"


@pytest.mark.skipif(not (CLIENTS / "gh").exists(), reason="needs the real gh in build/tools/clients")
def test_the_real_gh_gives_its_token(newcomer, secure):
    token = new_key("gho_")
    newcomer.write(".config/gh/hosts.yml", f"github.com:\n    user: vera\n    oauth_token: {token}\n", 0o600)
    newcomer.write(".config/gh/config.yml", 'version: "1"\n')
    option = policy_option(newcomer, secrets={"KEY": {"url": API, "command": ["gh", "auth", "token"]}})
    variables = {**secure.trust, "PATH": f"/usr/local/bin:/usr/bin:/bin:{CLIENTS}"}
    result = newcomer.project().sh(f"{CALL} >/dev/null; {grep_for(token)}", *option, env=variables, check=True)
    assert result.stdout == ""
    assert bearers(secure) == [token]


def test_a_later_layer_replaces_the_command(common, vault, secure):
    later = policy_option(common.user, secrets={"KEY": {"command": ["echo", "the-later-value"]}})
    common.sh(CALL, *vault.option(), *later, env=secure.trust)
    assert bearers(secure) == ["the-later-value"]
    assert vault.runs == 0
    rows = common.json("policy", "show", *vault.option(), *later)
    assert [row["value"] for row in rows if row["key"] == "secrets.KEY.command"] == [["echo", "the-later-value"]]


def test_the_callers_variable_comes_first_and_is_never_renewed(common, vault, secure):
    accept_only(secure, vault.key.__eq__)
    result = common.sh(CALL, *vault.option(), env={**secure.trust, "KEY": "exported"})
    assert result.stdout == "who?\n"
    assert bearers(secure) == ["exported"]
    assert vault.runs == 0


def test_the_store_comes_after_ones_own_command_and_before_a_presets(newcomer, secure):
    project, vault = newcomer.project(), Vault(newcomer)
    newcomer.write(".config/sandvault/presets/vault.json", json.dumps({"secrets": vault.secrets()}))
    project.sh(CALL, "--preset", "vault", env=secure.trust)
    newcomer.sv("secret", "set", "KEY", "--url", API, input="stored", check=True)
    project.sh(CALL, "--preset", "vault", env=secure.trust)
    project.sh(CALL, *vault.option(), env=secure.trust)
    project.sh(CALL, *vault.option(), *policy_option(newcomer, secrets={"KEY": {"command": []}}), env=secure.trust)
    assert bearers(secure) == [vault.key, "stored", vault.key, "stored"]


@pytest.mark.parametrize("words", [("run", "--offline", "--", "true"), ("policy", "show"), ("why", "api.test")])
def test_it_does_not_run_where_no_value_is_needed(common, vault, words):
    result = common.sv(words[0], *words[1:2], *vault.option(), *words[2:])
    assert result.stderr == ""
    assert vault.runs == 0


FAILURES = {
    "status": ('cat "$here/value"; cat "$here/value" >&2; exit 3', "vault failed with status 3"),
    "nothing": ("echo", "it printed nothing"),
    "lines": ('cat "$here/value"; echo user: me', "it printed several lines"),
    "control": ("printf 'a\\033b'", "holds a line break or a control"),
    "binary": ("printf 'a\\0b'", "is not text"),
    "long": ("head -c 20000 /dev/zero | tr '\\0' x", "1 to 16384 bytes"),
    "endless": ('yes "$(cat "$here/value")"', "printed over 65536 bytes"),
}


@pytest.mark.parametrize(("script", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_failure_stops_the_start_with_the_cause_and_none_of_the_output(common, vault, script, cause):
    vault.does(script)
    result = common.sh("echo started", *vault.option())
    assert (result.returncode, result.stdout) == (125, "")
    assert "secrets.KEY" in result.stderr
    assert cause in result.stderr
    assert vault.key not in result.stderr


@same_on_macos
def test_a_command_that_hangs_is_killed_with_its_children(common, vault):
    vault.does("sleep 987")
    result = common.run("true", options=vault.option())
    assert "vault did not end within 30 seconds" in result.stderr
    wait_for(lambda: "sleep 987" not in [process[3] for process in processes()], "the child's end")


def test_an_agent_that_it_leaves_running_does_not_hold_up_the_start(common, vault):
    vault.does('(until [ -e "$here/done" ]; do sleep 0.1; done) & echo value')
    result = common.sh("echo started", *vault.option())
    (vault.folder / "done").touch()
    assert result.stdout == "started\n"


@pytest.mark.parametrize(("command", "cause"), [(["no-such-vault"], "was not found"), (["false"], "with status 1")])
def test_a_presets_secret_is_left_out_with_a_warning(newcomer, command, cause):
    preset = {"secrets": {"KEY": {"url": API, "command": command}}}
    newcomer.write(".config/sandvault/presets/vault.json", json.dumps(preset))
    result = newcomer.project().sh("echo ${KEY-unset}", "--preset", "vault")
    assert (result.returncode, result.stdout) == (0, "unset\n")
    assert "the secret KEY" in result.stderr
    assert cause in result.stderr


BAD_KEYS = {
    "text": ({"url": API, "command": "gh auth token"}, "must be a list of words"),
    "number": ({"url": API, "command": ["pass", 1]}, "word 2 must be text"),
    "relative": ({"url": API, "command": ["./key.sh"]}, "is a relative path"),
    "many": ({"url": API, "command": ["echo"] * 65}, "limit of 64 words"),
    "no url": ({"command": ["echo", "x"]}, 'needs a "url"'),
    "both": ({"url": API, "command": ["echo", "x"], "file": ".env"}, 'both a "command" and a "file"'),
}


@pytest.mark.parametrize(("secret", "cause"), BAD_KEYS.values(), ids=BAD_KEYS)
def test_a_bad_key_is_refused_with_the_fix(common, secret, cause):
    result = common.run("true", options=policy_option(common.user, secrets={"KEY": secret}))
    assert result.returncode == 125
    assert cause in result.stderr


@pytest.mark.parametrize("form", ["{}", "sh {}", "sh {relative}", "env X={} true", "true --config={}", "key.sh"])
def test_nothing_in_the_project_is_run(project, vault, form):
    def start_with(folder):
        script = project.user.write(folder / "key.sh", f"#!/bin/sh\necho >>{vault.folder}/runs; echo value\n", 0o755)
        command = form.format(script, relative=str(script)[1:]).split()
        option = policy_option(project.user, secrets={"KEY": {"url": API, "command": command}})
        return project.run("true", options=option, env={"PATH": f"{folder}:/usr/local/bin:/usr/bin:/bin"})

    refused = start_with(project.path)
    assert refused.returncode == 125
    assert "an agent could have written" in refused.stderr
    assert vault.runs == 0
    assert "an agent could have written" not in start_with(vault.folder).stderr


def test_a_projects_command_needs_trust_which_says_what_it_starts(project, vault):
    project.write(".sandvault.json", json.dumps({"secrets": vault.secrets("read", "my key")}))
    assert "is not trusted" in project.run("true").stderr
    assert vault.runs == 0
    shown = project.sv("policy", "trust", "--yes", check=True).stdout
    assert f"secrets.KEY.command starts a program outside the sandbox, as you: {vault.program} read 'my key'" in shown
    project.run("true", check=True)
    assert vault.runs == 1


def test_the_ceiling_can_fix_the_command_or_forbid_one(common, vault, secure):
    with ceiling(secrets={"KEY": {"command": []}}):
        refused = common.run("true", options=vault.option())
    assert "ceiling" in refused.stderr
    assert vault.runs == 0
    with ceiling(secrets=vault.secrets()):
        common.sh(CALL, *policy_option(common.user, secrets={"KEY": {}}), env=secure.trust)
    assert bearers(secure) == [vault.key]


@pytest.mark.parametrize("key", ["command", "file"])
def test_a_tool_is_told_why_it_cannot_have_one(project, vault, key):
    secrets = vault.secrets() if key == "command" else {"KEY": {"url": API, "file": ".env"}}
    manifests.write(project, {"ask": manifests.script("true", policy={"secrets": secrets})})
    checked = project.sv("tool", "check")
    assert checked.returncode == 1
    assert f'a tool cannot have a "{key}"' in checked.stdout + checked.stderr


def test_a_tool_does_not_run_the_projects_command(project, vault):
    manifests.install(project, {"show": manifests.script("echo ${KEY-unset}")}, secrets=vault.secrets())
    assert manifests.call(project, "show")["stdout"] == "unset\n"
    assert vault.runs == 0


def test_it_can_ask_on_the_terminal_at_the_start(common, vault, secure):
    vault.does('printf "Master password: " >&2; stty -echo; read -r password; echo "unlocked-by-$password"')
    with common.terminal("sandvault", "run", *vault.option(), "--", "sh", "-c", CALL, env=secure.trust) as terminal:
        terminal.expect("Master password: ")
        wait_for(lambda: not termios.tcgetattr(terminal.slave)[3] & termios.ECHO, "the echo's end")
        terminal.send("sesame\n")
        assert terminal.wait() == 0
        assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO
    assert bearers(secure) == ["unlocked-by-sesame"]


def test_many_refusals_at_once_cause_one_run_and_every_request_succeeds(common, vault, secure):
    second = new_key()
    accept_only(secure, second.__eq__)
    script = f"read _; for i in $(seq 20); do {CALL} & done; wait"
    with common.session(script, *vault.option(), env=secure.trust) as session:
        vault.holds(second)
        vault.does('sleep 0.5; cat "$here/value"')
        output, _ = session.communicate("\n")
    assert output == "ok\n" * 20
    assert vault.runs == 2
    [record] = records(common.user, "--session", session.id, "--event", "secret.renewed")
    assert (record["secret"], record["after"], record["outcome"]) == ("KEY", "refusal", "changed")


def test_an_agent_cannot_make_it_run_without_limit(common, vault, secure):
    vault.does("head -c 12 /dev/urandom | od -An -tx1 | tr -d ' '")
    accept_only(secure, lambda key: False)
    result = common.sh(f"for i in $(seq 12); do {CALL}; done", *vault.option(), env=secure.trust)
    assert result.stdout == "who?\n" * 12
    assert vault.runs == 1 + 3


@pytest.mark.parametrize("make", [jwt, aws_credentials])
@same_on_macos
def test_a_value_that_says_when_it_expires_is_renewed_by_then(common, vault, secure, make):
    common.run("true", check=True)
    expiry = int(time.time()) + 8
    first = vault.holds(make(expiry))
    with common.session(ON_DEMAND, *vault.option(), env=secure.trust) as session:
        second = vault.holds(make(expiry + 3600))
        ask(session)
        time.sleep(expiry - 1 - time.time())
        ask(session)
        ask(session)
    assert bearers(secure) == [compact(first), compact(second), compact(second)]
    assert vault.runs == 2


def test_an_expired_value_that_cannot_be_renewed_is_not_sent(common, vault, secure):
    expiry = int(time.time()) + 3
    vault.holds(jwt(expiry))
    with common.session(ON_DEMAND, *vault.option(), env=secure.trust) as session:
        vault.does("exit 4")
        time.sleep(max(0, expiry + 0.2 - time.time()))
        assert "it has expired, and cannot be renewed: vault failed with status 4" in ask(session)
        assert "the secret KEY cannot be renewed" in session.stderr.readline()
        assert secure.requests == []
        vault.does("echo mended")
        ask(session)
    assert bearers(secure) == ["mended"]


def test_the_terminal_stays_the_sessions_while_it_runs_again(common, vault, secure):
    accept_only(secure, "second".__eq__)
    script = f"echo ready; read _; {CALL} & read word; echo got-$word; wait"
    with common.terminal("sandvault", "run", *vault.option(), "--", "sh", "-c", script, env=secure.trust) as terminal:
        terminal.expect("ready")
        vault.does('echo noise >&2; echo noise >/dev/tty; until [ -e "$here/go" ]; do sleep 0.05; done; echo second')
        terminal.send("\n")
        wait_for(lambda: vault.runs == 2, "the second run")
        terminal.send("typed\n")
        terminal.expect("got-typed")
        (vault.folder / "go").touch()
        terminal.expect("ok")
        assert "noise" not in terminal.text


def test_a_run_that_is_under_way_ends_with_the_session(common, vault, secure):
    accept_only(secure, lambda key: False)
    with common.session(f"read _; {CALL} >/dev/null 2>&1 & read _", *vault.option(), env=secure.trust) as session:
        vault.does("sleep 986")
        session.stdin.write("\n")
        session.stdin.flush()
        wait_for(lambda: "sleep 986" in [process[3] for process in processes()], "the second run")
        session.communicate("\n", timeout=20)
    wait_for(lambda: "sleep 986" not in [process[3] for process in processes()], "its end")


def test_a_detached_session_renews_too(project, vault, secure):
    accept_only(secure, "second".__eq__)
    script = f"until [ -e go ]; do sleep 0.05; done; {CALL} >answer"
    project.sh(script, "--detach", *vault.option(), env=secure.trust, check=True)
    vault.holds("second")
    project.write("go", "")
    wait_for(lambda: (project / "answer").exists() and (project / "answer").read_text(), "the answer")
    assert bearers(secure) == [vault.key, "second"]


@needs_namespaces("a root of its own, which can be searched whole")
def test_a_renewed_value_is_in_no_file_inside(common, vault, secure):
    second = new_key()
    accept_only(secure, second.__eq__)
    with common.session(f"read _; {CALL}; {search_for(second)}", *vault.option(), env=secure.trust) as session:
        vault.holds(second)
        assert session.communicate("\n")[0] == "ok\n" + NOTHING_FOUND
