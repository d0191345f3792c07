// Where an installation keeps things, and the names of its service accounts.
#pragma once

#define SANDVAULT_VERSION "0.1.0"

#ifdef __APPLE__
#include "lib/base/darwin/layout.h"
#else
#define LAYOUT_ROOT ""
#define LAYOUT_STATE "/var/lib/sandvault"
#define LAYOUT_RUN "/run/sandvault"
#define LAYOUT_SOCKET LAYOUT_RUN "/helper.sock"
// What every session can read.
#define LAYOUT_SYSTEM_PATHS                                                                                            \
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store",                      \
        "/var/cache/fontconfig", LAYOUT_PROGRAMS
#define LAYOUT_CACHES ".cache"   // in a home
#define LAYOUT_OPENER "xdg-open" // the program that opens a URL
// Above what login.defs and systemd hand out, and below the subordinate ranges.
#define LAYOUT_FIRST_UID 70000
#define LAYOUT_LAST_UID 99999
// For ephemeral sessions, which have no entry in the user database.
#define LAYOUT_FIRST_EPHEMERAL_UID 66000
#define LAYOUT_EPHEMERAL_UIDS 4000
#endif

// A session has it, where it has a network of its own.
#define LAYOUT_HOST_NAME "sandvault"
#define LAYOUT_CONFIG LAYOUT_ROOT "/etc/sandvault"
#define LAYOUT_LOG LAYOUT_ROOT "/var/log/sandvault"
#define LAYOUT_SETTINGS LAYOUT_CONFIG "/helper.conf"
#define LAYOUT_CEILING LAYOUT_CONFIG "/policy.json"
#define LAYOUT_SECRET_KEYS LAYOUT_CONFIG "/secret-keys"
#define LAYOUT_SECRETS LAYOUT_STATE "/secrets"
#define LAYOUT_RECORDER_SOCKET LAYOUT_RUN "/recorder.sock"
#define LAYOUT_HELPER_LOCK LAYOUT_RUN "/helper.pid"
#define LAYOUT_HELPER_LOG LAYOUT_LOG "/helper.log"
#define LAYOUT_SESSIONS LAYOUT_RUN "/sessions"
#define LAYOUT_PROJECTS LAYOUT_STATE "/projects"
// `setup` copies the programs here, so that root runs nothing from a prefix that a user can write.
#define LAYOUT_PROGRAMS LAYOUT_STATE "/programs"
#define LAYOUT_RESERVED_PATHS LAYOUT_CONFIG, LAYOUT_STATE, LAYOUT_LOG, LAYOUT_RUN, "/proc", "/sys", "/dev", "/run/agent"

// Of the folder that holds the homes and shared folders, which the administrator may choose.
enum { VOLUME_PATH_SIZE = 256 };

// Membership enrols a caller.
#define CALLERS_GROUP "sandvault"
// Members read everyone's records in the audit log.
#define AUDITORS_GROUP "sandvault-audit"
#define SERVICE_ACCOUNT_PREFIX "_sandvault"
#define SUPERVISOR_ACCOUNT SERVICE_ACCOUNT_PREFIX "-supervisor"
#define GATEWAY_ACCOUNT SERVICE_ACCOUNT_PREFIX "-gateway"
#define RECORDER_ACCOUNT SERVICE_ACCOUNT_PREFIX "-recorder"
#define PROJECT_ACCOUNT_PREFIX "sv-"
#define POOL_ACCOUNT_PREFIX PROJECT_ACCOUNT_PREFIX "pool-"
