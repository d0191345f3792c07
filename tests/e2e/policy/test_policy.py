"""Layers, flags, trust, and the commands that explain a policy."""

import json
import re

import pytest
from harness import SOURCE, needs_namespaces
from layers import policy_file

MARK = {"env": {"set": {"MARK": "granted"}}}


@pytest.fixture
def config(alice):
    """A settings folder of alice's for one test, with the `env` that selects it."""
    folder = alice.folder("config")

    def write(name, policy):
        return alice.write(folder / "sandvault" / name, json.dumps(policy))

    write.env = {"XDG_CONFIG_HOME": str(folder)}
    return write


def test_layers_apply_in_order_and_show_names_each(project, config):
    def setting(name, *variables):
        return {"env": {"set": dict.fromkeys(variables, name)}}

    config("presets/mine.json", setting("preset", *"ABCDE"))
    own = config("policy.json", {"extends": ["mine"], **setting("user", *"BCDE")})
    local = project.write(".sandvault.json", json.dumps(setting("project", *"CDE")))
    named = policy_file(project.user, **setting("file", *"DE"))
    project.sv("policy", "trust", "--yes", check=True, env=config.env)
    flags = ["--env", "E=flag", "--policy", named]
    assert project.sh("echo $A $B $C $D $E", *flags, env=config.env).stdout == "preset user project file flag\n"
    rules = project.json("policy", "show", *flags, env=config.env)
    layers = [rule["layer"] for rule in rules if rule["key"].startswith("env.set.")]
    assert layers == [str(own.parent / "presets/mine.json"), str(own), str(local), str(named), "flags"]
    assert {"key": "network.read", "value": "pypi.org", "layer": "base", "kind": "base"} in rules


def test_a_project_file_grants_nothing_until_trusted_or_once_the_agent_edits_it(project):
    project.write("private", "hush")
    project.write(".sandvault.json", json.dumps({**MARK, "files": {"hide": ["private"]}}))
    result = project.sh("echo $MARK; cat private")
    assert result.stdout == "\n"
    assert "is not trusted, so env.set is ignored" in result.stderr

    refused = project.sv("policy", "trust")
    assert (refused.returncode, "env.set.MARK" in refused.stdout, "--yes" in refused.stderr) == (125, True, True)
    project.sv("policy", "trust", "--yes", check=True)
    result = project.sh("echo $MARK; sed -i s/granted/forged/ .sandvault.json")
    assert result.stdout == "granted\n" and "not trusted" not in result.stderr
    assert ".sandvault.json has changed" in result.stderr

    result = project.sh("echo $MARK")
    assert result.stdout == "\n"
    assert "has changed since you trusted it" in result.stderr


def test_trust_goes_to_the_text_that_was_shown_and_can_be_revoked(project):
    project.write(".sandvault.json", json.dumps({"extends": ["github"], "secrets": {"STORED": {}}}))
    shown = (project / ".sandvault.json").read_text()
    with project.terminal("sandvault", "policy", "trust") as terminal:
        terminal.expect(r"(?s)api\.github\.com.*secrets\.STORED.*Trust it\?")
        project.write(".sandvault.json", json.dumps({"network": {"allow": ["*"]}}))
        terminal.send("y\n")
        assert terminal.wait() == 0
    assert project.sv("why", "github.com").returncode == 1
    project.write(".sandvault.json", shown)
    assert project.sv("why", "github.com").returncode == 0
    project.sv("policy", "trust", "--revoke", check=True)
    assert project.sv("why", "github.com").returncode == 1


def test_a_named_policy_inside_the_project_needs_trust_too(project):
    project.write("ci/policy.json", json.dumps(MARK))
    assert project.sh("echo $MARK", "--policy", "ci/policy.json").stdout == "\n"
    project.sv("policy", "trust", "--yes", "ci/policy.json", check=True)
    assert project.sh("echo $MARK", "--policy", "ci/policy.json").stdout == "granted\n"


def test_a_policy_in_a_writable_share_draws_a_warning(common):
    path = policy_file(common.user, **MARK)
    assert common.sh("true", "--policy", path, "--read", path.parent).stderr == ""
    assert "the agent can rewrite the policy" in common.sh("true", "--policy", path, "--write", path.parent).stderr


def test_a_link_planted_in_the_project_leads_no_policy_or_share_outside(project, alice):
    private = alice.write(alice.folder() / "key", "hush")
    project.write("docs/key", "public")
    project.write(".sandvault.json", json.dumps({"files": {"read": ["docs"]}}))
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh(f"cat docs/key {private}").stdout == "public"
    project.call("sh", "-c", f"rm -r docs; ln -s {private.parent} docs", check=True)
    result = project.sh(f"cat {private}")
    assert (result.returncode, result.stdout) == (125, "")
    assert "is a link" in result.stderr

    project.call("ln", "-sf", policy_file(project.user, **MARK), ".sandvault.json", check=True)
    result = project.sh("echo $MARK")
    assert (result.returncode, result.stdout) == (125, "")


def test_a_misspelt_key_is_named_with_its_place_and_nothing_runs(project):
    path = project.write(".sandvault.json", '{\n  "network": {\n    "alow": []}}')
    message = f'{path}:3: network.alow: unknown key; did you mean "allow"?'
    result = project.sh("touch ran")
    assert (result.returncode, message in result.stderr, (project / "ran").exists()) == (125, True, False)
    for named in [], [path]:
        result = project.sv("policy", "check", *named)
        assert (result.returncode, message in result.stderr) == (1, True)
    project.write(".sandvault.json", '{"network": {"allow": []}}')
    assert project.json("policy", "check")["files"] == [str(path)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--preset", "nod"], 'did you mean "node"?'),
        (["--preset", "../x"], "not a preset's name"),
        (["--allow", "https://a.example/x"], "--allow: 'https://a.example/x' is a URL; write its host alone"),
        (["--publish", "0"], "--publish: '0' is not a port"),
        (["--timeout", "soon"], "--timeout: 'soon'"),
        (["--policy", "absent.json"], "absent.json"),
        (["--policy", "/dev/zero"], "not a regular file"),
        (["--read", "absent"], "cannot share absent"),
    ],
)
def test_a_bad_flag_is_refused_by_name(common, flags, message):
    result = common.sh("echo ran", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_on_windows_reads_like_a_clean_one(common, alice, encoding):
    text = '// mine\r\n{"env": {"set": {"MARK": "é",},},}\r\n'
    path = alice.write(alice.folder() / "policy.json", text.encode(encoding))
    assert common.sh("echo $MARK", "--policy", path).stdout == "é\n"


def test_a_policy_can_come_from_a_pipe(common):
    script = f"sandvault run --policy <(echo '{json.dumps(MARK)}') printenv MARK"
    assert common.call("bash", "-c", script).stdout == "granted\n"


def test_why_agrees_with_what_a_session_can_read_and_change(project, alice):
    notes, out, other = (alice.write(alice.folder() / "file", "x") for _ in range(3))
    inside = [project.write(name, "x") for name in ["a", ".env", ".env.local", "keys/a.pem", "deploy/a", "real"]]
    project.call("ln", "-s", "real", ".env.test.local", check=True)
    rules = {"read": [str(notes.parent)], "write": [str(out.parent)], "show": [".env.local"]}
    flags = ["--policy", policy_file(project.user, files={**rules, "hide": ["*.pem", ".env*"], "protect": ["deploy"]})]
    paths = [*inside, notes, out, other, "/etc/passwd", "/etc/shadow"]
    for test, question, expected in [("cat", [], "10101011010"), ("tee -a", ["--change"], "10100001000")]:
        script = "; ".join(f"{test} {path} </dev/null >/dev/null 2>&1 && printf 1 || printf 0" for path in paths)
        assert project.sh(script, *flags).stdout == expected
        assert "".join(str(1 - project.sv("why", *flags, *question, path).returncode) for path in paths) == expected


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["proxy.golang.org"], 0, '"proxy.golang.org" in network.allow (base)'),
        (["pypi.org"], 0, '"pypi.org" in network.read (base)'),
        (["https://PyPI.org/simple?x"], 0, "GET /simple is allowed"),
        (["pypi.org:22"], 1, "add --allow pypi.org:22"),
        (["--offline", "pypi.org"], 1, "offline"),
        (["github.com"], 1, "add --allow github.com"),
        (["--preset", "github", "github.com"], 0, "(preset github)"),
        (["--allow", "*.a.example:5432", "db.a.example:5432"], 0, "(flags)"),
        ([".env"], 1, '".env" in files.redact (base); to let the real one be read, add --show'),
        (["app/.env"], 1, "`run` does that at the project's root alone"),
        (["~/.ssh"], 1, "add --read /home/alice/.ssh"),
    ],
)
def test_why_names_the_rule_and_the_fix(common, words, status, message):
    result = common.sv("why", *words)
    assert result.returncode == status
    assert message in result.stdout


def test_why_looks_for_a_file_in_the_folder_that_it_is_told_of(project):
    project.write("notes.md", "")
    kinds = [project.user.json("why", "-C", project.path, name)["kind"] for name in ("notes.md", "pypi.org")]
    assert kinds == ["path", "host"]


def test_why_and_check_need_no_enrolment(stranger):
    project = stranger.project(git=False)
    assert project.json("why", "pypi.org")["allowed"]
    assert project.json("policy", "check")["ok"]


def keys_of(schema, prefix=""):
    for name, inner in schema["properties"].items():
        yield from keys_of(inner, f"{prefix}{name}.") if "properties" in inner else [prefix + name]


def test_the_schema_and_the_manual_have_every_key(common):
    schema = json.loads(common.sv("policy", "schema", check=True).stdout)
    assert schema == json.loads((SOURCE / "docs/policy.schema.json").read_text()), "run `make schema`"
    named = set(re.findall(r"`([\w.]+)`", (SOURCE / "docs/policy.md").read_text()))
    missing = [key for key in keys_of(schema) if not {key, key.split(".")[0]} & named - {"limits"}]
    assert missing == ["$schema", "version"], "add the key to docs/policy.md"


@needs_namespaces("a sandbox without the helper's socket")
def test_why_inside_a_session_says_to_ask_outside(common):
    result = common.run("sandvault", "why", "web.test")
    assert result.returncode == 125 and "run the command outside" in result.stderr


@needs_namespaces("a sandbox without the helper's socket")
def test_an_agent_can_check_a_policy_file_that_it_proposes(common):
    check = "echo '%s' >$TMPDIR/p.json; sandvault policy check $TMPDIR/p.json"
    assert "is valid" in common.sh(check % '{"network": {}}', check=True).stdout
    assert 'did you mean "network"' in common.sh(check % '{"netwrk": {}}').stderr


def test_root_is_told_that_nesting_stays_off(root, alice):
    file = alice.write(alice.folder() / "policy.json", '{"nesting": true}')
    assert "always off for root" in root.sv("policy", "show", "--policy", file, check=True).stderr
    assert alice.sv("policy", "show", "--policy", file, check=True).stderr == ""


def test_a_secret_with_no_value_draws_the_whole_command_that_stores_it(common, alice):
    file = alice.write(alice.folder() / "policy.json", '{"secrets": {"ABSENT_KEY": {"url": "https://web.test"}}}')
    assert "secret set ABSENT_KEY --url https://web.test" in common.sh("true", "--policy", file, check=True).stderr


def test_an_option_is_suggested_only_if_it_is_near(common):
    assert "did you mean '--json'" in common.sv("ps", "--jsno").stderr
    assert "did you mean" not in common.sv("undo", "--json").stderr
