"""What is on PATH is shared with its libraries, and with nothing else that lies beside it or below it."""

import os
import time

import pytest
from harness import SHARINGS, User, needs_namespaces


@pytest.fixture
def user(root):
    """Has a home of their own, to fill."""
    user = User.create("tina")
    user.home = user.folder("home")
    return user


def on_path(user, *folders, **more):
    return {
        "PATH": ":".join([*(str(user.home / folder) for folder in folders), "/usr/local/bin:/usr/bin:/bin"]),
        **more,
    }


def program(user, path, script, mode=0o755):
    return user.write(path, f"#!/bin/sh\n{script}\n", mode)


def link(user, path, target):
    user.mkdir((user.home / path).parent)
    user.call("ln", "-s", target, path, check=True)


def readable(project, paths, *options, **keywords):
    """Each is named, since a folder that cannot be listed may still let a file be read."""
    script = 'for path; do if cat "$path" >/dev/null 2>&1; then echo "$path"; fi; done'
    return project.run("sh", "-c", script, "-", *paths, options=options, check=True, **keywords).stdout.split()


@pytest.mark.parametrize("share", SHARINGS)
def test_one_closed_script_runs_and_opens_nothing_beside_or_below_it(user, share):
    program(user, "bin/mine", '. "${0%/*}/common.sh"; . "${0%/*}/lib/more.sh"', 0o700)
    user.write("bin/common.sh", "echo common\n")
    user.write("bin/lib/more.sh", "echo more\n")
    program(user, "bin/sub/deep", "echo deep", 0o700)
    program(user, "bin/tool-1/run", "echo linked")
    link(user, "bin/linked", "tool-1/run")
    closed = ["conf/key", "conf/a/b/c/key", "key", "settings.sh", "lib/key", "lib/closed.sh", "sub/key"]
    private = [user.write(f"bin/{name}", "sesame", 0o600) for name in closed]
    opened = ["notes.txt", "todo", "repo/.git/config", "repo/main.py", ".git/config", "tool-1/notes", "secrets.sh"]
    private += [user.write(f"bin/{name}", "sesame") for name in opened]
    private.append(user.write("bin/runnable-key", "sesame", 0o700))
    os.link(user.write(".ssh/id_rsa", "sesame", 0o600), user.home / "bin/backup")
    private.append(user.home / "bin/backup")
    project, path, options = user.project(), on_path(user, "bin", "bin/sub"), ["--share", share]
    assert project.sh("mine; deep; linked", *options, env=path).stdout.split() == ["common", "more", "deep", "linked"]
    assert readable(project, private, *options, env=path) == []
    assert [file for file in private if "system.posix_acl_access" in os.listxattr(file)] == []
    assert "only programs and their libraries" in project.sv("why", private[0], env=path).stdout
    assert readable(project, private, *options, "--read", private[0], env=path) == [str(private[0])]


@pytest.mark.parametrize("share", SHARINGS)
def test_a_private_file_that_appears_beside_a_closed_script_is_not_seen(user, share):
    program(user, "bin/mine", "echo mine", 0o700).parent.chmod(0o700)
    for number in range(20):
        program(user, f"bin/other{number}", "", 0o700)
    key = user.home / "bin/key"
    with user.project().session(f"read _; mine; cat {key}", "--share", share, env=on_path(user, "bin")) as session:
        user.write(key, "sesame", 0o600)
        assert session.communicate("\n")[0] == "mine\n"


def install(user):
    """Several kinds of installation. Returns PATH's folders, a script, its output, and the private files."""
    node, python = ".nvm/versions/node/v22.0.0", ".pyenv/versions/3.11"
    program(user, f"{node}/bin/node", 'cat "${0%/*}/../include/node/version"')
    user.write(f"{node}/include/node/version", "node\n")
    program(user, f"{node}/lib/node_modules/npm/bin/cli.js", "echo npm")
    link(user, f"{node}/bin/npm", "../lib/node_modules/npm/bin/cli.js")
    program(user, ".cargo/bin/rustup", 'exec "$RUSTUP_HOME/toolchains/stable/bin/${0##*/}"')
    link(user, ".cargo/bin/cargo", "rustup")
    program(user, ".rustup/toolchains/stable/bin/cargo", "echo cargo")
    program(user, ".pyenv/shims/pyx", 'cat "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/lib/python3.11/data"')
    user.write(".pyenv/version", "3.11\n")
    program(user, ".pyenv/shims/pip", 'test -e "$PYENV_ROOT"/pyenv.d/exec/*.bash || echo unwrapped')
    user.write(".pyenv/pyenv.d/exec/pip-rehash.bash", "")
    user.write(f"{python}/lib/python3.11/data", "pyenv\n")
    program(user, "conda/bin/conda", 'cat "${0%/*}/../envs/a/lib/data"; echo "${CONDA_PREFIX##*/}"')
    user.write("conda/envs/a/lib/data", "envs\n")
    user.write("conda/conda-meta/history", "")
    program(user, "work/bin/tool", '. "${0%/*}/../lib/deep/helper.sh"; . "${0%/*}/../share/tool/part.sh"')
    user.write("work/lib/deep/helper.sh", "echo helper\n")
    user.write("work/share/tool/part.sh", "echo part\n")
    user.call("/usr/bin/python3", "-m", "venv", "--without-pip", "venv", check=True)
    [packages] = user.home.glob("venv/lib/python*/site-packages")
    user.write(packages / "mine.py", "print('venv')\n")
    names = [f"{node}/etc/npmrc", f"{node}/share/notes", ".cargo/bin/notes", ".rustup/notes", ".pyenv/notes"]
    names += [".pyenv/.git/config", f"{python}/pip.conf", "conda/.condarc", "conda/pkgs/urls.txt", "conda/notes"]
    names += ["conda/conda-meta/state", "work/share/taxes/2030.pdf", "work/share/notes", "work/lib/notes"]
    names += ["work/lib/deep/key", "work/lib/repo/.git/config", "work/lib/repo/main.py", "work/include/notes"]
    names += ["venv/notes", "venv/bin/notes", "venv/lib/key", "conda/envs/a/etc/conda/activate.d/env_vars.sh"]
    folders = [f"{node}/bin", ".cargo/bin", ".pyenv/shims", "conda/bin", "work/bin", "venv/bin"]
    script = "node; npm; cargo; pyx; pip; conda; tool; python -m mine"
    output = ["node", "npm", "cargo", "pyenv", "unwrapped", "envs", "conda", "helper", "part", "venv"]
    return folders, script, output, [user.write(name, "sesame") for name in names]


@pytest.mark.parametrize("share", SHARINGS)
@pytest.mark.parametrize("closed", ["nothing", "the top folders", "everything"])
def test_installations_run_and_show_nothing_else_whatever_their_modes(user, share, closed):
    folders, script, output, private = install(user)
    if closed == "the top folders":
        private.append(user.write(".pyenv/versions/3.11/lib/python3.11/key", "sesame", 0o600))
        private.append(user.write("work/share/tool/key", "sesame", 0o600))
        user.call("chmod", "700", *user.home.iterdir(), check=True)
    if closed == "everything":
        private += [user.write(name, "sesame") for name in (".pyenv/versions/3.11/notes", "work/share/tool/key")]
        user.call("chmod", "-R", "go=", *user.home.iterdir(), check=True)
    project, path = user.project(), on_path(user, *folders, CONDA_PREFIX=str(user.home / "conda"))
    assert project.sh(script, "--share", share, env=path).stdout.split() == output
    assert readable(project, private, "--share", share, env=path) == []


def test_an_agent_cannot_have_more_shared_by_naming_a_program_or_a_python(user):
    program(user, "work/bin/tool", "echo tool")
    private = [user.write("work/share/taxes/2030.pdf", "sesame"), program(user, "private/bin/python3", "")]
    user.write("venv/pyvenv.cfg", "")
    user.mkdir("venv/bin")
    project, path = user.project(), on_path(user, "work/bin", "venv/bin")
    plant = f"cp work/bin/tool work/bin/taxes; echo home = {private[1].parent} >venv/pyvenv.cfg"
    options = ["--write", user.home / "work/bin", "--write", user.home / "venv/pyvenv.cfg"]
    project.sh(f"cd {user.home}; {plant}", *options, check=True)
    assert project.run("tool", env=path).stdout == "tool\n"
    assert readable(project, private, env=path) == []
    for folder in "work", "venv":
        user.sv("project", "forget", "--yes", folder, check=True)
    assert readable(project, private, env=path) == list(map(str, private))


@needs_namespaces("an ACL changes the times of all that is shared")
def test_installations_still_run_after_they_were_shared_for_writing(user):
    folders, script, output, private = install(user)
    project, path = user.project(), on_path(user, *folders, CONDA_PREFIX=str(user.home / "conda"))
    # A file's times run behind the clock, so what is made just before a sharing counts as made after it.
    time.sleep(0.05)
    project.sh("true", *(f"--write={user.home / name}" for name in (".nvm", ".pyenv", "conda", "venv")), check=True)
    assert project.sh(script, env=path).stdout.split() == output
    assert readable(project, private, env=path) == []


def test_a_virtual_environment_works_from_another_project(user):
    first, second = user.project(), user.project()
    first.sh("python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo 'print(1)' >mine.py", check=True)
    assert second.run("python", "-m", "mine", env=on_path(user, first / ".venv/bin")).stdout == "1\n"


@pytest.mark.parametrize(("shared", "mark"), [("go/pkg", "go/pkg/tool"), ("go", "go/pyvenv.cfg")])
def test_an_agent_cannot_make_a_folder_look_like_a_runtime(user, shared, mark):
    program(user, "go/bin/tool", "echo tool")
    project, path = user.project(), on_path(user, "go/bin")
    project.run("touch", user.home / mark, options=["--write", user.mkdir(shared)], check=True)
    private = [user.write("go/src/work/main.py", "sesame")]
    assert project.run("tool", env=path).stdout == "tool\n"
    assert readable(project, private, env=path) == []
    user.sv("project", "forget", "--yes", shared, check=True)
    # With ACLs, the agent's file belongs to its account.
    (user.home / mark).unlink()
    user.write(mark, "")
    assert readable(project, private, env=path) == [str(private[0])]


def test_packages_that_pip_put_in_closed_folders_are_found(user):
    packages = user.call("/usr/bin/python3", "-m", "site", "--user-site").stdout.strip()
    user.write(f"{packages}/mine.py", "print('user')\n")
    user.write(".local/bin/mine", "#!/usr/bin/python3\nimport mine\n", 0o755)
    private = user.write(".local/lib/settings.py", "sesame")
    user.call("chmod", "700", ".local/lib", packages, os.path.dirname(packages), check=True)
    project, path = user.project(), on_path(user, ".local/bin")
    assert project.run("mine", options=["--ephemeral"], env=path).stdout == "user\n"
    assert readable(project, [private], env=path) == []
