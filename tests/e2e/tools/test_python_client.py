"""Each test's body runs as alice, in a Python of her own."""

import textwrap

import pytest
from harness import SOURCE, needs_namespaces
from manifests import SEARCH, install

PRELUDE = "import os, pytest\nfrom sandvault import *\n"


@pytest.fixture(scope="module")
def kit(alice):
    project = alice.project()
    project.write("hay.txt", "a needle\n")
    return install(project, {"search": SEARCH}, limits={"output": "64K"})


def run(project, body, **keywords):
    path = {"PYTHONPATH": str(SOURCE / "pkg/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    result = project.call(
        "/usr/bin/python3", "-W", "error", "-c", PRELUDE + textwrap.dedent(body), env=path, **keywords
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def test_state_lasts_between_calls_and_goes_with_the_block(kit):
    body = """
        with Sandbox() as s:
            s.files.write("deep/it's here.txt", "one\\n")
            s.run("echo two | tee -a deep/*; (while sleep 0.01; do echo alive; touch beat; done) &").check()
            assert s.files.read("deep/it's here.txt") == "one\\ntwo\\n"
            assert s.run("for n in 1 2; do rm -f beat; until [ -e beat ]; do sleep 0.01; done; done", timeout=30).ok
            assert "cannot touch" in s.run(["touch", os.getcwd() + "/made"]).stderr
        with pytest.raises(SandboxError, match="has ended"):
            s.run("true")
        with Sandbox() as other:
            assert other.run("ls -A").stdout == ""
        print(s.home)
    """
    home = run(kit, body).strip()
    assert not (kit / home).exists()
    assert kit.json("ps") == []


def test_files_keep_every_byte_whatever_the_output_limit(kit):
    body = """
        with Sandbox() as s:
            data = os.urandom(9 << 20) + b" ghp_" + b"a" * 36
            s.files.write("-blob", data)
            assert s.files.read_bytes("-blob") == data
            assert s.run("cat ./-blob").truncated
            with pytest.raises(FileNotFoundError):
                s.files.read("missing")
            with pytest.raises(OSError, match="over the limit"):
                s.files.read_bytes("/dev/zero", limit=1 << 20)
            assert s.run("cat", input="still here").stdout == "still here"
    """
    run(kit, body)


def test_output_streams_while_the_command_runs_and_calls_overlap(kit):
    body = """
        with Sandbox() as s:
            seen = []
            def release(text):
                seen.append(text)
                s.files.write("go", "")
            script = "echo first; until [ -e go ]; do sleep 0.01; done; echo last >&2"
            result = s.run(script, on_stdout=release, on_stderr=seen.append, timeout=30)
            assert (seen, result.ok, result.stdout) == (["first\\n", "last\\n"], True, "first\\n")
    """
    run(kit, body)


@needs_namespaces("a memory limit that kills one process")
def test_a_timeout_or_a_limit_ends_the_command_and_not_the_sandbox(kit):
    body = """
        with Sandbox(memory="64M") as s:
            assert s.run("sleep 30", timeout=0.1).error.code == "TOOL_TIMEOUT"
            hog = "import time; x = b'x' * (150 << 20); time.sleep(9)"
            assert s.run(["/usr/bin/python3", "-c", hog]).error.limit == "memory"
            assert s.run("kill -9 $$").error.code == "TOOL_FAILED"
            with pytest.raises(CommandError, match="status 127"):
                s.run(["no-such-program"]).check()
    """
    run(kit, body)


def test_the_projects_tools_are_called_with_their_schema(kit):
    body = """
        with Sandbox() as s:
            assert [each["name"] for each in s.tools()] == ["search"]
            assert s.tool("search", text="needle", path="hay.txt").stdout == "1:a needle\\n"
            assert s.tool("search", {"text": "needle"}).error.code == "INVALID_INPUT"
    """
    run(kit, body)


def test_a_request_that_the_server_cannot_parse_raises_and_does_not_hang(kit):
    body = """
        with Sandbox() as s:
            with pytest.raises(SandboxError, match="too big integer"):
                s.tool("search", text=2**70)
            with pytest.raises(SandboxError, match="invalid Unicode"):
                s.files.read(os.fsdecode(b"\\xff"))
            assert s.run("true").ok
    """
    run(kit, body)


def test_a_sandbox_starts_from_a_template_in_no_project_at_all(project):
    project.sh("echo saved >~/file", check=True)
    project.sv("template", "save", "for-python", check=True)
    body = """
        with Sandbox(template="for-python", env={"WHO": "me"}) as s:
            assert s.run("cat file; echo $WHO").stdout == "saved\\nme\\n"
        with pytest.raises(SandboxError, match="no template 'missing'"):
            Sandbox(template="missing")
    """
    run(project, body, cwd="/tmp")
