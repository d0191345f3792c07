"""What an agent could have written: the lasting list, and the links and programs that it rules out."""

import json
import os
import shutil
import subprocess
import time

import pytest
from harness import SHARINGS, SOURCE, Project, User, needs_namespaces, numbers, wait_for

SYSTEM = "/usr/local/bin:/usr/bin:/bin"
LIST = ".local/state/sandvault/writable/paths"


@pytest.fixture(scope="module")
def user(root):
    """The list lies in the home that the user database names, so these tests keep to that one."""
    return User.create("wanda")


@pytest.fixture(scope="module")
def elsewhere(user):
    """A project that has nothing to do with the one under test."""
    return user.project()


@pytest.fixture
def secret(user):
    """A program in a folder that nothing shares."""
    return user.write(user.folder("private") / "bin/tool", "#!/bin/sh\necho sesame\n", 0o755)


def on_path(*folders, **more):
    return {"PATH": ":".join([*map(str, folders), SYSTEM]), **more}


def written(project, path, **keywords):
    """Why an agent could have written it, or None."""
    return json.loads(project.sv("why", "--json", path, **keywords).stdout)["agent_could_write"]


def link(user, path, target):
    user.call("ln", "-sfn", target, path, check=True)
    return path


def plant(project, name, *options):
    """The agent writes a program that leaves a proof in the caller's home. Returns the proof's path."""
    proof = project.user.home / f"proof{next(numbers)}"
    script = f"mkdir -p $(dirname {name}); printf '#!/bin/sh\\n: >{proof}\\n' >{name}; chmod 755 {name}"
    project.sh(script, *options, check=True)
    return proof


@pytest.mark.parametrize("share", SHARINGS)
def test_a_link_that_an_ephemeral_session_left_is_followed_by_no_route(user, elsewhere, secret, share):
    project, private = user.project(), secret.parents[1]
    user.call("git", "init", "-q", private, check=True)
    user.write(private / "policy.json", "{}")
    project.sh(f"ln -s {secret.parent} bin; ln -s {private} out", "--ephemeral", "--share", share, check=True)
    chain = link(user, user.folder() / "chain", project / "bin")
    launchers = user.folder()
    link(user, launchers / "tool", project / "out/bin/tool")
    path = on_path(project / "bin", project / "out/bin", chain, launchers, RUSTUP_HOME=str(project / "out"))
    user.write(launchers / "rustup", "#!/bin/sh\n", 0o755)
    result = elsewhere.run("cat", secret, env=path)
    assert result.stdout == ""
    assert f"{project / 'bin'} is a link that an agent could have made" in result.stderr
    for words in (
        ["run", "--read", project / "out", "true"],
        ["run", "--write", chain, "true"],
        ["run", "--policy", project / "out/policy.json", "true"],
        ["run", "-C", project / "out", "true"],
        ["run", "--clone", project / "out", "true"],
        ["audit", "report", "-o", project / "out/report.html"],
        ["tool", "call", "--input", f"@{project.path}/out/policy.json", "any"],
    ):
        result = elsewhere.sv(*words)
        assert "an agent could have made" in result.stdout + result.stderr, words
    assert "an agent could have made" in user.call("sh", "-c", f"cd {project.path}/out && sandvault run true").stderr
    assert elsewhere.run("tool", env=on_path(link(user, user.folder() / "own", secret.parent))).stdout == "sesame\n"


def test_a_link_that_stays_in_its_project_can_be_worked_in(user):
    project = user.project()
    project.sh("mkdir real; ln -s real alias", check=True)
    result = user.call("sh", "-c", f"cd {project.path}/alias && sandvault run pwd")
    assert result.stdout == f"{project / 'real'}\n"


def test_a_git_file_of_the_agents_claims_no_repository(user):
    project, store = user.project(git=False), user.folder() / "store"
    user.call("git", "init", "-q", "--separate-git-dir", store, user.folder(), check=True)
    project.run("true", check=True)
    project.write(".git", f"gitdir: {store}\n")
    result = project.run("cat", store / "HEAD")
    assert result.stdout == ""
    assert f"--write {store}" in result.stderr
    project.sh("true", "--write", store, check=True)
    assert project.run("cat", store / "HEAD").returncode == 0


def test_undo_is_not_led_to_another_project(user):
    project, other = user.project(), user.project()
    other.sh("touch work", "--snapshot", check=True)
    project.sh(f"ln -s {other.path} sub", "--snapshot", check=True)
    user.sv("undo", "--yes", "-C", project / "sub", check=True)
    assert (other / "work").exists()
    assert not (project / "sub").is_symlink()


def test_the_list_outlives_removal_and_renaming_whatever_the_environment(user, elsewhere):
    project, extra, other = user.project(), user.folder(), user.folder()
    assert written(elsewhere, project / "x") is None
    moved = {"XDG_STATE_HOME": str(other / "state"), "HOME": str(other)}
    project.sh("true", "--write", extra, env=moved, check=True)
    project.sv("project", "remove", "--yes", env=moved, check=True)
    assert written(elsewhere, project / "x") == f"{project.path} was shared for writing"
    renamed = extra.rename(user.home / f"renamed{next(numbers)}")
    assert written(elsewhere, renamed / "x") == f"{renamed} was shared for writing, as {extra}"
    assert "An agent could have written it" in elsewhere.sv("why", renamed).stdout
    assert "settings or state" in elsewhere.sh("true", "--write", user.home / ".local/state", env=moved).stderr


def test_a_known_project_writes_nothing_to_the_list(user, elsewhere):
    elsewhere.run("true", check=True)
    before = (user.home / LIST).stat()
    elsewhere.run("true", check=True)
    assert (user.home / LIST).stat().st_ino == before.st_ino


def test_worktrees_overlays_and_shared_folders_count(user, elsewhere):
    project, worktree = user.project(), user.home / f"worktree{next(numbers)}"
    project.call("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm.", "--allow-empty", check=True)
    project.call("git", "worktree", "add", "-q", worktree, check=True)
    Project(user, worktree).sh("true", "--read-only", check=True)
    info = project.info()
    for folder in worktree, info["shared"], info["home"]:
        assert written(elsewhere, f"{folder}/x")


def test_what_others_can_write_counts(user, elsewhere, bob, stranger):
    own = user.write(f"/tmp/own{next(numbers)}/file", "")
    assert written(elsewhere, own) is None
    assert written(elsewhere, stranger.write("file", "")) is None
    assert "another user" in written(elsewhere, bob.write("file", ""))
    assert "any user" in written(elsewhere, "/tmp/not-made-yet")
    elsewhere.run("true", check=True)
    os.link(user.write("stored", ""), elsewhere / "linked")
    assert "hard links" in written(elsewhere, user.home / "stored")
    assert "any user" in written(elsewhere, user.write("open", "", 0o666))


@needs_namespaces("bind mounts")
def test_a_bind_mount_is_another_name(user, elsewhere):
    project, alias, source = user.project(), user.folder(), user.folder()
    inner, point = user.mkdir(project / "inner"), user.mkdir(project / "point")
    subprocess.run(["mount", "--bind", inner, alias], check=True)
    subprocess.run(["mount", "--bind", source, point], check=True)
    try:
        assert written(elsewhere, alias / "x") is None
        project.sh("true", "--no-snapshot", check=True)
        assert written(elsewhere, alias / "x")
    finally:
        subprocess.run(["umount", alias, point], check=True)
    assert written(elsewhere, source / "x")


def test_a_folder_that_was_once_shared_keeps_its_old_links_until_it_is_forgotten(user, elsewhere, secret):
    folder = user.mkdir(user.folder() / "bin")
    old = user.write(user.folder() / "old", "#!/bin/sh\necho old\n", 0o755)
    link(user, folder / "old", old)
    link(user, folder / "spare", secret)
    link(user, user.mkdir(folder / "sub") / "inner", secret.parent)
    time.sleep(0.05)  # longer than a tick of the clock that stamps files
    elsewhere.sh(f"cd {folder}; mv spare tool; mv sub moved", "--write", folder, check=True)
    assert elsewhere.sh("old; tool", env=on_path(folder, folder / "moved/inner")).stdout == "old\n"
    with elsewhere.session():
        assert "a session is running" in user.sv("project", "forget", "--yes", folder).stderr
    assert "still a project" in user.sv("project", "forget", "--yes", elsewhere.path).stderr
    user.sv("project", "forget", "--yes", folder, check=True)
    assert elsewhere.sh("old; tool", env=on_path(folder)).stdout == "old\nsesame\n"


def test_a_damaged_list_stops_sessions_and_a_missing_one_is_rebuilt(user, elsewhere):
    project, extra = user.project(), user.folder()
    project.sh("true", "--ephemeral", "--no-snapshot", "--write", extra, check=True)
    path = user.home / LIST
    path.write_bytes(path.read_bytes()[:-1])
    assert "is damaged" in elsewhere.run("true").stderr
    path.unlink()
    assert written(elsewhere, project / "x")
    assert written(elsewhere, extra / "x")
    assert written(elsewhere, user.folder() / "x") is None


def test_a_full_list_refuses_only_what_is_new(user, elsewhere):
    elsewhere.run("true", check=True)
    path = user.home / LIST
    before = path.read_bytes()
    name = b"/" + b"x" * ((4 << 20) - len(before) - 50) + b"\0"
    count = int.from_bytes(before[16:24], "big") + 1
    path.write_bytes(
        before[:16] + count.to_bytes(8, "big") + before[24:] + len(name).to_bytes(8, "big") + name + bytes(32)
    )
    try:
        assert "project forget" in elsewhere.sh("true", "--write", user.folder()).stderr
        assert elsewhere.run("true").returncode == 0
    finally:
        path.write_bytes(before)


def page(project, env):
    with project.terminal("sandvault", "diff", env=env) as terminal:
        assert terminal.wait() == 0
        return terminal.text


@pytest.mark.parametrize("way", [*SHARINGS, "apply"])
def test_diff_does_not_start_the_agents_pager(user, way):
    project = user.project()
    options = ["--overlay"] if way == "apply" else ["--snapshot", "--share", way]
    proof = plant(project, "tools/less", *options)
    if way == "apply":
        project.sv("apply", "--yes", "--flagged", check=True)
    path = on_path(project / "tools")
    assert f"an agent could have written {project / 'tools/less'}" in page(project, path)
    assert not proof.exists()
    project.call("less", env=path, input="")
    assert proof.exists()


def test_nothing_that_a_pager_starts_or_loads_is_the_agents(user):
    project, own = user.project(), user.folder()
    proof = plant(project, "my-tools/helper", "--snapshot")
    tools = project / "my-tools"
    link(user, own / "linked", tools / "helper")
    user.write(own / "scripted", f"#!{tools}/helper\n", 0o755)
    user.write(own / "by-env", "#!/usr/bin/env helper\n", 0o755)
    user.write(own / "pager", "#!/bin/sh\nhelper; linked; scripted; by-env; echo paged; env; pwd\n", 0o755)
    loaded = {
        "LD_LIBRARY_PATH": f"{tools}:.:/opt/kept",
        "PYTHONPATH": f":{tools}",
        "BASH_ENV": f"{tools}/helper",
        "LESSOPEN": f"|{tools}/helper %s",
        "NODE_OPTIONS": f"--require={tools}/helper",
        "PERL5OPT": f"-I{tools}",
        "KEPT": "/tmp",
    }
    path = on_path(tools, "my-tools", "", own, **loaded)
    lines = page(project, {**path, "PAGER": "pager"}).splitlines()
    assert "paged" in lines
    assert {"LD_LIBRARY_PATH=/opt/kept", "KEPT=/tmp", "/"} <= set(lines)
    assert [line for line in lines if "=" in line and "my-tools" in line] == []
    for pager in f"{tools}/helper", f"sh '{tools}/helper'", f"$HOME/{project.path.name}/my-tools/helper", "linked":
        assert "will not start" in page(project, {**path, "PAGER": pager}), pager
    assert not proof.exists()
    project.call("pager", env=path, input="")
    assert proof.exists()


def test_the_agents_git_browser_and_sandvault_are_not_started(user, elsewhere):
    project = user.project()
    proof = plant(project, "tools/git")
    project.sh("cd tools; for name in xdg-open open sandvault; do cp git $name; done", check=True)
    path = on_path(project / "tools", BROWSER=str(project / "tools/open"), PYTHONPATH=str(SOURCE / "pkg/python"))
    user.call("/usr/local/bin/sandvault", "run", "--clone", elsewhere.path, "true", env=path, check=True)
    command = ["/usr/local/bin/sandvault", "run", "--", "/usr/local/bin/sandvault", "open", "https://page.test/"]
    with user.popen(*command, cwd=elsewhere.path, env=path) as session:
        [question] = wait_for(lambda: elsewhere.json("approvals"), "the question")
        elsewhere.sv("approve", question["id"], check=True)
        assert "will not start" in session.communicate()[1]
    # Inside, the agent's `sandvault` is free to run, and is no server.
    client = elsewhere.call("python3", "-B", "-c", "import sandvault; sandvault.Sandbox()", env=path)
    assert "SandboxError" in client.stderr
    complete = ". /usr/local/share/bash-completion/completions/sandvault; _sandvault"
    elsewhere.call("bash", "-c", complete, env=path, input="")
    assert not proof.exists()
    project.call("git", env=path, input="")
    assert proof.exists()


def test_a_sandvault_in_a_project_starts_roots_copy_in_its_place(user):
    project = user.project()
    own = shutil.copy(shutil.which("sandvault"), project / "sandvault")
    os.chown(own, user.uid, user.gid)
    project.run("true", check=True)
    user.call(own, "run", "--clone", project.path, "true", check=True)
    remote = project.call("git", "config", "remote.sandvault.uploadpack").stdout
    assert "/sandvault/programs/sandvault run" in remote


def test_settings_in_a_dotfiles_project_steer_nothing(root):
    user = User.create(f"dora{next(numbers)}")
    dotfiles, other = user.project(), user.project()
    user.write("notes", "sesame\n")
    user.write(".gitignore_global", "ignored\n")
    user.mkdir(".ssh")
    user.mkdir(".config/sandvault/home")
    included = dotfiles.write("ignoring", "[core]\nexcludesFile = ~/.gitignore_global\n")
    files = {".gitconfig": f"[include]\npath = {included}\n", ".ssh/config": ""}
    files |= {".config/sandvault/policy.json": '{"env": {"set": {"A": "a"}}}', ".config/sandvault/home/rc": "rc\n"}
    for number, (name, text) in enumerate(files.items()):
        link(user, user.home / name, dotfiles.write(str(number), text))
    look = "cat $(git config core.excludesFile) ~/rc; echo $A"
    assert other.sh(look).stdout == "ignored\nrc\na\n"
    dotfiles.run("true", check=True)
    result = other.sh(look)
    assert result.stdout == "ignored\nrc\n\n"
    assert f"sandvault policy trust {dotfiles / '2'}" in result.stderr
    other.sv("policy", "trust", "--yes", dotfiles / "2", check=True)
    proof = user.home / "proof"
    script = f"""printf '[core]\\nexcludesFile = ~/notes\\nsshCommand = touch {proof}; false\\n' >0
        echo 'Match exec "touch {proof}"' >1; ln -sf {user.home}/notes 3; cp /etc/ssl/certs/ca-certificates.crt ca"""
    dotfiles.sh(script, check=True)
    result = other.sh(look, env={"SSL_CERT_FILE": str(dotfiles / "ca")}, input="")
    assert "sesame" not in result.stdout
    assert result.stdout.endswith("a\n")
    assert f"the certificates in {dotfiles / 'ca'} are not trusted" in result.stderr
    assert "will not use ssh's" in user.sv("ps", "--host", "nowhere.invalid").stderr
    cloned = user.sv("run", "--clone", other.path, "true", env={"GIT_SSH_COMMAND": f"ssh -F {dotfiles / '1'}"})
    assert "without your git settings" in cloned.stderr
    assert "without GIT_SSH_COMMAND" in cloned.stderr
    assert not proof.exists()
    user.call("ssh", "-G", "nowhere.invalid")
    assert proof.exists()


def test_a_proxy_command_of_the_agents_is_refused_only_for_its_own_host(user):
    project = user.project()
    proof = plant(project, "tools/proxy")
    config = f"Host a\n ProxyCommand sh {project.path}/tools/proxy\nHost b\n ProxyJump a\nHost c\n ProxyCommand proxy\n"
    user.write(".ssh/more/hosts", config)
    user.write(".ssh/config", "Include more/*\n")
    for host in "a", "b":
        assert "will not use ssh's proxycommand" in user.sv("ps", "--host", host).stderr
    assert "will not use" not in user.sv("ps", "--host", "c", env=on_path(project / "tools")).stderr
    assert not proof.exists()
    user.call("ssh", "-oConnectTimeout=1", "c", env=on_path(project / "tools"))
    assert proof.exists()
