"""--host between the two builds, and with the copies that the released build left on a host."""

import secrets
from types import SimpleNamespace

import hosts
import pytest
from builds import NEW, RELEASED, UserOfBuild, before_upgrade
from harness import PATIENCE, wait_for

PAIRS = [(NEW, RELEASED), (RELEASED, NEW), (NEW, NEW)]


@pytest.fixture(params=PAIRS, ids=lambda pair: f"{pair[0]} client, {pair[1]} host")
def pair(request, left_on_hosts, rack):
    return request.param


def remote_project(client, host):
    project = hosts.RemoteProject(host)
    project.user = UserOfBuild(project.user.name, client)
    return project


@pytest.fixture
def project(pair, rack):
    client, host = pair
    return remote_project(client, rack[host])


def leave_changes_on_host(project):
    """The session is ended at the host's console, since a command with --host would fetch them."""
    session = project.sh("echo work >file; echo written; read _", "--detach", check=True).stdout.strip()
    wait_for(lambda: "written" in project.host.user("olive", f"sandvault logs {session}").stdout, "the change")
    project.host.user("olive", f"sandvault stop {session}")


@before_upgrade
def left_on_hosts(machine):
    """For each pair, what the released client did on a released host. The projects then belong to the pair's client."""
    left = {}
    for client, host in PAIRS:
        used, unfetched, running = (remote_project(RELEASED, machine.rack[host]) for _ in range(3))
        identity = used.sh("echo kept >~/file; echo work >file; id; pwd", check=True).stdout
        leave_changes_on_host(unfetched)
        session = running.sh("echo before; read word; echo $word >file", "--detach", check=True).stdout.strip()
        for project in (used, unfetched, running):
            project.user = UserOfBuild(project.user.name, client)
        left[client, host] = SimpleNamespace(
            used=used, identity=identity, unfetched=unfetched, running=running, session=session
        )
    return left


def test_each_end_runs_the_build_that_it_should(pair, project):
    client, host = pair
    assert project.call("sh", "-c", "command -v sandvault").stdout == f"{client.program}\n"
    assert (project.host / "var/lib/sandvault/programs/sandvault").read_bytes() == host.program.read_bytes()


def test_a_project_is_sent_and_its_changes_come_back(project):
    project.write("edited", "sent\n")
    project.write("folder/deleted", "sent\n")
    project.sh("echo there >>edited; rm -r folder; ln -s edited link", check=True)
    assert (project / "edited").read_text() == "sent\n"
    project.sv("apply", check=True)
    assert (project / "link").read_text() == "sent\nthere\n"
    assert not (project / "folder").exists()
    project.write("edited", "sent again\n")
    assert project.sh("cat edited").stdout == "sent again\n"


def test_a_hidden_file_stays_here(project):
    project.write(".sandvault.json", '{"files": {"hide": [".env"]}}')
    project.write(".env", "secret")
    project.write("plain", "text")
    assert project.sh("ls -A").stdout.split() == [".git", ".sandvault.json", "plain"]


def test_the_values_of_an_env_file_stay_here_and_are_not_overwritten(pair, project):
    client, _ = pair
    secret, public = secrets.token_hex(), secrets.token_hex()
    project.write(".env", f"API_KEY={secret}\n")
    project.write("plain", public)
    project.sh("echo API_KEY=changed >.env; echo work >file", check=True)
    assert project.host.root(f"grep -rl {secret} /home /var/lib/sandvault /tmp", check=False).stdout == ""
    assert project.host.root(f"grep -rl {public} /home").stdout
    # The released client sends no stand-in, so the agent's file is a new one, in conflict with the real one.
    assert project.sv("apply").returncode == (1 if client == RELEASED else 0)
    assert (project / "file").read_text() == "work\n"
    assert (project / ".env").read_text() == f"API_KEY={secret}\n"


def test_streams_and_the_exit_status_pass(project):
    result = project.sh("cat; echo $GIVEN >&2; exit 7", "--env", "GIVEN=a b", input="input")
    assert result.stdout == "input"
    assert result.stderr == "a b\n"
    assert result.returncode == 7


def test_a_signal_passes(project):
    with project.session("trap 'exit 9' TERM; echo ready; sleep 60 & wait") as session:
        assert session.stdout.readline() == "ready\n"
        session.terminate()
        assert session.wait(PATIENCE) == 9


def test_a_terminal_passes_with_its_size(project):
    with project.terminal("sandvault", "shell", *project.where, "--", "sh", rows=31, columns=101) as terminal:
        terminal.send("stty size; until stty size | grep 132; do sleep 0.05; done; exit 5\r")
        terminal.expect("31 101")
        terminal.resize(40, 132)
        terminal.expect("40 132")
        assert terminal.wait() == 5


def test_trust_and_a_named_policy_go_along(project):
    project.write(".sandvault.json", '{"env": {"set": {"TRUSTED": "yes"}}}')
    project.sv("policy", "trust", "--yes", check=True)
    named = project.user.write("named.json", '{"env": {"set": {"NAMED": "too"}}}')
    assert project.sh("echo $TRUSTED $NAMED", "--policy", named).stdout == "yes too\n"


def test_a_command_runs_in_a_folder_of_the_hosts(project):
    project.host.user("olive", "mkdir -p there && echo on the host >there/file")
    assert project.sh("cat file", "-C", "there").stdout == "on the host\n"


def test_a_released_copy_is_used_again_and_can_be_removed(left_on_hosts, pair):
    left = left_on_hosts[pair]
    project = left.used
    project.sv("apply", check=True)
    assert (project / "file").read_text() == "work\n"
    assert project.sh("id; pwd; cat ~/file").stdout == f"{left.identity}kept\n"
    copy = project.host / left.identity.splitlines()[-1]
    assert copy.exists()
    project.sv("project", "remove", "--yes", *project.where, check=True)
    assert not copy.exists()


def test_changes_that_waited_on_the_host_are_fetched(left_on_hosts, pair):
    project = left_on_hosts[pair].unfetched
    wait_for(lambda: "+work" in project.sv("diff", *project.where).stdout, "the changes' arrival")
    project.sv("apply", check=True)
    assert (project / "file").read_text() == "work\n"


def test_a_detached_session_on_the_host_carries_on_and_its_changes_come_back(left_on_hosts, pair):
    project, session = left_on_hosts[pair].running, left_on_hosts[pair].session
    assert session in [row["id"] for row in project.json("ps", *project.where)]
    with project.terminal("sandvault", "attach", *project.where, session) as terminal:
        terminal.expect("before")
        terminal.send("after\r")
        assert terminal.wait() == 0
    wait_for(lambda: "+after" in project.sv("diff", *project.where).stdout, "the changes' arrival")
    project.sv("apply", check=True)
    assert (project / "file").read_text() == "after\n"
