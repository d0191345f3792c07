"""The caller's settings for their tools come along, less credentials. tests/everyday runs the tools themselves."""

import fnmatch
import os

import carried
import pytest
from harness import User, numbers
from layers import policy_option

# Everything that can be read inside and is not the system's, and every process's variables.
SEARCH = """grep -rlsa planted . "$HOME" "$AGENT_ROOT" "$SANDVAULT_SHARED" /home/"$CALLER" /proc/[0-9]*/environ
git config --list | grep planted; env | grep planted""".replace("planted", "plant[e]d")


@pytest.fixture
def user(root):
    return User.create(f"sam{next(numbers)}")


@pytest.fixture(scope="module")
def planted(root):
    """Has every file that a preset carries, and a program for each agent that runs its last argument."""
    user = User.create("petra")
    for files in carried.TOOLS, *carried.AGENTS.values(), dict.fromkeys(carried.CREDENTIALS, "planted"):
        for name, text in files.items():
            user.write(name, text)
    for agent in carried.AGENTS:
        user.write(f"bin/{agent}", '#!/bin/sh\nfor script; do :; done\neval "$script"\n', 0o755)
    user.env = {"PATH": f"{user.home}/bin:/usr/local/bin:/usr/bin:/bin", **carried.VARIABLES}
    return user


@pytest.mark.parametrize("agent", carried.AGENTS)
def test_no_planted_secret_is_readable_inside_and_every_setting_beside_one_is(planted, agent):
    project = planted.project()
    options = "--env", f"CALLER={planted.name}"
    assert project.sv(agent, *options, "--", SEARCH, env=planted.env).stdout == ""
    names = [name for name in {**carried.TOOLS, **carried.AGENTS[agent]} if name != ".gitconfig"]
    assert project.run("sh", "-c", 'cd; grep -L KEPT "$@" 2>&1', "sh", *names).stdout == ""
    assert project.sh("git config user.name").stdout == "KEPT\n"
    control = project.sv(
        agent,
        *options,
        "--read",
        planted.home / ".npmrc",
        "--",
        SEARCH.replace('"$CALLER"', "petra/.npmrc"),
        env=planted.env,
    )
    assert ".npmrc" in control.stdout


def test_each_path_in_the_presets_has_a_planted_file(planted):
    presets = [word for agent in carried.AGENTS for word in ("--preset", agent)]
    rows = planted.project().json("policy", "show", *presets)
    entries = [row["value"] for row in rows if row["key"].startswith("carry")]
    paths = [entry.get("path", []) for entry in entries if entry.get("format") != "conversations"]
    patterns = {pattern for each in paths for pattern in ([each] if isinstance(each, str) else each)}
    names = [name for files in (carried.TOOLS, *carried.AGENTS.values()) for name in files]
    assert len(patterns) > 60
    assert {each for each in patterns if not fnmatch.filter(names, each) + fnmatch.filter(names, f"{each}/*")} == set()


def test_a_change_outside_arrives_and_none_flows_back(user):
    project = user.project()
    settings = user.write(".npmrc", "registry=https://one.test/\n")
    assert project.sh("cat ~/.npmrc; echo fund=false >>~/.npmrc").stdout == "registry=https://one.test/\n"
    assert settings.read_text() == "registry=https://one.test/\n"
    assert "fund=false" in project.sh("cat ~/.npmrc").stdout
    user.write(".npmrc", "\ufeffregistry=https://second.test/\r\n")
    assert project.sh("cat ~/.npmrc").stdout == "registry=https://second.test/\n"
    settings.unlink()
    assert project.sh("cat ~/.npmrc").returncode == 1


def test_a_file_that_cannot_be_parsed_is_left_out_and_named_at_each_start(user):
    project = user.project()
    user.write(".cargo/config.toml", '[build]\njobs = 2\ntoken = "hush\n')
    for _ in range(2):
        result = project.sh("cat ~/.cargo/config.toml")
        assert result.stdout == ""
        assert ".cargo/config.toml: line 3" in result.stderr


def test_a_policy_can_carry_another_tools_file_or_turn_one_off_once_it_is_trusted(user):
    project = user.project()
    user.write(".npmrc", "registry=https://one.test/\n")
    user.write(".toolrc", "colour=blue\nother=hush\n")
    carry = {"tool": {"path": ".toolrc", "format": "lines", "keep": "colour"}, "npm": False}
    project.write(".sandvault.json", policy_option(user, carry=carry)[1].read_text())
    assert project.sh("cat ~/.toolrc ~/.npmrc").stdout == "registry=https://one.test/\n"
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh("cat ~/.toolrc ~/.npmrc").stdout == "colour=blue\n"


def test_a_program_finds_its_libraries_by_your_search_path(user):
    folder = user.folder()
    user.write(folder / "answer.c", "int answer(void) { return 42; }")
    user.write(folder / "main.c", "int answer(void); int main(void) { return answer(); }")
    user.write(folder / "lib/notes.txt", "hush")
    project = user.project()
    build = f"cc -shared -o lib/libanswer.so answer.c && cc -o {project.path}/main main.c -Llib -lanswer"
    user.call("sh", "-c", build, cwd=folder, check=True)
    variables = {"LD_LIBRARY_PATH": f"{folder}/lib"}
    assert project.run("./main").returncode == 127
    assert project.run("./main", env=variables).returncode == 42
    assert project.run("cat", folder / "lib/notes.txt", env=variables).stdout == ""


@pytest.mark.parametrize("folder", ["node_modules/.pnpm/a", ".venv/lib/python3.11/site-packages/a"])
def test_the_agent_cannot_alter_your_store_through_an_installed_file(user, folder):
    project = user.project()
    stored = user.write(".cache/store/0123", "published\n")
    os.link(stored, user.mkdir(project / folder) / "index")
    project.sh(f"echo poisoned >>{folder}/index", check=True)
    assert (project / folder / "index").read_text() == "published\npoisoned\n"
    assert stored.read_text() == "published\n"


@pytest.mark.parametrize("condition", ["gitdir:~/**/project*/", "gitdir:~/link/", "onbranch:main"])
def test_git_has_the_identity_that_an_include_gives_it_outside(user, condition):
    project = user.project()
    (user.home / "link").symlink_to(project.path)
    os.lchown(user.home / "link", user.uid, user.gid)
    address = "12345678+johnsmithdeveloper2020@users.noreply.github.com"
    user.write(".gitconfig", f'[includeIf "{condition}"]\npath = work.gitconfig\n')
    user.write("work.gitconfig", f"[user]\nemail = {address}\n")
    assert project.sh("git config user.email").stdout == f"{address}\n"


def test_a_filter_of_gits_that_lies_in_your_home_runs(user):
    project = user.project()
    user.write("tools/shout", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    user.write(".gitconfig", '[filter "shout"]\nclean = ~/tools/shout\n')
    project.write(".gitattributes", "note filter=shout\n")
    assert project.sh("echo quiet >note; git add note; git show :note").stdout == "QUIET\n"
