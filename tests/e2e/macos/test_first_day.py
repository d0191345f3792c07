"""What a Mac user tries first, with the real programs, under the defaults in tests/macos_sim/defaults.py.

`make shape-released` runs the marked tests against the released commit, where each must fail for the reason given.
"""

import functools
import os
import re
import shutil
import subprocess

import defaults
import pytest
from agents import KEY, mock_api, mount_modules, real
from harness import MACOS, ON_A_MAC, User, needs_a_mac

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
in_the_shape = pytest.mark.skipif(ON_A_MAC, reason="needs root, or Debian's packages")
HERE_DOCUMENT = "cat <<END\nhello\nEND"


def failed_when_released(reason):
    def mark(test):
        @functools.wraps(test)
        def must_fail(**fixtures):
            with pytest.raises(AssertionError, match=reason):
                test(**fixtures)

        must_fail.failed_when_released = True  # for pytest's -k
        return must_fail if os.environ.get("SHAPE_RELEASED") else test

    return mark


@pytest.fixture(scope="module")
def mac(alice):
    return alice if ON_A_MAC else User.create("mac")


@pytest.fixture(scope="module")
def place(mac):
    return mac.project()


@pytest.fixture(scope="module")
def installed(mac):
    """The environment of someone who has Claude Code, Codex and Bun."""
    modules, programs = mount_modules(mac), mac.mkdir(".npm-global/bin")
    for name in "codex", "bun":
        (programs / name).symlink_to((modules / ".bin" / name).resolve())
    mac.write(programs / "claude", defaults.CLAUDE.format((modules / ".bin/claude").resolve()), 0o755)
    return {"PATH": f"{programs}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def own_git(mac):
    """The environment of someone whose git is not the system's."""
    mac.write("tools/git", "#!/bin/sh\necho mine\n", 0o755)
    return {"PATH": f"{mac.home}/tools:/usr/local/bin:/usr/bin:/bin"}


def first_address(project, *words, **keywords):
    """Starts a log-in, and returns the address that it asks the person to open."""
    with project.user.popen("sandvault", *words, cwd=project.path, stderr=subprocess.STDOUT, **keywords) as login:
        output = ""
        for line in login.stdout:
            output += line
            if found := re.search(r"https://\S+/authorize\S+", line):
                project.sv("stop", check=True)
                return found[0]
    raise AssertionError(output)


@real
@in_the_shape
@failed_when_released(r"EPERM.*mkdir '/tmp/claude-")
def test_claude_code_runs_a_here_document_in_zsh_and_keeps_its_files_in_the_session(place, installed):
    work = f"{{ echo $ZSH_NAME; ls -d $AGENT_ROOT/tmp/claude-$UID; {HERE_DOCUMENT}\n}} >by-claude"
    with mock_api(work) as (url, _):
        environment = {**installed, "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}
        result = place.sv("claude", "--", "-p", "go", env=environment, timeout=180)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.fullmatch(r"zsh\n/\S+/tmp/claude-\d+\nhello\n", (place / "by-claude").read_text())


@real
@in_the_shape
def test_codex_finds_the_callers_programs_from_its_login_shell(place, installed, own_git):
    with mock_api("git >by-codex") as (url, _):
        path = own_git["PATH"].partition(":")[0] + ":" + installed["PATH"]
        environment = {"PATH": path, "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1"}
        place.sv("codex", "--", "exec", "go", env=environment, check=True, timeout=180)
    assert (place / "by-codex").read_text() == "mine\n"


@real
@in_the_shape
@pytest.mark.parametrize(
    "words", [("claude", "--", "auth", "login"), ("codex", "--", "login")], ids=["claude", "codex"]
)
@failed_when_released(r"Couldn't start the local listener|Error logging in: Operation not permitted")
def test_an_agents_own_log_in_starts_with_no_flag(place, installed, words):
    assert "/oauth/authorize?" in first_address(place, *words, env=installed)


@in_the_shape
@failed_when_released(r"PermissionError")
def test_a_test_suite_serves_on_port_zero(place):
    suite = """
import http.server, threading, urllib.request
def test_the_server_lists_the_folder():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.handle_request, daemon=True).start()
    assert b"test_server.py" in urllib.request.urlopen(f"http://localhost:{server.server_port}").read()
"""
    place.write("test_server.py", suite)
    result = place.sh("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -B -m pytest -q test_server.py")
    assert "1 passed" in result.stdout, result.stdout


@failed_when_released(r"can't create temp file for here document")
def test_zsh_keeps_here_documents_in_the_session(place):
    result = place.run("zsh", "-c", f"{HERE_DOCUMENT}\necho =(true) $TMPDIR")
    assert result.stderr == "", result.stderr
    greeting, file, temporary = result.stdout.split()
    assert greeting == "hello"
    assert os.path.dirname(file) == temporary


@real
@in_the_shape
@failed_when_released(r"status 1 beside a hidden .env")
def test_bun_runs_beside_a_hidden_env_file(mac, installed):
    project = mac.project()
    project.write("main.js", "console.log(process.env.SECRET ?? 'unset')")
    assert project.run("bun", "main.js", env=installed).stdout == "unset\n"
    project.write(".env", "SECRET=hush\n")
    result = project.run("bun", "main.js", env=installed)
    assert result.returncode == 0, f"status {result.returncode} beside a hidden .env"
    assert result.stdout == "placeholder\n"


def test_programs_are_given_a_file_of_roots_unless_the_policy_names_one(place):
    assert "BEGIN CERTIFICATE" in place.sh('cat "$SSL_CERT_FILE"').stdout
    assert place.sh("echo $SSL_CERT_FILE", "--env", "SSL_CERT_FILE=mine").stdout == "mine\n"


@pytest.mark.parametrize("shell", ["zsh", "bash", "sh"])
def test_a_login_shell_keeps_the_sessions_path(place, own_git, shell):
    assert "git version" in place.call(shell, "-lc", "git --version", env=own_git).stdout
    # The second has a path_helper that is too old to know the variable.
    script = f"{shell} -lc git; env -u PATH_HELPER_ROOT {shell} -lc git"
    assert place.sh(script, env=own_git).stdout == "mine\nmine\n"


def test_the_callers_profile_and_the_agents_are_kept_and_read(mac, own_git):
    project = mac.project()
    dotfile = mac.write(".config/sandvault/home/.zprofile", "echo callers\n")
    try:
        project.sh("echo 'echo agents' >~/.profile", check=True)
        result = project.sh("zsh -lc git; bash -lc git", env=own_git)
    finally:
        dotfile.unlink()
    assert result.stdout == "callers\nmine\nagents\nmine\n"


def test_the_gateway_knows_a_client_of_its_session_that_sends_no_password(place):
    assert "is not in network.allow" in place.sh("curl -s --proxy $SANDVAULT_GATEWAY http://unlisted.test/").stdout


@needs_a_mac("that the preset's rules are enough")
@pytest.mark.skipif(not shutil.which("npx"), reason="needs Node")
@pytest.mark.parametrize("flags", ["", "--single-process"])
def test_headless_chromium_starts_under_its_preset(place, flags):
    script = f"npx --yes playwright install --only-shell chromium && chromium {flags} --dump-dom http://unlisted.test/"
    result = place.sh(script, "--preset", "browser", env={"PATH": os.environ["PATH"]}, timeout=600)
    assert "is not in network.allow" in result.stdout, result.stderr
