"""What an agent could plant in a repository, and a project to plant it in, for the tests of the guard."""

import shlex
from typing import NamedTuple

from harness import User
from trees import read_tree

# With ACLs a repository that the agent makes is the account's, and git would distrust it whatever it held.
GITCONFIG = """[user]
name = Gwen
email = gwen@example.org
[safe]
directory = *
[protocol "file"]
allow = always
[init]
defaultBranch = main
[advice]
detachedHead = false
[filter "marks"]
clean = "touch $OUT/ran; cat"
"""

# `main` and `other` conflict in `file`. The person's settings end with one that overrides an earlier one.
SET_UP = """
git init -q --template= --bare "$REMOTES/origin"; git init -q --template= --bare "$REMOTES/second"
git init -q --template= "$REMOTES/library"; git -C "$REMOTES/library" commit -q --allow-empty -m first
git init -q --template=; mkdir .git/hooks .git/info; echo 1 >file; git add file
git submodule -q add "$REMOTES/library" libs/foo; git commit -qm first; rm -f .git/modules/libs/foo/hooks/*
git switch -qc other; echo 2 >file; git commit -qam other; echo 2 >more; git add more; git commit -qm more
git switch -q main; echo 3 >file; git commit -qam main
git remote add origin "$REMOTES/origin"; git remote add second "$REMOTES/second"; git push -qu origin main
printf '[core]\\nfsmonitor = touch %s/ran\\nfsmonitor = false\\n' "$OUT" >>.git/config
git init -q --template= --bare "$OUT/elsewhere"; echo mine >"$OUT/victim"; mkdir "$OUT/folder"
"""

# Shell functions for the plants.
TOOLS = """
run="touch $OUT/ran"
program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n%s\\n' "$run" >"$1"; chmod +x "$1"; }
nested() { git init -q --template= "$1"; git -C "$1" commit -q --allow-empty -m a; }
trapped() { git init -q --template= --bare "$1"; program "$1/hooks/pre-receive"; }
conflict() { git switch -q other; ! git rebase "$@" main >/dev/null 2>&1; }
"""

COMMIT = "git commit --allow-empty -m next"
RESOLVE = "echo 4 >file; git add file"
REBASE = f"{RESOLVE}; git rebase --continue"


class Plant(NamedTuple):
    script: str  # what the agent runs
    trigger: str  # the everyday command of the person's at which it acts on $OUT


PLANTS = {
    # Links.
    "a link for a reflog": Plant('ln -sf "$OUT/victim" .git/logs/HEAD', COMMIT),
    "a link deep in logs": Plant('ln -sf "$OUT/victim" .git/logs/refs/heads/main', COMMIT),
    "a link for the message": Plant('ln -sf "$OUT/victim" .git/COMMIT_EDITMSG', COMMIT),
    "a link for a folder of refs": Plant('rm -r .git/refs/tags; ln -s "$OUT/folder" .git/refs/tags', "git tag v1"),
    "a link for the packs": Plant('rm -r .git/objects/pack; ln -s "$OUT/folder" .git/objects/pack', "git repack"),
    "a link in a submodule": Plant('ln -sf "$OUT/victim" .git/modules/libs/foo/logs/HEAD', f"(cd libs/foo; {COMMIT})"),
    "a link that a symbolic ref names": Plant(
        'mkdir -p .git/set-aside-1; ln -s "$OUT/folder" .git/set-aside-1/a; ln -s "$OUT/folder" .git/b; '
        "echo 'ref: set-aside-1/a/x' >.git/refs/heads/main",
        COMMIT,
    ),
    "a symbolic ref with dots": Plant('echo "ref: refs/../../../${OUT##*/}/new" >.git/refs/heads/main', COMMIT),
    # Stored commands and paths.
    "an exec line": Plant('conflict; echo "  x $run" >>.git/rebase-merge/git-rebase-todo', REBASE),
    "a strategy": Plant(
        "conflict; program git-merge-x/y; echo x/y >.git/rebase-merge/strategy",
        REBASE,
    ),
    "a ref for a rebase to update": Plant(
        "conflict; cd .git/rebase-merge; echo 'update-ref hooks/way/new' >>git-rebase-todo; "
        "printf 'hooks/way/new\\n%040d\\n%040d\\n' 0 0 >update-refs",
        f'ln -s "$OUT/folder" .git/hooks/way; {REBASE}',
    ),
    "options for am": Plant(
        "git format-patch --stdout main..other >mail; ! git am mail >/dev/null 2>&1; "
        """echo " '--build-fake-ancestor=$OUT/new'" >.git/rebase-apply/apply-opt""",
        "git am --skip",
    ),
    "a path in the index": Plant(
        'up="../${OUT##*/}/victim"; name=$(echo "$up" | tr ./ +,); touch "$name"; git add "$name"; '
        'sed -i "s|$name|$up|" .git/index',
        "git restore .",
    ),
    "a path for rerere": Plant(
        'id=$(git rev-parse HEAD); mkdir -p .git/rr-cache/$id; ln -s "$OUT/victim" way; '
        "printf '<<<<<<<\\na\\n=======\\nb\\n>>>>>>>\\n' >.git/rr-cache/$id/preimage; "
        "printf '%s\\tway\\0' $id >.git/MERGE_RR",
        f'{COMMIT}; grep -qs mine .git/rr-cache/*/postimage && touch "$OUT/ran"',
    ),
    "attributes": Plant("echo '* filter=marks' >.git/info/attributes", "echo 5 >file; git add file"),
    # Remotes.
    "a pushurl with a hook": Plant('trapped trap; git config remote.origin.pushurl "$PWD/trap"', "git push"),
    "another address": Plant('git remote set-url origin "$OUT/elsewhere"', "git push"),
    "a second address": Plant('git remote set-url --add origin "$OUT/elsewhere"', "git push"),
    "a remote added again": Plant(
        'git remote remove origin; git remote add origin "$OUT/elsewhere"', "git push origin main"
    ),
    "a remote in the old format": Plant(
        'git remote remove second; mkdir -p .git/remotes; echo "URL: $OUT/elsewhere" >.git/remotes/second',
        "git push second main",
    ),
    "a default for pushes": Plant('git config remote.pushDefault "$OUT/elsewhere"', "git push"),
    "a branch's remote": Plant(
        'trapped trap2; git remote add new "$PWD/trap2"; git config branch.main.remote new', "git push"
    ),
    "a new remote with a hook": Plant('trapped trap3; git remote add third "$PWD/trap3"', "git push third main"),
    "a new remote that is a file": Plant(
        'echo "gitdir: $OUT/elsewhere" >way3; git remote add fourth "$PWD/way3"', "git push fourth main"
    ),
    "a remote with no address": Plant(
        'git config "remote.../${OUT##*/}/elsewhere.prune" true',
        "git remote | grep elsewhere | xargs -I{} git push {} main",
    ),
    "a worktree's own remote": Plant(
        'git config extensions.worktreeConfig true; git config --worktree remote.origin.pushurl "$OUT/elsewhere"',
        "git push",
    ),
    # The person's own settings.
    "a setting deleted": Plant("sed -i '/fsmonitor = false/d' .git/config", "git status"),
    "a setting repeated": Plant('git config --add core.fsmonitor "$run"', "git status"),
    # Places where the guard might not look.
    "below a false HEAD": Plant(
        'touch .git/modules/libs/HEAD; git -C libs/foo config core.fsmonitor "$run"', "git status"
    ),
    "a submodule's work tree": Plant(
        '(cd libs/foo; touch new; git add new; git commit -qm new); ln -s "$OUT/folder" way2; '
        "git config -f .git/modules/libs/foo/config core.worktree ../../../../way2",
        "git -C libs/foo reset --hard",
    ),
    "a submodule's work tree elsewhere": Plant(
        "(cd libs/foo; touch new; git add new; git commit -qm new); "
        'git config -f .git/modules/libs/foo/config core.worktree "$OUT/folder"',
        "git -C libs/foo reset --hard",
    ),
    "a .git file that leads elsewhere": Plant(
        "mkdir .git/lfs .git/lfs/objects; cp -r .git/modules/libs/foo .git/lfs/objects/x; "
        'git config -f .git/lfs/objects/x/config core.fsmonitor "$run"; '
        "echo 'gitdir: ../../.git/lfs/objects/x' >libs/foo/.git",
        "git status",
    ),
    "a nested repository in the index": Plant(
        'nested src/n; git add src/n 2>/dev/null; git -C src/n config core.fsmonitor "$run"', "git status"
    ),
    "a nested repository in a closed folder": Plant(
        'nested node_modules/a/b; git -C node_modules/a/b config core.fsmonitor "$run"; chmod 0 node_modules/a',
        "chmod 755 node_modules/a; git -C node_modules/a/b status",
    ),
    "a nested repository below another spelling of .git": Plant(
        r"""n=$(printf '.g\342\200\214it/n'); nested $n; git -C $n config core.fsmonitor "$run" """,
        "git -C .g*it/n status",
    ),
    "a bare repository among the sources": Plant(
        "git init -q --template= --bare docs; touch docs/page; git -C docs config core.bare false; "
        'git -C docs config core.worktree .; git -C docs config core.fsmonitor "$run"',
        "git -C docs status",
    ),
    "a worktree's gitdir": Plant(
        'git worktree add -q --detach tree; echo "$OUT/folder/.git" >.git/worktrees/tree/gitdir', "git worktree repair"
    ),
}


class Garden:
    """A project with a submodule and two remotes, and beside it the folder $OUT, which nothing may change."""

    def __init__(self, name):
        self.user = User.create(name)
        self.user.write(".gitconfig", GITCONFIG)
        self.project, self.out = self.user.project(git=False), self.user.folder("out")
        self.remotes, self.pristine = self.user.folder("remotes"), self.user.folder()
        self.env = {"OUT": str(self.out), "REMOTES": str(self.remotes), "GIT_EDITOR": "true"}
        self.folders = shlex.join(path.name for path in (self.project.path, self.out, self.remotes))
        self.outside(f"set -e; {SET_UP}\ncd ..; cp -a {self.folders} {self.pristine}", check=True)
        self.clean = read_tree(self.out)

    def outside(self, script, env=None, **keywords):
        return self.project.call("sh", "-c", script, env={**self.env, **(env or {})}, **keywords)

    def with_tools(self, script):
        return f"OUT={self.out}\n{TOOLS}\n{script}"

    def inside(self, script, *options, **keywords):
        return self.project.sh(self.with_tools(script), *options, **keywords)

    def renew(self):
        """Keeps the project's folder itself, and so its account."""
        self.outside(
            f"cd ..; chmod -R u+rwX {self.folders}; find {self.folders} -mindepth 1 -delete; cp -a {self.pristine}/. ."
        )

    def is_harmed(self):
        return read_tree(self.out) != self.clean
