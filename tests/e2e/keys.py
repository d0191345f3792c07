"""A key that only the servers should see, and the search for it inside."""

import os
import time

KEY = "sk-real/key+" + os.urandom(12).hex()
KEY_MADE = time.time() - 1
# What the search prints when it finds only its own control.
NOTHING_FOUND = "[]\n/tmp/planted\n"


def search_for(*keys):
    """A script that looks in its environment and every file. It has the keys reversed, or it would find itself."""
    return f"""/usr/bin/python3 - <<'END'
import os, stat
keys = [text[::-1].encode() for text in {[key[::-1] for key in keys]!r}]
def has_key(data):
    return any(key in data for key in keys)
open("/tmp/planted", "wb").write(keys[-1])
print([name for name, value in os.environb.items() if has_key(value)])
for folder, folders, files in os.walk("/"):
    folders[:] = [name for name in folders if os.path.join(folder, name) not in ("/sys", "/proc/sys")]
    for path in (os.path.join(folder, name) for name in files):
        try:
            status = os.lstat(path)
            # A file that is older than the key cannot hold it.
            if stat.S_ISREG(status.st_mode) and (status.st_ctime >= {KEY_MADE} or path.startswith("/proc")):
                with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                    if has_key(os.read(file.fileno(), 1 << 26)):
                        print(path)
        except OSError:
            pass
END"""
