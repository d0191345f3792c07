import json
import os

import pytest
from harness import PATIENCE, temporary_file, wait_for
from layers import ceiling
from manifests import SEARCH, answer_of, call, code, install, script, tool, write

TEXT = {"type": "string"}
WORDS = ["/usr/bin/printf", "[%s]"]
TOKEN = "ghp_" + "a1B2" * 9
COUNTED = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TOOLS = {
    "search": SEARCH,
    "words": tool(
        *WORDS,
        "{one}",
        "--flag={joined}",
        "{many}",
        "{mode}",
        properties={
            "one": TEXT,
            "joined": TEXT,
            "many": {"type": "array", "items": TEXT, "maxItems": 3},
            "mode": {"enum": ["fast", "slow"], "default": "fast"},
        },
    ),
    "match": tool("/usr/bin/grep", "-e", "{text}", "--", "{file}", properties={"text": TEXT, "file": TEXT}),
    "read": tool("/bin/cat", "{path}", properties={"path": TEXT}, paths=["path"]),
    "named": tool(*WORDS, "{name}", properties={"name": {"pattern": "[a-z]+\\.txt$"}}),
    "where": script("pwd; echo $XDG_CACHE_HOME"),
    "env": tool("/usr/bin/env", policy={"env": {"pass": ["AWS_SECRET_ACCESS_KEY", "db_password", "WANTED"]}}),
    "fail": script("echo out; echo err >&2; exit 3"),
    "touch": script("touch made"),
    "touch-allowed": script("touch made", policy={"files": {"write": ["."]}}),
    "touch-build": script("touch build/made; touch stray", policy={"files": {"write": ["build"]}}),
    "slow": script("sleep 30", timeout="200ms"),
    "slow-idempotent": script("sleep 30", timeout="200ms", idempotent=True),
    "leak": tool("/bin/cat", "token.txt"),
    "leak-at-cut": tool("/bin/cat", "token.txt", output=20),
    "typed": tool("/bin/echo", "{text}", properties={"text": TEXT}, output_schema=COUNTED),
    "hog": tool(
        "/usr/bin/python3",
        "-c",
        "import time; x = b'x' * (150 << 20); time.sleep(9)",
        policy={"limits": {"memory": "48M"}},
    ),
    "outer": script("""sandvault tool call read --input '{"path": "src/a.txt"}'"""),
    "recurse": script(
        "echo level >>levels; "
        "env -i AGENT_ROOT=$AGENT_ROOT SANDVAULT_SESSION=0 $(command -v sandvault) tool call recurse",
        policy={"files": {"write": ["."]}},
    ),
    "odd": {**SEARCH, "input": {"type": "object", "oneOf": []}},
}


@pytest.fixture(scope="module")
def kit(alice):
    project = alice.project()
    project.write("src/a.txt", "one --version two\n")
    project.write("token.txt", f"the key is {TOKEN}\n")
    project.write("-n", "dashed\n")
    project.write("build/keep", "")
    return install(project, TOOLS, workflow={"depth": 3}, env={"pass": ["SSH_AUTH_SOCK", "EDITOR"]})


def test_a_tool_runs_and_answers_in_json(kit):
    answer = call(kit, "search", {"text": "two", "path": "src"})
    assert (answer["ok"], answer["exit"], answer["truncated"]) == (True, 0, False)
    assert answer["stdout"] == "src/a.txt:1:one --version two\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_input_is_read_as_windows_saves_it(kit, encoding):
    path = kit.write("input.json", "")
    path.write_bytes('{"one":\r\n"é"}\r\n'.encode(encoding))
    assert answer_of(kit.sv("tool", "call", "words", "--input", f"@{path}"))["stdout"] == "[é][fast]"


def test_the_list_has_each_usable_tool_and_names_the_one_that_is_not(kit):
    result = kit.sv("tool", "list", "--json")
    rows = {row["name"]: row for row in json.loads(result.stdout)}
    assert rows.keys() == TOOLS.keys() - {"odd"}
    assert rows["search"]["input"] == SEARCH["input"]
    assert "input.oneOf: unsupported keyword" in result.stderr
    assert "unsupported keyword" in call(kit, "odd")["error"]["message"]


def test_each_value_stays_one_argument_and_no_shell_reads_it(kit):
    hostile = "a b; $(id) `id` * 'q' \"q\"\n{joined}"
    answer = call(kit, "words", {"one": hostile, "joined": "-x y", "many": ["p q", ""]})
    assert answer["stdout"] == f"[{hostile}][--flag=-x y][p q][][fast]"
    assert call(kit, "words")["stdout"] == "[fast]"
    assert call(kit, "named", {"name": "a b.txt"})["stdout"] == "[a b.txt]"


def test_a_value_cannot_become_an_option(kit):
    assert code(call(kit, "words", {"one": "--version"})) == "INVALID_INPUT"
    assert code(call(kit, "words", {"many": ["fine", "-v"]})) == "INVALID_INPUT"
    assert "one --version two" in call(kit, "search", {"text": "--version", "path": "src"})["stdout"]
    assert call(kit, "read", {"path": "-n"})["stdout"] == "dashed\n"


def test_dashes_that_an_option_would_take_for_its_missing_value_end_no_options(kit):
    assert call(kit, "match", {"text": "dash", "file": "-n"})["stdout"] == "dashed\n"
    assert code(call(kit, "match", {"file": "--version"})) == "INVALID_INPUT"


@pytest.mark.parametrize(
    ("name", "given", "complaint"),
    [
        ("search", {"text": "x"}, "input.path is required"),
        ("search", {"text": 1, "path": "."}, "input.text must be of type"),
        ("search", [], "must be a JSON object"),
        ("words", {"mode": "medium"}, "must be one of"),
        ("words", {"many": list("abcd")}, "at most 3"),
        ("words", {"one": "x" * 70000}, "over the limit"),
        ("words", {"one": "x" * (2 << 20)}, "over the limit"),
        ("words", {"one": "a\0b"}, "NUL"),
        ("words", {"one": 2**64}, "does not fit 64 bits"),
        ("named", {"name": "x"}, "input.name must match"),
        ("named", {"name": "x" * 900000}, "takes too long to match"),
        ("serach", {}, "did you mean 'search'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_refused_with_its_cause(kit, name, given, complaint):
    answer = call(kit, name, given)
    assert (code(answer), answer["error"]["retryable"]) == ("INVALID_INPUT", False)
    assert complaint in answer["error"]["message"]


@pytest.mark.parametrize(
    "words",
    [
        ["tool", "call"],
        ["tool", "call", "read", "--input", "{"],
        ["tool", "call", "read", "--bogus"],
        ["run", "--json"],
        ["run", "--json", "--memory", "lots", "true"],
    ],
    ids=" ".join,
)
def test_a_wrong_command_line_is_answered_in_json_too(kit, words):
    assert code(answer_of(kit.sv(*words))) == "INVALID_INPUT"


def test_the_project_is_read_only_unless_the_tools_policy_says_otherwise(kit):
    assert "cannot touch" in call(kit, "touch")["stderr"]
    assert code(call(kit, "touch-allowed", {}, "--read-only")) == "TOOL_FAILED"
    call(kit, "touch-build")
    assert [(kit / name).exists() for name in ("made", "stray", "build/made")] == [False, False, True]
    assert call(kit, "touch-allowed")["ok"]
    assert (kit / "made").exists()


def test_the_working_directory_is_the_project_from_wherever_it_is_called(kit):
    directory, cache = call(kit, "where", cwd=kit / "src")["stdout"].split()
    assert directory == str(kit.path)
    assert cache.endswith("/cache")


def test_a_tool_is_confined_though_the_projects_sessions_are_not(project):
    install(project, {"touch": script("touch made")}, unconfined=True)
    assert "cannot touch" in call(project, "touch")["stderr"]
    assert "unconfined" in project.sv("policy", "show").stdout


def test_cloud_and_ssh_variables_are_never_passed(kit):
    given = dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "db_password", "SSH_AUTH_SOCK", "WANTED", "EDITOR"], "value")
    names = {line.partition("=")[0] for line in call(kit, "env", env=given)["stdout"].splitlines()}
    assert names & given.keys() == {"WANTED", "EDITOR"}


def test_a_failure_has_its_status_and_both_streams(kit):
    answer = call(kit, "fail")
    assert (code(answer), answer["exit"], answer["stdout"], answer["stderr"]) == ("TOOL_FAILED", 3, "out\n", "err\n")


@pytest.mark.parametrize(("name", "retryable"), [("slow", False), ("slow-idempotent", True)])
def test_a_timeout_is_retryable_only_if_the_tool_is_idempotent(kit, name, retryable):
    answer = call(kit, name)
    assert (code(answer), answer["exit"], answer["error"]["retryable"]) == ("TOOL_TIMEOUT", 124, retryable)


def test_a_limit_is_told_from_a_failure(kit):
    assert call(kit, "hog")["error"].items() >= {"code": "LIMIT_EXCEEDED", "limit": "memory"}.items()


def test_tokens_are_redacted_even_across_the_cut(kit):
    assert call(kit, "leak")["stdout"] == "the key is [REDACTED]\n"
    answer = call(kit, "leak-at-cut")
    assert (answer["stdout"], answer["truncated"]) == ("the key is [REDACTED]", True)


def test_redaction_changes_only_secrets_says_so_and_can_be_turned_off(kit):
    harmless = '{"secret": null, "has_password":true}'
    answer = json.loads(kit.run("echo", harmless, options=["--json"]).stdout)
    assert answer["stdout"] == harmless + "\n"
    assert "redacted" not in answer
    secret = '{"password": "a\\"b", "n": 1}'
    answer = json.loads(kit.run("echo", secret, options=["--json"]).stdout)
    assert json.loads(answer["stdout"]) == {"password": "[REDACTED]", "n": 1}
    assert answer["redacted"] is True
    answer = json.loads(kit.run("echo", secret, options=["--json", "--no-redact"]).stdout)
    assert answer["stdout"] == secret + "\n"
    assert "redacted" not in answer


def test_only_the_caller_can_turn_a_tools_redaction_off(kit):
    leak = ("tool", "call", "leak", "--no-redact")
    assert json.loads(kit.sv(*leak).stdout)["stdout"] == (kit / "token.txt").read_text()
    assert code(json.loads(kit.run("sandvault", *leak).stdout)) == "POLICY_DENIED"


def test_output_is_checked_against_its_schema(kit):
    assert call(kit, "typed", {"text": '{"count": 2}'})["output"] == {"count": 2}
    for text, complaint in [('{"count": "two"}', "output.count must be"), ("plain", "not JSON")]:
        answer = call(kit, "typed", {"text": text})
        assert code(answer) == "TOOL_FAILED"
        assert complaint in answer["error"]["message"]


def test_a_manifest_runs_nothing_until_it_is_trusted_as_it_stands(project):
    write(project, {"hello": script("echo hello")})
    assert code(call(project, "hello")) == "POLICY_DENIED"
    project.sv("policy", "trust", "--yes", check=True)
    assert call(project, "hello")["stdout"] == "hello\n"
    rewrite = 'sed -i s/hello\\"$/changed\\"/ .sandvault.json; sandvault tool call hello'
    assert code(answer_of(project.sh(rewrite))) == "POLICY_DENIED"


def test_a_tool_cannot_rise_above_the_ceiling(kit):
    with ceiling(files={"write": []}):
        assert code(call(kit, "touch-allowed")) == "POLICY_DENIED"
        assert call(kit, "where")["ok"]


def test_tools_are_listed_and_called_from_inside_a_sandbox(kit):
    assert "search" in kit.run("sandvault", "tool", "list").stdout
    assert json.loads(call(kit, "outer")["stdout"])["stdout"] == "one --version two\n"


def test_a_session_still_calls_tools_after_an_upgrade_has_replaced_its_program(kit):
    program = kit.user.mkdir("own-bin") / "sandvault"
    put_in_place = ["install", "/usr/local/bin/sandvault", program]
    kit.call(*put_in_place, check=True)
    with kit.session("read _; sandvault tool call outer", env={"PATH": f"{program.parent}:/usr/bin:/bin"}) as session:
        kit.call(*put_in_place, check=True)
        assert os.readlink(f"/proc/{session.pid}/exe") == f"{program} (deleted)"
        answer = json.loads(session.communicate("\n", PATIENCE)[0])
    assert answer["ok"], answer


def test_a_read_only_session_cannot_write_through_a_tool(kit):
    words = ["sandvault", "tool", "call", "touch-allowed"]
    assert answer_of(kit.run(*words))["ok"]
    (kit / "made").unlink()
    assert "cannot touch" in answer_of(kit.run(*words, options=["--read-only"]))["stderr"]
    assert not (kit / "made").exists()


@pytest.mark.parametrize("options", [[], ["--ephemeral"]], ids=["lasting", "ephemeral"])
def test_a_tool_that_clears_its_environment_cannot_reset_the_depth(kit, options):
    kit.write("levels", "")
    assert code(call(kit, "recurse", {}, *options)) == "DEPTH_EXCEEDED"
    assert (kit / "levels").read_text() == "level\n" * 3


def test_the_fuse_ends_a_workflow_whose_every_call_is_within_its_timeout(project):
    steps = "for n in $(seq 100); do sandvault tool call step >/dev/null || exit; done"
    install(project, {"step": script("sleep 0.1"), "steps": script(steps)}, workflow={"fuse": "700ms"})
    answer = call(project, "steps")
    assert (code(answer), answer["error"]["retryable"]) == ("FUSE_BLOWN", False)
    late = project.sh("sandvault tool call step >/dev/null; sleep 0.7; sandvault tool call step")
    assert code(answer_of(late)) == "FUSE_BLOWN"
    wait_for(lambda: not project.json("ps"))


def test_a_nested_call_ends_with_the_one_that_asked(project):
    install(project, {"long": script("sleep 100", timeout="100s")})
    with project.session("sandvault tool call long & read _; kill $!; read _") as session:
        wait_for(lambda: len(project.json("ps")) == 2)
        print(file=session.stdin, flush=True)
        wait_for(lambda: len(project.json("ps")) == 1)


def test_each_call_is_in_the_audit_log(kit):
    session = call(kit, "fail")["session"]

    def reported():
        records = map(json.loads, kit.sv("audit", "log", "--json").stdout.splitlines())
        return [each for each in records if each["event"] == "tool.call" and each.get("session") == session]

    assert wait_for(reported)[0].items() >= {"tool": "fail", "ok": False, "code": "TOOL_FAILED"}.items()


def test_run_json_answers_in_the_same_form(common):
    answer = answer_of(common.sh(r"cat; printf '\377\0' >&2; exit 4", "--json", input=f"in {TOKEN}"))
    assert (code(answer), answer["exit"]) == ("TOOL_FAILED", 4)
    assert (answer["stdout"], answer["stderr"]) == ("in [REDACTED]", "\ufffd\0")
    assert code(answer_of(common.sh("sleep 30", "--json", "--timeout", "100ms"))) == "TOOL_TIMEOUT"
    assert code(answer_of(common.sh("true", "--json", "--write", "/etc"))) == "POLICY_DENIED"


def test_run_json_keeps_the_streams_apart_on_a_terminal(common):
    with common.terminal("sandvault", "run", "--json", "sh", "-c", "cat; echo out; echo err >&2") as terminal:
        assert terminal.wait() == 0
        assert json.loads(terminal.text).items() >= {"stdout": "out\n", "stderr": "err\n"}.items()


def test_the_cap_on_sessions_is_a_limit_that_may_be_retried(common):
    with temporary_file("/etc/sandvault/helper.conf", "max_sessions = 1\n"), common.session():
        error = answer_of(common.sh("true", "--json"))["error"]
    assert error.items() >= {"code": "LIMIT_EXCEEDED", "limit": "sessions", "retryable": True}.items()
