"""`doctor --report` has what a bug report needs, and nothing that its reader should not see."""

import json
import socket

import pytest
from evidence import records, session_of
from harness import HELPER_LOG, MACOS, temporary_file, wait_for
from layers import CEILING, ceiling

# Nothing about it tells a filter that it is a secret.
PLAIN = "swordfish"
TOKEN = f"sk-ant-api03-{PLAIN}-Qx7Lm2Pv9Rt4"
ASK = "curl -s http://{}/ >/dev/null"


def report(place, **keywords):
    """Its JSON, once both forms have been searched for the secret."""
    text, as_json = (place.sv("doctor", "--report", "--quick", *form, **keywords) for form in ([], ["--json"]))
    assert text.returncode == as_json.returncode != 125
    assert PLAIN not in text.stdout + text.stderr + as_json.stdout + as_json.stderr
    assert "/home/" not in text.stdout + as_json.stdout
    return json.loads(as_json.stdout)


def test_it_has_the_versions_the_system_the_service_and_each_check(common):
    found = report(common)
    assert found["sandvault"]["version"] == found["service"]["version"] == "0.1.0"
    assert found["sandvault"]["path"] == "/usr/local/bin/sandvault"
    assert found["system"]["architecture"]
    assert found["service"]["healthy"]
    assert [row["check"] for row in found["checks"]] == [row["check"] for row in common.json("doctor", "--quick")]
    assert socket.gethostname() not in found["system"].values()


@pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
def test_on_a_mac_it_has_the_build_and_sip(alice):
    tools = alice.folder()
    alice.write(tools / "sw_vers", '#!/bin/sh\n[ "$1" = -buildVersion ] && echo 25A354 || echo 26.0\n', 0o755)
    alice.write(tools / "csrutil", "#!/bin/sh\necho System Integrity Protection status: enabled.\n", 0o755)
    system = report(alice, env={"PATH": f"{tools}:/usr/local/bin:/usr/bin:/bin"})["system"]
    assert (system["os"], system["os_build"]) == ("26.0", "25A354")
    assert system["sip"].endswith("enabled.")


def test_it_works_for_someone_who_is_not_enrolled(stranger):
    found = report(stranger)
    assert not found["service"]["healthy"]
    assert "you are not enrolled" in str(found["checks"])


def test_of_variables_and_rules_it_gives_only_names_and_counts(alice):
    project, config = alice.project(), alice.folder()
    alice.write(config / f"sandvault/presets/{PLAIN}.json", "{}")
    policy = {
        "extends": ["node", PLAIN],
        "env": {"set": {PLAIN: TOKEN}},
        "files": {"read": [str(alice.mkdir(PLAIN))], "hide": [PLAIN]},
        "network": {"allow": [f"{PLAIN}.example.com"]},
        "secrets": {PLAIN: {"url": f"https://{PLAIN}.example.com"}},
        "limits": {"time": "90m"},
    }
    alice.write(config / "sandvault/policy.json", json.dumps(policy))
    variables = {
        "XDG_CONFIG_HOME": str(config),
        "HTTPS_PROXY": f"http://ann:{PLAIN}@proxy.example.com:3128",
        "SANDVAULT_ARGS": f"--env KEY={PLAIN}",
        "SHELL": f"/opt/{PLAIN}/zsh",
        PLAIN: TOKEN,
    }
    assert PLAIN in project.sv("policy", "show", env=variables).stdout
    found = report(project, env=variables)
    assert "HTTPS_PROXY" in found["settings"]["variables_set"]
    assert found["policy"]["secrets"] == "a list of 1"
    assert "node" in found["policy"]["extends"]
    assert "limits.time" in found["policy"]


@pytest.mark.parametrize(
    "text",
    [
        f'{{"env": {{"set": {{"KEY": {PLAIN}}}}}}}',
        f'{{"env": {{"set": {{"KEY": "it\'s {PLAIN} \n',
        f'{{"env": {{"set": {{"{PLAIN}": 1}}}}}}',
        f'{{"network": {{"allow": ["https://ann:a \' {PLAIN} b@example.com"]}}}}',
        f'{{"limits": {{"time": "{PLAIN}"}}}}',
        f'{{"{PLAIN}": 1}}',
    ],
)
def test_a_broken_policy_or_ceiling_is_named_and_not_quoted(project, text):
    project.write(".sandvault.json", text)
    assert report(project)["policy"]["problem"].startswith("~/...")
    with temporary_file(CEILING, text):
        assert CEILING in report(project)["service"]["problem"]


def test_of_the_helpers_log_it_gives_the_end_in_plain_words(root, alice):
    lines = [
        "an early line\n" * 2000,
        f"sandvault-helper: cannot open /home/bob/{PLAIN}/notes: Permission denied\n",
        f"sandvault-gateway: cannot use http://ann:{PLAIN}@proxy.example.com with {TOKEN} or {PLAIN}\n",
        f"sandvault-helper: a project takes the spare account sv-{PLAIN}-601: DS Error: -14120\n",
        f"password {PLAIN}\n",
    ]
    with temporary_file(HELPER_LOG, "".join(lines)):
        shown = report(root)["helper_log"]
        HELPER_LOG.chmod(0o600)
        assert report(alice)["helper_log"] == ["(cannot be read: Permission denied)"]
    assert "sandvault-helper: cannot open /...: Permission denied" in shown
    assert any(line.endswith(": -14120") for line in shown)


def test_it_gives_your_own_denials_without_commands_or_private_names(root, project, bob):
    session_of(bob.project(), ASK.format("api.github.com"))
    script = f"{ASK.format('nodejs.org')}; {ASK.format(f'{PLAIN}.example.com')}; /usr/bin/touch /usr/{PLAIN}; : {TOKEN}"
    session = session_of(project, script)
    wait_for(lambda: len(records(project.user, "--session", session, "--event", "network.denied")) == 2)
    with project.session(f"read _ # {TOKEN}"), ceiling(env={"set": {"KEY": TOKEN}}):
        denials = report(project)["denials"]
    assert {"gateway: nodejs.org port 80", "gateway: ... port 80"} <= set(denials)
    assert "github" not in str(denials + report(root)["denials"])
    assert "gateway: api.github.com port 80" in report(bob)["denials"]


@pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
def test_of_a_denied_path_it_gives_what_is_the_systems(project):
    diary = project.user.write(f"{PLAIN}-diary", "")
    with project.session(f"while :; do cat {diary}; touch /usr/lib/{PLAIN}; sleep 0.1; done 2>/dev/null"):
        wanted = {"cat: file-read-data ~/...", "touch: file-write-create /usr/lib/..."}
        wait_for(lambda: wanted <= set(report(project)["denials"]))
