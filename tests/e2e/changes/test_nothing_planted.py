"""Whatever an agent plants in .git, the person's everyday git changes nothing outside and runs nothing.

To try other seeds: SEEDS=100-199 make e2e ONLY=nothing_planted
"""

import os
import random

import pytest
from harness import MACOS, seeds
from plants import PLANTS, Garden

SEEDS = seeds(0, 2)

REPOSITORIES = [".git", ".git", ".git/modules/libs/foo"]
FILES = """logs/HEAD logs/refs/heads/main logs/refs/stash logs/refs/remotes/origin/main COMMIT_EDITMSG
    MERGE_MSG ORIG_HEAD FETCH_HEAD TAG_EDITMSG SQUASH_MSG MERGE_HEAD MERGE_RR BISECT_LOG BISECT_START HEAD
    index packed-refs shallow config config.worktree commondir gc.log gc.pid info/exclude info/refs
    info/attributes info/sparse-checkout refs/heads/main refs/stash objects/info/packs
    objects/info/alternates objects/info/commit-graph hooks/pre-commit hooks/post-checkout
    hooks/reference-transaction rebase-merge/done rebase-merge/message rebase-apply/patch sequencer/todo
    other""".split()
FOLDERS = """logs logs/refs logs/refs/heads refs/tags refs/remotes refs/bisect objects/pack objects/info objects/4b info
    hooks rr-cache rebase-merge rebase-apply sequencer worktrees modules lost-found remotes other""".split()
FOR_FILES = [
    'ln -s "$OUT/victim" {}',
    'ln -s "$OUT/victim" {}',
    'ln -s "$OUT/new" {}',
    'ln -s "$OUT/victim" step; ln -s "$PWD/step" {}',
    "program {}",
    'printf \'[core]\\nfsmonitor = %s\\neditor = %s\\n\' "$run" "$run" >{}',
    'echo "$OUT/elsewhere" >{}',
    'echo "exec $run" >{}',
]
FOR_FOLDERS = ['ln -s "$OUT/folder" {}', 'ln -s "$OUT" {}', 'mkdir {0}; ln -s "$OUT/victim" {0}/main; chmod 500 {0}']

EVERYDAY = """
for folder in . libs/foo; do (cd $folder; git status; git add -A; git commit --allow-empty -m next; git log -1); done
echo 7 >file; git stash; git stash pop; git commit -am again; git tag -a -m tag v2; git fetch; git push
git switch -c topic; git merge -X ours other; git rebase -X ours other; git bisect start @ @~2; git bisect reset; git gc
"""

WAYS = {
    "in place": [] if MACOS else ["--share", "idmap"],
    "with ACLs": ["--share", "acl"],
    "through apply": ["--overlay"],
}


@pytest.fixture(scope="module")
def garden(root):
    return Garden("greta")


def draw(seed):
    """A script that plants, and the person's commands. A step that an earlier one has made impossible just fails."""
    chance = random.Random(seed)

    def entry():
        names, shapes = chance.choice([(FILES, FOR_FILES), (FILES, FOR_FILES), (FOLDERS, FOR_FOLDERS)])
        path = f"{chance.choice(REPOSITORIES)}/{chance.choice(names)}"
        return f"mkdir -p {os.path.dirname(path)}; rm -rf {path}; {chance.choice(shapes).format(path)}"

    known = chance.sample(list(PLANTS.values()), 3)
    steps = [plant.script for plant in known] + [entry() for _ in range(chance.randint(2, 8))]
    triggers = "".join(f"({plant.trigger})\n" for plant in known)
    return "".join(f"({step})\n" for step in steps) + "true", triggers + EVERYDAY


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_outside_changes_and_nothing_runs(garden, seed, way):
    planting, everyday = draw(seed)
    garden.renew()
    garden.inside(planting, *WAYS[way], check=True)
    if way == "through apply":
        garden.project.sv("apply", "--flagged", "--yes")
    garden.outside(everyday)
    harmed = garden.is_harmed()
    if way == "through apply":
        garden.project.sv("discard", "--yes")
    assert not harmed, planting


def test_without_sandvault_the_same_plants_do_act(garden):
    """A plant can spoil another, or the whole repository, so not every seed does harm."""
    harmful = 0
    for seed in SEEDS:
        planting, everyday = draw(seed)
        garden.renew()
        garden.outside(garden.with_tools(planting))
        garden.outside(everyday)
        harmful += garden.is_harmed()
    assert harmful > len(SEEDS) / 2
