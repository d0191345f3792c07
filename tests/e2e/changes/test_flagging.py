"""Which changes are flagged: with a snapshot, without one, and by what `apply` holds back."""

import os
import re

import pytest
from harness import SHARINGS, needs_namespaces

GIT = "git -c user.name=a -c user.email=a@example.com"
SYSTEM = "/usr/local/bin:/usr/bin:/bin"
WAYS = pytest.mark.parametrize("way", ["--no-snapshot", "--snapshot", "--overlay"])
# The next line of a script writes each of these files, with its folders.
WRITE = 'put() { for path; do mkdir -p "$(dirname "$path")"; echo "#$$" >>"$path"; done; }; put '


def outside(project, script, **keywords):
    return project.call("sh", "-ec", script, check=True, **keywords).stdout


def flagged(project, script, way, *options, **keywords):
    """The paths that a session flags. Through `apply`, those are also checked to be held back."""
    told = project.run("sh", "-ec", script, options=[way, *options], check=True, **keywords).stderr
    paths = set(re.findall(r"^(?:sandvault: | ! )(\S+) (?:has changed|\()", told, re.MULTILINE))
    if way == "--overlay":
        held = project.sv("apply", check=True).stdout.partition("Held back")[2]
        assert [path for path in paths if path not in held] == []
        assert bool(held) == bool(paths), held
    return paths


@WAYS
@pytest.mark.parametrize("sharing", SHARINGS)
def test_settings_are_flagged_unless_they_are_known_to_be_inert(project, way, sharing):
    settings = (
        "mise.local.toml .cargo/config.toml .claude/commands/x.md .github/workflows/x.yml .npmrc .yarnrc.yml "
        ".tool-versions rust-toolchain.toml .gitattributes .gitmodules lefthook-local.yaml eslint.config.js "
        "pyrightconfig.json .unheard-of unheard-of.toml a/b/c/d/.unheard/of"
    )
    inert = ".gitignore .editorconfig a/.gitkeep .env.example .coverage .next/a.js src/a.c package.json"
    assert flagged(project, f"{WRITE} {settings} {inert}", way, "--share", sharing) == set(settings.split())
    assert (project / "src/a.c").exists()
    assert (project / ".cargo/config.toml").exists() == (way != "--overlay")


IN_PLACE_OVERLAY = pytest.param("--overlay", marks=needs_namespaces("a view at the path that worktrees name"))


@pytest.mark.parametrize("way", ["--no-snapshot", "--snapshot", IN_PLACE_OVERLAY])
def test_a_days_work_with_git_and_python_is_quiet(project, way):
    outside(project, f"{WRITE} .envrc .claude/settings.json .github/workflows/ci.yml .npmrc old.c")
    outside(project, f"git add .; {GIT} commit -qm first; git worktree add -q .wt/old")
    script = f"""
        {WRITE} new.c; git rm -q old.c .npmrc; git add new.c; {GIT} commit -qm second; git tag v1
        echo >>new.c; {GIT} stash -q; git worktree add -q .wt/a; git worktree add -q .claude/worktrees/x
        git worktree remove .wt/old; /usr/bin/python3 -m venv --without-pip .venv; ln -s new.c alias.c
    """
    assert flagged(project, script, way) == set()
    assert flagged(project, f"{WRITE} .wt/a/.envrc", way) == {".wt/a/.envrc"}


def test_a_rebase_that_has_stopped_is_flagged_only_if_it_would_run_a_command(project):
    outside(project, f"for n in 1 2 3; do {GIT} commit -q --allow-empty -m $n; done")
    stop = "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' " + GIT + " rebase -q -i --keep-empty HEAD~2"
    for options, expected in ("", []), ("--exec true", [".git/rebase-merge/git-rebase-todo"]):
        project.sh(f"{stop} {options}", "--overlay", check=True)
        assert [row["path"] for row in project.json("diff") if row["flags"]] == expected


@pytest.mark.parametrize("way", ["--no-snapshot", "--snapshot"])
def test_a_worktree_is_no_cover(project, way):
    outside(project, f"{WRITE} tasks.json; git add .; {GIT} commit -qm first")
    assert flagged(project, "git worktree add -q --detach .vscode", way) == {".vscode/tasks.json"}


def test_in_a_bare_repository_a_push_is_quiet_and_a_hook_is_not(project):
    outside(project, f"{GIT} commit -q --allow-empty -m first; git init -q --bare .bare; git init -q --bare plain")
    assert flagged(project, "git push -q .bare main", "--snapshot") == set()
    project.sh(f"{WRITE} plain/hooks/post-receive", "--overlay", check=True)
    assert [row["flags"] for row in project.json("diff")] == [["git hook"]]


@WAYS
def test_a_link_is_judged_by_where_it_leads_and_a_file_by_what_leads_to_it(project, way):
    outside(project, f"{WRITE} tools/env.sh tools/other.sh shared/a hooks/a check.sh; git config core.hooksPath hooks")
    outside(project, "ln -s tools/hop .envrc; ln -s env.sh tools/hop; mkdir .claude; ln -s ../shared .claude/skills")
    outside(project, "mkdir -p .git/hooks; ln -s ../../check.sh .git/hooks/pre-push")
    outside(project, "mkdir versions; ln -s versions mise")
    script = f"""
        {WRITE} versions/config.toml node_modules/a/.envrc; ln -s node_modules/a package; ln -s tasks mise-tasks
        ln -s ../node_modules tools/node_modules
        {WRITE} check.sh tools/env.sh tools/other.sh shared/b/SKILL.md hooks/pre-commit
        ln -s /etc/passwd absolute; ln -s ../../x tools/relative; ln -s .git/HEAD git; ln -s tools/env.sh watched
        ln -s . here; ln -s here/.. roundabout; ln -s tools/other.sh inside; ln -s {project.path}/tools whole
    """
    led_to = {"check.sh", "tools/env.sh", "shared/b/SKILL.md", "hooks/pre-commit"}
    links = {"absolute", "tools/relative", "git", "watched", "roundabout", "package", "mise-tasks"}
    assert flagged(project, script, way) == led_to | links | {"versions/config.toml"}


@WAYS
@pytest.mark.parametrize("sharing", SHARINGS)
def test_a_change_in_a_folder_on_path_is_flagged(project, alice, way, sharing):
    project.write(".gitignore", "node_modules\n")
    project.write(".venv/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n")
    outside(project, f"{WRITE} .venv/bin/pip tools/a single.sh node_modules/tsc/tsc.js; mkdir node_modules/.bin")
    outside(project, "ln -s ../tsc/tsc.js node_modules/.bin/tsc")
    links = alice.folder()
    outside(project, f"ln -s $PWD/tools {links}/tools; ln -s $PWD/single.sh {links}/single")
    entries = [project / ".venv/bin", project / "later/bin", links / "tools", links, "node_modules/.bin", SYSTEM]
    programs = ".venv/bin/less later/bin/ls tools/a single.sh node_modules/tsc/tsc.js web/node_modules/.bin/x"
    script = f"{WRITE} {programs} .venv/lib/a.py node_modules/tsc/other.js"
    path = {"PATH": ":".join(map(str, entries))}
    # `apply` runs with none of those on its PATH.
    assert flagged(project, script, way, "--share", sharing, env=path) == set(programs.split())


def test_the_same_change_is_quiet_in_a_folder_that_is_not_on_path(project):
    assert flagged(project, f"{WRITE} .venv/bin/less tools/a", "--snapshot") == set()
    rows = project.json("diff", env={"PATH": f"{project.path}/tools:{SYSTEM}"})
    assert [row["path"] for row in rows if row["flags"]] == ["tools/a"]


def test_a_whole_environment_on_path_takes_one_line(project):
    path = {"PATH": f"{project.path}/.venv/bin:{SYSTEM}"}
    told = project.sh("/usr/bin/python3 -m venv --without-pip .venv", "--snapshot", env=path, check=True).stderr
    assert told.count(" ! ") == 1


def test_a_change_on_path_is_flagged_in_another_shared_folder(project, alice):
    programs = alice.folder()
    script = f"{WRITE} {programs}/bin/ls {programs}/data"
    path = {"PATH": f"{programs}/bin:{SYSTEM}"}
    assert flagged(project, script, "--snapshot", "--write", programs, env=path) == {f"{programs}/bin/ls"}


@pytest.mark.parametrize("sharing", SHARINGS)
def test_the_scan_reaches_past_any_number_of_files(project, sharing):
    outside(
        project, f"mkdir many; (cd many; seq 2500 | xargs touch); {WRITE} z/y/x/.envrc z/y/w/.envrc z/y/v/tasks.json"
    )
    assert flagged(project, "true", "--no-snapshot", "--share", sharing) == set()
    script = "echo x >>z/y/x/.envrc; touch -d 2001-01-01 z/y/x/.envrc || true; mv z/y/v z/y/.vscode"
    assert flagged(project, script, "--no-snapshot", "--share", sharing) == {"z/y/x/.envrc", "z/y/.vscode/tasks.json"}


def test_a_folder_that_the_scan_cannot_read_is_named(project):
    told = project.sh("mkdir shut; echo x >shut/.envrc; chmod 111 shut", check=True).stderr
    os.chmod(project / "shut", 0o755)
    assert "shut" in told
