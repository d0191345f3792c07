"""Snapshots, the summary, diff and undo."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import SHARINGS, Project, needs_namespaces, wait_for
from trees import GIT, ROUNDS, changes, history_folder, latest, outside, random_script, read_tree, with_state

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def session(project, script, *options):
    return project.sh(script, "--snapshot", *options, check=True)


def shell(project, script, *options):
    return project.sv("shell", *options, "--", "sh", "-c", script, check=True)


def undo(project, *arguments, status=0):
    result = project.sv("undo", "--yes", *arguments)
    assert result.returncode == status, result
    return result.stdout


@pytest.fixture
def repository(project):
    project.write(".gitignore", "*.log\n")
    project.write("src/main.c", "one\ntwo\nthree\n")
    project.write("run.sh", "true\n", 0o755)
    outside(project, f"git add -A; {GIT} commit -qm first; mkdir empty; ln -s src/main.c link; echo x >kept.log")
    return project


def test_undo_restores_the_tree_exactly_after_random_changes_and_can_itself_be_undone(alice):
    project = alice.project(git=False)
    for seed in range(ROUNDS):
        outside(project, random_script(seed, 25))
        before = read_tree(project.path)
        session(project, random_script(seed, 50))
        after = read_tree(project.path)
        assert after != before, seed
        undo(project)
        assert read_tree(project.path) == before, seed
        undo(project, latest(project)["id"])
        assert read_tree(project.path) == after, seed


def test_deleting_everything_costs_one_command_git_and_ignored_files_included(repository):
    before = read_tree(repository.path)
    repository.sh("find . -mindepth 1 -delete", "--snapshot")
    assert not (repository / "src").exists() and not (repository / ".git/HEAD").exists()
    undo(repository)
    assert read_tree(repository.path) == before
    assert "Nothing" in undo(repository), "a second undo must not bring the damage back"
    assert read_tree(repository.path) == before


def test_undo_refills_a_project_that_was_emptied_after_the_session(repository):
    before = read_tree(repository.path)
    session(repository, "echo changed >run.sh")
    outside(repository, "find . -mindepth 1 -delete")
    undo(repository)
    assert read_tree(repository.path) == before


def test_shell_takes_a_snapshot_unless_told_not_to_and_run_only_when_told(project):
    assert project.sh("touch a").stderr == ""
    shell(project, "touch b", "--no-snapshot")
    assert project.json("snapshots") == []
    assert "there is no snapshot" in project.sv("undo", "--yes").stderr
    shell(project, "touch c")
    quiet = session(project, "touch d")
    assert (quiet.stdout, quiet.stderr) == ("", "")
    assert [changes(project, row["id"]) for row in project.json("snapshots")] == [{"d": "added"}, {"c": "added"}]


def test_undo_keeps_later_edits_and_reports_a_file_that_both_touched(repository):
    session(repository, "echo agent >src/main.c; echo agent >run.sh; mkdir new; echo agent >new/file")
    outside(repository, "echo mine >>run.sh; echo mine >new/mine; echo mine >kept.log")
    assert re.search(r"In conflict.*\n  run.sh \(changed since\)", undo(repository, status=1))
    assert (repository / "src/main.c").read_text() == "one\ntwo\nthree\n"
    assert (repository / "run.sh").read_text() == "agent\nmine\n"
    assert (repository / "kept.log").read_text() == "mine\n"
    assert os.listdir(repository / "new") == ["mine"]
    undo(repository, "--force")
    assert (repository / "run.sh").read_text() == "true\n"


def test_undo_of_some_paths_leaves_the_others_even_from_a_subfolder(repository):
    session(repository, "rm -r src; echo agent >run.sh; echo agent >empty/new")
    assert "nothing was changed at typo" in repository.sv("undo", "--yes", "--", "typo").stderr
    assert "not a path in the project" in repository.sv("undo", "--yes", "--", "../x").stderr
    repository.sv("undo", "--yes", "--", "../src/main.c", cwd=repository / "empty", check=True)
    assert (repository / "src/main.c").exists() and (repository / "empty/new").exists()
    assert (repository / "run.sh").read_text() == "agent\n"


def test_undo_shows_its_plan_and_does_nothing_until_the_person_agrees_to_that_plan(repository):
    session(repository, "rm run.sh; touch new")
    after = read_tree(repository.path)
    assert "--yes" in repository.sv("undo").stderr
    assert "delete   new\n  restore  run.sh\n" in repository.sv("undo", "--dry-run", check=True).stdout
    for answer, meanwhile, status in [("n", "true", 125), ("y", "echo mine >new", 125)]:
        with repository.terminal("sandvault", "undo") as terminal:
            terminal.expect(r"(?s)restore  run.sh.*\[y/N\]")
            assert read_tree(repository.path) == after
            outside(repository, meanwhile)
            terminal.send(answer + "\n")
            assert terminal.wait() == status
    assert not (repository / "run.sh").exists()
    with repository.terminal("sandvault", "undo") as terminal:
        terminal.expect(r"\[y/N\]")
        terminal.send("y\n")
        assert terminal.wait() == 1
    assert (repository / "run.sh").exists() and (repository / "new").read_text() == "mine\n"


@pytest.mark.parametrize("version", [2, 4])
def test_a_commit_is_undone_although_git_status_has_rewritten_the_index(repository, version):
    head = outside(repository, f"git update-index --index-version {version}; git rev-parse HEAD")
    session(repository, f"echo agent >src/main.c; {GIT} commit -qam agent")
    index = (repository / ".git/index").read_bytes()
    outside(repository, "touch -d yesterday .gitignore; git status")
    assert (repository / ".git/index").read_bytes() != index
    undo(repository)
    assert outside(repository, "git rev-parse HEAD; git diff HEAD; git diff --cached") == head


def test_undo_leaves_a_repository_whole_when_the_caller_has_committed_on_top(repository):
    session(repository, f"echo agent >src/main.c; {GIT} commit -qam agent")
    outside(repository, f"echo mine >run.sh; {GIT} commit -qam mine")
    assert "To keep .git/ whole" in undo(repository, status=1)
    assert outside(repository, "git fsck --full 2>&1; git log --format=%s") == "mine\nagent\nfirst\n"
    assert (repository / "src/main.c").read_text() == "one\ntwo\nthree\n"


def test_undo_follows_no_link_that_stands_where_a_folder_was(repository, alice):
    victim = alice.folder()
    alice.write(victim / "main.c", "not the project's")
    untouched = read_tree(victim)
    before = read_tree(repository.path)
    session(repository, f"rm -r src run.sh; ln -s {victim} src; ln -s {victim}/main.c run.sh")
    assert "not the project's" not in repository.sv("diff", check=True).stdout
    undo(repository)
    assert read_tree(repository.path) == before
    session(repository, "rm src/main.c; touch empty/main.c")
    repository.sh(f"rm -r src empty; ln -s {victim} src; ln -s {victim} empty", check=True)
    assert "src/main.c (its folder is now something else)" in undo(repository, status=1)
    undo(repository, "--force", status=1)
    assert read_tree(victim) == untouched


def test_a_write_through_a_hard_link_is_flagged_even_in_a_folder_that_is_left_out(project, alice):
    stored = alice.write(alice.folder() / "index.js", "published\n")
    project.write(".gitignore", "__pycache__\n")
    outside(project, f"mkdir __pycache__; ln {stored} __pycache__/index.js; ln {stored} own.js; echo x >plain")
    calm = shell(project, "echo y >plain").stderr
    assert "2 files here are hard links" in calm and "written through" not in calm
    told = session(project, "echo poisoned >__pycache__/index.js").stderr
    assert "written through a hard link" in told and "! __pycache__/index.js" in told
    undo(project)
    assert (project / "own.js").read_text() == "published\n"
    assert stored.read_text() == "poisoned\n", "undo never writes outside the project"


def test_only_rebuildable_folders_and_large_files_are_left_out_and_the_person_is_told(project):
    project.write(".gitignore", "\ufeff/node_modules/\r\nbuild\r\n")
    for name in ("node_modules/a", "vendored/node_modules/b", "target/c", "false/d", "build/e"):
        project.write(name, name)
    project.write("target/CACHEDIR.TAG", TAG)
    project.write("false/CACHEDIR.TAG", "no signature")
    project.sv("snapshots", "--max-file", "1K", check=True)
    project.write("data.bin", "x" * 2000)
    project.write(".git/pack", "y" * 2000)
    told = shell(project, "rm -r * .git/pack").stderr
    assert "leaves out data.bin (too large), node_modules/ (rebuildable), target/ (rebuildable)\n" in told
    assert {row["path"] for row in project.json("snapshots", latest(project)["id"])} == {
        "data.bin",
        "node_modules",
        "target",
    }
    assert re.search(r"not restored:\n  data.bin .*\n  node_modules/ .*\n  target/ ", undo(project))
    assert sorted(os.listdir(project.path)) == [".git", ".gitignore", "build", "false", "vendored"]
    assert (project / ".git/pack").exists() and (project / "vendored/node_modules/b").exists()


def test_an_agent_cannot_hide_its_work_by_planting_a_cache_tag(repository):
    plant = f"mkdir .vscode; echo '{TAG}' | tee src/CACHEDIR.TAG >.vscode/CACHEDIR.TAG; echo x >.vscode/tasks.json"
    session(repository, plant + "; echo agent >src/main.c")
    assert {"src/main.c", ".vscode/tasks.json"} < set(changes(repository))
    session(repository, "rm -r src")
    undo(repository)
    assert (repository / "src/main.c").read_text() == "agent\n"


def test_undo_keeps_the_only_copy_of_a_large_file_that_the_session_moved(project):
    project.sv("snapshots", "--max-file", "1K", check=True)
    project.write("data.bin", "x" * 2000)
    session(project, "mkdir moved; mv data.bin moved")
    assert "moved/data.bin back to data.bin" in undo(project)
    assert (project / "data.bin").exists()
    assert not (project / "moved").exists()


@needs_namespaces("changing the modes of the caller's files")
def test_the_summary_counts_lines_and_sets_apart_what_needs_a_look(repository):
    repository.write("secret", "key", 0o600)
    told = shell(repository, "sed -i s/two/2/ src/main.c; echo x >.envrc; chmod 644 secret; git add src").stderr
    assert " .envrc     | 1 +\n secret     | mode 600 to 644\n src/main.c | 2 +-\n" in told
    assert " 3 files changed, 2 insertions(+), 1 deletion(-)\n .git/: " in told
    assert "could run code outside the sandbox:\n ! .envrc (added, read by your shell)\n" in told
    assert "permissions were widened:\n ! secret (modified, mode 600 to 644)\n" in told
    assert " ! " not in shell(repository, "echo more >>src/main.c; chmod +x src/main.c").stderr


def test_the_diff_is_a_patch_that_git_applies_and_has_a_row_for_each_path(repository, alice):
    repository.write("long", "".join(f"{n}\n" for n in range(200)))
    repository.write("dos file", "a\r\nb\tc\r\n")
    copy = alice.folder()
    outside(repository, f"cp -a . {copy}")
    script = r"""sed -i '3d; 9d; 17s/$/x/; 100a new' long; printf end >>long; sed -i s/b/B/ 'dos file'; rm run.sh
                 mv kept.log "k é"; rm link; echo file >link; cp src/main.c m; chmod +x m; mv m src/main.c
                 mkdir -p a/b; echo x >"a/b/$(printf 'q"\nz')"; : >none"""
    session(repository, script)
    patch = repository.sv("diff", check=True, text=False).stdout
    alice.call("git", "apply", input=patch, cwd=copy, check=True)
    assert read_tree(copy) == read_tree(repository.path)
    modified = dict.fromkeys(["long", "dos file", "link", "src/main.c"], "modified")
    added = dict.fromkeys(['a/b/q"\nz', "none", "k é"], "added")
    assert changes(repository) == {**modified, **added, "run.sh": "deleted", "kept.log": "deleted"}
    assert re.search(r" kept.log => .* \| renamed\n", repository.sv("diff", "--stat").stdout)
    assert repository.sv("diff", "--stat", "--", "long").stdout.startswith(" long | 6 +++---\n")


def test_nothing_that_the_agent_wrote_steers_the_terminal_or_runs_when_it_is_shown(repository, alice):
    proof = alice.folder() / "ran"
    repository.write(".gitattributes", "* diff=spy\n")
    outside(repository, f"git config diff.spy.command 'touch {proof}'; git config core.fsmonitor 'touch {proof}'")
    told = shell(repository, r"""printf '\033]0;x\007\rhidden\n' | tee run.sh >"$(printf 'a\033[2J')" """).stderr
    shown = told + "".join(
        repository.sv(*words, check=True).stdout for words in (["diff"], ["diff", "--stat"], ["undo", "-n"])
    )
    assert "\x1b" not in shown and r"+\x1b]0;x\x07\rhidden" in shown and r"a\x1b[2J" in shown
    assert not proof.exists()
    repository.call("git", "diff")
    assert proof.exists()


def test_on_a_terminal_the_diff_is_coloured_and_goes_through_the_pager(repository):
    session(repository, "echo agent >run.sh")
    with repository.terminal("sandvault", "diff", env={"PAGER": "sed s/^/paged:/"}) as terminal:
        terminal.expect("paged:\x1b\\[32m\\+agent")
        assert terminal.wait() == 0


def test_a_running_session_can_be_diffed_but_not_undone_and_survives_pruning(repository):
    before = read_tree(repository.path)
    with repository.session("rm -r src; echo ready; read _", "--snapshot") as running:
        running.stdout.readline()
        assert changes(repository) == {"src/main.c": "deleted"}
        assert "still running" in repository.sv("undo", "--yes").stderr
        repository.sv("snapshots", "--keep", "1", "--max-size", "1", check=True)
        for _ in range(2):
            session(repository, "true")
        assert [row["state"] for row in repository.json("snapshots")] == ["ended", "running"]
    assert repository.json("snapshots")[1]["state"] == "interrupted"
    undo(repository, running.id)
    assert read_tree(repository.path) == before


def test_snapshots_share_what_is_unchanged_and_old_ones_go_by_count_and_by_size(project):
    def on_disk():
        return sum(pack.stat().st_size for pack in (history_folder(project) / "packs").iterdir())

    project.write("constant", os.urandom(500_000))
    for _ in range(5):
        session(project, "head -c 100000 /dev/urandom >changing")
    rows = project.json("snapshots")
    assert [row["size"] // 100_000 for row in rows] == [6, 6, 6, 6, 5]
    assert [row["stored"] // 100_000 for row in rows] == [7, 1, 1, 1, 0] and 1_000_000 < on_disk() < 1_050_000
    project.sv("snapshots", "--keep", "3", check=True)
    assert project.json("snapshots") == rows[:3] and on_disk() < 1_000_000
    assert "dropped 2" in project.sv("snapshots", "--max-size", "750K", check=True).stderr
    assert project.json("snapshots") == rows[:1] and on_disk() < 800_000
    undo(project)
    assert "--keep" in project.sv("snapshots", "--keep", "0").stderr


def test_sharing_by_acl_is_not_reported_as_a_change_and_undo_widens_no_mode(repository):
    repository.write("secret", "key", 0o600)
    repository.write("target/CACHEDIR.TAG", TAG)
    told = shell(repository, "rm secret; echo agent >run.sh", "--share", "acl").stderr
    assert changes(repository, "--all") == {"secret": "deleted", "run.sh": "modified"} and " ! " not in told
    undo(repository)
    assert (repository / "secret").stat().st_mode & 0o777 == 0o600


def test_an_agent_cannot_reach_the_snapshots(repository):
    session(repository, "true")
    store = history_folder(repository)
    assert outside(repository, f"cat {store}/history.json")
    assert repository.run("cat", store / "history.json").returncode != 0
    assert repository.sh("true", "--read", store).returncode == 125


def test_a_long_snapshot_shows_its_progress_on_a_terminal(project):
    project.write("folder/file", "x")
    slowly = [
        "strace",
        "-f",
        "-o",
        "/dev/null",
        "-e",
        "trace=fgetxattr",
        "-e",
        "inject=fgetxattr:delay_enter=1100000:when=1",
    ]
    with project.terminal(*slowly, "sandvault", "shell", "--", "true") as terminal:
        terminal.expect(r"taking a snapshot: \d+ files")


def test_large_files_share_their_blocks_with_a_snapshot_and_a_clone_where_the_file_system_can(alice):
    image, disk = alice.folder() / "image", alice.folder()
    with image.open("wb") as file:
        file.truncate(300 << 20)
    subprocess.run(["mkfs.xfs", "-q", image], check=True)
    if subprocess.run(["mount", "-o", "loop", image, disk]).returncode != 0:
        pytest.skip("this machine cannot mount XFS from a file")
    try:
        os.chown(disk, alice.uid, alice.gid)
        project = with_state(Project(alice, alice.mkdir(disk / "project")), disk / "state")
        contents = os.urandom(16 << 20)
        project.write("large", contents)
        free = shutil.disk_usage(disk).free
        with project.session("read _", "--view", "clone"):
            assert free - shutil.disk_usage(disk).free < 4 << 20
        session(project, "echo spoilt | dd of=large conv=notrunc")
        undo(project)
        assert (project / "large").read_bytes() == contents
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@needs_namespaces("changing the modes of the caller's files")
def test_an_agent_that_shuts_the_caller_out_of_every_folder_is_undone_too(repository):
    before = read_tree(repository.path)
    session(repository, "echo x >src/.envrc; chmod 0 src/.envrc src .")
    assert changes(repository)["src/.envrc"] == "added"
    undo(repository)
    assert read_tree(repository.path) == before


def test_an_id_finds_its_project_from_any_folder_and_only_for_its_owner(repository, bob):
    session(repository, "rm -r src")
    start = latest(repository)["id"][:6]
    assert "no snapshot has the ID" in bob.sv("undo", "--yes", start).stderr
    repository.user.sv("undo", "--yes", start, check=True)
    assert (repository / "src/main.c").exists()


def test_a_linked_worktree_outside_the_project_has_snapshots_of_its_own(repository, alice):
    worktree = Project(alice, alice.folder())
    outside(repository, f"git worktree add -q {worktree.path}")
    before = read_tree(worktree.path)
    session(worktree, "rm -r src")
    assert changes(worktree) == {"src/main.c": "deleted"}
    undo(worktree)
    assert read_tree(worktree.path) == before
    assert "only a project's own folder" in worktree.sh("true", "--overlay").stderr


@pytest.mark.parametrize("options", [["--snapshot", "--ephemeral"], ["--snapshot"], ["--overlay"]])
def test_a_detached_sessions_changes_are_recorded_when_it_ends(project, options):
    started = project.sh("touch new", "--detach", *options, check=True).stdout.strip()
    wait_for(lambda: latest(project)["state"] != "running")
    assert latest(project)["state"] in ("ended", "pending") and changes(project, started) == {"new": "added"}


@pytest.mark.parametrize("sharing", SHARINGS)
def test_a_run_with_no_snapshot_still_flags_what_could_run_code_outside(project, sharing):
    for name in ".envrc", ".vscode/tasks.json", ".claude/settings.json":
        project.write(name, "old\n")
    outside(project, "git init -q vendored; mkdir $(seq 40)")
    assert project.sh("echo x >file; echo x >.vscode/notes; touch vendored/.git/x", "--share", sharing).stderr == ""
    script = "echo x >>.envrc; echo x >.vscode/tasks.json; echo {} >.sandvault.json; git init -q nested"
    flagged = re.findall(r"sandvault: (\S+) has changed", project.sh(script, "--share", sharing, check=True).stderr)
    assert flagged == [".envrc", ".sandvault.json", ".vscode/tasks.json", "nested/.git"]


def test_undo_in_a_linked_worktree_names_the_command_that_takes_its_commits_back(repository, alice):
    worktree = Project(alice, alice.folder())
    outside(repository, f"git worktree add -q {worktree.path}")
    session(worktree, f"git rm -q run.sh && {GIT} commit -qm second")
    command = worktree.sv("undo", "--yes", check=True).stderr.split("too: ")[1].strip()
    assert worktree.call("git", "status", "--short").stdout != ""
    assert worktree.call("sh", "-c", f"{command} --yes", check=True).stderr == ""
    assert worktree.call("git", "status", "--short").stdout == ""
    assert worktree.call("git", "log", "--format=%s").stdout == "first\n"


def test_the_writable_part_of_a_read_only_project_is_summed_up_and_undone(repository):
    options = "--read-only", "--write", "src"
    assert " ! src/.envrc" in shell(repository, "rm src/main.c; echo x >src/.envrc", *options).stderr
    undo(repository)
    assert os.listdir(repository / "src") == ["main.c"]


def test_what_another_user_owns_is_reported_and_does_not_hold_up_the_rest(repository):
    with repository.session("rm run.sh; echo ready; read _", "--snapshot") as running:
        running.stdout.readline()
        (repository / "empty/volume").mkdir(mode=0o755)
        (repository / "empty/volume/log").write_text("as a container writes it")
        running.communicate("\n")
    assert "empty/volume/log (not yours to change)" in undo(repository, status=1)
    assert (repository / "run.sh").exists()


@needs_namespaces("a folder that stays the account's")
def test_a_folder_that_the_account_made_anew_gets_its_files_back_though_not_its_mode(repository):
    (repository / "empty").chmod(0o750)
    repository.write("empty/file", "mine")
    session(repository, "rm -r empty run.sh; mkdir empty; chmod o+rx empty", "--share", "acl")
    assert "empty/ (its mode is not yours to change)" in undo(repository, status=1)
    assert (repository / "empty/file").read_text() == "mine" and (repository / "run.sh").exists()


def test_an_agent_cannot_stop_an_undo_by_taking_the_name_of_its_drafts(repository):
    session(repository, "rm run.sh; mkdir .sandvault-draft-$SANDVAULT_SESSION")
    undo(repository, "--", "run.sh")
    assert (repository / "run.sh").exists()


def test_the_start_of_an_id_that_fits_several_sessions_undoes_none_of_them(alice):
    one, other = alice.project(), alice.project()
    for project, names in (one, ["z11", "z12", "z21"]), (other, ["z13", "z22"]):
        for _ in names:
            session(project, "touch $SANDVAULT_SESSION")
        file = history_folder(project) / "history.json"
        history = json.loads(file.read_text())
        for record, name in zip(history["records"], names):
            record["id"] = name
        file.write_text(json.dumps(history))
    for folder, start in (one.path, "z1"), (alice.home, "z2"):
        result = alice.sv("undo", "--yes", start, cwd=folder)
        assert result.returncode == 125 and "more than one" in result.stderr
    assert len(os.listdir(other.path)) == 3
    undo(one, "z13")
    assert len(os.listdir(other.path)) == 2


def test_undo_leaves_a_rebuildable_folder_that_the_session_made_and_the_caller_has_added_to(project):
    session(project, "echo node_modules >.gitignore; mkdir node_modules; touch node_modules/theirs")
    project.write("node_modules/mine", "later")
    assert "node_modules/ (changed since)" in undo(project)
    assert sorted(os.listdir(project / "node_modules")) == ["mine", "theirs"]
