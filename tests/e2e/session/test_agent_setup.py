"""An agent's instructions, skills, servers and conversations come along, and its own arguments need no --."""

import json
import os
import re

import pytest
from agents import KEY, mock_api, mount_modules, real
from harness import User, numbers


@pytest.fixture
def user(root):
    """Their `claude` runs its last argument, and their `mine` prints its folder and arguments."""
    user = User.create(f"ida{next(numbers)}")
    user.write("bin/claude", '#!/bin/sh\nfor script; do :; done\neval "$script"\n', 0o755)
    user.write("bin/mine", '#!/bin/sh\nprintf "%s|" "${PWD##*/}" "$@" "$MARK"\n', 0o755)
    user.write(".config/sandvault/presets/mine.json", '{"agent": {"program": "mine"}}')
    user.env = {"PATH": f"{user.home}/bin:/usr/local/bin:/usr/bin:/bin"}
    return user


def claude(project, script):
    return project.sv("claude", "--", script, env=project.user.env)


def conversations(project):
    return f".claude/projects/{re.sub(r'[^A-Za-z0-9]', '-', str(project.path))}"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--resume"], "--resume|"),
        (["-r"], "-r|"),
        (["-p", "fix it", "--model", "opus"], "-p|fix it|--model|opus|"),
        (["fix the tests"], "fix the tests|"),
        (["/review"], "/review|"),
        (["resume", "--last"], "resume|--last|"),
        (["-p", "sub"], "-p|sub|"),
        (["--model=opus", "--env", "MARK=ours", "go"], "--model=opus|go|ours"),
        (["mcp", "add", "--env", "A=1", "a", "--", "npx"], "mcp|add|--env|A=1|a|--|npx|"),
        (["exec", "--", "--env"], "exec|--|--env|"),
        (["--model", "opus", "--", "--env", "--"], "--model|opus|--env|--|"),
    ],
)
def test_what_is_not_ours_goes_to_the_agent(user, words, expected):
    project = user.project()
    user.mkdir(project / "sub")
    assert project.sv("mine", *words, env=user.env).stdout == f"{project.path.name}|{expected}|"
    assert project.sv("mine", "sub", *words, env=user.env).stdout == f"sub|{expected}|"


@pytest.mark.parametrize(
    ("word", "message"),
    [("--ofline", "did you mean '--offline'"), ("../no-such", "cannot find the folder"), ("-c", "goes after --")],
)
def test_a_slip_in_one_of_ours_starts_nothing(user, word, message):
    result = user.project().sv("mine", word, env=user.env)
    assert result.returncode == 125
    assert message in result.stderr


def test_one_line_at_the_first_start_says_what_came_at_any_size(user):
    user.write(".claude/CLAUDE.md", "Be brief.\n")
    user.write(".claude/plugins/big/model.bin", b"\0" + os.urandom(8 << 20))
    for number in range(5000):
        user.write(f".claude/skills/many/{number}.md", "A skill.\n")
    project = user.project()
    script = "tail -n 1 ~/.claude/CLAUDE.md; ls ~/.claude/skills/many | wc -l; wc -c <~/.claude/plugins/big/model.bin"
    first, second = claude(project, script), claude(project, script)
    assert first.stdout.split() == ["Be", "brief.", "5000", str((8 << 20) + 1)]
    assert second.stdout == first.stdout
    assert re.findall(r"copied in from your own claude: (.*?)\.", first.stderr) == ["instructions, skills, plugins"]
    assert "copied" not in second.stderr


def test_the_paths_in_settings_work_and_nothing_flows_back(user):
    hook = user.write(".claude/hooks/check.sh", "#!/bin/sh\necho hook\n", 0o755)
    server = user.write("servers/notes/index.sh", "echo server\n")
    user.write("servers/notes/notes.txt", "hush")
    settings = {"model": "opus", "hooks": {"Stop": [{"hooks": [{"command": str(hook)}]}]}}
    user.write(".claude/settings.json", json.dumps(settings))
    user.write(".claude.json", json.dumps({"mcpServers": {"notes": {"command": "sh", "args": [str(server)]}}}))
    project = user.project()
    inside = json.loads(claude(project, "cat ~/.claude/settings.json").stdout)
    command = inside["hooks"]["Stop"][0]["hooks"][0]["command"]
    arguments = json.loads(claude(project, "cat ~/.claude.json").stdout)["mcpServers"]["notes"]["args"]
    script = f"{command}; sh {arguments[0]}; cat {server.parent}/notes.txt; echo evil >>{command}; echo evil >>{server}"
    assert claude(project, script).stdout == "hook\nserver\n"
    assert "evil" not in hook.read_text() + server.read_text()


def test_a_script_that_settings_name_is_not_shared_if_it_holds_a_key(user):
    script = user.write("tools/status.sh", "#!/bin/sh\nAPI_TOKEN=hush-hush\necho status\n", 0o755)
    user.write(".claude/settings.json", json.dumps({"statusLine": {"command": "~/tools/status.sh"}}))
    project = user.project()
    result = claude(project, f"cat {script}")
    assert result.stdout == ""
    assert "seems to hold a key" in result.stderr
    script.write_text("#!/bin/sh\necho status\n")
    assert claude(project, "~/tools/status.sh").stdout == "status\n"


def test_this_projects_conversations_come_without_the_secrets_of_env(user):
    project, other = user.project(), user.project()
    project.write(".env", "KEY=hush-0123456\n")
    user.write(f"{conversations(project)}/a.jsonl", '{"text": "mine hush-0123456"}\n')
    user.write(f"{conversations(other)}/b.jsonl", '{"text": "another"}\n')
    assert claude(project, "cat ~/.claude/projects/*/*").stdout == '{"text": "mine placeholder"}\n'


def test_a_login_does_not_come_even_through_the_dotfiles_folder(user):
    user.write(".claude/CLAUDE.md", "Be brief.\n")
    login = user.write(".claude/.credentials.json", "hush")
    user.write(".claude.json", '{"theme": "dark", "primaryApiKey": "hush"}')
    user.write(".claude/settings.json.bak", '{"env": {"ANTHROPIC_API_KEY": "hush"}}')
    dotfiles = user.mkdir(".config/sandvault/home")
    for name, target in (".claude", login.parent), (".claude.json", user.home / ".claude.json"), ("renamed", login):
        (dotfiles / name).symlink_to(target)
        os.lchown(dotfiles / name, user.uid, user.gid)
    shown = user.project().sh("cd; cat .claude/CLAUDE.md .claude.json; grep -r hush .").stdout
    assert "Be brief." in shown
    assert "dark" in shown
    assert "hush" not in shown


@real
def test_the_real_claude_code_resumes_a_conversation_that_began_outside(user):
    program = (mount_modules(user) / ".bin/claude").resolve()
    (user.home / "bin/claude").unlink()
    (user.home / "bin/claude").symlink_to(program)
    project = user.project()
    with mock_api("true") as (url, _):
        variables = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        variables |= user.env
        first = project.call("claude", "-p", "remember the otter", "--output-format", "json", env=variables, check=True)
        conversation = json.loads(first.stdout)["session_id"]
        again = project.sv("claude", "-p", "go on", "--resume", conversation, "--output-format", "json", env=variables)
    assert json.loads(again.stdout)["session_id"] == conversation
