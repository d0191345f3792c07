"""Without -C the project goes to the host, and its changes come back as hostile data."""

import contextlib
import json
import os
import random
import re
import stat

import hosts
import pytest
from false_host import ABSENT, FILE, FOLDER, LINK, parcel
from harness import MACOS, PATIENCE, needs_namespaces, temporary_file, wait_for
from hosts import RemoteProject
from manifests import install, tool


@pytest.fixture
def project(rack):
    return RemoteProject(rack[1])


def test_the_project_goes_and_its_changes_come_back_for_diff_and_apply(project):
    project.write("kept", "one\n"), project.write("src/old", "old\n"), project.write("bin/tool", "#!/bin/sh\n", 0o755)
    os.symlink("kept", project / "link")
    script = "../bin/tool && echo two >>../link && rm old && mkdir -p new/empty && git add ../kept"
    result = project.sh(script, cwd=project / "src", check=True)
    assert result.stdout == "" and "`sandvault diff " in result.stderr
    assert (project / "kept").read_text() == "one\n" and (project / "src/old").exists()
    assert "+two" in project.sv("diff", check=True).stdout
    project.sv("apply", "--yes", check=True)
    assert (project / "kept").read_text() == "one\ntwo\n" and os.listdir(project / "src") == ["new"]
    assert (project / "src/new/empty").is_dir() and project.call("git", "ls-files").stdout == "kept\n"


def test_shell_takes_a_folder_here_and_sums_up(project):
    project.write("file", "one\n")
    result = project.user.sv("shell", *project.where, project.path, "--", "sh", "-c", "echo two >>file", check=True)
    assert re.search(r"file +\| +1 \+", result.stderr) and "undo" not in result.stderr


def test_hidden_files_never_reach_the_host(project):
    needle = random.Random(9).randbytes(16).hex()
    project.write(".sandvault.json", '{"files": {"hide": ["*.pem", "vault/"]}}')
    for name in (".env", "deep/.env", "deep/key.pem", "vault/a/b", "target"):
        project.write(name, needle)
    os.symlink("target", project / ".env.local")
    os.link(project / ".env", project / "second-name")
    project.write("plain", needle[::-1])
    result = project.sh("find . -name .git -prune -o -type f -print | sort; rm -r deep", check=True)
    assert result.stdout.split() == ["./.env", "./.sandvault.json", "./plain"]
    assert project.host.root(f"grep -rl {needle} /home /var/lib/sandvault /tmp", check=False).stdout == ""
    assert project.host.root(f"grep -rl {needle[::-1]} /home").stdout
    project.sv("apply", "--yes")
    assert (project / "deep/.env").read_text() == (project / ".env").read_text() == needle


def test_a_redacted_file_goes_as_its_stand_in(project):
    needle = random.Random(3).randbytes(16).hex()
    real = f"PORT=3000\nREGION=north\nAPI_KEY={needle}\n"
    project.write("web/.env.example", "REGION=north\n")
    project.write(".env", real)
    project.write("web/.env", real)
    # On macOS the values are variables already, and there is no file to edit.
    script = (
        'eval "$(cat .env)"; echo $PORT $REGION $API_KEY; echo DEBUG=true >>../.env; git add -A ..; git ls-files ..'
    )
    result = project.sv("shell", *project.where, "--", "sh", "-c", script, cwd=project / "web", check=True)
    port, region, key, *added = result.stdout.split()
    assert (port, region) == ("3000", "north")
    assert len(key) == len(needle)
    assert added == [".env.example"]
    assert ("DEBUG=true" in result.stderr) != MACOS
    assert project.host.root(f"grep -rl {needle} /home /var/lib/sandvault /tmp", check=False).stdout == ""
    project.sv("apply", "--yes", check=True)
    assert (project / ".env").read_text() == real
    assert project.run("cat", ".env", options=["--show", ".env"], check=True).stdout == real


def test_a_secrets_command_runs_on_the_host_and_its_file_stays_here(project):
    needle = random.Random(4).randbytes(16).hex()
    project.write(".env", f"FIRST=sk-{needle}\n")
    project.write("keys/second", needle)
    sources = {"FIRST": {"file": ".env"}, "SECOND": {"file": "keys/second"}, "THIRD": {"command": ["id", "-un"]}}
    install(project, {}, secrets={name: {"url": "https://api.test", **keys} for name, keys in sources.items()})
    result = project.sh("echo ${SECOND-unset} $THIRD", check=True)
    assert re.fullmatch("unset sandvault-.*THIRD-placeholder\n", result.stdout)
    assert "as a project's copy on another host does" in result.stderr
    assert project.host.root(f"grep -rl {needle} /home /var/lib/sandvault /tmp", check=False).stdout == ""


def test_only_what_changed_is_sent_and_the_copy_is_made_to_match(project):
    def sent():
        return int(re.search(r"eth0: *(\d+)", project.host.root("cat /proc/net/dev").stdout).group(1))

    project.write("large", random.Random(2).randbytes(3 << 20)), project.write("gone", ""), project.write("kind", "")
    project.write(".gitignore", "node_modules\n"), project.write("node_modules/ours", "")
    start = sent()
    project.sh("test ! -e node_modules && mkdir node_modules && touch node_modules/theirs unapplied", check=True)
    assert "node_modules" not in project.sv("diff", "--stat", check=True).stdout
    first = sent() - start
    (project / "gone").unlink(), (project / "kind").unlink(), project.write("kind/now", "")
    result = project.sh("find * -type f | sort; wc -c <large", check=True)
    assert result.stdout.split() == ["kind/now", "large", "node_modules/theirs", str(3 << 20)] and result.stderr == ""
    assert first > 3 << 20 and sent() - start - first < 50000


def test_any_name_goes_and_comes_back(olive, rack):
    project = RemoteProject(rack[1], olive.mkdir("-a [b]* 'c\" $(d)\n\x1b[31m"))
    name = os.fsdecode(b"-x *\n\xff\x1b[2J")
    project.write(name, "one")
    result = project.run("sh", "-c", 'mv -- "$0" "$0.moved"', os.fsencode(name), check=True)
    project.sv("apply", "--yes", check=True)
    assert os.listdir(project.path) == [name + ".moved"] and "\x1b" not in result.stderr


@pytest.mark.parametrize(
    "mischief",
    [
        pytest.param("os.chmod('.', 0)", marks=needs_namespaces("an agent that may chmod a folder of yours")),
        "for _ in range(150): os.mkdir('d' * 30); os.chdir('d' * 30)",
    ],
)
def test_an_odd_folder_costs_neither_the_sessions_work_nor_the_next_session(project, mischief):
    project.python(f"import os; open('work', 'w')\n{mischief}", check=True)
    assert project.sh("ls", check=True).stdout == ""
    project.sv("apply", "--yes", check=True)
    assert (project / "work").exists()


def test_sessions_at_once_each_have_a_copy(project):
    with project.session("echo first >first; echo ready; read _; ls") as first:
        first.stdout.readline()
        assert project.sh("echo second >second; ls", check=True).stdout == "second\n"
        assert first.communicate("\n", PATIENCE)[0] == "first\n"
    for _ in "first", "second":
        project.sv("apply", "--yes", check=True)
    assert (project / "first").exists() and (project / "second").exists()


def test_a_detached_sessions_changes_come_back_when_it_has_ended(project):
    session = project.sh("echo late >late; echo ready; read _", "--detach", check=True).stdout.strip()
    wait_for(lambda: "ready" in project.sv("logs", *project.where).stdout)
    assert "still there" in project.sv("apply", "--yes").stderr
    assert "still there" in project.sv("diff", *project.where).stderr
    assert "`sandvault diff " in project.sv("stop", *project.where, session, check=True).stderr
    project.sv("apply", "--yes", check=True)
    assert (project / "late").read_text() == "late\n"


def test_a_broken_policy_file_sends_nothing_but_does_not_block_other_commands(project):
    project.write(".sandvault.json", "{")
    assert project.run("true").returncode == 125 and project.json("ps", *project.where) == []
    assert "you do not own it" in project.run("true", cwd="/etc/ssh").stderr


def test_changes_outlive_a_killed_cli(project):
    with project.session("echo work >work; echo ready; sleep 99") as session:
        session.stdout.readline()
    wait_for(lambda: " link" not in project.host.root("ps -eo args").stdout)
    project.sv("apply", *project.where, "--yes", check=True)
    assert (project / "work").read_text() == "work\n"


def test_trust_in_the_projects_policy_and_a_named_policy_go_along(project):
    project.write(".sandvault.json", '{"env": {"set": {"OWN": "1"}}}')
    named = project.user.write(project.user.folder() / "p.json", '{"env": {"set": {"NAMED": "2"}}} // comment')
    assert project.sh("echo $OWN,$NAMED").stdout == ",\n"
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh("echo $OWN,$NAMED", "--policy", named).stdout == "1,2\n"
    project.sh("""echo '{"env": {"set": {"OWN": "3"}}}' >.sandvault.json""", check=True)
    project.sv("apply", "--yes", "--flagged", check=True)
    assert project.sh("echo $OWN").stdout == "\n"


def test_a_tool_runs_on_the_host_with_the_projects_manifest(project):
    project.write("file", "sent"), install(project, {"read": tool("/bin/cat", "file")})
    assert json.loads(project.sv("tool", "call", *project.where, "read", check=True).stdout)["stdout"] == "sent"


def test_an_agent_that_is_installed_on_the_host_alone_runs_there(project):
    agent = '#!/bin/sh\necho "$@" >asked; echo ${ANTHROPIC_API_KEY:-no key}\n'
    project.host.user(
        "olive", "mkdir -p .local/bin && cat >.local/bin/claude && chmod +x .local/bin/claude", input=agent
    )
    result = project.sv(
        "claude", *project.where, "--", "-p", "a task", env={"ANTHROPIC_API_KEY": "sk-ant-here"}, check=True
    )
    project.sv("apply", "--yes", check=True)
    assert result.stdout == "no key\n" and "-p a task" in (project / "asked").read_text()


def test_project_remove_takes_every_copy_off_the_host(project):
    def traces():
        return project.host.user("olive", "ls .local/share/sandvault/copies; sandvault project list").stdout.count(name)

    name = f"{project.path.name}-"
    with project.session() as session:
        project.run("true", check=True)
        session.communicate("\n", PATIENCE)
    assert traces() >= 4
    project.sv("project", "remove", "--yes", *project.where, check=True)
    assert traces() == 0


def test_a_command_about_a_project_that_was_never_sent_leaves_the_hosts_scratch_project_alone(project):
    scratch = RemoteProject(project.host, project.user.home)
    with scratch.session() as session:
        assert "no copy" in project.sv("stop", *project.where).stderr and session.id in project.host.sessions()
    for words in ([], ["."]):
        assert "no copy" in project.sv("project", "remove", "--yes", *project.where, *words).stderr
    project.run("true", check=True)
    project.sv("project", "remove", "--yes", *project.where, "scratch", check=True)
    assert "/copies/" in project.json("project", "info", *project.where)["path"]


@contextlib.contextmanager
def answering(host, changes=b"", greeting="sandvault-link 1 0.1.0"):
    (host / "tmp/parcel").write_bytes(changes)
    command = f"/usr/bin/python3 /run/source/tests/e2e/false_host.py '{greeting}' /tmp/parcel"
    with temporary_file(host / "home/olive/.ssh/authorized_keys", f'command="{command}" {hosts.make_key("olive")[1]}'):
        yield


@pytest.mark.parametrize(
    ("greeting", "advice"),
    [
        ("sandvault-link 2 9.0.0", "9.0.0.*upgrade this machine"),
        ("sandvault-link 1 0.0.9", "0.0.9.*upgrade host2"),
        ("sandvault-link x", "not sandvault"),
    ],
)
def test_a_version_mismatch_says_which_side_to_upgrade(project, greeting, advice):
    with answering(project.host, greeting=greeting):
        result = project.run("true")
    assert result.returncode == 125 and re.search(advice, result.stderr)


HOSTILE = {
    "upward": parcel((b"../escaped", FILE, 0o644, b"x")),
    "absolute": parcel((b"/home/olive/escaped", FILE, 0o644, b"x")),
    "through a link": parcel((b"door", LINK, 0o777, b".."), (b"door/escaped", FILE, 0o644, b"x")),
    "twice": parcel((b"door", LINK, 0o777, b".."), (b"door", FOLDER, 0o755, b"")),
    "the top as a link": parcel((b".", LINK, 0o777, b"..")),
    "a device": parcel((b"escaped", 4, 0o644, b"")),
    "cut short": parcel((b"escaped", FILE, 0o644, b"contents"))[:-1],
}


@pytest.mark.parametrize("case", HOSTILE)
def test_changes_that_lead_out_of_the_project_are_refused(project, case):
    with answering(project.host, HOSTILE[case]):
        result = project.run("true")
    assert result.returncode == 125 and "cannot bring back" in result.stderr
    assert project.sv("apply", "--yes", "--force", "--flagged").returncode == 125
    assert os.listdir(project.path) == [".git"] and not (project.user.home / "escaped").exists()
    project.sv("discard", "--yes", check=True)


def test_a_host_cannot_plant_code_or_touch_what_is_hidden_or_protected(project):
    project.write(".sandvault.json", '{"files": {"protect": ["ops/deploy"]}}')
    project.write(".env", "secret"), project.write("ops/deploy/run", "ours"), project.write("ops/notes", "")
    changes = parcel(
        (b"plain", FILE, 0o4755, b"x"),
        (b".env", FILE, 0o644, b"theirs"),
        (b"ops", ABSENT, 0, b""),
        (b".git/hooks", FOLDER, 0o755, b""),
        (b".git/hooks/pre-commit", FILE, 0o755, b"#!/bin/sh\n"),
    )
    with answering(project.host, changes):
        assert "protected paths" in project.run("true", check=True).stderr
    project.sv("apply", "--yes")
    assert stat.S_IMODE((project / "plain").stat().st_mode) == 0o755 and not (project / "ops/notes").exists()
    assert ((project / ".env").read_text(), (project / "ops/deploy/run").read_text()) == ("secret", "ours")
    assert not (project / ".git/hooks/pre-commit").exists()


def test_nothing_comes_back_from_a_read_only_session(project):
    with answering(project.host, parcel((b"made", FILE, 0o644, b""))):
        assert project.run("true", options=["--read-only"], check=True).stderr == ""
        assert "apply" in project.run("true", check=True).stderr


def test_a_purge_takes_the_copies_but_no_changes_that_are_nowhere_else(olive):
    with hosts.started(1) as (host,):
        hosts.provision([host])
        fetched, unfetched = RemoteProject(host), RemoteProject(host)
        fetched.run("true", check=True)
        unfetched.sh("echo late >late", "--detach", check=True)
        wait_for(lambda: not host.sessions() and " link" not in host.root("ps -eo args").stdout)
        # There, pat sends a project to the host itself, and leaves its changes pending.
        private = hosts.make_key("olive")[0]
        host.user("pat", f"umask 077; cat >.ssh/id_ed25519; echo localhost {host.key} >.ssh/known_hosts", input=private)
        host.user("pat", "mkdir app && cd app && sandvault run --host localhost touch work")
        assert "apply or discard" in host.root("sandvault uninstall --purge --yes", check=False).stderr
        host.user("pat", "cd app && sandvault apply --yes && test -e work")
        host.root("sandvault uninstall --purge --yes")
        (left,) = (host / "home/olive/.local/share/sandvault/copies").iterdir()
        assert (left / "late").exists() and not (host / "home/pat/.local/share/sandvault").exists()
