"""Projects keep their accounts, homes, shared folders, ACL grants and clones."""

import json
import pwd

import pytest
from builds import before_upgrade
from harness import Project, wait_for

KEEP_FILES = "echo home >~/file; echo shared >$SANDVAULT_SHARED/file"
READ_FILES = "cat ~/file $SANDVAULT_SHARED/file"
GIT = ("git", "-c", "user.name=Alice", "-c", "user.email=alice@example.com")


def has_account(name):
    return name in {entry.pw_name for entry in pwd.getpwall()}


@before_upgrade
def accounts(machine):
    """Each kind of project, with what `id` printed in it."""
    projects = {"in place": machine.alice.project(), "scratch": Project(machine.alice, machine.alice.home)}
    return {kind: (project, project.sh(f"{KEEP_FILES}; id", check=True).stdout) for kind, project in projects.items()}


@pytest.mark.parametrize("kind", ["in place", "scratch"])
def test_a_project_keeps_its_account(accounts, kind):
    project, identity = accounts[kind]
    assert project.sh("id").stdout == identity


@pytest.mark.parametrize("kind", ["in place", "scratch"])
def test_a_project_keeps_its_home_and_shared_folder(accounts, kind):
    project, _ = accounts[kind]
    assert project.sh(READ_FILES).stdout == "home\nshared\n"


@before_upgrade
def removed_uid(machine):
    project = machine.alice.project()
    uid = int(project.sh("id -u", check=True).stdout)
    project.sv("project", "remove", "--yes", check=True)
    return uid


def test_uids_go_on_counting_up(removed_uid, alice):
    assert int(alice.project().sh("id -u").stdout) > removed_uid


def share_by_acl(user):
    """A project and a folder beside it, in each of which the account has made a file."""
    project, beside = user.project(), user.folder()
    project.sh(f"echo old | tee made {beside}/made", "--share", "acl", "--write", beside, check=True)
    return project, beside


def acls_in(user, folder):
    return user.call("getfacl", "--recursive", "--skip-base", folder, check=True).stdout


@before_upgrade
def acl_project(machine):
    return share_by_acl(machine.alice)


def test_a_project_shared_by_acl_can_be_worked_in(acl_project):
    project, _ = acl_project
    project.sh("echo new >>made", "--share", "acl", check=True)
    assert (project / "made").read_text() == "old\nnew\n"


@before_upgrade
def acl_project_to_remove(machine):
    return share_by_acl(machine.alice)


def test_removing_a_project_takes_back_its_acl_grants(acl_project_to_remove, alice):
    project, beside = acl_project_to_remove
    account = project.info()["account"]
    for folder in (project.path, beside):
        assert account in acls_in(alice, folder)
    project.sv("project", "remove", "--yes", check=True)
    assert not has_account(account)
    for folder in (project.path, beside):
        assert acls_in(alice, folder) == ""
        assert (folder / "made").stat().st_uid == alice.uid


@before_upgrade
def abandoned_account(machine):
    """The one-off account of an ephemeral session whose `sandvault` was killed."""
    project = machine.alice.project()
    with project.session("id -un; read _", "--ephemeral", "--share", "acl") as session:
        account = session.stdout.readline().strip()
    return project, account


def test_the_next_ephemeral_session_removes_an_abandoned_account(abandoned_account):
    project, account = abandoned_account
    assert has_account(account)
    project.sh("true", "--ephemeral", "--share", "acl", check=True)
    wait_for(lambda: not has_account(account), "the account's removal")


@before_upgrade
def cloned_project(machine):
    original = machine.alice.project()
    original.call(*GIT, "commit", "--allow-empty", "-m", "first", check=True)
    original.run(*GIT, "commit", "--allow-empty", "-m", "in the clone", options=["--clone", original.path], check=True)
    return original


def test_a_clone_is_used_again(cloned_project):
    result = cloned_project.sh("git log -1 --format=%s", "--clone", cloned_project.path)
    assert result.stdout == "in the clone\n"


def test_the_remote_that_leads_to_a_clone_can_be_fetched(cloned_project):
    cloned_project.call("git", "fetch", "sandvault", check=True)
    assert cloned_project.call("git", "log", "-1", "--format=%s", "sandvault/main").stdout == "in the clone\n"


@before_upgrade
def ssh_stanza(machine):
    project = machine.alice.project()
    stanza = project.sv("ssh-config", "--name", "app", "--env", "GIVEN=a b", check=True).stdout
    path = machine.alice.write("stanza", stanza)
    project.call("ssh", "-F", path, "app", "true", check=True)
    return project, path


def test_a_stanza_of_ssh_config_still_leads_into_the_sandbox(ssh_stanza):
    project, path = ssh_stanza
    result = project.call("ssh", "-F", path, "app", "id -un; echo $GIVEN")
    assert result.stdout == f"{project.info()['account']}\na b\n", result.stderr


AGENT = {
    "program": "sh",
    "instructions": "NOTES.md",
    "settings": {"agent.json": {"always": True}},
    "when": {"SWITCH": {"settings": {"agent.json": {"switched": True}}}},
}


@before_upgrade
def agents_home(machine):
    """An agent has run with a setting that holds for one session, and has written in its own files."""
    machine.alice.write(".config/sandvault/presets/helper.json", json.dumps({"agent": AGENT}))
    project = machine.alice.project()
    script = "echo my own note >>~/NOTES.md; cat ~/agent.json"
    settings = project.sv("helper", "--env", "SWITCH=1", "--", "-c", script, check=True).stdout
    assert json.loads(settings) == {"always": True, "switched": True}
    return project


def test_an_agents_setting_for_one_session_is_taken_out_again(agents_home):
    settings = agents_home.sv("helper", "--", "-c", "cat ~/agent.json", check=True).stdout
    assert json.loads(settings) == {"always": True}


def test_an_agents_instructions_keep_its_own_text_and_one_note_of_the_sandbox(agents_home):
    script = "cat ~/NOTES.md"
    fresh = agents_home.user.project().sv("helper", "--", "-c", script, check=True).stdout
    assert agents_home.sv("helper", "--", "-c", script).stdout == f"{fresh}my own note\n"


@before_upgrade
def renamed(machine):
    """A project with a snapshot and a file in its home, which is renamed after the upgrade."""
    project = machine.alice.project()
    project.sh(f"{KEEP_FILES}; touch made", "--snapshot", check=True)
    return project


def test_a_project_from_before_follows_its_folder(renamed):
    renamed.sh("true", check=True)
    moved = Project(renamed.user, renamed.path.rename(renamed.user.folder() / "moved"))
    assert moved.sh(READ_FILES).stdout == "home\nshared\n"
    moved.sv("undo", "--yes", check=True)
    assert not (moved / "made").exists()


@before_upgrade
def own_settings(machine):
    """A project in whose home the agent has written a file that is now carried from the caller's."""
    project = machine.alice.project()
    project.sh("echo '[ui]' >~/.hgrc", check=True)
    return project


def test_a_file_of_the_accounts_that_a_carried_one_replaces_is_kept(own_settings):
    callers = own_settings.user.write(".hgrc", "[ui]\nusername = Alice\n")
    assert own_settings.sh("cat ~/.hgrc ~/.hgrc.replaced").stdout == "[ui]\nusername = Alice\n[ui]\n"
    callers.unlink()
