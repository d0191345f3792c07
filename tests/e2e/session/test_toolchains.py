import shutil

import pytest
from harness import READ_ONLY, SHARINGS, User, numbers


@pytest.fixture
def user(root):
    """Has a home of their own, to fill."""
    user = User.create("tina")
    user.home = user.folder("home")
    return user


def program(user, path, script):
    return user.write(path, f"#!/bin/sh\n{script}\n", 0o755)


def link(user, path, target):
    user.mkdir((user.home / path).parent)
    (user.home / path).symlink_to(target)


def on_path(user, *folders, **more):
    return {
        "env": {
            "PATH": ":".join([*(str(user.home / folder) for folder in folders), "/usr/local/bin:/usr/bin:/bin"]),
            **more,
        }
    }


def test_tools_in_the_home_run_read_only_with_no_credential_beside_them(user):
    home, node = user.home, ".nvm/versions/node/v22.0.0"
    program(user, f"{node}/bin/node", 'cat "${0%/*}/../include/node/version"')
    user.write(f"{node}/include/node/version", "nvm\n")
    program(user, f"{node}/lib/node_modules/npm/bin/cli.js", "echo npm")
    link(user, f"{node}/bin/npm", "../lib/node_modules/npm/bin/cli.js")
    program(user, ".cargo/bin/rustup", "cat $RUSTUP_HOME/settings.toml")
    link(user, ".cargo/bin/cargo", "rustup")
    user.write(".rustup/settings.toml", "rustup\n")
    program(user, ".pyenv/shims/pyx", "cat $PYENV_ROOT/version")
    user.write(".pyenv/version", "pyenv\n")
    program(user, "apps/1.0/single", "echo single")
    link(user, "apps/current", "1.0")
    link(user, ".local/bin/single", home / "apps/current/single")
    program(user, "fnm/v1/bin/fnode", "echo fnm")
    link(user, "multishell", home / "fnm/v1")
    secrets = [".npmrc", ".nvm/.npmrc", f"{node}/etc/npmrc", ".cargo/credentials.toml", ".pyenv/versions/3/pip.conf"]
    secrets += ["apps/1.0/notes", ".local/share/app/auth.json", ".local/bin/.env", ".local/bin/API_Token.txt"]
    for secret in secrets:
        user.write(secret, "sesame\n")
    link(user, ".local/bin/data", home / ".npmrc")
    path = on_path(user, f"{node}/bin", ".cargo/bin", ".pyenv/shims", ".local/bin", "multishell/bin", "", "missing")
    project = user.project()
    result = project.sh("node; npm; cargo; pyx; single; fnode", check=True, **path)
    assert result.stdout.split() == ["nvm", "npm", "rustup", "pyenv", "single", "fnm"]
    assert project.run("grep", "-r", "sesame", home, **path).stdout == ""
    assert project.run("cat", home / secrets[0], options=["--read", home / secrets[0]]).stdout == "sesame\n"
    assert READ_ONLY in project.run("touch", home / ".local/bin/new", **path).stderr
    assert project.sv("why", home / ".rustup/settings.toml", **path).returncode == 0
    project.write(".sandvault.json", '{"toolchains": false}')
    assert project.run("single", **path).returncode in (126, 127)


@pytest.mark.parametrize("share", SHARINGS)
def test_a_program_for_its_owner_alone_runs_but_a_private_file_beside_it_stays_closed(user, share):
    program(user, "bin/mine", "echo mine").chmod(0o744)
    notes = user.write("bin/notes", "sesame", 0o600)
    project = user.project()
    for _ in range(2):
        assert project.sh(f"mine; cat {notes}", "--share", share, **on_path(user, "bin")).stdout == "mine\n"


def make_python(user, prefix):
    user.mkdir(f"{prefix}/bin")
    python = shutil.copy("/usr/bin/python3", user.home / prefix / "bin/python3")
    link(user, f"{prefix}/lib", "/usr/lib")
    return python


def test_a_venv_on_pyenvs_python_runs_but_its_pyvenv_cfg_opens_nothing_else(user):
    project = user.project()
    project.call(make_python(user, ".pyenv/versions/3.11"), "-m", "venv", "--without-pip", ".venv", check=True)
    assert project.run(".venv/bin/python", "-c", "import sys; print(sys.prefix)").stdout == f"{project / '.venv'}\n"
    secret = user.write("private/bin/notes", "sesame")
    project.write(".venv/pyvenv.cfg", f"home = {secret.parent}\n")
    assert project.run("cat", secret).returncode == 1


def test_tools_from_pipx_and_pip_user_find_their_packages(user):
    venv = user.home / ".local/share/pipx/venvs/tool"
    user.call(make_python(user, "pythons/3"), "-m", "venv", "--without-pip", venv, check=True)
    user.write(venv / "bin/tool", f"#!{venv}/bin/python\nprint('pipx')\n", 0o755)
    link(user, ".local/bin/tool", venv / "bin/tool")
    packages = user.call("/usr/bin/python3", "-m", "site", "--user-site").stdout.strip()
    user.write(f"{packages}/mine.py", "print('user')\n")
    user.write(".local/bin/mine", "#!/usr/bin/python3\nimport mine\n", 0o755)
    assert user.project().sh("tool; mine", **on_path(user, ".local/bin")).stdout == "pipx\nuser\n"


def test_a_link_that_an_agent_planted_on_path_shares_nothing(user):
    project, secret = user.project(), program(user, "private/bin/tool", "echo sesame")
    project.run("ln", "-s", secret.parent, "bin", check=True)
    for session in project, user.project():
        assert session.run("cat", secret, **on_path(user, project / "bin")).returncode == 1
    assert project.run("tool", **on_path(user, "private/bin")).stdout == "sesame\n"


def test_language_presets_keep_caches_in_the_accounts_home(common):
    presets = [word for name in ("node", "python", "rust", "go", "java") for word in ("--preset", name)]
    names = "npm_config_cache NPM_CONFIG_PREFIX PIP_CACHE_DIR CARGO_HOME GOCACHE GRADLE_USER_HOME".split()
    script = "".join(f'mkdir -p "${name}" && echo "${name}";' for name in names)
    folders = common.sh(script, *presets, check=True).stdout.split()
    assert len(folders) == len(names) and all(folder.startswith(common.info()["home"] + "/") for folder in folders)
    assert common.sh("echo $A", "--env", "A=~/a").stdout == "~/a\n"


def test_dotfiles_are_copied_into_each_home_and_kept_up_to_date(user):
    project = user.project()
    user.write(".config/sandvault/home/.config/tool/rc", "one\n")
    link(user, ".config/sandvault/home/.local/bin/hello", program(user, "dotfiles/hello", "echo hello"))
    assert project.sh("cat ~/.config/tool/rc; hello; echo changed >~/.config/tool/rc").stdout == "one\nhello\n"
    assert project.sh("cat ~/.config/tool/rc").stdout == "one\n"
    user.write(".config/sandvault/home/big", bytes(3 << 20))
    assert "over the limit" in project.run("true").stderr


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "sh"])
def test_the_callers_shell_reads_its_dotfiles_and_its_prompt_names_the_sandbox(user, shell):
    user.write(".config/sandvault/home/.bashrc", "PS1='own> '\n")
    user.write(".config/sandvault/home/.zshrc", "PROMPT='own> '\n")
    user.write(".config/sandvault/home/.config/fish/config.fish", "function fish_prompt; echo 'own> '; end\n")
    user.write(".config/sandvault/home/.local/share/fish/generated_completions/none", "")
    project = user.project()
    project.path = project.path.rename(user.home / f"a$(b)%n{next(numbers)}")
    with project.terminal("sandvault", "shell", env={"SHELL": shutil.which(shell)}) as terminal:
        terminal.expect(r"\(sandvault:a__b__n\d+\) " + (r"\$" if shell == "sh" else "own>"))
        terminal.send("exit 3\r")
        assert terminal.wait() == 3


def test_a_terminal_that_only_the_callers_home_describes_is_known_inside(user):
    user.call("tic", "-o", user.mkdir(".terminfo"), "-", input="brand-new|new,\n\tcolors#77,\n", check=True)
    assert user.project().run("tput", "colors", env={"TERM": "brand-new"}).stdout == "77\n"
