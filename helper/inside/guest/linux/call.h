// For the files that answer held calls. A call's arguments lie in the memory of a process that may be hostile, and may
// change them at any time. So a call that could do harm is never let go on: the guest makes it, from its own copy.
#pragma once

#include <limits.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/memory.h"

#define AUTO_CALL_PATH AUTO(call_path_close)

// An answer is 0 for success, an errno made negative, or one of these.
enum {
    CALL_GOES_ON = 1,  // the kernel makes it as it stands
    CALL_ANSWERED = 2, // by call_return_file
};

typedef struct {
    int listener;
    struct seccomp_notif notification;
    bool may_change_root; // the policy allows nesting
} Call;

// A path in a call. Start one as `AUTO_CALL_PATH CallPath path = {.folder = -1}`.
typedef struct {
    char text[PATH_MAX];
    int callers_folder; // where it starts from: a descriptor of the caller's, or AT_FDCWD
    int folder;         // the same as the guest's, once call_open_folder has opened it
    unsigned rest;      // the index of the argument that follows it
} CallPath;

// call.c
uint64_t call_argument(const Call *call, unsigned index);
// Both are false if the memory cannot be read, as that of a process which has turned dumps off cannot.
bool call_read(const Call *call, uint64_t address, void *bytes, size_t size);
bool call_read_text(const Call *call, uint64_t address, char text[PATH_MAX]);
// The path whose arguments start at `first`: 0 for a call's first path, and that one's `rest` for its second. fchmod
// has an empty one.
bool call_read_path(const Call *call, unsigned first, CallPath *path);
// Sets errno when it returns false: ENOSYS if the caller has another root, where the guest cannot follow.
bool call_open_folder(const Call *call, CallPath *path);
// openat2, for a path whose folder is open. It fails with ELOOP at a magic link, such as /dev/stdin, and with ENOSYS in
// /proc. Either could lead to the guest's own files or memory.
int call_open(const CallPath *path, struct open_how how);
void call_path_close(CallPath *path);
// As the guest would write it.
char *call_absolute_path(const Call *call, const CallPath *path);
// Gives the caller a duplicate of `fd` as the call's result. Returns the answer.
int call_return_file(const Call *call, int fd, bool closes_on_exec);

// Each of these returns the answer.
// set_id_calls.c
int answer_openat2(const Call *call);
int answer_chmod(const Call *call);
// name_calls.c
int answer_exclusive_open(const Call *call);
int answer_unlink(const Call *call);
int answer_rename(const Call *call);
// programs.c
int answer_exec(const Call *call);

// missing_paths.c: tells the supervisor if the call looks for a path that is not there.
void note_if_missing(const Call *call);
