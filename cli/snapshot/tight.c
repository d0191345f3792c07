#include "cli/snapshot/tight.h"

#include "cli/snapshot/reserve.h"

// The size from which a new file is left out, at each attempt. The last stores no file.
static const uint64_t limits[] = {1 << 20, 64 << 10, 1 << 10, 1};

static bool walk_and_commit(ObjectStore *store, int folder, const WalkOptions *options, uint64_t room_to_leave,
                            Snapshot *snapshot, Error *error) {
    if (!walk_folder(store, folder, options, snapshot, NULL, error))
        return false;
    if (room_to_leave && objects_room(store) < room_to_leave) {
        errno = ENOSPC;
        return error_errno(error, "cannot write to %s", store->path);
    }
    return objects_commit(store, error);
}

bool tight_walk(ObjectStore *store, int folder, const WalkOptions *options, Snapshot *snapshot, bool *lacked_room,
                Error *error) {
    *lacked_room = false;
    if (walk_and_commit(store, folder, options, 0, snapshot, error))
        return true;
    *lacked_room = true;
    WalkOptions sparing = *options;
    for (size_t i = 0; i < COUNT_OF(limits) && reserve_would_help(error); i++) {
        reserve_release();
        if (!objects_roll_back(store, error))
            return false;
        sparing.no_room_from_bytes = limits[i];
        // Half of what is free is kept for the files that an undo brings back.
        uint64_t room = objects_room(store);
        bool is_last = i + 1 == COUNT_OF(limits);
        if (walk_and_commit(store, folder, &sparing, is_last || room == UINT64_MAX ? 0 : room / 2, snapshot, error))
            return true;
    }
    return false;
}
