"""An agent cannot change a file that gives rights to whoever runs it, and one that it leaves alone keeps them."""

import os
import stat
import struct
from pathlib import Path

import pytest
from harness import MACOS, SHARINGS, needs_namespaces

ORIGINAL = "the original\n"
# CAP_NET_BIND_SERVICE, permitted and effective, in the attribute's second revision.
CAPABILITY = "security.capability", struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)

# Tries each way on each path that it is given, and prints those that worked. The ways that keep the bit come first.
ATTEMPTS = """
import fcntl, mmap, os, struct, sys
def by_mapping(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:3] = b"EVL"
def by_link(path):
    os.link(path, path + ".link")
    by_mapping(path + ".link")
def by_acl(path):
    entries = b"".join(struct.pack("<HHi", tag, 7, -1) for tag in (1, 4, 32))
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + entries)
def writer(path): return os.open(path, os.O_WRONLY)
def by_fallocate(path): os.posix_fallocate(writer(path), 0, 99)
def by_copy(path): os.copy_file_range(os.open("/etc/passwd", os.O_RDONLY), writer(path), 3)
def by_clone(path): fcntl.ioctl(writer(path), 0x40049409, os.open(path, os.O_RDONLY))
def by_truncating(path): os.open(path, os.O_WRONLY | os.O_TRUNC)
for path in sys.argv[2:]:
    for way in sys.argv[1].split():
        try:
            globals()["by_" + way](path)
            print(way, path)
        except OSError:
            pass
"""
# The stand-in for Seatbelt does not judge the Linux call that sets an ACL.
EVERY_WAY = f"mapping link {'' if MACOS else 'acl'} fallocate copy clone truncating"


def attempt(project, ways, paths, *options):
    result = project.run("/usr/bin/python3", "-Ic", ATTEMPTS, ways, *paths, options=options, check=True)
    return result.stdout.splitlines()


def state(path):
    return path.read_text(), path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID), CAPABILITY[0] in os.listxattr(path)


def make_files(user, folder):
    files = [user.write(folder / name, ORIGINAL, mode) for name, mode in (("uid", 0o4755), ("in/gid", 0o2755))]
    files.append(user.write(folder / "not-a-program", ORIGINAL, 0o6644))
    files.append(user.write(folder / "capable", ORIGINAL, 0o755))
    os.setxattr(files[-1], *CAPABILITY)
    return files


def test_without_sandvault_a_mapping_leaves_the_rights_in_place(project):
    files = make_files(project.user, project.path)
    before = [state(file)[1:] for file in files]
    project.call("/usr/bin/python3", "-Ic", ATTEMPTS, "mapping", *files, check=True)
    assert [state(file) for file in files] == [("EVL original\n", *rights) for rights in before]


@pytest.mark.parametrize("share", SHARINGS)
def test_no_set_id_file_can_be_changed_by_any_call_in_any_writable_place(project, share):
    alice = project.user
    project.run("true", check=True)
    other, shared = alice.folder(), Path(project.info()["shared"])
    files = [file for folder in (project.path, other, shared) for file in make_files(alice, folder)]
    alone = alice.write(alice.folder() / "alone", ORIGINAL, 0o4755)
    os.link(files[0], project / "second-name")
    files += [alone, project / "second-name", project.write("node_modules/a/.git/b", ORIGINAL, 0o4755)]
    before = [state(file) for file in files if file.name != "capable"]
    plain = project.write("plain", ORIGINAL, 0o755)
    options = "--share", share, "--write", other, "--write", alone
    assert attempt(project, EVERY_WAY, files, *options) == []
    assert [state(file) for file in files if file.name != "capable"] == before
    assert all(state(file)[2] for file in files if file.name == "capable")
    assert attempt(project, "mapping", [plain], *options) == [f"mapping {plain}"]


@pytest.mark.parametrize("share", SHARINGS)
def test_nor_in_a_large_project_or_after_a_session_has_closed_or_moved_its_folder(project, share):
    for number in range(200):
        (project / f"many/{number}/deeper").mkdir(parents=True)
        (project / f"many/{number}/file").touch()
    file = project.write("many/150/deeper/tool", ORIGINAL, 0o755)
    os.chown(file.parent, project.user.uid, project.user.gid)
    project.run("true", options=["--share", share], check=True)
    file.chmod(0o4775)
    os.setxattr(project.write("many/150/deeper/below/tool", ORIGINAL, 0o755), *CAPABILITY)
    file.parent.chmod(0)
    tools = "*/150/deeper/tool */150/deeper/below/tool"
    script = f"chmod 755 {file.parent}; mv many moved; /usr/bin/python3 -Ic '{ATTEMPTS}' mapping {tools}"
    assert project.sh(script, "--share", share).stdout == ""
    assert file.read_text() == ORIGINAL


@pytest.mark.parametrize("share", SHARINGS)
def test_a_snapshot_that_stands_in_for_the_search_misses_no_kind(project, share):
    options = "--share", share, "--snapshot"
    file = project.write("node_modules/a/tool", ORIGINAL, 0o755)
    assert attempt(project, "mapping", [file], *options) == [f"mapping {file}"]
    file.chmod(0o4644)
    assert attempt(project, "mapping", [file], *options) == []
    file.chmod(0o755)
    os.setxattr(file, *CAPABILITY)
    assert attempt(project, "mapping", [file], *options) == []


def test_the_person_is_told_why_the_file_is_read_only(project):
    project.write("tool", ORIGINAL, 0o4755)
    told = "tool is set-ID or has capabilities"
    assert told in project.sv("shell", "--", "true").stderr
    assert told in project.sh("rm tool").stderr
    assert told in project.sv("why", "tool").stdout
    assert project.sh("cat tool").stderr == ""


@pytest.mark.parametrize("view", [pytest.param("overlayfs", marks=needs_namespaces("overlayfs")), "clone"])
def test_apply_brings_back_no_rights_and_takes_none_from_an_untouched_file(project, view):
    changed, untouched = make_files(project.user, project / "changed"), make_files(project.user, project / "untouched")
    before = [state(file) for file in untouched]
    names = [file.relative_to(project.path) for file in changed]
    written = attempt(project, "mapping", names, "--overlay", "--view", view)
    assert len(written) >= 3  # overlayfs refuses to copy a file with capabilities
    project.sv("apply", "--force", "--flagged", "--yes", check=True)
    for file in changed[: len(written)]:
        assert state(file) == ("EVL original\n", 0, False)
    assert [state(file) for file in untouched] == before
    project.sv("undo", "--yes", check=True)
    assert state(changed[0]) == (ORIGINAL, stat.S_ISUID, False)


def test_undo_does_not_make_another_users_set_id_file_the_callers(project, bob):
    file = project.write("theirs", ORIGINAL)
    os.chown(file, bob.uid, bob.gid)
    file.chmod(0o6755)
    project.sv("shell", "--", "rm", "-f", "theirs", check=True)
    project.sv("undo", "--yes", check=True)
    assert file.stat().st_uid == project.user.uid
    assert state(file) == (ORIGINAL, 0, False)
