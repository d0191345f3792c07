"""Reading whole trees, and changing them at random, for the tests of undo and --overlay."""

import contextlib
import os
import random
import re
import shlex
import stat
import subprocess

from harness import MACOS, Project, User

ROUNDS = 6
NAMES = ["a", "b", "A", "a b", "a.b", "-rf", "*", "new\nline", "\x1b[2J", "naïve", "\udcff\udcfe", "q'\"\\", "n" * 255]
FILE_MODES = [0o644, 0o600, 0o755, 0o444, 0o400, 0o000]
FOLDER_MODES = [0o755, 0o700, 0o750, 0o555, 0o000]
GIT = "git -c user.name=t -c user.email=t@example.com -c gc.auto=0"
TMPFS_TAKES_IDMAP = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 3]


def read_tree(top):
    """By relative path: (mode, contents or target or None). The tests run as root, which no mode keeps out."""
    tree = {".": (os.lstat(top).st_mode, None)}
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode, contents = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                contents = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    contents = file.read()
            tree[os.path.relpath(path, top)] = (mode, contents)
    # The macOS shape shares by POSIX ACLs, whose mask shows in the group's bits.
    return {path: (mode & ~0o70 | (mode & 7) << 3, data) for path, (mode, data) in tree.items()} if MACOS else tree


def random_script(seed, steps):
    """A shell script. A step that the tree of the moment does not allow just fails."""
    chance = random.Random(seed)
    names = chance.sample(NAMES, 3) + ["a"]

    def path():
        return shlex.quote("./" + "/".join(chance.choices(names, k=chance.choice([1, 1, 2, 2, 3]))))

    def step():
        one, other, text = path(), path(), chance.randrange(1000)
        return chance.choice(
            [
                f"echo {text} >{one}",
                f"echo {text} >{one}",
                f"echo {text} >>{one}",
                f"true >{one}",
                f"mkdir -p {one}",
                f"mkdir -p {one} && echo {text} >{one}/{path()}",
                f"rm -rf {one}",
                f"rm -rf {one} && mkdir {one}",
                f"rm -rf {one} && echo {text} >{one}",
                f"rm -rf {one} && ln -s nowhere/{text} {one}",
                # Overlayfs moves a folder by copying it, which needs more rights than a rename does.
                f"chmod -R u+rwX {one} && [ -w $(dirname {one}) ] && [ ! -e {other} ] && mv -T {one} {other}",
                f"[ -f {one} ] && chmod {chance.choice(FILE_MODES):o} {one}",
                f"[ -d {one} ] && chmod {chance.choice(FOLDER_MODES):o} {one}",
                "chmod -R u+rwX .",
            ]
        )

    return "exec 2>/dev/null; IFS=; set -f +e\n" + "\n".join(step() for _ in range(steps)) + "\ntrue"


def history_folder(project):
    """Where the project's snapshots are."""
    wanted = os.fsencode(project.path).hex()
    files = (project.user.home / ".local/state/sandvault/snapshots").glob("*/history.json")
    return next(file.parent for file in files if f'"{wanted}"' in file.read_text())


def changes(project, *arguments):
    return {row["path"]: row["change"] for row in project.json("diff", *arguments)}


def outside(project, script, **keywords):
    """Runs a script as the caller, with no sandbox."""
    return project.call("sh", "-ec", script, check=True, **keywords).stdout


def latest(project):
    return project.json("snapshots")[0]


def with_state(project, folder):
    """The same project, with the caller's state kept in `folder`."""

    class Elsewhere(User):
        def popen(self, *command, env=None, **options):
            return super().popen(*command, env={"XDG_STATE_HOME": str(folder), **(env or {})}, **options)

    return Project(Elsewhere(project.user.name), project.path)


def kill_at(project, call, count, *arguments):
    """Runs sandvault, killing it as it makes a system call for the given time. False if it never did."""
    inject = f"inject={call}:signal=KILL:when={count}"
    strace = ["strace", "-o", "/dev/null", "-e", f"trace={call}", "-e", inject]
    result = project.call(*strace, "sandvault", *arguments, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.returncode in (0, -9), result
    return result.returncode != 0


@contextlib.contextmanager
def small_disk(user, size):
    folder = user.folder("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},uid={user.uid}", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, spare):
    room = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(room.f_bavail * room.f_frsize - spare))
