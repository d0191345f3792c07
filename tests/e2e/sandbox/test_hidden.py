"""files.hide, files.show and files.protect."""

import os
import signal

import pytest
from harness import MACOS, SHARINGS, needs_namespaces, wait_for
from layers import policy_option

READER = "while read -r name; do cat $name 2>/dev/null || echo refused; done"


def policy(project, **files):
    return policy_option(project.user, files=files)


def hiding_env(project, *more, **files):
    return policy(project, hide=[".env", ".env.local", *more], **files)


def read_inside(session, name):
    session.stdin.write(f"{name}\n")
    session.stdin.flush()
    return session.stdout.readline().strip()


def save_by_rename(project, name, text):
    project.write("draft", text + "\n").rename(project / name)


@pytest.mark.parametrize("share", SHARINGS)
def test_env_cannot_be_read_even_through_a_link_or_a_rename(project, share):
    project.write(".env", "KEY=hush\n")
    script = "cat .env; ln -s .env soft; cat soft; ln .env hard; cat hard; mv .env moved; cat moved; rm -f soft hard"
    assert project.sh(script, "--share", share, *hiding_env(project)).stdout == ""
    assert (project / ".env").read_text() == "KEY=hush\n"
    assert project.sh(script, "--share", share, *hiding_env(project, show=[".env"])).stdout == "KEY=hush\n" * 4


def test_the_other_names_of_a_hidden_file_are_hidden_too(project):
    os.link(project.write(".env", "hard\n"), project.write("copy/of", "").with_name("env"))
    project.write("settings/real", "soft\n")
    project.call("ln", "-s", "settings/real", ".env.local", check=True)
    script = "cat copy/env settings/real .env.local"
    assert project.sh(script).stdout == ""
    assert project.sh(script, *hiding_env(project)).stdout == ""
    assert project.sh(script, *policy(project, show=[".env*"])).stdout == "hard\nsoft\nsoft\n"


def test_run_masks_env_at_the_root_and_shell_at_any_depth(project):
    project.write("apps/web/.env", "nested\n")
    project.write("tool/.env/pyvenv.cfg", "venv\n")
    project.call("ln", "-s", "tool/.env", ".env", check=True)
    script = "cat apps/web/.env .env/pyvenv.cfg"
    assert project.sh(script).stdout == ("venv\n" if MACOS else "nested\nvenv\n")  # Seatbelt needs no walk
    assert project.sv("shell", "--no-snapshot", "--", "sh", "-c", script).stdout == "venv\n"


def test_a_hidden_file_that_git_tracks_draws_a_warning_whose_fix_works(project):
    hiding = hiding_env(project)

    def add_inside():
        result = project.sv("shell", "--no-snapshot", *hiding, "--", "git", "-c", "safe.directory=*", "add", "-A")
        return result.returncode, "git tracks it" in result.stderr

    project.write(".env", "KEY=hush\n")
    project.call("git", "add", ".env", check=True)
    assert add_inside() == (128, True)
    assert "--skip-worktree -- .env" in project.sh("git add -A", *hiding).stderr
    assert project.sh("true", *hiding).stderr == ""
    project.call("git", "update-index", "--skip-worktree", ".env", check=True)
    assert add_inside() == (0, False)


def test_the_banner_names_what_is_hidden(project):
    assert "hidden" not in project.sv("shell", "--", "true").stderr
    project.write("web/.env", "KEY=hush\n")
    assert "hidden from it: web/.env;" in project.sv("shell", *hiding_env(project), "--", "true").stderr
    assert project.sv("shell", "--quiet", "--", "true").stderr == ""


def test_a_file_saved_again_by_rename_is_covered_again(project):
    for name in "plain", ".env", "keys/a.pem":
        project.write(name, "old\n")
    with project.session(READER, *hiding_env(project, "*.pem")) as session:
        for name in ".env", ".env", ".env", "keys/a.pem", "keys/new.pem", ".env.local":
            save_by_rename(project, name, "new")
            wait_for(lambda name=name: read_inside(session, name) == "refused", f"the cover on {name}")
        save_by_rename(project, "plain", "new")
        assert read_inside(session, "plain") == "new"
        (project / "keys").rename(project / "moved")
        save_by_rename(project, "moved/a.pem", "new")
        wait_for(lambda: read_inside(session, "moved/a.pem") == "refused", "the cover in the moved folder")
        assert ".env.local has appeared, and is now hidden" in session.communicate()[1]


def test_a_file_that_appears_in_a_session_with_nothing_hidden_is_covered(project):
    with project.session(READER, *hiding_env(project)) as session:
        save_by_rename(project, "plain", "new")
        save_by_rename(project, ".env", "new")
        wait_for(lambda: read_inside(session, ".env") == "refused")
        assert read_inside(session, "plain") == "new"


def test_a_closed_folder_that_the_agent_makes_stays_its_own(project):
    project.write(".env", "old\n")
    script = f"mkdir -m 0 mine; echo made; {READER}; chmod 700 mine && touch mine/a && echo mine"
    with project.session(script, *hiding_env(project, "*.pem")) as session:
        assert session.stdout.readline() == "made\n"
        save_by_rename(project, ".env", "new")
        wait_for(lambda: read_inside(session, ".env") == "refused")
        assert session.communicate()[0] == "mine\n"


def test_a_save_is_noticed_even_when_the_kernel_drops_events(project):
    project.write(".env", "old\n")
    with open("/proc/sys/fs/inotify/max_queued_events") as setting:
        queue = int(setting.read())
    if queue > 100_000:
        pytest.skip("the kernel's queue of events is too long to fill quickly")
    with project.session(READER, *hiding_env(project)) as session:
        save_by_rename(project, ".env", "first")
        wait_for(lambda: read_inside(session, ".env") == "refused")
        session.send_signal(signal.SIGSTOP)
        names = [project.write("a", ""), project / "b"]
        for count in range(queue + 1):
            os.rename(names[count % 2], names[1 - count % 2])
        save_by_rename(project, ".env", "second")
        session.send_signal(signal.SIGCONT)
        wait_for(lambda: read_inside(session, ".env") == "refused")


def test_a_protected_folder_can_be_read_but_not_changed_or_moved_aside(project):
    project.write("ops/deploy/run", "safe\n")
    attempts = ["echo x >>ops/deploy/run", "touch ops/deploy/new", "mv ops/deploy ops/old", "mv ops old"]
    script = "cat ops/deploy/run; " + "; ".join(f"({attempt}) 2>/dev/null && echo did" for attempt in attempts)
    assert project.sh(script, *policy(project, protect=["deploy"])).stdout == "safe\n"
    assert project.sh(script).stdout == "safe\n" + "did\n" * 4


def test_files_move_freely_through_a_folder_that_holds_a_covered_one(project):
    project.write("ops/deploy/run", "")
    script = "import os; open('a', 'w'); os.rename('a', 'ops/a'); os.link('ops/a', 'b')"
    project.python(script, *policy(project, protect=["ops/deploy"]), check=True)


@pytest.mark.parametrize(
    ("rule", "trick", "path"),
    [
        ("config/key", "mv config free", "*/key"),
        ("key", "chmod 0 config", "config/key"),
        ("key", "chmod 400 config", "config/key"),
        ("key", "mkdir .git/logs; mv config .git/logs", ".git/set-aside-*/config/key"),
        pytest.param(
            "key",
            f"mkdir -p {'d/' * 250}; mv config {'d/' * 250}",
            f"{'d/' * 250}config/key",
            marks=needs_namespaces("a project over 200 folders deep, which ACL sharing refuses"),
        ),
    ],
    ids=["renamed", "closed", "half closed", "in .git", "nested"],
)
def test_what_one_session_does_to_a_folder_uncovers_nothing_in_the_next(project, rule, trick, path):
    project.write("config/key", "hush")
    flags, reveal = policy(project, hide=[rule]), f"chmod 700 config; cat {path}"
    project.sh(trick, *flags)
    assert project.sh(reveal, *flags).stdout == ""
    # On macOS a folder that holds a hidden file cannot be moved at all.
    assert project.sh("cat config/key" if MACOS and "mv" in trick else reveal).stdout == "hush"


@pytest.mark.parametrize(
    ("files", "path", "tricks", "moved"),
    [
        ({"hide": ["key", "!public/key"]}, "a/key", ["mv a public"], "public/key"),
        ({"hide": ["logs"]}, "a/logs", ["mkdir b; mv a b/.git"], "b/.git/logs"),
        ({"hide": ["a/b/key"]}, "a/b/key", ["chmod 0 a/b", "mv a c"], "c/b/key"),
        ({"hide": ["key"], "show": ["/open"]}, "a/b/key", ["chmod 0 a/b", "mv a open"], "open/b/key"),
    ],
    ids=["under a negation", "among git's own", "closed, then moved", "closed, then shown"],
)
def test_no_folder_can_be_moved_to_where_its_files_rule_does_not_hold(project, files, path, tricks, moved):
    project.write(path, "hush")
    flags, reveal = policy(project, **files), f"chmod 700 */b; cat {path} {moved}"
    for trick in tricks:
        project.sh(trick, *flags)
    assert project.sh(reveal, *flags).stdout == ""
    assert project.sh(reveal).stdout == "hush"


def test_show_opens_one_file_of_a_hidden_folder(project):
    project.write("vault/key", "hush\n")
    project.write("vault/readme", "hello\n")
    script = "cat vault/key vault/readme"
    assert project.sh(script, *policy(project, hide=["vault"])).stdout == ""
    assert project.sh(script, *policy(project, hide=["vault"], show=["vault/readme"])).stdout == "hello\n"


def test_rules_reach_into_other_shares(common, alice):
    notes = alice.folder("notes")
    for name in "open", ".env", "deep/a.pem", "private/a":
        alice.write(notes / name, name + "\n")
    flags = policy(common, hide=["*.pem", f"~/{notes.name}/private"])
    assert common.sh(f"cd {notes}; cat open .env deep/* private/a", "--read", notes, *flags).stdout == "open\n"
    result = common.sh("true", "--read", notes / "private", *flags)
    assert (result.returncode, "is hidden by" in result.stderr) == (125, True)


def test_too_many_matches_are_refused_rather_than_left_open(project):
    for number in range(4097):
        (project / f"{number}.pem").touch()
    result = project.sh("echo ran", *policy(project, hide=["*.pem"]))
    assert (result.returncode, result.stdout) == (125, "")
    assert "over the limit of 4096" in result.stderr
