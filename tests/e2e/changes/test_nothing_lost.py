"""An agent and a person take turns at git and SQLite, between undos, applies and kills. Nothing may be lost.

Each seed is one story. To run others: SEEDS=100-199 make e2e ONLY=nothing_lost
"""

import contextlib
import random
import re
import shutil
import sqlite3

import pytest
from harness import MACOS, seeds
from trees import history_folder, read_tree

ROUNDS = 6
GITCONFIG = "[user]\nname = t\nemail = t@example.com\n[gc]\nauto = 0\n[core]\nfsync = none\n[init]\ntemplateDir =\n"
SET_UP = """git init -q -b main; printf 'app.db*\\nplaces\\nnode_modules\\n' >.gitignore; echo first >shared
git add -A; git commit -qm first; mkdir -p app/node_modules; echo only copy >app/node_modules/package
sqlite3 app.db 'pragma journal_mode=wal' 'create table t (name, filler)'"""

# What either of them does. {name} is new each time, and {place} is a repository or a work tree.
INSERT = "\"insert into t values ('{name}', randomblob(3000))\""
SQLITE = "sqlite3 -bail 'file:app.db?mode=rw' 'pragma synchronous=off'"
ACTIONS = {
    "commit": "cd {place} && echo {name} >{name} && git add {name} && git commit -qm {name} && git rev-parse HEAD",
    "append": "cd {place} && echo {name} >>shared && git add shared && git commit -qm {name} && git rev-parse HEAD",
    "branch": "cd {place} && git switch -qc {name} && git commit -q --allow-empty -m {name} && git rev-parse HEAD",
    "stash": "cd {place} && echo {name} >{name} && git add {name} && git stash -q && git rev-parse refs/stash",
    "gc": "cd {place} && git gc -q --prune=now",
    "worktree": "git worktree add -q -b {name} places/{name}",
    "clone": "git clone -q . places/{name}",
    "init": "git init -q -b main places/{name} && cd places/{name} && git commit -q --allow-empty -m {name}",
    "edit": "echo {name} >>shared",
    "move": "for folder in app*/; do mv $folder app-{name}; done",
    "insert": f"{SQLITE} {INSERT} && echo inserted",
    "insert into the log": f"{SQLITE} '.dbconfig no_ckpt_on_close on' {INSERT} && echo inserted",
    "read": f"{SQLITE} 'select count(*) from t'",
}


class Story:
    def __init__(self, user, seed):
        self.chance = random.Random(seed)
        self.user, self.project = user, user.project(git=False)
        self.environment = {"GIT_CONFIG_GLOBAL": str(user.write(user.folder() / "gitconfig", GITCONFIG))}
        self.sharing = "acl" if MACOS or seed % 4 == 0 else "idmap"
        # With few actions to a story, the same things are met again and again.
        self.actions = [ACTIONS[name] for name in ["commit", *self.chance.sample(list(ACTIONS), 5)]]
        self.steps = []
        self.commits = {}  # the person's, by the place where they made them
        self.rows = set()  # the person's
        self.undoable, self.pending = [], []
        self.outside(SET_UP, check=True)
        self.project.sv("snapshots", "--keep", "1000", check=True)

    def outside(self, script, place=".", **keywords):
        return self.project.call("sh", "-c", script, cwd=self.project / place, env=self.environment, **keywords)

    def note(self, text):
        self.steps.append(f"{len(self.steps) + 1:3} {text}")

    def choose_action(self, who):
        """Gives the name, the place and the script. A script that the state of the moment does not allow just fails."""
        places = [f"places/{path.parent.name}" for path in sorted(self.project.path.glob("places/*/.git"))]
        place = self.chance.choice([".", *places[-2:]])
        name = f"{len(self.steps):02}{who}{self.chance.randrange(100)}"
        return name, place, self.chance.choice(self.actions).format(name=name, place=place)

    def person_works(self):
        name, place, script = self.choose_action("person")
        self.note(f"person: {script}")
        output = self.outside(script).stdout
        # A stash leaves a worktree as it was, and belongs to the repository.
        if "git stash" in script and (self.project / place / ".git").is_file():
            place = "."
        for commit in re.findall(r"^[0-9a-f]{40}$", output, re.MULTILINE):
            self.commits.setdefault(place, set()).add(commit)
        if "inserted" in output:
            self.rows.add(name)

    def agent_works(self):
        option = self.chance.choice(["--snapshot", "--snapshot", "--overlay"])
        is_killed = self.chance.random() < 0.2
        scripts = [self.choose_action("agent")[2] for _ in range(self.chance.randint(1, 3))]
        script = "; ".join(f"({script})" for script in scripts)
        identity = "export GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a EMAIL=a@example.com"
        wrapped = f"{identity}; ({script}) >/dev/null 2>&1; echo done; read _"
        with self.project.session(wrapped, option, "--share", self.sharing, env=self.environment) as session:
            self.note(f"agent {session.id} {option}{', killed' * is_killed}: {script}")
            session.stdout.readline()
            if not is_killed:
                session.communicate("\n")
        # Until the next snapshot, whatever the person did would count as the killed session's work.
        if is_killed:
            self.project.sv("diff", "--stat", session.id)
        (self.undoable if option == "--snapshot" else self.pending).append(session.id)

    def undo(self):
        if self.undoable:
            self.change("undo", self.chance.choice(self.undoable[-3:]))

    def apply(self):
        if self.pending:
            self.change("apply", self.chance.choice(self.pending[-2:]), *self.chance.choice([[], ["--flagged"]]))

    def change(self, *words):
        if self.chance.random() < 0.35:
            call, count = (
                self.chance.choice(["renameat", "renameat2", "unlinkat", "mkdirat"]),
                self.chance.randint(1, 6),
            )
            inject = "-e", f"trace=?{call}", "-e", f"inject=?{call}:signal=KILL:when={count}"
            self.run_checked(["strace", "-o", "/dev/null", *inject], words, f", killed at {call} {count}")
            if self.chance.random() < 0.5:
                self.person_works()
        self.run_checked([], words, "")

    def run_checked(self, wrapper, words, remark):
        before = self.working_files()
        self.note(f"{' '.join(words)}{remark}")
        environment = {**self.environment, "ASAN_OPTIONS": "detect_leaks=0"} if wrapper else self.environment
        result = self.project.call(*wrapper, "sandvault", *words, "--yes", env=environment)
        self.steps[-1] += "".join(f"\n      | {line}" for line in (result.stdout + result.stderr).splitlines())
        assert result.returncode in (0, 1, -9)
        self.undoable += re.findall(r"back: sandvault undo (\w+)", result.stdout)
        self.check_repositories()
        self.check_database(may_be_absent=result.returncode == -9)
        self.check_bytes(before)

    def working_files(self):
        """Git's own files are left to `git fsck`, since it may pack them differently."""
        tree = read_tree(self.project.path).items()
        return {path: data for path, (_, data) in tree if isinstance(data, bytes) and ".git" not in path.split("/")}

    def check_repositories(self):
        for place in sorted({".", *self.commits}):
            assert (self.project / place / ".git").exists(), f"{place}, where the person has committed, is gone"
            script = (
                "git fsck --no-dangling >&2 && git status -s >&2 && git rev-list --all $(git stash list --format=%H)"
            )
            checked = self.outside(f"export GIT_OPTIONAL_LOCKS=0; {script}", place)
            assert checked.returncode == 0, f"{place} is damaged: {checked.stderr}"
            assert self.commits.get(place, set()) <= set(checked.stdout.split()), f"a commit in {place} is unreachable"

    def check_database(self, may_be_absent):
        """Reads a copy, since reading would change the files."""
        if may_be_absent and not (self.project / "app.db").exists():
            return
        copy = self.user.folder()
        for file in self.project.path.glob("app.db*"):
            shutil.copy(file, copy)
        with contextlib.closing(sqlite3.connect(copy / "app.db")) as connection:
            assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]
            assert self.rows <= {name for (name,) in connection.execute("select name from t")}

    def check_bytes(self, before):
        """What was there is in the project, or in the store, which lays contents end to end in its packs."""
        present = set(self.working_files().values())
        stored = b"".join(pack.read_bytes() for pack in (history_folder(self.project) / "packs").iterdir())
        aside = {data for _, data in read_tree_if_any(self.user.home / ".local/state/sandvault/aside").values()}
        lost = [path for path, data in before.items() if data not in present | aside and data not in stored]
        assert lost == []

    def undo_and_take_it_back(self):
        """The store is of use only if a command gives its contents back."""
        if not self.undoable:
            return
        before, known = self.working_files(), len(self.undoable)
        self.run_checked([], ["undo", self.undoable[-1]], "")
        if len(self.undoable) > known and self.undoable[-1] not in self.undoable[:known]:
            self.run_checked([], ["undo", self.undoable[-1]], "")
            assert self.working_files() == before

    def tell(self):
        endings = [self.undo, self.undo, self.apply, self.apply, self.undo_and_take_it_back]
        for _ in range(ROUNDS):
            turns = [self.agent_works] * self.chance.randint(1, 2) + [self.person_works] * self.chance.randint(0, 3)
            # The person mostly works after the agent, which is when an undo can harm them.
            if self.chance.random() < 0.3:
                self.chance.shuffle(turns)
            for turn in turns + self.chance.choices(endings, k=self.chance.randint(1, 2)):
                turn()


def read_tree_if_any(folder):
    return read_tree(folder) if folder.exists() else {}


@pytest.mark.parametrize("seed", seeds(1, 3))
def test_nothing_is_lost(alice, seed):
    story = Story(alice, seed)
    try:
        story.tell()
    finally:
        # pytest shows this only after a failure.
        print(f"SEEDS={seed}-{seed}, in {story.project.path}, sharing by {story.sharing}:", *story.steps, sep="\n")
