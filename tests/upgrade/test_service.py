"""`setup` puts the new programs to work, and the administrator's and the user's settings still hold."""

import json
from pathlib import Path

from builds import NEW, before_upgrade
from evidence import recorder_pid
from harness import User, helper_pid


def test_the_new_helper_is_running():
    running = Path(f"/proc/{helper_pid()}/exe")
    assert running.read_bytes() == (NEW.tree / "libexec/sandvault/sandvault-helper").read_bytes()


def test_the_new_recorder_is_running(alice):
    alice.sv("status", check=True)
    running = Path(f"/proc/{recorder_pid()}/exe")
    assert running.read_bytes() == (NEW.tree / "libexec/sandvault/sandvault-recorder").read_bytes()


def test_doctor_finds_nothing_missing(alice):
    result = alice.sv("doctor")
    assert result.returncode == 0, result.stdout


def test_the_sandbox_holds(alice):
    result = alice.project().sv("verify")
    assert result.returncode == 0, result.stdout


@before_upgrade
def enrolled_user(machine):
    return User.create("bob")


def test_a_user_stays_enrolled(enrolled_user):
    assert enrolled_user.project().sh("echo works").stdout == "works\n"


@before_upgrade
def project_with_settings(machine):
    user = User.create("carol")
    Path("/etc/sandvault/policy.json").write_text('{"network": {"deny": ["notweb.test"]}}')
    user.write(".config/sandvault/policy.json", '{"env": {"set": {"OWN": "policy"}}} // with a comment')
    user.write(".config/sandvault/presets/mine.json", json.dumps({"network": {"allow": ["*.test"]}}))
    user.write(".config/sandvault/home/.vimrc", "set number\n")
    project = user.project()
    project.sv("shell", input="true", check=True)
    return project


def test_the_users_policy_applies(project_with_settings):
    assert project_with_settings.sh("echo $OWN").stdout == "policy\n"


def test_the_users_preset_applies(project_with_settings):
    assert project_with_settings.sh("curl -sf web.test", "--preset", "mine").stdout == "hello from web.test"


def test_the_ceiling_still_denies(project_with_settings):
    script = "curl -s -o /dev/null -w '%{http_code}' notweb.test"
    assert project_with_settings.sh(script, "--preset", "mine").stdout == "403"


def test_a_dotfile_that_was_copied_in_follows_the_users(project_with_settings):
    project_with_settings.user.write(".config/sandvault/home/.vimrc", "set nonumber\n")
    assert project_with_settings.sv("shell", input="cat ~/.vimrc").stdout == "set nonumber\n"


@before_upgrade
def project_on_a_volume(machine):
    """Projects that are made after this step are on the volume too."""
    volume = Path("/var/lib/agents")
    volume.mkdir()
    machine.root.sv("setup", "--volume", volume, check=True)
    project = machine.alice.project()
    project.sh("echo kept >~/file", check=True)
    return project, volume


def test_a_home_on_a_volume_is_kept(project_on_a_volume):
    project, volume = project_on_a_volume
    assert Path(project.sh("echo $HOME").stdout).is_relative_to(volume)
    assert project.sh("cat ~/file").stdout == "kept\n"


def test_the_volume_takes_new_projects(project_on_a_volume, alice):
    _, volume = project_on_a_volume
    assert Path(alice.project().sh("echo $HOME").stdout).is_relative_to(volume)
