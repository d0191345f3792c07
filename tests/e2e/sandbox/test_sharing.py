"""The project, the shared folder and further paths, by idmapped mount and by ACL."""

import os
import stat
import subprocess
from pathlib import Path

import pytest
from harness import READ_ONLY, SHARINGS, Project, needs_namespaces

both_ways = pytest.mark.parametrize("how", SHARINGS)

AWKWARD_WORK = """set -e
sed -i s/old/new/ edited; echo x >private; chmod 600 private; mkdir -m 700 closed; echo x >closed/file
cp -p edited copied; t=$TMPDIR/t; mkdir -p $t/sub; echo x >$t/sub/file; chmod 400 $t/sub/file; chmod 700 $t/sub
tar -C $TMPDIR -c t | tar -xp; mkdir -m 1777 sticky; echo x >sticky/file; ln -s edited link; mkfifo fifo
"""


def modes(folder):
    return {str(path.relative_to(folder)): stat.S_IMODE(path.lstat().st_mode) for path in folder.rglob("*")}


def traces(folder, owner):
    """Whatever has another owner, or an ACL."""
    return [
        path
        for path in [folder, *folder.rglob("*")]
        if path.lstat().st_uid != owner.uid or any("acl" in name for name in os.listxattr(path, follow_symlinks=False))
    ]


@both_ways
def test_the_caller_can_edit_and_delete_whatever_the_agent_made(project, how):
    project.write("edited", "old")
    project.sh(AWKWARD_WORK, "--share", how, check=True)
    project.call("sh", "-ec", "for f in edited private closed/file copied; do echo more >>$f; done", check=True)
    assert project.call("cat", "t/sub/file").stdout == "x\n"
    project.call("sh", "-c", "rm -rf ./*", check=True)


@needs_namespaces("idmapped mounts")
def test_an_idmapped_share_leaves_owners_and_modes_as_a_run_outside_would(project, alice):
    outside = alice.project()
    for each in (project, outside):
        each.write("edited", "old", 0o640)
    project.sh(AWKWARD_WORK, check=True)
    outside.call("sh", "-c", AWKWARD_WORK, env={"TMPDIR": str(alice.folder())}, check=True)
    assert modes(project.path) == modes(outside.path) and traces(project.path, alice) == []


@both_ways
def test_the_agent_can_edit_what_the_caller_made_private_between_sessions(project, how):
    project.sh("true", "--share", how, check=True)
    moved = project.user.write(project.user.folder() / "moved", "", 0o600)
    project.call("sh", "-ec", f"mv {moved} .; mkdir -m 700 closed; install -m 600 /dev/null closed/file", check=True)
    project.sh("echo x >>moved && echo x >>closed/file", "--share", how, check=True)


def test_a_file_of_another_of_the_callers_groups_can_be_written(project):
    os.chown(project.write("file", ""), -1, 100)
    project.sh("echo x >>file", check=True)
    assert (project / "file").stat().st_gid == 100


@both_ways
def test_a_session_creates_no_file_in_the_project(project, how):
    before = {path: path.stat().st_mtime_ns for path in [project.path, *project.path.rglob("*")]}
    with project.session("ls -A; echo end; read _", "--share", how) as session:
        assert session.stdout.readline() + session.stdout.readline() == ".git\nend\n"
        assert project.call("git", "--no-optional-locks", "status", "--porcelain").stdout == ""
    assert {path: path.stat().st_mtime_ns for path in [project.path, *project.path.rglob("*")]} == before


@both_ways
def test_files_can_be_renamed_and_linked_between_folders(project, how):
    script = "import os; os.mkdir('a'); os.mkdir('b'); open('a/x', 'w'); os.rename('a/x', 'b/x'); os.link('b/x', 'a/y')"
    project.python(script + "; os.rename('b/x', '.git/x')", "--share", how, check=True)


@both_ways
def test_read_write_and_read_only_give_what_they_say(project, alice, how):
    notes, output = alice.folder(), alice.folder()
    alice.write(notes / "private", "text", 0o600)
    shares = ["--share", how, "--read", notes, "--write", output]
    assert project.sh(f"cat {notes}/private && touch {output}/made here", *shares).stdout == "text"
    assert (output / "made").exists() and (project / "here").exists()
    assert READ_ONLY in project.sh(f"touch {notes}/made", *shares).stderr
    assert READ_ONLY in project.sh("touch again", "--read-only", *shares).stderr
    assert project.sh(f"ls {output}").returncode != 0


def test_a_read_share_inside_the_project_is_read_only(project):
    project.write("vendor/file", "")
    assert project.sh("touch vendor/file").returncode == 0
    assert project.sh("touch vendor/file", "--read", "vendor").returncode == 1


def test_a_mount_in_a_share_comes_along_with_its_flags(project):
    inner = project.user.mkdir(project / "inner")
    subprocess.run(["mount", "--bind", "-o", "ro", project.user.write("source/file", "x").parent, inner], check=True)
    try:
        result = project.sh("cat inner/file; touch inner/new")
    finally:
        subprocess.run(["umount", inner], check=True)
    assert result.stdout == "x" and "Read-only" in result.stderr


@needs_namespaces("idmapped mounts")
def test_a_file_system_with_no_idmap_falls_back_to_acls(project):
    (project / "ramfs").mkdir()
    subprocess.run(["mount", "-t", "ramfs", "none", project / "ramfs"], check=True)
    try:
        refused, accepted = project.sh("true", "--share", "idmap"), project.sh("echo x >file")
    finally:
        subprocess.run(["umount", project / "ramfs"], check=True)
    assert refused.returncode == 125 and "--share acl" in refused.stderr and accepted.returncode == 0
    assert (project / "file").stat().st_uid == project.info()["uid"]
    project.call("sh", "-c", "echo y >>file", check=True)


@needs_namespaces("a new mount")
def test_a_file_system_mounted_a_moment_ago_is_seen_by_the_next_session(common):
    folder = Path("/usr/local/just-mounted")
    folder.mkdir()
    common.run("true", check=True)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "none", folder], check=True)
    try:
        (folder / "file").write_text("new")
        assert common.run("cat", folder / "file").stdout == "new"
    finally:
        subprocess.run(["umount", "-n", folder], check=True)


def test_the_shared_folder_is_open_to_its_owner_and_account_alone(project, bob):
    project.sh('umask 077; mkdir "$SANDVAULT_SHARED/d"; echo agent >"$SANDVAULT_SHARED/d/file"', check=True)
    file = Path(project.info()["shared"], "d/file")
    project.call("sh", "-ec", f"echo caller >>{file}; install -m 600 {file} {file}2", check=True)
    assert project.run("cat", f"{file}2").stdout == "agent\ncaller\n"
    assert "Permission denied" in bob.call("ls", file.parents[1]).stderr


def test_the_home_lasts_between_sessions(project):
    project.sh("echo kept >~/file", check=True)
    assert project.sh("cat ~/file").stdout == "kept\n"


def test_a_folder_belongs_to_the_nearest_repository_or_to_a_known_project(project):
    project.write("a/b/file", "")
    assert (
        project.sh("echo $SANDVAULT_PROJECT $PWD", cwd=project / "a/b").stdout == f"{project.path} {project / 'a/b'}\n"
    )
    project.write("a/.sandvault.json", "{}")
    assert project.sh("echo $SANDVAULT_PROJECT", "-C", "a/b").stdout == f"{project.path}\n"


@pytest.mark.parametrize("folder", ["~", "/"])
def test_the_home_and_the_root_are_never_shared(alice, folder):
    alice.write("visible", "")
    result = alice.sv("run", "sh", "-c", f"pwd; cat {alice.home}/visible", cwd=alice.home if folder == "~" else "/")
    shared = alice.json("project", "info", "scratch")["shared"]
    assert result.stdout == f"{shared}\n" and result.returncode == 1 and shared in result.stderr


@pytest.mark.parametrize("path", ["~", "~/.config", "~/.local/state", "/", "/run", "/etc", "/var/lib", "/proc", "/dev"])
def test_a_share_that_holds_sandvaults_own_files_or_the_kernels_is_refused(common, path):
    common.user.mkdir(".config")
    common.user.mkdir(".local/state")
    result = common.sh("echo ran", "--read", path)
    assert (result.returncode, result.stdout) == (125, "") and "narrower" in result.stderr


@both_ways
def test_root_cannot_hand_an_agent_a_system_folder(root, how):
    # Root's home here is an overlay, which an older kernel cannot idmap.
    project = Project(root, root.mkdir(f"/home/roots-{how}"))
    secret = root.write(f"/usr/local/private-{how}/key", "key", 0o600)
    assert project.sh("touch made", "--share", how).returncode == 0
    assert "system folder" in project.sh("true", "--share", how, "--write", secret.parent).stderr
    assert "system folder" in project.sh("true", "--share", how, cwd=secret.parent).stderr
    assert "Permission denied" in project.sh(f"cat {secret}", "--share", how, "--read", secret.parent).stderr
    assert traces(secret.parent, root) == []


def test_a_folder_of_another_user_is_refused_or_shared_as_anyone_sees_it(common, bob):
    theirs = bob.project()
    theirs.write("private", "x", 0o600)
    theirs.write("public", "x")
    before = common.json("project", "list")
    for options in (["-C", theirs.path], ["-C", theirs.path, "--read-only"], ["--write", theirs.path]):
        result = common.sh("echo ran", *options)
        assert (result.returncode, result.stdout) == (125, "") and "you do not own it" in result.stderr
    assert common.json("project", "list") == before
    assert common.sh(f"cat {theirs.path}/public {theirs.path}/private", "--read", theirs.path).stdout == "x"


@both_ways
def test_removing_a_project_leaves_the_work_and_no_trace(project, alice, how):
    extra = alice.folder()
    project.write("edited", "old", 0o640)
    project.write("untouched", "", 0o640)
    script = f'echo x >{extra}/made; mkdir -p ~/a/b; chmod 0 ~/a/b ~/a ~; echo saved >"$SANDVAULT_SHARED/file"'
    project.sh(AWKWARD_WORK + script, "--share", how, "--write", extra, check=True)
    info = project.info()
    assert project.sv("project", "remove").returncode == 125 and project.info() == info
    project.sv("project", "remove", "--yes", check=True)
    assert traces(project.path, alice) == traces(extra, alice) == []
    assert (project / "edited").read_text() == "new" and (project / "t/sub/file").read_text() == "x\n"
    assert (modes(project.path)["untouched"], modes(project.path)["private"]) == (0o640, 0o600)
    assert os.readlink(project / "link") == "edited"
    assert (alice.home / f"{info['account']}-shared/file").read_text() == "saved\n"
    assert not Path(info["home"]).exists() and not Path(info["shared"]).exists()
    assert info["account"] not in Path("/etc/passwd").read_text() + Path("/etc/group").read_text()
    project.run("true", check=True)
    assert project.info()["uid"] != info["uid"]


def test_a_home_of_any_depth_can_be_removed(project):
    project.python(
        "import os\nos.chdir(os.environ['HOME'])\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')", check=True
    )
    home = Path(project.info()["home"])
    project.sv("project", "remove", "--yes", check=True)
    assert not home.exists()


def test_a_project_in_use_is_not_removed(project):
    with project.session() as session:
        result = project.sv("project", "remove", "--yes")
        assert result.returncode == 125 and f"sandvault stop {session.id}" in result.stderr
    project.sv("project", "remove", "--yes", check=True)


def test_links_that_the_agent_plants_are_followed_by_neither_repair_nor_removal(project, alice):
    outside = alice.folder()
    alice.write(outside / "deep/key", "key", 0o600)
    inner = project.write("sub/deep/file", "").parent
    project.sh("true", "--share", "acl", "--write", inner, check=True)
    script = f'rm -r sub; ln -s {outside} sub; ln -s {outside} ~/link; ln -s {outside} "$SANDVAULT_SHARED/link"'
    project.sh(script, "--share", "acl", check=True)
    before = {path: path.stat().st_ctime_ns for path in [outside, *outside.rglob("*")]}
    project.sh("true", "--share", "acl", check=True)
    project.sv("project", "remove", "--yes", check=True)
    assert {path: path.stat().st_ctime_ns for path in [outside, *outside.rglob("*")]} == before


def test_folders_nested_past_the_limit_do_not_block_the_next_session(project):
    project.python("import os\nfor _ in range(210): os.mkdir('d'); os.chdir('d')", "--share", "acl", check=True)
    project.sh("test -d d", "--share", "acl", check=True)
