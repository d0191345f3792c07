import json
import re
from pathlib import Path

import pytest
from harness import SOURCE, processes, wait_for
from manifests import SEARCH, script, tool, write

TOKEN = "ghp_" + "a1B2" * 9
BUDGET = {"http": "5s", "fuse": "5m"}
GOOD = {**SEARCH, "example": {"text": "sample", "path": "src"}}


@pytest.fixture
def project(bob):
    """Of a user who has no templates."""
    return bob.project()


def check(project, *options):
    result = project.sv("tool", "check", "--json", *options)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    report["errors"] = [
        f"{each['subject']}: {each['message']}" for each in report["findings"] if each["level"] == "error"
    ]
    return report


def test_a_good_manifest_passes_with_no_trust_and_no_enrolment(stranger):
    project = stranger.project()
    write(project, {"search": GOOD}, workflow=BUDGET)
    result = project.sv("tool", "check", check=True)
    assert re.search(r"search +\S* +30s +5m", result.stdout)
    assert "Passed" in result.stdout


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"owner": None}, "no owner"),
        ({"timeout": None}, "no timeout"),
        ({"input": None, "paths": None}, "no schema"),
        ({"timeout": "6m"}, "longer than the fuse"),
        ({"timeout": "2s", "policy": {"network": {"allow": ["web.test"]}}}, "shorter than one request's deadline"),
        ({"command": ["grep"]}, "absolute path"),
        ({"command": ["/bin/ls", "{txet}"]}, "did you mean {text}"),
        ({"command": ["/bin/ls", "-{text}"]}, "choose the option"),
        ({"timeuot": "1s"}, 'did you mean "timeout"'),
        ({"example": {"text": 1, "path": "."}}, "example.text must be"),
        ({"policy": {"env": {"pass": ["AWS_PROFILE"]}}}, "never given to a tool"),
        ({"policy": {"netwrok": {}}}, "unknown key"),
        ({"description": f"uses {TOKEN}"}, "GitHub token"),
        ({"description": "-----BEGIN RSA PRIVATE KEY-----"}, "private key"),
        ({"command": ["/bin/cat", "certs/Signing.P12"]}, "holds a private key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_fails_the_gate_by_name(project, change, complaint):
    entry = {key: value for key, value in {**GOOD, **change}.items() if value is not None}
    write(project, {"search": entry}, workflow=BUDGET)
    report = check(project)
    assert [complaint in error for error in report["errors"]] == [True]
    assert TOKEN not in json.dumps(report)


def test_a_manifest_that_is_missing_or_malformed_fails(project):
    assert not check(project)["ok"]
    project.write(".sandvault.json", '{\n"tools": {')
    assert re.search(r"\.sandvault\.json:\d: .*closing bracket", check(project)["errors"][0])


def test_a_token_is_found_in_a_pipe_and_in_utf_16(project):
    text = f"{{\r\n// {TOKEN}\r\n}}"
    clean, wide = project.write("clean.json", "{}"), project.write("wide.json", "")
    wide.write_bytes(text.encode("utf-16"))
    piped = project.call("bash", "-c", 'sandvault tool check <(echo "$1")', "-", text)
    assert piped.returncode == 1 and "line 2 holds a credential" in piped.stdout
    for words in ([wide], [clean, "--scan", wide]):
        assert ["line 2 holds a credential" in error for error in check(project, *words)["errors"]] == [True]


@pytest.mark.parametrize(
    "contents",
    [
        f"\ufeff\n{TOKEN}\n".encode("utf-16-be"),
        f"\ufeff\udc00\0\n{TOKEN}\n".encode("utf-16-le", "surrogatepass"),
        "\ufeffnotes".encode("utf-16-le") + f"\n{TOKEN}\n".encode(),
        b"\x7fELF\0\0\xff\n\0" + TOKEN.encode() + b"\0",
    ],
    ids=["big-endian", "damaged", "appended", "binary"],
)
def test_a_token_is_found_whatever_surrounds_it(common, alice, contents):
    folder = alice.folder()
    clean, scanned = alice.write(folder / "clean.json", "{}"), alice.write(folder / "scanned", contents)
    assert ["line 2 holds a credential" in error for error in check(common, clean, "--scan", scanned)["errors"]] == [
        True
    ]


def test_a_template_is_scanned_for_tokens_and_key_stores(project):
    write(project, {"search": GOOD}, workflow=BUDGET)
    project.sh(f"cd; (seq 400000; echo {TOKEN}) >.npmrc; touch id.p12; echo 'password = input()' >a.py", check=True)
    assert check(project)["ok"]
    project.sv("template", "save", "leaky", check=True)
    errors = sorted(check(project)["errors"])
    project.sv("template", "remove", "--yes", "leaky", check=True)
    assert len(errors) == 2
    assert ".npmrc: line 400001" in errors[0]
    assert "id.p12" in errors[1]


def test_the_base_shows_what_is_new_or_widened_and_not_what_is_narrowed(project):
    old = {"search": GOOD, "tight": GOOD, "gone": GOOD}
    base = project.write("base.json", write(project, old, workflow=BUDGET).read_text())
    assert check(project, "--base", base, "--fail-on-widening")["changes"] == []
    wider = {
        **GOOD,
        "timeout": "1m",
        "paths": [],
        "input": {**GOOD["input"], "required": ["text"]},
        "policy": {"network": {"allow": ["web.test"]}, "files": {"write": ["."]}},
    }
    tight = {**GOOD, "timeout": "5s", "input": {**GOOD["input"], "additionalProperties": False}}
    write(project, {"search": wider, "tight": tight, "fresh": script("true")}, workflow={**BUDGET, "depth": 9})
    report = check(project, "--base", base)
    assert report["ok"]
    assert sorted(" ".join(row.values()) for row in report["changes"]) == [
        "(policy) widened workflow.depth goes from 4 to 9",
        'fresh new it runs ["/bin/sh", "-c", "true"]',
        "gone removed it is gone",
        "search widened files.write gains .",
        "search widened network.allow gains web.test",
        "search widened path is no longer held inside the project",
        "search widened the input schema takes more",
        "search widened timeout goes from 30s to 1m",
    ]
    assert len(check(project, "--base", base, "--fail-on-widening")["errors"]) == 7


def test_a_limit_set_above_its_default_is_a_widening_and_one_below_is_not(project):
    base = project.write("base.json", write(project, {"one": script("true")}).read_text())
    low = {"memory": "64M", "processes": 50, "output": "4K", "grace": "1s"}
    high = {"memory": "9000G", "processes": 90000, "output": "64M", "grace": "1h"}
    for limits, count in [(low, 0), (high, 8)]:
        write(project, {"one": script("true", policy={"limits": limits})}, limits=limits)
        assert [row["change"] for row in check(project, "--base", base)["changes"]] == ["widened"] * count


def test_a_misspelt_preset_draws_a_warning(project):
    write(project, {}, extends=["base", "node", "pyhton"])
    assert ['did you mean "python"' in each["message"] for each in check(project)["findings"]] == [True]


def test_a_dry_run_lowers_the_callers_limits_and_never_raises_them(project):
    own = project.user.write(project.user.folder() / "sandvault/policy.json", '{"limits": {"disk": "1M"}}')
    tools = {"fill": script("head -c 2M /dev/zero >$TMPDIR/fill"), "small": script("head -c 200K /dev/zero >$TMPDIR/x")}
    for disk, expected in [("1G", [False, True]), ("100K", [False, False])]:
        write(project, tools, limits={"disk": disk})
        result = project.sv("tool", "check", "--dry-run", "--json", env={"XDG_CONFIG_HOME": str(own.parents[1])})
        assert [row["result"] == "ok" for row in json.loads(result.stdout)["dry_runs"]] == expected


def test_a_dry_run_shows_where_each_tool_wrote_and_leaves_the_project_alone(project):
    project.write("scripts/build.sh", "echo built >out/result")
    project.write("sample/data", "kept")
    tools = {
        "search": GOOD,
        "build": tool("/bin/sh", "scripts/build.sh", policy={"files": {"write": ["out"]}}),
        "stray": script("echo gone >data; touch ~/own $TMPDIR/own", fixture="sample"),
        "broken": script("exit 3"),
        "bare": SEARCH,
    }
    write(project, tools, workflow=BUDGET)
    before = set(project.path.rglob("*"))
    report = check(project, "--dry-run")
    runs = {row["tool"]: (row["result"], row["wrote"], row["outside"]) for row in report["dry_runs"]}
    assert runs == {
        "search": ("ok", [], []),
        "build": ("ok", ["out/result"], []),
        "stray": ("STRAY_WRITE", ["data"], ["data"]),
        "broken": ("TOOL_FAILED", [], []),
    }
    assert [error.partition(":")[0] for error in report["errors"]] == ["stray", "broken", "bare"]
    assert (set(project.path.rglob("*")), (project / "sample/data").read_text()) == (before, "kept")
    assert not list(Path("/tmp").glob("sandvault-dry-run*"))


def test_a_dry_run_works_though_tmpdir_lies_in_the_project(project):
    write(project, {"search": GOOD})
    project.run("mkdir", "tmp", check=True)
    assert project.sv("tool", "check", "--dry-run", env={"TMPDIR": str(project / "tmp")}).returncode == 0


def test_an_interrupted_dry_run_leaves_no_workspace(project):
    write(project, {"long": tool("/bin/sleep", "29.5"), "next": tool("/bin/sleep", "29.5")})
    scratch = project.user.folder()
    words = ["sandvault", "tool", "check", "--dry-run"]
    with project.user.popen(*words, cwd=project.path, env={"TMPDIR": str(scratch)}) as process:
        wait_for(lambda: any(each[3] == "/bin/sleep 29.5" for each in processes()))
        assert list(scratch.iterdir())
        process.terminate()
        assert process.wait(20) == 125
    assert not list(scratch.iterdir())


def test_a_dry_run_grants_an_untrusted_manifest_nothing(project):
    secret = project.user.write(project.user.folder() / "secret", "hidden words")
    grants = {"files": {"read": [str(secret)], "write": [str(secret.parent)]}, "env": {"pass": ["PRIVATE"]}}
    write(project, {"grab": script(f"echo [$PRIVATE] >&2; cat {secret} >&2", policy=grants)}, **grants)
    result = project.sv("tool", "check", "--dry-run", env={"PRIVATE": "hidden words"})
    assert "[]" in result.stdout
    assert "hidden words" not in result.stdout
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sv("tool", "call", "grab", env={"PRIVATE": "hidden words"}).stdout.count("hidden words") == 2


def test_the_sample_workflows_step_passes_a_good_manifest_and_fails_a_bad_one(project):
    step = (SOURCE / "pkg/ci/tool-check.yml").read_text().rpartition("run: |\n")[2]
    variables = {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(project.user.folder())}
    write(project, {"search": GOOD}, workflow=BUDGET)
    assert re.search("search +new", project.call("bash", "-ec", step, env=variables, check=True).stdout)
    write(project, {"search": {**GOOD, "owner": ""}}, workflow=BUDGET)
    assert project.call("bash", "-ec", step, env=variables).returncode == 1
