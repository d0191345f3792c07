// The part of lib/base/layout.h that differs on macOS. Each path is real: /etc and /var are links there.
#pragma once

#define LAYOUT_ROOT "/private"
#define LAYOUT_STATE "/private/var/db/sandvault"
#define LAYOUT_RUN "/private/var/run/sandvault"
#define LAYOUT_SOCKET LAYOUT_RUN ".sock"
#define LAYOUT_LAUNCH_DAEMONS "/Library/LaunchDaemons"
// What every session can read: see policies/seatbelt/.
#define LAYOUT_SYSTEM_PATHS                                                                                            \
    "/usr", "/bin", "/sbin", "/opt", "/private/etc", "/System/Library", "/Library/Apple", "/Library/Frameworks",       \
        "/Library/Java", "/Library/Developer", "/Library/Fonts", "/Library/Ruby",                                      \
        "/Library/Application Support/ClaudeCode", "/Applications/Xcode.app", "/System/Cryptexes",                     \
        "/System/Volumes/Preboot", "/nix/store", LAYOUT_PROGRAMS
#define LAYOUT_CACHES "Library/Caches"
#define LAYOUT_OPENER "open"
#define LAYOUT_FIRST_UID 600
#define LAYOUT_LAST_UID 9999
