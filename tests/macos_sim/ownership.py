"""xnu's rule for chown (vnode_authattr): a user may make themselves the owner if the file's ACL lets them.

The ACLs here are POSIX ones, which have no such right. An entry that names the user stands for the caller's entry on a
Mac, and tests/unit/linux shows that only that one has the right. A symbolic link has no ACL on either system.
"""

import os
import stat
import struct
from pathlib import Path

# While this exists, the assumption is wrong, and nobody can take a file.
REFUSE = Path("/run/shape/refuse-chown")
ATTRIBUTE, ENTRY, USER, MASK = "system.posix_acl_access", "<HHI", 0x02, 0x10


def take(uid, fd):
    """Returns whether the file is now the user's."""
    path, status = f"/proc/self/fd/{fd}", os.fstat(fd)
    if REFUSE.exists() or stat.S_ISLNK(status.st_mode) or ATTRIBUTE not in os.listxattr(path):
        return False
    stored = os.getxattr(path, ATTRIBUTE)
    entries = {(tag, who): rights for tag, rights, who in struct.iter_unpack(ENTRY, stored[4:])}
    if (USER, uid) not in entries:
        return False
    # On a Mac the account has an entry on its own files too, which no mode can narrow.
    for key in [(USER, status.st_uid), (MASK, 0xFFFFFFFF)]:
        entries[key] = entries.get(key, 0) | status.st_mode >> 6 & 7
    packed = [struct.pack(ENTRY, tag, rights, who) for (tag, who), rights in sorted(entries.items())]
    os.setxattr(path, ATTRIBUTE, stored[:4] + b"".join(packed))
    os.chown(path, uid, -1)
    os.chmod(path, stat.S_IMODE(os.fstat(fd).st_mode) & ~(stat.S_ISUID | stat.S_ISGID))
    return True
