import contextlib
import os
import pwd
import subprocess
from pathlib import Path

import pytest
from harness import User, needs_namespaces, wait_for

SHARINGS = [[], ["--share", "acl"]]
by_sharing = pytest.mark.parametrize("sharing", SHARINGS, ids=["default", "acl"])


def footprint():
    folders = [Path("/var/lib/sandvault", name) for name in ("homes", "shared")]
    return {entry.pw_name for entry in pwd.getpwall()}, {path for folder in folders for path in folder.iterdir()}


def named_in_acls(path):
    listing = subprocess.run(["getfacl", "-Rnp", path], capture_output=True, text=True, check=True).stdout
    return {field for line in listing.splitlines() for field in line.split(":") if field.isdigit()}


@by_sharing
def test_an_ephemeral_session_leaves_its_work_and_nothing_else(project, sharing):
    before = footprint()
    script = 'id -u; echo x >~/note; echo x >"$SANDVAULT_SHARED/note"; mkdir -m 700 made; echo work >made/file'
    uid = project.sh(script, "--ephemeral", *sharing, check=True).stdout.strip()
    assert int(uid) != project.user.uid
    assert footprint() == before
    assert (project / "made/file").read_text() == "work\n"
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {project.user.uid}
    assert uid not in named_in_acls(project.path)
    assert project.sh('find ~ "$SANDVAULT_SHARED" ! -type d', "--ephemeral", *sharing, check=True).stdout == ""


def test_an_ephemeral_session_cannot_read_the_projects_home(common):
    path = common.sh("echo kept >~/kept; echo ~/kept").stdout.strip()
    assert common.run("cat", path).stdout == "kept\n"
    assert common.run("cat", path, options=["--ephemeral"]).returncode == 1


def test_ephemeral_sessions_at_one_time_have_distinct_uids(common):
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(common.session("id -u; read _", "--ephemeral")) for _ in range(5)]
        assert len({session.stdout.readline() for session in sessions}) == 5


@needs_namespaces("POSIX ACLs in an idmapped share")
def test_the_agent_cannot_leave_an_acl_entry_that_names_its_uid(project):
    script = f"id -u; touch a b; setfacl -m u:12345:r a; setfacl -m u:{project.user.uid}:r,u:$(id -u):r b"
    uid = project.sh(script, "--ephemeral").stdout.strip()
    assert "12345" in named_in_acls(project.path)
    assert uid not in named_in_acls(project.path)


def test_the_account_keeps_its_name_when_the_host_rewrites_passwd(common):
    with common.session(
        'read _; id -un; id -gn; getent passwd "$USER" | cut -d: -f6; echo ~', "--ephemeral"
    ) as session:
        Path("/etc/passwd.new").write_bytes(Path("/etc/passwd").read_bytes())
        os.rename("/etc/passwd.new", "/etc/passwd")
        user, group, listed_home, home = session.communicate("\n")[0].split()
    assert user.startswith("sv-ephemeral")
    assert (group, listed_home) == (user, home)


def test_the_account_of_a_killed_cli_goes_with_the_next_session(project):
    before = footprint()
    with project.session("read _", "--ephemeral", "--share", "acl"):
        assert footprint() != before
    wait_for(lambda: not project.json("ps"))
    project.sh("true", "--ephemeral", "--share", "acl", check=True)
    assert footprint() == before


@by_sharing
def test_a_session_starts_from_a_template_and_cannot_change_it(project, common, sharing):
    project.sh("cd; mkdir -m 700 bin; printf '#!/bin/sh\necho saved\n' >bin/x; chmod 700 bin/x; ln -s bin/x link")
    project.sv("template", "save", "--yes", "kit", *sharing, check=True)
    project.sh("rm -r ~/bin", check=True)
    options = ["--ephemeral", "--template", "kit", *sharing]
    script = "cd; ./link; echo 'echo more' >>bin/x; ./link; mv bin moved; rm -r moved link; ls"
    for user in (project, common):
        result = user.sh(script, *options)
        assert (result.stdout, result.stderr) == ("saved\nsaved\nmore\n", "")


@needs_namespaces("a mount that keeps the home's path the same")
def test_absolute_paths_in_a_template_still_hold(project):
    project.sh("echo found >~/file; ln -s ~/file ~/link", check=True)
    project.sv("template", "save", "paths", check=True)
    assert project.sh("cat ~/link", "--template", "paths").stdout == "found\n"


def test_root_makes_no_home_of_a_folder_that_is_not_the_callers(project, bob):
    project.sh("echo found >~/only-in-lent", check=True)
    project.sv("template", "save", "lent", check=True)
    assert project.sh("cat ~/only-in-lent", "--template", "lent").stdout == "found\n"
    folder = next((project.user.home / ".local").rglob("only-in-lent")).parent
    folder.chmod(0o755)
    os.chown(folder, bob.uid, -1)
    result = project.sh("echo ran", "--template", "lent")
    os.chown(folder, project.user.uid, -1)
    assert (result.returncode, result.stdout, "you do not own it" in result.stderr) == (125, "", True)


def test_templates_are_listed_replaced_only_on_request_and_private(project, bob):
    project.sh("echo one >~/file; : >~/.profile; : >~/.zprofile", check=True)
    project.sv("template", "save", "mine", check=True)
    assert {"name": "mine", "bytes": 4}.items() <= next(
        row for row in project.json("template", "list") if row["name"] == "mine"
    ).items()
    assert "--yes" in project.sv("template", "save", "mine").stderr
    assert "no template 'mine'" in bob.sv("run", "--template", "mine", "true").stderr
    assert "not a template's name" in project.sv("template", "save", "../up").stderr
    project.sv("template", "remove", "--yes", "mine", check=True)
    assert project.run("true", options=["--template", "mine"]).returncode == 125


@by_sharing
def test_your_settings_lie_over_a_template(root, sharing):
    user = User.create(f"tess{len(sharing)}")
    project = user.project()
    user.write(".cargo/config.toml", "[build]\njobs = 1\n")
    project.sh("echo saved >~/.cargo/other", check=True)
    project.sv("template", "save", "mine", check=True)
    user.write(".cargo/config.toml", "[build]\njobs = 16\n")
    result = project.sh("cd ~/.cargo; grep -o 16 config.toml; cat other", "--template", "mine", *sharing)
    assert (result.stdout, result.stderr) == ("16\nsaved\n", "")
