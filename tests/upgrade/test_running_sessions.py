"""Sessions that the released build started carry on through the upgrade, and the new build manages them."""

import json

import pytest
from builds import RELEASED, UserOfBuild, before_upgrade
from evidence import records
from harness import PATIENCE, wait_for

ANSWER_EACH_LINE = "echo before; while read word; do echo got-$word; done"


def end_record(user, session):
    (record,) = wait_for(lambda: records(user, "--session", session, "--event", "session.end"), "the end record")
    return record


@before_upgrade
def attached(machine):
    project = machine.alice.project()
    script = "touch before; read _; touch after; echo alive; exit 7"
    return project, machine.enter_context(project.session(script, "--snapshot"))


def test_an_attached_session_carries_on_to_its_end_and_can_be_undone(attached, alice):
    project, session = attached
    assert session.id in [row["id"] for row in alice.json("ps")]
    assert session.communicate("\n", PATIENCE)[0] == "alive\n"
    assert session.returncode == 7
    assert end_record(alice, session.id)["status"] == 7
    assert [change["path"] for change in project.json("diff")] == ["after", "before"]
    project.sv("undo", "--yes", check=True)
    assert [path.name for path in project.path.iterdir()] == [".git"]


@before_upgrade
def attached_overlay(machine):
    project = machine.alice.project()
    return project, machine.enter_context(project.session("read _; echo work >file", "--overlay"))


def test_an_overlay_that_was_in_use_can_be_applied(attached_overlay):
    project, session = attached_overlay
    # A new session looks for what dead ones left behind, and must leave this one's layers alone.
    project.sh("true", "--overlay", check=True)
    session.communicate("\n", PATIENCE)
    project.sv("apply", session.id, check=True)
    assert (project / "file").read_text() == "work\n"


@before_upgrade
def on_a_terminal(machine):
    terminal = machine.enter_context(machine.alice.project().terminal("sandvault", "shell", "--", "sh"))
    terminal.send("echo $((1 + 1))-before\r")
    terminal.expect("2-before")
    return terminal


def test_a_shell_on_a_terminal_carries_on(on_a_terminal):
    on_a_terminal.send("echo $((2 + 2))-after; exit 3\r")
    on_a_terminal.expect("4-after")
    assert on_a_terminal.wait() == 3


@before_upgrade
def detached(machine):
    project = machine.alice.project()
    session = project.sh(ANSWER_EACH_LINE, "--detach", check=True).stdout.strip()
    wait_for(lambda: "before" in project.sv("logs", session).stdout, "the first output")
    return project, session


def test_a_detached_session_can_be_listed_attached_renewed_and_stopped(detached, alice):
    project, session = detached
    assert session in [row["id"] for row in alice.json("ps")]
    with project.terminal("sandvault", "attach", session) as terminal:
        terminal.expect("before")
        terminal.send("after\r")
        terminal.expect("got-after")
        terminal.send("\x1c")
        assert terminal.wait() == 0
    project.sv("renew", session, check=True)
    project.sv("stop", session, check=True)
    assert end_record(alice, session)["reason"] == "stopped"
    wait_for(lambda: not project.is_running(session), "the session's end")
    assert "got-after" in project.sv("logs", session).stdout


# Each of these makes a released session meet a new program: the gateway, which starts on first use, or the `sandvault`
# inside.
LATER = {
    "network": "curl -sf web.test",
    "secret": 'curl -sf -H "x-key: $RUNNING_KEY" $RUNNING_URL/running',
    "question": "sandvault ask may I && echo approved",
}
POLICY = {
    "network": {"allow": ["web.test"]},
    "secrets": {"RUNNING_KEY": {"url": "http://api.test", "url_env": "RUNNING_URL"}},
}


@before_upgrade
def waiting(machine):
    """For each script of LATER, a session that runs it once it is given a line."""
    project = machine.alice.project()
    project.write(".sandvault.json", json.dumps(POLICY))
    project.sv("policy", "trust", "--yes", check=True)
    return {
        name: machine.enter_context(project.session(f"read _; {script}", env={"RUNNING_KEY": "running-value"}))
        for name, script in LATER.items()
    }


def test_a_running_session_makes_its_first_connection(waiting, alice):
    session = waiting["network"]
    assert session.communicate("\n", PATIENCE)[0] == "hello from web.test"
    assert [record["host"] for record in records(alice, "--session", session.id, "--event", "network")] == ["web.test"]


def test_a_running_session_uses_its_secret(waiting, machine):
    waiting["secret"].communicate("\n", PATIENCE)
    sent = [request.headers["x-key"] for request in machine.web.requests if request.path == "/running"]
    assert sent == ["running-value"]


def test_a_running_session_asks_and_is_answered(waiting, alice):
    session = waiting["question"]
    print(file=session.stdin, flush=True)
    (question,) = wait_for(lambda: alice.json("approvals"), "the question")
    alice.sv("approve", question["id"], check=True)
    assert session.communicate(timeout=PATIENCE)[0] == "approved\n"


@before_upgrade
def tool_callers(machine):
    """Sessions that call a tool once given a line. The upgrade replaces the file of one's `sandvault`."""
    tools = {"greet": {"command": ["/bin/echo", "hello"], "input": {"type": "object"}}}
    sessions = {}
    for program, user in (("replaced", machine.alice), ("kept", UserOfBuild("alice", RELEASED))):
        project = user.project()
        project.write(".sandvault.json", json.dumps({"tools": tools}))
        project.sv("policy", "trust", "--yes", check=True)
        script = "read _; /var/lib/sandvault/programs/sandvault tool call greet"
        sessions[program] = machine.enter_context(project.session(script))
    return sessions


LOSES_ITS_PATH = pytest.mark.xfail(
    strict=True, reason="the released sandvault starts a tool by the path in /proc/self/exe, which ends in ' (deleted)'"
)


@pytest.mark.parametrize("program", ["kept", pytest.param("replaced", marks=LOSES_ITS_PATH)])
def test_a_running_session_calls_a_tool(tool_callers, program):
    answer = json.loads(tool_callers[program].communicate("\n", PATIENCE)[0])
    assert answer["stdout"] == "hello\n", answer
