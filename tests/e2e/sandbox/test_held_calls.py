"""openat2 and setgid folders, which the guest answers for, and the folders that servers expect in /run."""

import stat

from harness import needs_namespaces

pytestmark = needs_namespaces("seccomp")

OPENAT2 = """import ctypes, errno, os, struct, threading
libc = ctypes.CDLL(None, use_errno=True)
BENEATH, NO_SYMLINKS, IN_ROOT = 8, 4, 16
def raw(path, how, folder=-100):
    fd = libc.syscall(437, folder, path, how, 24)
    return fd if fd >= 0 else errno.errorcode[ctypes.get_errno()]
def openat2(path, flags=0, mode=0, resolve=0, folder=-100):
    return raw(path.encode(), struct.pack("QQQ", flags, mode, resolve), folder)
"""
CASES = """
os.umask(0o027)
os.makedirs("folder", exist_ok=True)
folder = os.open("folder", os.O_RDONLY)
made = openat2("new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, BENEATH, folder)
os.write(made, b"text")
print(oct(os.fstat(made).st_mode), os.get_blocking(made), os.get_inheritable(made))
print(os.read(openat2("/new", resolve=IN_ROOT, folder=folder), 9))
print(os.get_inheritable(openat2("folder", os.O_CLOEXEC | os.O_DIRECTORY)))
os.symlink("new", "folder/link")
print(openat2("../folder/new", resolve=BENEATH, folder=folder), openat2("folder/link", resolve=NO_SYMLINKS))
print(openat2("absent"), openat2("folder/new", os.O_CREAT | os.O_EXCL, 0o600), openat2("new", folder=999))
print(os.listdir(os.open(".", os.O_RDONLY, dir_fd=openat2("folder", os.O_PATH))).count("new"))
"""


def set_id_files(project):
    modes = {path.name: path.lstat().st_mode for path in project.path.rglob("*")}
    return [name for name, mode in modes.items() if stat.S_ISREG(mode) and mode & (stat.S_ISUID | stat.S_ISGID)]


def test_openat2_answers_as_it_does_outside(alice):
    outside = alice.project().call("/usr/bin/python3", "-c", OPENAT2 + CASES, check=True)
    assert alice.project().python(OPENAT2 + CASES, check=True).stdout == outside.stdout


def test_openat2_reaches_nothing_more_than_openat(project):
    project.write("key", "hush")
    project.write(".sandvault.json", '{"files": {"hide": ["key"]}}')
    paths = ["key", "/proc/1/mem", "/proc/self/mem", "/proc/self/fd/3", "/proc/1/fd/3", "/proc/self/environ"]
    script = OPENAT2 + f"print([type(openat2(path)).__name__ for path in {['.sandvault.json', *paths]}])"
    assert project.python(script).stdout == f"{['int'] + ['str'] * len(paths)}\n"


def test_openat2_makes_no_set_id_file_even_if_its_arguments_change_meanwhile(project):
    race = """
how = ctypes.create_string_buffer(struct.pack("QQQ", os.O_WRONLY | os.O_CREAT, 0o755, 0))
def flip():
    while True:
        for mode in 0o6755, 0o755:
            ctypes.memmove(ctypes.addressof(how) + 8, struct.pack("Q", mode), 8)
threading.Thread(target=flip, daemon=True).start()
made = refused = 0
while min(made, refused) < 100:
    fd = raw(b"file%d" % made, how)
    if fd == "EPERM":
        refused += 1
    else:
        os.close(fd)
        made += 1
"""
    plain = 'print(openat2("plain", os.O_WRONLY | os.O_CREAT, 0o4755))'
    assert project.python(OPENAT2 + race + plain).stdout == "EPERM\n"
    assert len(list(project.path.glob("file*"))) >= 100
    assert set_id_files(project) == []
    project.call("/usr/bin/python3", "-c", OPENAT2 + plain, check=True)
    assert "plain" in set_id_files(project)


def test_a_setgid_folder_can_be_made_and_copied(project):
    project.sh("mkdir a; chmod 2775 a; cp -a a b; mkdir c; tar c a | tar xp -C c; chmod 750 b", check=True)
    assert [(project / name).stat().st_mode & stat.S_ISGID for name in ("a", "b", "c/a")] == [stat.S_ISGID] * 3


def test_no_file_gets_the_bit_by_taking_a_folders_place(project):
    race = """import contextlib, ctypes, os, threading
os.mkdir("a")
open("b", "w").close()
def swap():
    while True:
        ctypes.CDLL(None).renameat2(-100, b"a", -100, b"b", 2)
threading.Thread(target=swap, daemon=True).start()
for _ in range(2000):
    with contextlib.suppress(PermissionError):
        os.chmod("a", 0o2755)
"""
    project.python(race, check=True)
    assert any((project / name).stat().st_mode & stat.S_ISGID for name in "ab")
    assert set_id_files(project) == []


def test_servers_find_their_folders_in_run(common):
    common.sh("touch /var/run/postgresql/a /var/lock/b && mkdir /run/mine", check=True)
    assert common.sh("ls /run/postgresql").stdout == ""
