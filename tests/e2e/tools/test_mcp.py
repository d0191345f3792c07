import contextlib
import json
import shutil
from pathlib import Path

import pytest
from harness import SOURCE, wait_for
from layers import ceiling
from manifests import SEARCH, code, install, script

MODULES = SOURCE / "build/mcp-sdk/node_modules"
WRITES = {"files": {"write": ["."]}}
INSIDE = ["run", "sandvault", "mcp", "--shell"]
TOOLS = {
    "search": SEARCH,
    "wait": script("until [ -e go ]; do sleep 0.02; done; echo went"),
    "release": script("touch go", policy=WRITES),
    "long": script("sleep 100", timeout="100s"),
}


@pytest.fixture(scope="module")
def kit(alice):
    project = alice.project()
    project.write("hay.txt", "a needle\n")
    return install(project, TOOLS)


class Client:
    def __init__(self, process):
        self.process = process

    def send(self, method, number=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **({"id": number} if number else {})}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())


@contextlib.contextmanager
def server(project, *words):
    with project.user.popen("sandvault", *(words or ["mcp"]), cwd=project.path) as process:
        try:
            yield Client(process)
        finally:
            process.kill()


def shell(project, line, *words):
    with server(project, *words) as client:
        client.send("tools/call", 1, name="shell", arguments={"command": line})
        return client.receive()["result"]["structuredContent"]


@pytest.mark.skipif(not MODULES.exists(), reason="npm is missing, so the MCP SDK was not fetched")
def test_the_official_sdk_lists_and_calls_tools(kit):
    node = Path(shutil.which("node")).resolve()
    if node.is_relative_to("/root"):
        node = shutil.copy(node, kit.user.folder())
    seen = json.loads(
        kit.call(node, SOURCE / "tests/e2e/mcp_client.cjs", env={"NODE_PATH": str(MODULES)}, check=True).stdout
    )
    tools = {each["name"]: each for each in seen["tools"]}
    assert tools.keys() == {*TOOLS, "shell"}
    assert tools["search"]["inputSchema"] == SEARCH["input"]
    assert [tools[name]["annotations"]["readOnlyHint"] for name in ("search", "release")] == [True, False]
    assert "./hay.txt:1:a needle\n" in seen["found"]["structuredContent"]["stdout"]
    assert json.loads(seen["found"]["content"][0]["text"]) == seen["found"]["structuredContent"]
    assert (seen["found"]["isError"], seen["invalid"]["isError"]) == (False, True)
    assert seen["invalid"]["structuredContent"]["error"]["code"] == "INVALID_INPUT"
    assert seen["shell"]["structuredContent"]["stdout"].strip() == kit.info()["account"]
    assert (seen["unknown"], seen["abandoned"]) == (-32602, "cancelled")
    wait_for(lambda: not kit.json("ps"))


def test_calls_run_at_the_same_time(kit):
    with server(kit) as client:
        client.send("tools/call", 1, name="wait")
        wait_for(lambda: kit.json("ps"))
        client.send("tools/call", "two", name="release")
        results = {reply["id"]: reply["result"]["structuredContent"] for reply in (client.receive(), client.receive())}
    assert (results[1]["stdout"], results["two"]["ok"]) == ("went\n", True)


@pytest.mark.parametrize("words", [["mcp"], ["run", "sandvault", "mcp"]], ids=["outside", "inside"])
def test_cancelling_ends_the_session_and_gets_no_reply(kit, words):
    def running():
        return [row for row in kit.json("ps") if "sleep 100" in row["command"]]

    with server(kit, *words) as client:
        client.send("tools/call", 1, name="long")
        wait_for(running)
        client.send("notifications/cancelled", requestId=1)
        wait_for(lambda: not running())
        client.send("ping", 2)
        assert client.receive() == {"jsonrpc": "2.0", "id": 2, "result": {}}
    wait_for(lambda: not kit.json("ps"))


def test_a_killed_server_takes_its_calls_with_it(kit):
    with server(kit) as client:
        client.send("tools/call", 1, name="long")
        wait_for(lambda: kit.json("ps"))
    wait_for(lambda: not kit.json("ps"))


def test_there_is_no_shell_unless_it_is_asked_for_and_none_outside_a_sandbox(kit):
    with server(kit) as client:
        client.send("tools/call", 1, name="shell", arguments={"command": "touch escaped"})
        assert client.receive()["error"]["code"] == -32602
    with server(kit, "mcp", "--shell") as client:
        client.send("sandvault/run", 2, command=["touch", "escaped"])
        assert client.receive()["error"]["code"] == -32601
        client.send("tools/call", 3, name="shell", arguments={"command": "sleep 30", "timeout": 0.1})
        assert client.receive()["result"]["structuredContent"]["error"]["code"] == "TOOL_TIMEOUT"
    assert not (kit / "escaped").exists()


def test_bad_lines_get_errors_and_more_calls_than_run_at_once_are_all_answered(kit):
    search = {"name": "search", "arguments": {"text": "needle", "path": "hay.txt"}}
    calls = [json.dumps({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": search}) for n in range(40)]
    bad = ["{", "[]", '{"jsonrpc": "2.0", "id": "x", "method": "no/such"}', "x" * (9 << 20), "[" * 100000]
    replies = [
        json.loads(line) for line in kit.sv("mcp", input="\r\n".join(bad + calls), check=True).stdout.splitlines()
    ]
    assert [reply["error"]["code"] for reply in replies[:5]] == [-32700, -32600, -32601, -32600, -32700]
    assert sorted(reply["id"] for reply in replies[5:] if not reply["result"]["isError"]) == list(range(40))


def test_inside_a_sandbox_only_a_trusted_file_raises_the_limit_on_output(project):
    project.write(".sandvault.json", '{"limits": {"output": "8M"}}')
    assert shell(project, "seq 200000", *INSIDE)["truncated"]
    project.sv("policy", "trust", "--yes", check=True)
    assert not shell(project, "seq 200000", *INSIDE)["truncated"]


def test_the_shell_keeps_to_the_policys_time_and_works_under_the_ceilings(project):
    with ceiling(limits={"time": "1m"}):
        assert shell(project, "true", "mcp", "--shell")["ok"]
    project.write(".sandvault.json", '{"limits": {"time": "200ms"}}')
    assert code(shell(project, "sleep 20", "mcp", "--shell")) == "TOOL_TIMEOUT"


def test_inside_a_sandbox_the_shell_does_not_pass_over_an_option_that_it_cannot_apply(kit):
    assert code(shell(kit, "touch made", *INSIDE, "--read-only")) == "POLICY_DENIED"
    assert not (kit / "made").exists()
    assert shell(kit, "touch made", *INSIDE)["ok"]


def test_a_policy_is_never_read_from_a_stream_that_the_caller_of_a_tool_writes(kit):
    nested = ["sandvault", "tool", "call", "release"]
    for command, *rest in (["mcp"], ["run", *nested], ["run", "sandvault", "tool", "list"]):
        result = kit.call("sh", "-c", f"echo {{}} | sandvault {command} --policy /dev/stdin {' '.join(rest)}")
        assert result.returncode == 125 and "give a file" in result.stdout + result.stderr
    assert kit.run(*nested, options=["--policy", kit.write("extra.json", "{}")]).returncode == 0
