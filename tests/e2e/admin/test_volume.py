"""`setup --volume` and `setup --accounts`, which work on both platforms."""

import pwd
import subprocess
from pathlib import Path

import pytest
from harness import needs_namespaces, temporary_file

SETTINGS = Path("/etc/sandvault/helper.conf")


@pytest.fixture
def volume(root):
    path = Path("/home/agents volume")
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "volume", path], check=True)
    with temporary_file(SETTINGS, "\ufeffVolume = /var/lib/sandvault\r\nmax_projects = 900  # kept\r\n"):
        yield path
    subprocess.run(["umount", "--lazy", path], check=True)
    path.rmdir()


def test_new_homes_go_on_the_volume_and_old_projects_carry_on(root, common, project, volume):
    root.sv("setup", "--accounts", "1", check=True)
    root.sv("setup", "--volume", f"{volume}/", check=True)
    assert SETTINGS.read_bytes() == f"max_projects = 900  # kept\r\nvolume = {volume}\n".encode()
    places = project.sh('touch ~/a "$SANDVAULT_SHARED/b"; echo "$HOME"; echo "$SANDVAULT_SHARED"', check=True).stdout
    assert [Path(line).parent for line in places.splitlines()] == [volume / "homes", volume / "shared"]
    assert pwd.getpwnam(project.info()["account"]).pw_dir == places.splitlines()[0]
    assert common.sh("echo $HOME", check=True).stdout.startswith("/var/lib/sandvault/homes/")
    assert "still have their homes" in root.sv("setup", "--volume", "/var/lib/sandvault").stderr
    project.sv("project", "remove", "--yes", check=True)
    root.sv("setup", "--volume", "/var/lib/sandvault", check=True)


def test_status_exits_1_while_the_volume_is_missing(root, alice, volume):
    root.sv("setup", "--volume", volume, check=True)
    assert alice.sv("status").returncode == 0
    (volume / "homes").rmdir()
    status = alice.sv("status")
    assert status.returncode == 1 and "mount its volume" in status.stdout
    assert "mount its volume" in alice.json("fleet", "describe")["problem"]


def test_a_bad_volume_is_refused_and_nothing_changes(root, alice, volume):
    before = SETTINGS.read_bytes()
    for name in ("a#b", "used/homes/someone", "no-acls"):
        (volume / name).mkdir(parents=True)
    subprocess.run(["mount", "-t", "ramfs", "-o", "mode=755", "ramfs", volume / "no-acls"], check=True)
    for path, reason in [
        (volume / "missing", "is not a folder"),
        (alice.home, "only root can write"),
        ("/usr/local", "system folder"),
        (volume / "a#b", "no #"),
        (volume / "used", "in use"),
        (volume / "no-acls", "no ACLs"),
    ]:
        refused = root.sv("setup", "--volume", path)
        assert refused.returncode == 125 and reason in refused.stderr and SETTINGS.read_bytes() == before


def test_new_projects_take_spare_accounts_first_and_each_only_once(root, alice):
    assert "Spare accounts: 2." in root.sv("setup", "--accounts", "2", check=True).stdout
    made = {user.pw_name for user in pwd.getpwall()}
    assert "Spare accounts: 2." in root.sv("setup", "--accounts", "1", check=True).stdout
    names = [alice.project().sh("touch ~/a; id -un", check=True).stdout.strip() for _ in range(3)]
    assert [name in made for name in names] == [True, True, False] and len(set(names)) == 3
    assert "Spare" not in root.sv("setup", check=True).stdout
    for count in ("0", "501", "many"):
        assert "--accounts" in root.sv("setup", "--accounts", count).stderr


@needs_namespaces("there a tool nests with `nesting`, so the flag is refused")
def test_no_sandbox_is_refused_on_linux_with_the_way_to_nest(common):
    refused = common.sh("true", "-x")
    assert refused.returncode == 125 and '"nesting": true' in refused.stderr
