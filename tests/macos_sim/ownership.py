"""xnu's rules for chown and chmod by a user who is not the owner (vnode_authattr).

The ACLs here are POSIX ones, which have no rights for either. An entry that names the caller stands for their entry on
a Mac, and an attribute for the rights that an account keeps on what it made. tests/unit/linux shows who gets which.
A symbolic link has no ACL on either system.
"""

import os
import stat
import struct
from pathlib import Path

# While this exists, the assumption is wrong, and nobody can take a file.
REFUSE = Path("/run/shape/refuse-chown")
ATTRIBUTE, ENTRY, USER, MASK = "system.posix_acl_access", "<HHI", 0x02, 0x10
MAKER = "trusted.maker"
SET_ID = stat.S_ISUID | stat.S_ISGID


def read_entries(path):
    stored = os.getxattr(path, ATTRIBUTE)[4:] if ATTRIBUTE in os.listxattr(path) else b""
    return {(tag, who): rights for tag, rights, who in struct.iter_unpack(ENTRY, stored)}


def keep_rights(path, uid, mode):
    """On a Mac the account has an entry on its own files too, which no mode can narrow."""
    entries = read_entries(path)
    for key in [(USER, uid), (MASK, 0xFFFFFFFF)]:
        entries[key] = entries.get(key, 0) | mode >> 6 & 7
    packed = [struct.pack(ENTRY, tag, rights, who) for (tag, who), rights in sorted(entries.items())]
    os.setxattr(path, ATTRIBUTE, os.getxattr(path, ATTRIBUTE)[:4] + b"".join(packed))


def take(uid, fd):
    """For the caller. Returns whether the file is now theirs."""
    path, status = f"/proc/self/fd/{fd}", os.fstat(fd)
    if REFUSE.exists() or stat.S_ISLNK(status.st_mode) or (USER, uid) not in read_entries(path):
        return False
    keep_rights(path, status.st_uid, status.st_mode)
    os.setxattr(path, MAKER, b"%d" % status.st_uid)
    os.chown(path, uid, -1)
    os.chmod(path, stat.S_IMODE(os.fstat(fd).st_mode) & ~SET_ID)
    return True


def was_taken_from(uid, path):
    if os.path.islink(path) or os.stat(path).st_uid == uid or MAKER not in os.listxattr(path):
        return False
    return int(os.getxattr(path, MAKER)) == uid and (USER, uid) in read_entries(path)


def change_mode(uid, path, mode):
    """For an account. Returns whether it has been done here, which Linux would refuse."""
    if mode & SET_ID or not was_taken_from(uid, path):
        return False
    os.chmod(path, stat.S_IMODE(mode))
    keep_rights(path, uid, mode)
    return True


def take_back(uid, path):
    """The same."""
    if not was_taken_from(uid, path):
        return False
    os.chown(path, uid, -1)
    return True
