"""The real agents run against tests/agents/mock_api.py with made-up keys. Stand-ins check what a preset does."""

import json
import os

import pytest
from agents import KEY, mock_api, mount_modules, real
from harness import MACOS, User, numbers, wait_for

slow = pytest.mark.skipif(MACOS or bool(os.environ.get("SANITIZE")), reason="slow, so left to the plain run on Linux")


@pytest.fixture(scope="module")
def ada(root):
    return User.create("ada")


@pytest.fixture(scope="module")
def npm_path(ada):
    modules = mount_modules(ada)
    for name in "claude", "codex", "gemini", "opencode", "pi":
        (ada.mkdir(".npm-global/bin") / name).symlink_to((modules / ".bin" / name).resolve())
    return f"{ada.home}/.npm-global/bin:{os.environ['PATH']}"


AGENTS = {
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "", ["-p", "go"]),
    "codex": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", ["exec", "go"]),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "", ["-m", "gemini-2.5-flash", "-p", "go"]),
    "opencode": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1", ["run", "go"]),
    "pi": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "", ["-p", "go"]),
}
WORK = "env >seen; mv seen written"


def check_brokered(project, requests, variable):
    seen = (project / "written").read_text()
    assert "SANDVAULT_SESSION=" in seen and KEY not in seen
    assert f"{variable}=" not in seen or f"{variable}=sandvault-" in seen
    posts = [request for request in requests if request["method"] == "POST"]
    assert posts and all(KEY in str(request["auth"]) for request in posts)


@real
@slow
@pytest.mark.parametrize("agent", AGENTS)
def test_a_real_agent_writes_a_file_and_only_the_api_sees_the_key(ada, npm_path, agent):
    variable, url_variable, suffix, words = AGENTS[agent]
    project = ada.project()
    with mock_api(WORK) as (url, requests):
        environment = {"PATH": npm_path, variable: KEY, url_variable: url + suffix}
        result = project.sv(agent, "--", *words, env=environment, check=True, timeout=180)
    check_brokered(project, requests, variable)
    assert "done" in result.stdout and "denied" not in result.stderr


@real
@slow
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_agents_full_screen_interface_has_no_prompt_in_the_way(ada, npm_path, agent):
    variable, url_variable, suffix, _ = AGENTS[agent]
    project = ada.project()
    project.path = project.path.rename(ada.home / f'it\'s a "project".{next(numbers)}')
    with mock_api(WORK) as (url, requests):
        environment = {"PATH": npm_path, variable: KEY, url_variable: url + suffix}
        with project.terminal("sandvault", agent, "--", "go", env=environment) as terminal:
            wait_for(lambda: terminal.read() or (project / "written").exists(), "the file's writing")
            project.sv("stop", check=True)
            terminal.wait()
    check_brokered(project, requests, variable)


def stand_in(user, name, script, folder="bin"):
    user.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    return {"PATH": f"{user.home}/bin:/usr/local/bin:/usr/bin:/bin"}


def test_one_file_adds_an_agent(ada):
    agent = {
        "program": "mine",
        "folders": ["~/elsewhere"],
        "arguments": ["--in=${PWD|quoted}"],
        "instructions": ".mine/NOTES.md",
        "settings": {".mine/config.json": {"trusted": {"${PWD}": True}}},
        "when": {
            "MINE_KEY": {"arguments": ["--key"], "settings": {".mine/config.json": {"api": {"url": "${MINE_URL}"}}}}
        },
    }
    secrets = {"MINE_KEY": {"url": "https://api.test", "url_env": "MINE_URL"}}
    ada.write(".config/sandvault/presets/mine.json", json.dumps({"agent": agent, "secrets": secrets}))
    stand_in(ada, "mine", 'printf "%s\\n" "$*" "$MINE_KEY"; cat ~/.mine/config.json', "elsewhere")
    project = ada.project()
    project.sh("mkdir ~/.mine; cd ~/.mine; echo mine >NOTES.md; echo '{\"theme\": 1} // kept' >config.json", check=True)

    words, key, config = project.sv("mine", "--", "${HOME}", env={"MINE_KEY": KEY}, check=True).stdout.split("\n", 2)
    assert words == f'--in="{project.path}" --key ${{HOME}}' and key.endswith("placeholder")
    assert json.loads(config)["api"]["url"].endswith("/MINE_KEY")
    words, key, config = project.sv("mine", check=True).stdout.split("\n", 2)
    assert (words, key) == (f'--in="{project.path}"', "")
    assert json.loads(config) == {"theme": 1, "trusted": {str(project.path): True}}
    notes = project.sh("cat ~/.mine/NOTES.md").stdout
    assert notes.count("sandvault ask --allow") == 1 and notes.endswith("-->\nmine\n")
    assert ada.sv("complete", "--", "min").stdout.startswith("mine\t")


def test_a_mistake_in_an_agents_preset_is_named(ada):
    ada.write(".config/sandvault/presets/broken.json", '{"agent": {"program": "x",\n"argumnets": []}}')
    assert "broken.json:2: agent.argumnets: unknown key" in ada.project().sv("broken").stderr
    assert "unknown command 'node'" in ada.sv("node").stderr


def test_a_stored_secret_serves_every_project(ada):
    call = 'curl -s -d {} -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages'
    path = stand_in(ada, "claude", call)
    with mock_api("true") as (url, requests):
        ada.sv("secret", "set", "ANTHROPIC_API_KEY", "--url", url, input=KEY, check=True)
        for _ in range(2):
            assert "done" in ada.project().sv("claude", env=path).stdout
        ada.sv("secret", "remove", "ANTHROPIC_API_KEY", "--yes", check=True)
    assert [request["auth"] for request in requests] == [{"x-api-key": KEY}] * 2


def test_a_missing_agent_says_how_to_install_it_and_can_be_installed_inside(ada):
    project = ada.project()
    missing = project.sv("gemini")
    assert missing.returncode == 127 and "npm install --global @google/gemini-cli" in missing.stderr
    script = 'echo "$*"; cd $NPM_CONFIG_PREFIX 2>/dev/null || mkdir $NPM_CONFIG_PREFIX && cd $NPM_CONFIG_PREFIX'
    path = stand_in(ada, "npm", f"{script}; mkdir bin; cp /bin/echo bin/gemini")
    first, second = (project.sv("-N", "g", "--", "hi", env=path, check=True) for _ in range(2))
    assert "install --global @google/gemini-cli" in first.stderr and "install" not in second.stderr
    assert first.stdout == second.stdout == project.sv("gemini", "--", "hi").stdout == "--yolo hi\n"
    assert project.sv("gemini", "--", "mcp", "list").stdout == "mcp list\n"
    (ada.home / "bin/npm").unlink()


PAGE = "<button onclick='this.textContent = 6 * 7'>?</button><script>document.title = 'ran' + (1 + 1)</script>"
SERVE = "python3 -m http.server 3000 2>/dev/null >&2 & until curl -so /dev/null localhost:3000; do sleep 0.05; done; "


@slow
def test_headless_chromium_renders_a_dev_servers_page(ada):
    project = ada.project()
    project.write("index.html", PAGE)
    result = project.sh(SERVE + "chromium --headless --dump-dom http://localhost:3000", timeout=180)
    assert "<title>ran2</title>" in result.stdout, result.stderr


@real
@slow
def test_playwright_clicks_on_a_dev_servers_page(ada, npm_path):
    project = ada.project()
    project.write("index.html", PAGE)
    project.write(
        "test.js",
        f"""require("{ada.home}/.npm-global/lib/node_modules/playwright-core").chromium
        .launch({{executablePath: "/usr/bin/chromium"}}).then(async browser => {{
            const page = await browser.newPage();
            await page.goto("http://localhost:3000");
            await page.click("button");
            console.log(await page.textContent("button"));
            await browser.close();
        }})""",
    )
    result = project.sh(SERVE + "node test.js", env={"PATH": npm_path}, timeout=180)
    assert result.stdout == "42\n", result.stderr
