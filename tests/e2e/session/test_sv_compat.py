"""What people who come from webcoyote's `sv` type, and the shells' completions."""

import shlex
import shutil

import pytest

IDENTITY = "-c user.name=A -c user.email=a@example.org"


@pytest.mark.parametrize("pair", "s:shell cl:claude co:codex o:opencode g:gemini p:pi b:build u:uninstall".split())
def test_short_commands(alice, pair):
    short, whole = pair.split(":")
    assert alice.sv(short, "--help").stdout.startswith(f"sandvault {whole}:")


def test_a_path_arguments_and_a_piped_script(alice, common):
    assert alice.sv("s", common.path, "--", "pwd").stdout == f"{common.path}\n"
    piped = alice.sv("shell", common.path, input="echo $((6 * 7))\nexit 3\n")
    assert (piped.stdout, piped.returncode) == ("42\n", 3)
    assert "is ready" in common.sv("b", check=True).stdout


def test_options_may_come_first_and_from_sandvault_args(common):
    assert f"shared for writing: {common.path}" in common.sv("-vv", "s", "--", "true").stderr
    assert "unknown option '--read-only'" in common.sv("--read-only", "ps").stderr
    defaults = {"SANDVAULT_ARGS": ' -N --env \'A=one $two\' --env B="x\\""\\ y --env C=default'}
    result = common.sv("--env", "C=given", "s", "--", "sh", "-c", 'echo "$A/$B/$C"', env=defaults)
    assert result.stdout == 'one $two/x" y/given\n'
    for flag in "-x", "-s":
        assert common.sv(flag, "s", "--help").stdout.startswith("sandvault shell:")
    common.sv("ps", env=defaults, check=True)
    for broken in "--env 'A", "shell", "--env":
        assert "SANDVAULT_ARGS: " in common.run("true", env={"SANDVAULT_ARGS": broken}).stderr


def test_a_flag_that_we_lack_says_what_to_use(alice):
    for words, advice in (["-r", "build"], "sandvault setup"), (["claude", "--browser"], "--allow localhost:PORT"):
        result = alice.sv(*words)
        assert result.returncode == 125 and advice in result.stderr


def test_a_clone_is_worked_on_apart_and_fetched_from_without_running_its_hooks_outside(alice, project):
    project.call("sh", "-c", f"echo 1 >file; git add .; git {IDENTITY} commit -qm one", check=True)
    mark = alice.folder() / "ran"
    plant = f"printf '#!/bin/sh\\ntouch {mark}\\n' >hook; chmod +x hook; mv hook .git/hooks/pre-receive"
    work = f"echo 2 >>file; git commit -qam two; {plant}; pwd; ! cat {project / 'file'} 2>/dev/null"
    clone = alice.sv("-c", project.path, "s", "--", "sh", "-ec", work, check=True).stdout.strip()
    assert (project / "file").read_text() == "1\n"
    project.call("git", "fetch", "sandvault", check=True)
    assert project.call("git", "show", "sandvault/main:file").stdout == "1\n2\n"
    assert alice.sv("run", "-c", project.path, "cat", "file").stdout == "1\n2\n"
    # The guard has set the hook aside. While a session runs, it could be there for a moment.
    alice.call("sh", "-ec", plant, cwd=clone, check=True)
    project.call("git", "push", "sandvault", "main:other")
    assert not mark.exists()
    project.call("git", "push", clone, "main:another")
    assert mark.exists()


def test_a_clone_by_url_prints_its_fetch_and_does_not_take_anothers_place(alice):
    for subject in "first", "second":
        source = alice.folder() / "app.git"
        alice.call("sh", "-c", f"git init -q {source}; git -C {source} {IDENTITY} commit --allow-empty -m {subject}")
        result = alice.sv("shell", "--clone", f"file://{source}", "--", "git", "log", "--format=%s", check=True)
        assert result.stdout == f"{subject}\n"
    other = alice.project()
    other.call(*shlex.split(result.stderr.split("run: ")[1].splitlines()[0]), check=True)
    assert other.call("git", "log", "--remotes", "--format=%s").stdout == "second\n"
    assert "cannot clone" in alice.sv("shell", "--clone", "/no/such/place").stderr


@pytest.mark.parametrize(
    "shell, setup",
    [
        (["bash", "--norc"], "source /usr/local/share/bash-completion/completions/sandvault"),
        (["zsh", "-f"], "autoload compinit; compinit -uD"),
        (["fish", "--no-config"], "sandvault completions fish | source"),
    ],
)
def test_tab_completes_commands_options_presets_and_files(project, shell, setup):
    project.write("some-file", "")
    with project.terminal(shutil.which(shell[0]), shell[1]) as terminal:
        terminal.send(f"{setup}; echo ready$$\r".replace("$$", "$fish_pid" if shell[0] == "fish" else "$$"))
        terminal.expect(r"ready\d")
        terminal.send(
            "sandvault poli\tsho\t--prese\tcred\t--read some-\t| grep -v carry | grep -c -e id_rsa -e some-file\r"
        )
        terminal.expect(r"[\r\nm]2\r\n")


def test_colour_is_for_terminals_and_no_color_turns_it_off(project):
    project.sv("shell", "--", "sh", "-c", "echo new >file", check=True)
    assert "\033" not in project.sv("diff").stdout
    for no_colour, expected in (None, True), ("1", False):
        with project.terminal("sandvault", "diff", env={"NO_COLOR": no_colour, "PAGER": "cat"}) as terminal:
            terminal.wait()
            assert ("\033" in terminal.text) == expected


def test_n_is_accepted_and_a_shells_builtins_run(common):
    assert common.sv("-n", "s", "--", "exit", "33").returncode == 33
    assert common.sv("s", "--", "type", "cd").stdout == "cd is a shell builtin\n"
    assert common.sv("s", "--", "command", "echo", "$HOME; x").stdout == "$HOME; x\n"


def test_the_banner_is_for_a_terminal(common):
    assert ", as sv-" not in common.sv("s", "--", "true").stderr
    with common.terminal("sandvault", "s", "--", "true") as terminal:
        terminal.expect(", as sv-")


def test_the_help_lists_the_short_names(alice):
    listed = alice.sv("--help").stdout
    assert "\n  claude (cl) " in listed
    assert "\n  shell (s) " in listed


def test_the_clone_of_a_local_repository_has_its_upstream_as_origin_without_the_login(alice, project):
    project.call("git", "remote", "add", "origin", "https://me:hush@git.test/app.git", check=True)
    result = alice.sv("run", "--clone", project.path, "git", "remote", "get-url", "origin")
    assert result.stdout == "https://git.test/app.git\n"
