// What macOS adds to headers that Linux has too. Every file of the shape starts with this.
#pragma once

#include <sys/statfs.h>
#include <sys/types.h>

#define LAYOUT_LAUNCH_DAEMONS "/etc/LaunchDaemons"
#define APPLE_PROGRAMS "/usr/local/apple" // where a test puts tests/macos_sim/xcrun.py

#define F_GETPATH 50
#define MNT_LOCAL (1 << 24)
#define MNT_REMOVABLE (1 << 25)
#define O_EVTONLY O_PATH
#define O_EXEC O_PATH
// confstr knows no such name here, which is how a Mac answers too when it has no folder for an account.
#define _CS_DARWIN_USER_TEMP_DIR 65537

int getpeereid(int socket, uid_t *uid, gid_t *gid);
